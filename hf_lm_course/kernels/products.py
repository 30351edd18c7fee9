"""Matrix products for decoding, where a few rows meet the same weights again and again.

A library lays the weights out afresh for each product. Here they are laid out once, in panels of LANES outputs, so that
one vector instruction serves a whole panel. A tile of the result stays in the processor's registers until it is done.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic
from numpy.typing import NDArray

from .compiling import helper
from .rows import LANES, Intrinsic, repeated

Floats = NDArray[np.float32]
TILE_ROWS = 6  # with AVX2, their sums take 12 of the 16 registers
TILE_PANELS = 4  # for a row alone, which needs several sums under way to keep the processor busy
BLOCK_ROWS = 48  # which stay in the cache while all the panels go by
PADDING = LANES * TILE_PANELS  # the outputs are padded to a multiple of this


class Linears(NamedTuple):
    """The same linear layer of each block."""

    panels: Floats  # (layers, outputs / LANES, inputs, LANES)
    bias: Floats  # (layers, outputs)


@intrinsic(prefer_literal=True)
def fill_tile(
    typing_context: object,
    rows: types.IntegerLiteral,
    count: types.IntegerLiteral,
    y: types.Array,
    x: types.Array,
    panels: types.Array,
    bias: types.Array,
    row: types.Integer,
    panel: types.Integer,
) -> Intrinsic:
    """y = x W + bias, in `rows` rows from `row` on, and in the outputs of `count` panels from `panel` on."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> None:
        y_, x_, panels_, bias_ = (
            context.make_array(signature.args[place])(context, builder, arguments[place]) for place in range(2, 6)
        )
        first_row, first_panel = arguments[6:]
        index = first_row.type
        vector = ir.VectorType(ir.FloatType(), LANES)
        inputs = builder.extract_value(panels_.shape, 1)
        row_numbers = [builder.add(first_row, index(i)) for i in range(rows.literal_value)]
        panel_numbers = [builder.add(first_panel, index(j)) for j in range(count.literal_value)]

        def start_of(array: object, number: ir.Value) -> ir.Value:
            return builder.gep(array.data, [builder.mul(number, builder.extract_value(array.shape, 1))])  # type: ignore[attr-defined]

        def vector_at(start: ir.Value, number: ir.Value) -> ir.Value:
            return builder.gep(builder.bitcast(start, vector.as_pointer()), [number])

        sums = {
            (i, j): cgutils.alloca_once_value(builder, builder.load(vector_at(bias_.data, j), align=4))
            for i, j in product(row_numbers, panel_numbers)
        }
        with cgutils.for_range(builder, inputs) as loop:
            for i, j in sums:
                weights = builder.load(
                    vector_at(panels_.data, builder.add(builder.mul(j, inputs), loop.index)), align=4
                )
                value = repeated(builder, builder.load(builder.gep(start_of(x_, i), [loop.index])), LANES)
                term = builder.fmul(value, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(sums[i, j]), term, flags=["contract"]), sums[i, j])
        for i, j in sums:
            builder.store(builder.load(sums[i, j]), vector_at(start_of(y_, i), j), align=4)

    return types.void(rows, count, y, x, panels, bias, types.intp, types.intp), generate


@helper
def linear(layers: Linears, layer: int, x: Floats) -> Floats:
    """(rows, inputs or more) -> (rows, padded outputs). No row's result depends on how many others there are."""
    panels = layers.panels[layer]
    bias = layers.bias[layer]
    y = np.empty((len(x), len(bias)), np.float32)
    if len(x) < TILE_ROWS:
        for panel in range(0, len(panels), TILE_PANELS):
            for row in range(len(x)):
                fill_tile(1, TILE_PANELS, y, x, panels, bias, row, panel)
        return y
    last_tile = len(x) - TILE_ROWS  # which may overlap the one before
    for block in range(0, len(x), BLOCK_ROWS):
        for panel in range(len(panels)):
            for row in range(block, min(block + BLOCK_ROWS, len(x)), TILE_ROWS):
                fill_tile(TILE_ROWS, 1, y, x, panels, bias, min(row, last_tile), panel)
    return y
