"""Muon for the matrices inside the network, and AdamW for the rest."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from transformers import PreTrainedModel

from ..models.extras import RowTable
from .settings import TrainingSettings

Group = dict[str, Any]  # some weights under "params", and the settings that apply to them
ROW_MEMORY = 0.95  # how much of its past squared gradients a table's row keeps, each time that it is read


def orthogonalize(matrices: Tensor, steps: int, bfloat16: bool = False) -> Tensor:
    """Bring the singular values of (count, rows, columns) near 1, where rows <= columns.

    Each step of the Newton-Schulz iteration is X <- a X + (b G + c G G) X, with G = X X^T.
    """
    a, b, c = 3.4445, -4.7750, 2.0315  # Jordan et al. tuned these to raise small singular values quickly
    x = matrices.bfloat16() if bfloat16 else matrices
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-7)  # no singular value is now above 1
    for _ in range(steps):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)  # b G + c G G
        x = torch.baddbmm(x, polynomial, x, beta=a)  # a X + polynomial X
    return x.to(matrices.dtype)


def is_tall(matrix: Tensor) -> bool:
    rows, columns = matrix.shape
    return rows > columns


def gradient_by_row(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows that a table's gradient covers, and its values in them."""
    if not gradient.is_sparse:
        return torch.arange(len(gradient), device=gradient.device), gradient
    summed = gradient.coalesce()
    return summed.indices()[0], summed.values()


def use_sparse_gradients(model: nn.Module) -> None:
    """Have each RowTable give the gradient of the rows that were read, and not a matrix that is nearly all zeros."""
    for module in model.modules():
        if isinstance(module, RowTable):
            module.sparse = True


class MuonAdamW(torch.optim.Optimizer):
    """Muon (Jordan et al. 2024) is momentum whose update is made orthogonal.

    The directions in which the gradient is small then move as far as the others. A group with muon=False takes AdamW's
    step, or one by rows. A weight that this batch did not use has no gradient, and stays as it is.
    """

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            gradients = {weight: weight.grad for weight in group["params"] if weight.grad is not None}
            if group["muon"]:
                self.muon_step(group, gradients)
            elif group["by_row"]:
                self.row_step(group, gradients)
            else:
                self.adamw_step(group, gradients)

    def muon_step(self, group: Group, gradients: dict[Tensor, Tensor]) -> None:
        # Tall matrices are transposed. Those of equal shape are then made orthogonal in one batch.
        updates_by_shape: dict[torch.Size, dict[Tensor, Tensor]] = defaultdict(dict)
        for weight, gradient in gradients.items():
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            average = self.state[weight]["momentum"]
            average.lerp_(gradient, 1 - group["momentum"])  # m * average + (1 - m) * gradient
            update = gradient.lerp(average, group["momentum"])  # Nesterov's look ahead
            if is_tall(weight):
                update = update.T
            updates_by_shape[update.shape][weight] = update

        for updates in updates_by_shape.values():
            stacked = torch.stack(list(updates.values()))
            directions = orthogonalize(stacked, group["newton_schulz_steps"], group["bfloat16"])
            for weight, direction in zip(updates, directions, strict=True):
                if group["weight_decay"]:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                if is_tall(weight):  # the same update is spread over more rows, so it is scaled up
                    rows, columns = weight.shape
                    weight.add_(direction.T, alpha=-group["lr"] * (rows / columns) ** 0.5)
                else:
                    weight.add_(direction, alpha=-group["lr"])

    def row_step(self, group: Group, gradients: dict[Tensor, Tensor]) -> None:
        """RMSProp with one scale for each row, and no momentum. So the rows that were not read need no work at all."""
        for weight, gradient in gradients.items():
            if not self.state[weight]:
                self.state[weight]["row_squares"] = weight.new_zeros(len(weight))
            squares = self.state[weight]["row_squares"]
            rows, row_gradients = gradient_by_row(gradient)
            new_squares = row_gradients.square().mean(1)
            kept = torch.where(new_squares > 0, ROW_MEMORY, 1.0)
            summed = kept * squares.index_select(0, rows) + new_squares
            squares.index_copy_(0, rows, summed)
            weight.index_add_(0, rows, row_gradients * (-group["lr"] * (summed + 1e-10).rsqrt())[:, None])

    def adamw_step(self, group: Group, gradients: dict[Tensor, Tensor]) -> None:
        states = [self.state[weight] for weight in gradients]
        for weight, state in zip(gradients, states, strict=True):
            if not state:
                state["exp_avg"] = torch.zeros_like(weight)  # the running mean of the gradient
                state["exp_avg_sq"] = torch.zeros_like(weight)  # and of its square
                state["step"] = torch.zeros((), device=weight.device)
        beta1, beta2 = group["betas"]
        adamw(
            params=list(gradients),
            grads=list(gradients.values()),
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            fused=True,
            amsgrad=False,
            beta1=beta1,
            beta2=beta2,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-10,
            maximize=False,
        )


