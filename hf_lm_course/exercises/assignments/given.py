"""What the assignments' notebooks import, besides libraries: a few small things that are given, and stand-ins."""

import zlib
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .gpt import cache_name


class Node:
    """An array, with a record of how it was computed.

    `parents` has a pair for each input: its node, and a function from the gradient of this node to that input's.
    """

    def __init__(self, value: np.ndarray, parents: Iterable[tuple["Node", Callable]] = ()) -> None:
        self.value = np.asarray(value)
        self.parents = list(parents)
        self.grad = np.zeros(())  # the backward pass fills it in


def passed_back(result: Node, inputs: list[Node]) -> list[np.ndarray]:
    """What each input receives from a result whose own gradient is 1, 2, 3 and so on."""
    gradient = np.arange(1.0, result.value.size + 1).reshape(result.value.shape)
    shares = [[rule(gradient) for parent, rule in result.parents if parent is node] for node in inputs]
    return [np.sum(share, axis=0) for share in shares]


def weight_shapes(module: nn.Module) -> dict[str, list[int]]:
    return {name: list(weight.shape) for name, weight in sorted(module.named_parameters())}


@torch.no_grad()
def with_test_weights(module: nn.Module) -> nn.Module:
    """Each weight gets numbers that depend on its name alone, so that two right answers compute the same thing."""
    for name, weight in module.named_parameters():
        generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
        weight.copy_(torch.randn(weight.shape, generator=generator) / 2)
    return module


class TableModel(nn.Module):
    """A bigram model that is called as a Hugging Face one is. Row i of the table holds the logits after token i."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table = nn.Parameter(table.clone())

    @property
    def device(self) -> torch.device:
        return self.table.device

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, labels: Tensor | None = None
    ) -> SimpleNamespace:
        logits = self.table[input_ids]
        if labels is None:
            return SimpleNamespace(logits=logits)
        return SimpleNamespace(logits=logits, loss=nn.functional.cross_entropy(logits[:, :-1].mT, labels[:, 1:]))


class CachingModel(TableModel):
    """It takes a cache, and notes each call."""

    def __init__(self, table: Tensor) -> None:
        super().__init__(table)
        self.calls: list[dict[str, object]] = []

    def forward(self, input_ids: Tensor, **kwargs: Any) -> SimpleNamespace:  # type: ignore[override]
        cache = kwargs[cache_name()]
        self.calls.append(
            {"ids": input_ids.tolist(), "cached": cache.get_seq_length(), "grad": torch.is_grad_enabled()}
        )
        cache.update(input_ids[:, None, :, None], input_ids[:, None, :, None], 0)
        return SimpleNamespace(logits=self.table[input_ids], **{cache_name(): cache})


class NotingAccelerator:
    """What a loop asks of an Accelerator, on the CPU. It notes what it is given."""

    device = torch.device("cpu")
    is_main_process = is_local_main_process = sync_gradients = True
    clip_grad_norm_ = staticmethod(nn.utils.clip_grad_norm_)
    print = staticmethod(print)

    def __init__(self) -> None:
        self.prepared: list[object] = []
        self.backward_calls = 0

    def prepare(self, *things: object) -> object:
        self.prepared += things
        return things if len(things) > 1 else things[0]

    def unwrap_model(self, model: nn.Module) -> nn.Module:
        return model

    def backward(self, loss: Tensor) -> None:
        self.backward_calls += 1
        loss.backward()
