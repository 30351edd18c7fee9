"""Batches: dealing examples into them, and moving them to a device."""

import math

import numpy as np
import torch
from torch import Tensor

from ..common.arrays import Indices

# Arrays with the same number of rows. All but "targets" are arguments of the model, "input_ids" among them.
Batch = dict[str, np.ndarray]
Tensors = dict[str, Tensor]


class Shuffler:
    """Deals the items 0 to count - 1 into batches, in a new order for each epoch.

    For training, the last batch of an epoch is filled up from the first; for validation, each item counts once.
    """

    def __init__(self, count: int, batch_size: int, seed: int, training: bool = True) -> None:
        self.count = count
        self.batch_size = min(batch_size, count)
        self.seed = seed
        self.training = training
        self.steps_per_epoch = math.ceil(count / self.batch_size)
        self.epoch = -1  # the epoch that `order` belongs to
        self.order = np.arange(0)

    def deal(self, step: int) -> Indices:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self.epoch:
            self.epoch = epoch
            self.order = np.random.default_rng([self.seed, epoch]).permutation(self.count)
        places = np.arange(index * self.batch_size, (index + 1) * self.batch_size)
        if self.training:
            return self.order[places % self.count]
        return self.order[places[places < self.count]]


def to_tensors(batch: Batch, device: torch.device) -> dict[str, Tensor]:
    tensors = {name: torch.from_numpy(np.ascontiguousarray(rows)) for name, rows in batch.items()}
    if device.type == "cuda":  # from pinned memory the copy is queued, and the host goes on to prepare the next step
        return {name: tensor.pin_memory().to(device, non_blocking=True) for name, tensor in tensors.items()}
    return {name: tensor.to(device) for name, tensor in tensors.items()}
