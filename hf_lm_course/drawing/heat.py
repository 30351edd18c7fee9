"""Tables of numbers as colours: blue for positive values, and orange for negative ones."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..language import number, say
from .draw import BLUE, ORANGE, tint, visible
from .svg import CENTRED, FONT_SIZE, LETTER_WIDTH, PHONE_WIDTH, RIGHT_ALIGNED, box, label, scrolling, svg, upright_label

Rows = Sequence[Sequence[float]]
LONGEST_NAME = 12
SMALLEST_SIDE = 13  # of a cell, so that the names of two rows do not touch
LARGEST_SIDE = 28
SHADES = 16  # of each colour, in a dense map
KEY_STEPS = 11
KEY_HEIGHT = 46
TITLE_ROOM = FONT_SIZE + 5


def _colour(value: float, largest: float) -> str:
    return tint(ORANGE if value < 0 else BLUE, abs(value) / largest)


def _largest(rows: Rows) -> float:
    return max((abs(value) for row in rows for value in row if math.isfinite(value)), default=0) or 1


def _largest_but_outliers(rows: Rows) -> float:
    """A few of GPT-2's position channels are so large that all the others would look blank beside them."""
    largest = _largest(rows)
    usual = float(np.nanquantile(np.abs(rows), 0.95))
    return usual if 0 < usual < largest / 4 else largest


def _key(rows: Rows, largest: float, unit: str, top: float) -> list[str]:
    """A strip of the colours, with the values at its ends."""
    values = [value for row in rows for value in row]
    low = -largest if min(values) < 0 else 0
    high = 0 if min(values) < 0 and max(values) <= 0 else largest
    low_name = ("≤ " if min(values) < low else "") + number(low, ".3g")
    high_name = ("≥ " if max(values) > high + 1e-4 else "") + number(high, ".3g")
    left = 62
    step_width = 10
    parts = [label(0, top + 18, unit), label(left - 4, top + 36, low_name, RIGHT_ALIGNED)]
    for step in range(KEY_STEPS):
        value = low + (high - low) * step / (KEY_STEPS - 1)
        parts.append(box(left + step * step_width, top + 26, step_width, 12, _colour(value, largest)))
    parts.append(label(left + KEY_STEPS * step_width + 4, top + 36, high_name))
    return parts


def _shortened(name: str) -> str:
    name = visible(name)
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"


def _margin(names: Sequence[str]) -> float:
    return TITLE_ROOM + LETTER_WIDTH * max(map(len, names), default=0) + 6


def heat_map_svg(
    rows: Rows,
    title: str,
    names: Sequence[str] = (),
    column_names: Sequence[str] = (),
    *,
    row_title: str = "",
    column_title: str = "",
    largest: float | None = None,
) -> str:
    """`title` says what the colours measure, up to `largest`. By default, `names` label the columns too."""
    row_names = [_shortened(name) for name in names]
    column_names = [_shortened(name) for name in column_names or names]
    left = _margin(row_names)
    top = _margin(column_names)
    side = min(LARGEST_SIDE, max(SMALLEST_SIDE, (PHONE_WIDTH - left) // len(rows[0])))
    largest = largest or _largest(rows)

    parts = [label(left, FONT_SIZE, column_title)]
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            colour = _colour(value, largest)
            parts.append(box(left + j * side, top + i * side, side, side, colour, hint=number(value, ".3f")))
    for i, name in enumerate(row_names):
        parts.append(label(left - 4, top + (i + 0.5) * side + 3, name, RIGHT_ALIGNED))
    for j, name in enumerate(column_names):
        parts.append(upright_label(left + (j + 0.5) * side + 3, top - 4, name))
    bottom = top + side * len(rows)
    parts.append(upright_label(FONT_SIZE, bottom, row_title))
    parts += _key(rows, largest, title, bottom)
    return svg(max(PHONE_WIDTH, left + side * len(rows[0])), bottom + KEY_HEIGHT, parts, title)


def heat_map(
    rows: Rows,
    title: str,
    names: Sequence[str] = (),
    column_names: Sequence[str] = (),
    *,
    row_title: str = "",
    column_title: str = "",
    largest: float | None = None,
) -> str:
    """The same, for a page, on which it scrolls if it is too wide."""
    titles = {"row_title": row_title, "column_title": column_title}
    return scrolling(heat_map_svg(rows, title, names, column_names, largest=largest, **titles))


def dense_map(rows: Rows, title: str, row_title: str, column_title: str) -> str:
    """For more cells than could have names. Rows and columns are numbered from 0."""
    left = 44
    top = 34
    height = min(220, LARGEST_SIDE * len(rows))
    width = min(PHONE_WIDTH - 10 - left, LARGEST_SIDE * len(rows[0]))
    cell_width = width / len(rows[0])
    cell_height = height / len(rows)
    largest = _largest_but_outliers(rows)

    squares: defaultdict[str, str] = defaultdict(str)  # the cells of one shade make one shape, to keep the page light
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            shade = round(SHADES * max(-1, min(1, value / largest))) if math.isfinite(value) else SHADES
            squares[_colour(shade, SHADES)] += f"M{j} {i}h1v1h-1z"
    shapes = "".join(f'<path fill="{colour}" d="{outline}"/>' for colour, outline in squares.items())
    scale = f"scale({cell_width:.4f} {cell_height:.4f})"

    parts = [f'<g transform="translate({left} {top}) {scale}" shape-rendering="crispEdges">{shapes}</g>']
    parts.append(box(left, top, width, height, "none"))
    for column in _round_places(len(rows[0])):
        parts.append(label(left + (column + 0.5) * cell_width, top - 4, str(column), CENTRED))
    for position in _round_places(len(rows)):
        parts.append(label(left - 4, top + (position + 0.5) * cell_height + 3, str(position), RIGHT_ALIGNED))
    parts.append(label(left, FONT_SIZE, column_title))
    parts.append(upright_label(FONT_SIZE, top + height / 2, row_title, CENTRED))
    parts += _key(rows, largest, title, top + height)
    return scrolling(svg(PHONE_WIDTH, top + height + KEY_HEIGHT, parts, title))


def _round_places(count: int) -> range:
    """A few of the numbers from 0 up to `count`, to label an axis."""
    step = next((step for step in (1, 2, 5, 10, 20, 50) if count <= 6 * step), count // 5)
    return range(0, count, step)


def batch_of_cells(colours: Sequence[Sequence[Sequence[str]]], title: str) -> str:
    """A (batch, time, channels) tensor as one grid for each text, with a colour for each cell."""
    side = 14
    grid_width = side * len(colours[0][0])
    top = TITLE_ROOM
    bottom = top + side * len(colours[0])
    parts = [upright_label(FONT_SIZE, (top + bottom) / 2, "position", CENTRED)]
    for index, rows in enumerate(colours):
        left = TITLE_ROOM + index * (grid_width + side)
        parts.append(label(left, FONT_SIZE, say("text {index}", index=index + 1)))
        parts.append(label(left + grid_width / 2, bottom + FONT_SIZE, say("channel"), CENTRED))
        for i, row in enumerate(rows):
            parts += [box(left + j * side, top + i * side, side, side, colour) for j, colour in enumerate(row)]
    width = TITLE_ROOM + len(colours) * (grid_width + side)
    return scrolling(svg(width, bottom + TITLE_ROOM, parts, title))
