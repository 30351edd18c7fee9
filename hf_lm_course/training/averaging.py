"""A running average of the weights. Each step's noise cancels out in it, so it does better than the latest ones."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


class WeightAverage:
    """It remembers about the last `span` of the steps so far: after step t, it moves 1 / (span * t) of the way."""

    def __init__(self, model: nn.Module, span: float) -> None:
        self.model = model
        self.span = span
        self.restart()

    def restart(self) -> None:
        """From the model's weights as they are."""
        self.averages = [weight.detach().clone() for weight in self.model.parameters()] if self.span else []

    @torch.no_grad()
    def update(self, steps_taken: int) -> None:
        for average, weight in zip(self.averages, self.model.parameters(), strict=False):
            average.lerp_(weight, min(1.0, 1 / (self.span * steps_taken)))

    @contextmanager
    def in_the_model(self) -> Iterator[None]:
        self.swap()
        try:
            yield
        finally:
            self.swap()

    @torch.no_grad()
    def swap(self) -> None:
        for average, weight in zip(self.averages, self.model.parameters(), strict=False):
            latest = weight.clone()
            weight.copy_(average)
            average.copy_(latest)
