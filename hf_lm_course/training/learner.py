"""One optimiser step, on a CPU, a GPU, or several of either."""

from collections import defaultdict
from contextlib import nullcontext
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributed.checkpoint import state_dict as full_state
from transformers import PreTrainedModel

from ..common.errors import UserError
from ..machine.devices import set_seed
from ..models.versions import enable_checkpointing
from .averaging import WeightAverage
from .batches import Batch, count_targets
from .objectives import Objective
from .optimizer import build_optimizer, use_sparse_gradients
from .runtime import Runtime, Tensors, can_shard_tied_weights
from .settings import TrainingSettings

# Whole tensors under the weights' own names, whether the model is plain, replicated or sharded.
WHOLE = full_state.StateDictOptions(full_state_dict=True)


class StepResult(NamedTuple):
    loss: Tensor | float  # summed over the targets
    targets: int
    tokens: int  # how many were read


class Learner(Protocol):
    """What the training loop drives."""

    steps_per_epoch: int

    def step(self, step: int, rate: float) -> StepResult:
        """Learn from one batch, at `rate` times the peak learning rate."""

    def validate(self) -> float | None:
        """The mean loss on held-out text, if there is any."""

    def weights(self) -> Tensors:
        """A copy of the model's state dict."""

    def extra_state(self) -> Tensors:
        """All else that the next step depends on."""

    def restore(self, weights: Tensors, extra: Tensors) -> None:
        """Go back to what `weights` and `extra_state` once returned."""


