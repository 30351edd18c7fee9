"""Curves."""

import math
from collections.abc import Mapping, Sequence

from ..draw import colour_of, key
from .svg import PHONE_WIDTH, Axis, LogarithmicAxis, Point, dot, grid, line, scrolling, svg

HEIGHT = 215
MOST_MARKED_POINTS = 20


def _drawable(points: Sequence[Point], powers_of_ten: bool) -> list[Point]:
    finite = [(x, y) for x, y in points if math.isfinite(x) and math.isfinite(y)]
    if powers_of_ten:
        return [(math.log10(x), math.log10(y)) for x, y in finite if x > 0 and y > 0]
    return finite


def curves(
    series: Mapping[str, Sequence[Point]],
    x_title: str,
    y_title: str,
    powers_of_ten: bool = False,
    levels: Mapping[str, float] | None = None,
) -> str:
    """A line for each series, and a dashed one for each level. With `powers_of_ten`, both axes are logarithmic."""
    drawn = {name: _drawable(points, powers_of_ten) for name, points in series.items()}
    drawn = {name: points for name, points in drawn.items() if points}
    if not drawn:
        return ""
    xs = [x for points in drawn.values() for x, _ in points]
    levels = levels or {}
    for name, level in levels.items():
        drawn[name] = _drawable([(1, level)], powers_of_ten)
    ys = [y for points in drawn.values() for _, y in points]
    axis = LogarithmicAxis if powers_of_ten else Axis
    x_axis = axis(xs, 46, PHONE_WIDTH - 16, margin=0.02)
    y_axis = axis(ys, HEIGHT - 35, 22, margin=0.04)

    parts = grid(x_axis, y_axis, x_title, y_title)
    colours = {name: colour_of(index) for index, name in enumerate(drawn)}
    for name, points in drawn.items():
        pixels = [(x_axis.pixel(x), y_axis.pixel(y)) for x, y in points]
        if name in levels:
            across = [(x, y) for _, y in pixels for x in (x_axis.start, x_axis.end)]
            parts.append(line(across, colours[name], 1.5, 'stroke-dasharray="5 3"'))
            continue
        parts.append(line(pixels, colours[name], 1.5))
        if len(pixels) <= MOST_MARKED_POINTS:
            parts += [dot(x, y, colours[name], radius=2) for x, y in pixels]
    return scrolling(svg(PHONE_WIDTH, HEIGHT, parts, y_title)) + key(colours)
