"""A chart is a Matplotlib figure. The same one goes into a page, as SVG, and into a file.

Its lengths are a phone's pixels. Labels are users' text, so `$` is never read as a formula.
"""

import io
import re
import threading
import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..common.errors import UserError
from ..language import number
from ..storage.writing import replacing
from .draw import TEMPLATE_MARKS, brief
from .svg import FONT_SIZE, PHONE_WIDTH, scrolling, svg

PIXELS_IN_AN_INCH = 72  # so that a pixel is one of Matplotlib's points
FILE_DPI = 200
INK = "#000001"  # it stands for the colour of the page's own text
_rendering = threading.Lock()  # Matplotlib's settings and fonts belong to the whole process


def literal(text: str) -> str:
    return text.replace("$", r"\$")


def new_figure(height: float, width: float = PHONE_WIDTH, layout: str = "constrained") -> Figure:
    size = (width / PIXELS_IN_AN_INCH, height / PIXELS_IN_AN_INCH)
    return Figure(figsize=size, dpi=PIXELS_IN_AN_INCH, layout=layout)  # type: ignore[arg-type]


def tick_name(value: float, position: object = None) -> str:
    """Ticks that are close together need more than three digits."""
    return brief(value) if abs(value) >= 1000 else number(value, "z.6g")


def dress(axes: Axes, x_title: str, y_title: str) -> None:
    """Give it its titles, a faint grid, and numbers as the reader writes them."""
    axes.set_xlabel(literal(x_title), fontsize=FONT_SIZE, color=INK)
    axes.set_title(literal(y_title), loc="left", fontsize=FONT_SIZE, color=INK, wrap=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("grey")
    axes.tick_params(which="both", labelsize=FONT_SIZE, labelcolor=INK, color="grey")
    axes.grid(axis="y", color="grey", alpha=0.25)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(tick_name)


def as_html(figure: Figure, title: str) -> str:
    """Its text stays text, and takes the page's colour."""
    written = io.StringIO()
    # The salt makes the names of its shapes, which must differ from those of another chart on the page.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": repr([axes.axis() for axes in figure.axes])}
    with _rendering, matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has fonts of its own
        figure.savefig(written, format="svg", transparent=True)
    shapes = written.getvalue().partition("</defs>")[2].rpartition("</svg>")[0]
    shapes = re.sub(r"\s*\n\s*", " ", shapes).replace(INK, "currentColor").translate(TEMPLATE_MARKS)
    return scrolling(svg(figure.bbox.width, figure.bbox.height, [shapes], title))


def check_chart_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError("The name of a picture ends in .png, .svg or .pdf, and {path} does not.", path=path)


def save_figure(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch, _rendering:
        figure.savefig(scratch, dpi=FILE_DPI)
