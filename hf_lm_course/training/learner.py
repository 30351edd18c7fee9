"""One optimiser step, on a CPU, a GPU, or several of either."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import compare_versions, gather_object
from torch import Tensor, nn
from torch.distributed.checkpoint import state_dict as full_state
from transformers import PreTrainedModel

from ..common.errors import UserError
from ..machine.devices import set_seed
from ..models.versions import enable_checkpointing
from .averaging import WeightAverage
from .batches import Batch, Tensors
from .engine import is_sharded
from .objectives import Objective
from .optimizer import build_optimizer, use_sparse_gradients
from .settings import TrainingSettings

# Whole tensors under the weights' own names, whether the model is plain, replicated or sharded.
WHOLE = full_state.StateDictOptions(full_state_dict=True)


class StepResult(NamedTuple):
    loss: Tensor | float  # summed over the targets
    targets: int
    tokens: int  # how many were read
    figures: Mapping[str, Tensor | float] = {}  # what else the objective measures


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
        accelerator: Accelerator,
        model: PreTrainedModel,
        objective: Objective,
        validation: Objective | None,
        settings: TrainingSettings,
        seed: int,
    ) -> None:
        self.accelerator = accelerator
        self.objective = objective
        self.objective.label_smoothing = settings.label_smoothing
        self.validation = validation
        self.settings = settings
        self.seed = seed
        self.steps_per_epoch = objective.steps_per_epoch

        if is_sharded(accelerator):
            _allow_sharding(model, settings)
        if settings.gradient_checkpointing:
            if getattr(model.config, "norm_type", None) == "batch":
                raise UserError("gradient_checkpointing runs each block twice, which skews batch norm's statistics.")
            enable_checkpointing(model)
        # Sparse gradients give the same steps. AdamW, clipping, compiling and other processes cannot take them.
        takes_sparse = settings.optimizer == "muon" and not settings.max_grad_norm and not settings.compile
        if takes_sparse and accelerator.num_processes == 1 and accelerator.device.type == "cpu":
            use_sparse_gradients(model)
        optimizer = build_optimizer(model, settings, bfloat16=accelerator.mixed_precision == "bf16")
        self.plain_model = model
        self.model, self.optimizer = accelerator.prepare(model.train(), optimizer)
        self.average = WeightAverage(self.model, settings.averaging)
        self.seeds_each_step = not uses_cudnn_dropout(model, accelerator.device)
        self.has_seeded = False

    def step(self, step: int, rate: float) -> StepResult:
        self.seed_dropout(step)
        batch = self.objective.batch(step)
        targets = self.objective.count_targets(batch)
        shares = self.shares(self.objective, batch)
        weight = self.accelerator.num_processes / max(targets, 1)  # the processes' gradients get averaged, not summed

        total = torch.zeros((), device=self.accelerator.device)
        for part, share in enumerate(shares):
            is_last = part == len(shares) - 1
            with nullcontext() if is_last else self.accelerator.no_sync(self.model):
                loss = self.objective.loss(self.model, share, step, part)
                self.accelerator.backward(loss * weight)
            total += loss.detach()

        self.update_weights(rate)
        self.average.update(step + 1)
        tokens = self.objective.count_tokens(batch)
        return StepResult(self.accelerator.reduce(total, "sum"), targets, tokens, dict(self.objective.figures))

    def seed_dropout(self, step: int) -> None:
        """Dropout then depends only on the seed and the step, so a resumed run drops the same units."""
        if self.seeds_each_step or not self.has_seeded:
            seeds = np.random.SeedSequence([self.seed, step, self.accelerator.process_index])
            set_seed(int(seeds.generate_state(1)[0]), self.accelerator.device)
            self.has_seeded = True

    def shares(self, objective: Objective, batch: Batch) -> list[Tensors]:
        """This process's rows of the batch, in as many parts as gradients are accumulated over."""
        parts = self.settings.gradient_accumulation_steps
        first = self.accelerator.process_index * parts
        shares = [objective.share(batch, first + part, self.accelerator.num_processes * parts) for part in range(parts)]
        return [objective.to_device(share, self.accelerator.device) for share in shares]

    def update_weights(self, rate: float) -> None:
        if self.settings.max_grad_norm:
            self.accelerator.clip_grad_norm_(self.model.parameters(), self.settings.max_grad_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate
        self.optimizer.step()
        self.optimizer.zero_grad()

    def validate(self) -> float | None:
        """The loss on the same few held-out batches each time."""
        if self.validation is None:
            return None
        total = torch.zeros((), device=self.accelerator.device)
        targets = 0
        self.set_training(False)
        with self.average.in_the_model(), torch.no_grad():
            for step in range(min(self.settings.eval_batches, self.validation.steps_per_epoch)):
                batch = self.validation.batch(step)
                targets += self.validation.count_targets(batch)
                for part, share in enumerate(self.shares(self.validation, batch)):
                    total += self.validation.loss(self.model, share, step, part)
        self.set_training(True)
        return self.accelerator.reduce(total, "sum").item() / targets if targets else None

    def set_training(self, mode: bool) -> None:
        self.model.train(mode)
        self.plain_model.train(mode)  # a model that is compiled block by block is a copy of it

    def weights(self) -> Tensors:
        with self.average.in_the_model():
            return self.latest_weights()

    def latest_weights(self) -> Tensors:
        state = self.plain_model.state_dict()
        if is_sharded(self.accelerator):
            state = full_state.get_model_state_dict(self.model, options=WHOLE)
        return {name: value.to("cpu", copy=True) for name, value in state.items()}

    def optimizer_state(self) -> dict[str, Any]:
        return full_state.get_optimizer_state_dict(self.model, self.optimizer.optimizer, options=WHOLE)

    def extra_state(self) -> Tensors:
        """Each name has three parts, such as "optimizer/lm_head.weight/exp_avg"."""
        state = {}
        for name, slots in self.optimizer_state()["state"].items():
            for slot, value in slots.items():
                state[f"optimizer/{name}/{slot}"] = value
        if scaler := self.accelerator.scaler:  # under float16, it scales the loss up so that small gradients survive
            state |= {f"scaler/{name}/": torch.tensor(value) for name, value in scaler.state_dict().items()}
        if self.settings.averaging:
            state |= {f"latest/{name}/": value for name, value in self.latest_weights().items()}
        rank = self.accelerator.process_index
        carried = [(f"carried/{rank}/{name}", value.cpu()) for name, value in self.objective.carried.items()]
        return state | dict(gather_object(carried))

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
            self.model, self.optimizer.optimizer, model_state_dict={**weights}, optim_state_dict=state, options=WHOLE
        )
        self.average.restart()
        if latest := {name: slots[""] for name, slots in saved["latest"].items()}:
            full_state.set_model_state_dict(self.model, {**latest}, options=WHOLE)
        self.objective.carried = saved["carried"].get(str(self.accelerator.process_index), {})
        if saved["scaler"] and (scaler := self.accelerator.scaler):
            scaler.load_state_dict({name: slots[""].item() for name, slots in saved["scaler"].items()})


