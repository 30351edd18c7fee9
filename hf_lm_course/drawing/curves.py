"""Charts of curves."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from .charts import INK, dress, literal, new_figure
from .draw import colour_of
from .svg import FONT_SIZE, Point

Curve = Sequence[Point]
HEIGHT = 215
KEY_LINE_HEIGHT = 18
KEY_LINE_CHARACTERS = 38
MOST_MARKED_POINTS = 20


def curves(
    series: Mapping[str, Curve],
    x_title: str,
    y_title: str,
    logarithmic: bool = False,
    levels: Mapping[str, float] | None = None,
) -> Figure:
    """A line for each series, and a dashed one for each level. If it is `logarithmic`, both axes are."""
    drawn = {name: points for name, points in series.items() if points}
    levels = levels or {}
    names = [textwrap.fill(literal(name), KEY_LINE_CHARACTERS) for name in (*drawn, *levels)]
    key_lines = sum(1 + name.count("\n") for name in names)
    figure = new_figure(HEIGHT + KEY_LINE_HEIGHT * key_lines)
    axes = figure.subplots()

    for index, points in enumerate(drawn.values()):
        plot(axes, points, colour_of(index))
    for index, level in enumerate(levels.values(), len(drawn)):
        axes.axhline(level, linestyle="--", color=colour_of(index))
    if logarithmic:
        use_powers_of_ten(axes, "x")
        use_powers_of_ten(axes, "y")
    dress(axes, x_title, y_title)
    if names:
        figure.legend(axes.lines, names, loc="outside lower left", frameon=False, fontsize=FONT_SIZE, labelcolor=INK)
    return figure


def plot(axes: Axes, points: Curve, colour: str) -> None:
    finite = [(x, y) for x, y in points if math.isfinite(x) and math.isfinite(y)]
    marker = "o" if len(finite) <= MOST_MARKED_POINTS else ""
    axes.plot([x for x, _ in finite], [y for _, y in finite], color=colour, marker=marker, markersize=3)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def use_powers_of_ten(axes: Axes, name: str) -> None:
    """`name` is "x" or "y". The narrower the range, the more ticks it takes between two powers."""
    axes.set(**{f"{name}scale": "log"})
    axis = axes.xaxis if name == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high < 3 * low:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_minor_formatter(NullFormatter())
