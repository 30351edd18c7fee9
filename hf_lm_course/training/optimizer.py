"""Muon for the matrices inside the network, and AdamW for the rest."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from .settings import TrainingSettings


def orthogonalize(matrices: Tensor, steps: int, bfloat16: bool = False) -> Tensor:
    """Bring the singular values of (count, rows, columns) near 1, by a Newton-Schulz iteration; rows <= columns."""
    x = matrices.bfloat16() if bfloat16 else matrices
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-7)
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x.to(matrices.dtype)


class MuonAdamW(torch.optim.Optimizer):
    """Muon (Jordan et al. 2024) is momentum whose update is made orthogonal, so that rare directions learn too.

    A group with muon=False takes AdamW's step. One class does both because Accelerate's loss scaling expects one.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if weights:
                (self._muon if group["muon"] else self._adamw)(group, weights)

    def _slots(self, name: str, weights: list[Tensor], scalar: bool = False) -> list[Tensor]:
        for weight in weights:
            if name not in self.state[weight]:
                self.state[weight][name] = torch.zeros((), device=weight.device) if scalar else torch.zeros_like(weight)
        return [self.state[weight][name] for weight in weights]

    def _muon(self, group: dict[str, Any], weights: list[Any]) -> None:
        gradients, averages = [weight.grad for weight in weights], self._slots("momentum", weights)
        torch._foreach_lerp_(averages, gradients, 1 - group["momentum"])
        updates = torch._foreach_lerp(gradients, averages, group["momentum"])  # Nesterov's look ahead
        if group["weight_decay"]:
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        by_shape = defaultdict(list)  # matrices of one shape, once laid flat, share their products
        for weight, update in zip(weights, updates, strict=True):
            tall = len(weight) > weight.shape[1]
            by_shape[tuple(sorted(weight.shape))].append((weight, update.T if tall else update, tall))
        for alike in by_shape.values():
            stacked = torch.stack([update for _, update, _ in alike])
            directions = orthogonalize(stacked, group["newton_schulz_steps"], group["bfloat16"])
            for (weight, _, tall), direction in zip(alike, directions, strict=True):
                scale = (len(weight) / weight.shape[1]) ** 0.5 if tall else 1.0
                weight.add_(direction.T if tall else direction, alpha=-group["lr"] * scale)

    def _adamw(self, group: dict[str, Any], weights: list[Any]) -> None:
        adamw(
            weights,
            [weight.grad for weight in weights],
            self._slots("exp_avg", weights),
            self._slots("exp_avg_sq", weights),
            [],
            self._slots("step", weights, scalar=True),
            fused=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-10,
            maximize=False,
        )


def build_optimizer(model: nn.Module, settings: TrainingSettings, bfloat16: bool = False) -> torch.optim.Optimizer:
    """Only matrices decay. A group's `peak` is its rate before the schedule scales it."""
    tables = {id(module.weight) for module in model.modules() if isinstance(module, nn.Embedding)}
    roles = defaultdict(list)
    for name, weight in model.named_parameters():
        if weight.ndim != 2:
            roles["vector"].append(weight)
        elif id(weight) in tables:  # a tied table is as small as a head, and takes its rate
            roles["head" if getattr(model.config, "tie_word_embeddings", False) else "embedding"].append(weight)
        else:
            roles["head" if name.startswith(("lm_head", "classifier")) else "matrix"].append(weight)

    muon = settings.optimizer == "muon"
    scales = {"embedding": settings.embedding_rate, "head": settings.head_rate, "vector": settings.head_rate}
    groups = [
        {
            "params": weights,
            "peak": settings.learning_rate * (scales.get(role, 1.0) if muon else 1.0),
            "weight_decay": settings.weight_decay * (role == "matrix"),
            "muon": muon and role == "matrix",
        }
        for role, weights in roles.items()
    ]
    # `fused` also tells load_state_dict to put the step counters on the weights' device.
    shared: dict[str, Any] = {
        "fused": True,
        "lr": settings.learning_rate,
        "betas": (settings.adam_beta1, settings.adam_beta2),
    }
    if not muon:
        return torch.optim.AdamW(groups, **shared)
    own = {"momentum": settings.momentum, "newton_schulz_steps": settings.newton_schulz_steps, "bfloat16": bfloat16}
    return MuonAdamW(groups, shared | own)


def rate_factor(step: int, progress: float, settings: TrainingSettings) -> float:
    """Warm up, hold, then fall in a straight line to zero over the last `cooldown` of the budget."""
    falling = (1 - progress) / settings.cooldown if settings.cooldown else 1.0
    return min(1.0, (step + 1) / (settings.warmup_steps + 1), falling)