def uses_cudnn_dropout(model: nn.Module, device: torch.device) -> bool:
    """cuDNN drops units between an RNN's layers with a generator of its own, which is slow to build after each seeding.

    Such a model is seeded only once, so a resumed run drops other units than a whole one would.
    """
    return device.type == "cuda" and any(isinstance(part, nn.RNNBase) and part.dropout for part in model.modules())


def can_shard_tied_weights() -> bool:
    """Accelerate 1.14 puts a tied embedding and its head in two groups of FSDP, which torch refuses from 2.13 on."""
    return compare_versions("accelerate", ">=", "1.15") or compare_versions("torch", "<", "2.13")


def _allow_sharding(model: PreTrainedModel, settings: TrainingSettings) -> None:
    if not model._no_split_modules:  # the classes of its repeated layers
        raise UserError("FSDP shares out a Transformer's blocks. For this model, launch with DDP.")
    if settings.optimizer == "muon":
        raise UserError("Muon needs whole matrices, and FSDP splits them. Add --set optimizer=adamw.")
    if getattr(model.config, "tie_word_embeddings", False) and not can_shard_tied_weights():
        raise UserError('With this torch, FSDP needs "accelerate>=1.15" for tied embeddings: install it with pip.')
    # A sharded head is gathered only when it is called, and the chunked loss reads its weight without calling it.
    model.takes_targets = False