def weights_by_role(model: PreTrainedModel) -> dict[str, list[Tensor]]:
    """The roles are "embedding", "table", "head", "matrix" for the other matrices, and "vector" for all the rest."""
    tables = {module.weight for module in model.modules() if isinstance(module, RowTable)}
    embeddings = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    tied = getattr(model.config, "tie_word_embeddings", False)
    roles = defaultdict(list)
    for name, weight in model.named_parameters():
        if not weight.requires_grad:
            continue
        if weight.ndim != 2:
            role = "vector"
        elif weight in tables:
            role = "table"
        elif weight in embeddings:
            role = "head" if tied else "embedding"  # a tied table is the output layer too, and learns as one
        elif name.startswith(("lm_head", "classifier")):
            role = "head"
        else:
            role = "matrix"
        roles[role].append(weight)
    return roles


def build_optimizer(
    model: PreTrainedModel, settings: TrainingSettings, bfloat16: bool = False
) -> torch.optim.Optimizer:
    """Biases and norms never decay. A group's `peak` is its learning rate before any schedule.

    Biases and the scales of norms have no rate of their own: they take the head's rate, which is the lower one.
    """
    muon = settings.optimizer == "muon"
    relative_rates = {
        "embedding": settings.embedding_rate,
        "table": settings.table_rate,
        "head": settings.head_rate,
        "vector": settings.head_rate,
    }
    groups = []
    for role, weights in weights_by_role(model).items():
        group: Group = {"params": weights, "peak": settings.learning_rate, "weight_decay": 0.0}
        group |= {"muon": False, "by_row": False}
        if role in ("embedding", "head"):
            group["weight_decay"] = settings.embedding_decay
        if role == "matrix":
            group["weight_decay"] = settings.weight_decay
            group["muon"] = muon
        elif muon:
            group["peak"] *= relative_rates[role]
            group["by_row"] = role == "table"
        groups.append(group)

    betas = (settings.adam_beta1, settings.adam_beta2)
    if not muon:
        return torch.optim.AdamW(groups, lr=settings.learning_rate, betas=betas, fused=True)
    defaults = {
        "lr": settings.learning_rate,
        "betas": betas,
        "fused": True,  # it tells load_state_dict to put the step counters on the weights' device
        "momentum": settings.momentum,
        "newton_schulz_steps": settings.newton_schulz_steps,
        "bfloat16": bfloat16,
    }
    return MuonAdamW(groups, defaults)


def rate_factor(step: int, progress: float, settings: TrainingSettings) -> float:
    """Warm up, hold, then fall in a straight line to zero over the last `cooldown` of the budget.

    `progress` is the share of the budget that is spent, from 0 to 1.
    """
    rising = (step + 1) / (settings.warmup_steps + 1)
    falling = (1 - progress) / settings.cooldown if settings.cooldown else 1.0
    return min(rising, 1.0, falling)