class GradientLearner:
    """A step's loss is the mean over all its targets, however processes and accumulation share out the rows."""

    def __init__(
        self,
        runtime: Runtime,
        model: PreTrainedModel,
        objective: Objective,
        validation: Objective | None,
        settings: TrainingSettings,
        seed: int,
    ) -> None:
        self.runtime = runtime
        self.objective = objective
        self.objective.label_smoothing = settings.label_smoothing
        self.validation = validation
        self.settings = settings
        self.seed = seed
        self.steps_per_epoch = objective.steps_per_epoch

        if runtime.sharded:
            _allow_sharding(model, settings)
        if settings.gradient_checkpointing:
            if getattr(model.config, "norm_type", None) == "batch":
                raise UserError("gradient_checkpointing runs each block twice, which skews batch norm's statistics.")
            enable_checkpointing(model)
        if settings.compile:  # the blocks are alike, so one compilation serves them all
            for block in _blocks(model):
                block.compile()
        # Sparse gradients give the same steps. AdamW, clipping and the exchanges between processes cannot take them.
        takes_sparse = settings.optimizer == "muon" and not settings.max_grad_norm and runtime.processes == 1
        if takes_sparse and runtime.device.type == "cpu":
            use_sparse_gradients(model)
        self.optimizer = build_optimizer(model, settings, bfloat16=runtime.precision == "bf16")
        self.plain_model = model
        self.model = runtime.prepare(model, self.optimizer).train()
        self.average = WeightAverage(self.model, settings.averaging)
        # Small gradients vanish in float16, so the loss is scaled up for the backward pass, and they are scaled back.
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.precision == "fp16")
        self.seeds_each_step = not uses_cudnn_dropout(model, runtime.device)
        self.has_seeded = False

    def step(self, step: int, rate: float) -> StepResult:
        self.seed_dropout(step)
        batch = self.objective.batch(step)
        targets = count_targets(batch)
        shares = self.shares(self.objective, batch)
        weight = self.runtime.processes / max(targets, 1)  # the processes' gradients get averaged, not summed

        total = torch.zeros((), device=self.runtime.device)
        for part, share in enumerate(shares):
            is_last = part == len(shares) - 1
            with nullcontext() if is_last else self.runtime.without_sync(self.model):
                with self.runtime.autocast():
                    loss = self.objective.loss(self.model, share, step, part)
                self.scaler.scale(loss * weight).backward()
            total += loss.detach()

        self.update_weights(rate)
        self.average.update(step + 1)
        return StepResult(self.runtime.total(total), targets, self.objective.count_tokens(batch))

    def seed_dropout(self, step: int) -> None:
        """Dropout then depends only on the seed and the step, so a resumed run drops the same units."""
        if self.seeds_each_step or not self.has_seeded:
            seeds = np.random.SeedSequence([self.seed, step, self.runtime.rank])
            set_seed(int(seeds.generate_state(1)[0]), self.runtime.device)
            self.has_seeded = True

    def shares(self, objective: Objective, batch: Batch) -> list[Tensors]:
        """This process's rows of the batch, in as many parts as gradients are accumulated over."""
        parts = self.settings.gradient_accumulation_steps
        first = self.runtime.rank * parts
        shares = [objective.share(batch, first + part, self.runtime.processes * parts) for part in range(parts)]
        return [objective.to_device(share, self.runtime.device) for share in shares]

    def update_weights(self, rate: float) -> None:
        if self.settings.max_grad_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.max_grad_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

    def validate(self) -> float | None:
        """The loss on the same few held-out batches each time."""
        if self.validation is None:
            return None
        total = torch.zeros((), device=self.runtime.device)
        targets = 0
        self.model.eval()
        with self.average.in_the_model(), torch.no_grad(), self.runtime.autocast():
            for step in range(min(self.settings.eval_batches, self.validation.steps_per_epoch)):
                batch = self.validation.batch(step)
                targets += count_targets(batch)
                for part, share in enumerate(self.shares(self.validation, batch)):
                    total += self.validation.loss(self.model, share, step, part)
        self.model.train()
        return self.runtime.total(total).item() / targets if targets else None

    def weights(self) -> Tensors:
        with self.average.in_the_model():
            return self.latest_weights()

    def latest_weights(self) -> Tensors:
        state = self.plain_model.state_dict()
        if self.runtime.sharded:
            state = full_state.get_model_state_dict(self.model, options=WHOLE)
        return {name: value.to("cpu", copy=True) for name, value in state.items()}

    def optimizer_state(self) -> dict[str, Any]:
        return full_state.get_optimizer_state_dict(self.model, self.optimizer, options=WHOLE)

    def extra_state(self) -> Tensors:
        """Each name has three parts, such as "optimizer/lm_head.weight/exp_avg"."""
        state = {}
        for name, slots in self.optimizer_state()["state"].items():
            for slot, value in slots.items():
                state[f"optimizer/{name}/{slot}"] = value
        for name, value in self.scaler.state_dict().items():
            state[f"scaler/{name}/"] = torch.tensor(value)
        if self.settings.averaging:
            state |= {f"latest/{name}/": value for name, value in self.latest_weights().items()}
        carried = {f"carried/{self.runtime.rank}/{name}": value.cpu() for name, value in self.objective.carried.items()}
        return state | self.runtime.gather(carried)

    def restore(self, weights: Tensors, extra: Tensors) -> None:
        saved: dict[str, dict[str, Tensors]] = defaultdict(dict)
        for key, value in extra.items():
            owner, name, slot = key.split("/")
            saved[owner].setdefault(name, {})[slot] = value

        state = self.optimizer_state()  # torch fills it by a step that moves nothing
        for slots in state["state"].values():
            if "step" in slots:  # that step must not count, for a weight that has had no gradient yet
                slots["step"] = torch.zeros_like(slots["step"])
        state["state"] |= saved["optimizer"]
        full_state.set_state_dict(
            self.model, self.optimizer, model_state_dict={**weights}, optim_state_dict=state, options=WHOLE
        )
        self.average.restart()
        if latest := {name: slots[""] for name, slots in saved["latest"].items()}:
            full_state.set_model_state_dict(self.model, {**latest}, options=WHOLE)
        self.objective.carried = saved["carried"].get(str(self.runtime.rank), {})
        if saved["scaler"]:
            self.scaler.load_state_dict({name: slots[""].item() for name, slots in saved["scaler"].items()})


def uses_cudnn_dropout(model: nn.Module, device: torch.device) -> bool:
    """cuDNN drops units between an RNN's layers with a generator of its own, which is slow to build after each seeding.

    Such a model is seeded only once, so a resumed run drops other units than a whole one would.
    """
    return device.type == "cuda" and any(isinstance(part, nn.RNNBase) and part.dropout for part in model.modules())


def _blocks(model: PreTrainedModel) -> list[nn.Module]:
    """A Transformer's repeated layers, whose class every Hugging Face model declares."""
    names = model._no_split_modules or ()
    return [module for module in model.modules() if type(module).__name__ in names]


def _allow_sharding(model: PreTrainedModel, settings: TrainingSettings) -> None:
    if not _blocks(model):
        raise UserError("FSDP shares out a Transformer's blocks. For this model, launch with DDP.")
    if settings.optimizer == "muon":
        raise UserError("Muon needs whole matrices, and FSDP splits them. Add --set optimizer=adamw.")
    if getattr(model.config, "tie_word_embeddings", False) and not can_shard_tied_weights():
        raise UserError('With this torch, FSDP needs "accelerate>=1.15" for tied embeddings: install it with pip.')
    # A sharded head is gathered only when it is called, and the chunked loss reads its weight without calling it.
    model.takes_targets = False
