"""Which values each norm pools."""

import numpy as np
import torch

from ..common.json_values import Json
from ..common.results import ResultDict
from ..models import CausalConfig, MaskedConfig
from ..models.norms import NORMS


class PooledCells(ResultDict[list[list[list[bool]]]]):
    cell: tuple[int, int, int] = (0, 0, 0)

    def records(self) -> list[Json]:
        return [
            {"norm": name, "text": text, "position": position, "channel": channel, "pooled": bool(pooled)}
            for name, cells in self.items()
            for (text, position, channel), pooled in np.ndenumerate(cells)
        ]


def pooled_cells(causal: bool, shape: tuple[int, int, int], cell: tuple[int, int, int]) -> PooledCells:
    """For each norm in training, which values of a (batch, time, channels) input go into one cell of its output."""
    config_class = CausalConfig if causal else MaskedConfig
    config = config_class(hidden_size=shape[2], num_attention_heads=1, norm_groups=2)
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
    pooled = PooledCells(cell=cell)
    for name, norm_class in NORMS.items():
        output = norm_class(config)(x)
        # A value goes into the cell if the cell's gradient with respect to it is not zero.
        (gradient,) = torch.autograd.grad(output[cell], x)
        pooled[name] = (gradient != 0).tolist()
    return pooled
