"""The second half of a block, which works on each token alone: (batch, time, width) -> the same.

An MLP may return a pair instead: its output, and an auxiliary loss for training to minimise along with its own.
"""

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from .activations import ACTIVATIONS
from .parts import Table, UsersPart


class MLP(nn.Module):
    """output(act(up(x)))"""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.up = nn.Linear(config.hidden_size, config.intermediate_size, bias=config.bias)
        self.output = nn.Linear(config.intermediate_size, config.hidden_size, bias=config.bias)
        self.act = ACTIVATIONS.build(config)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.act(self.up(x)))


class GatedMLP(nn.Module):
    """output(act(gate(x)) * up(x)), as in Llama. Shazeer 2020."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.up = nn.Linear(config.hidden_size, config.intermediate_size, bias=config.bias)
        self.gate = nn.Linear(config.hidden_size, config.intermediate_size, bias=config.bias)
        self.output = nn.Linear(config.intermediate_size, config.hidden_size, bias=config.bias)
        self.act = ACTIVATIONS.build(config)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.act(self.gate(x)) * self.up(x))


def dense_mlp(config: PreTrainedConfig) -> nn.Module:
    return GatedMLP(config) if config.gated_mlp else MLP(config)


class MixtureOfExperts(nn.Module):
    """The sum of p_e(x) x expert_e(x) over the k experts to which a router gives the most probability.

    The model gains the weights of all the experts, and a token pays only for k. Left alone, the router would come to
    use a few. So it has a balancing loss, n x the sum of f_e x P_e over the n experts, where f_e is the share of the
    choices that went to e and P_e its mean probability. That is 1 when they are used evenly. Fedus et al. 2021.
    """

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        if config.num_experts_per_tok > config.num_experts:
            raise ValueError(f"num_experts_per_tok cannot exceed num_experts ({config.num_experts})")
        self.k: int = config.num_experts_per_tok
        self.balance_weight: float = config.router_aux_loss_coef
        self.router = nn.Linear(config.hidden_size, config.num_experts, bias=False)
        self.experts = nn.ModuleList(dense_mlp(config) for _ in range(config.num_experts))

    def idle_parameters(self) -> int:
        """How many weights a token does not meet."""
        return sum(weight.numel() for weight in self.experts[self.k :].parameters())

    def forward(self, x: Tensor, real: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`real`, (batch, time), is false on padding, which does not count in the balance."""
        tokens = x.flatten(0, 1)
        probabilities = self.router(tokens).softmax(-1, dtype=torch.float32)  # (tokens, experts)
        choices = probabilities.topk(self.k).indices  # (tokens, k)
        chosen = torch.zeros_like(probabilities, dtype=torch.long).scatter(1, choices, 1)  # (tokens, experts)

        loads = chosen.sum(0).tolist()  # each expert's number of tokens: here alone, the host waits for a GPU
        tokens_by_expert = (choices.flatten().argsort(stable=True) // self.k).split(loads)

        y = torch.zeros_like(tokens)
        for index, (expert, rows) in enumerate(zip(self.experts, tokens_by_expert, strict=True)):
            answer = probabilities[rows, index, None] * expert(tokens[rows])
            y = y.index_add(0, rows, answer.to(y.dtype))

        counts = torch.ones_like(probabilities[:, :1]) if real is None else real.reshape(-1, 1).float()
        weights = counts / counts.sum().clamp(min=1)  # (tokens, 1), for a mean over the real ones
        shares = (weights * chosen).sum(0) / self.k
        imbalance = len(self.experts) * (shares * (weights * probabilities).sum(0)).sum()
        return y.view_as(x), self.balance_weight * imbalance


class UsersMLP(UsersPart):
    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return self.part(x)


MLPS = Table(kind="mlp", setting="mlp", parts={"dense": dense_mlp, "moe": MixtureOfExperts}, adapter=UsersMLP)
