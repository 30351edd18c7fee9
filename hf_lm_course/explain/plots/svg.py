"""The strokes of every plot. Coordinates are in a phone's pixels, and y grows downwards."""

import math
from collections.abc import Iterable, Sequence

from ...common.language import number
from ..draw import brief, text

Point = tuple[float, float]
PHONE_WIDTH = 320
FONT_SIZE = 12
LETTER_WIDTH = 7  # about
GREY = "#8888"
FAINT_GREY = "#8883"
CENTRED = 'text-anchor="middle"'
RIGHT_ALIGNED = 'text-anchor="end"'


def svg(width: float, height: float, parts: Iterable[str], title: str) -> str:
    """It never shrinks, as its text would. One that fits a phone grows on a wider screen."""
    size = f'viewBox="0 0 {width:.0f} {height:.0f}" width="{width:.0f}" style="--width:{width:.0f}"'
    css_class = "plot grows" if width <= PHONE_WIDTH else "plot"
    letters = f'font-size="{FONT_SIZE}" font-family="sans-serif" fill="currentColor"'
    role = f'xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{text(title)}"'
    return f'<svg {role} class="{css_class}" {size} {letters}>{"".join(parts)}</svg>'


def scrolling(picture: str) -> str:
    return f'<div class="scrolls">{picture}</div>'


def label(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{text(words)}</text>'


def upright_label(x: float, y: float, words: str, attributes: str = "") -> str:
    """It reads upwards."""
    return label(-y, x, words, f'transform="rotate(-90)" {attributes}')


def line(points: Iterable[Point], colour: str = GREY, width: float = 1, attributes: str = "") -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}" {attributes}/>'


def dot(x: float, y: float, colour: str, radius: float = 2.5) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{colour}"/>'


def box(x: float, y: float, width: float, height: float, colour: str, hint: str = "") -> str:
    place = f'x="{x:.4g}" y="{y:.4g}" width="{width:.4g}" height="{height:.4g}"'
    title = f"<title>{text(hint)}</title>" if hint else ""
    return f'<rect {place} fill="{colour}" stroke="{FAINT_GREY}" stroke-width=".5">{title}</rect>'


class Axis:
    """It spreads the range of `values`, and a margin on each side, over the pixels from `start` to `end`."""

    def __init__(self, values: Sequence[float], start: float, end: float, margin: float = 0.0) -> None:
        spread = max(values) - min(values)
        room = margin * spread if spread else 0.5
        self.low = min(values) - room
        self.high = max(values) + room
        self.start = start
        self.end = end

    def pixel(self, value: float) -> float:
        return self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low)

    def ticks(self, whole: bool = False) -> list[float]:
        """A few round values."""
        from matplotlib.ticker import MaxNLocator  # importing Matplotlib takes a while

        round_values = MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole).tick_values(self.low, self.high)
        return [round(float(value), 12) + 0.0 for value in round_values if self.low <= value <= self.high]

    def name(self, tick: float) -> str:
        """Ticks that are close together need more than three digits."""
        return brief(tick) if abs(tick) >= 1000 else number(tick, ".6g")


class LogarithmicAxis(Axis):
    """Its values are the exponents of ten."""

    def ticks(self, whole: bool = False) -> list[float]:
        if self.high - self.low > 2:
            return super().ticks(whole=True)
        powers = range(math.floor(self.low), math.ceil(self.high) + 1)
        exponents = [power + math.log10(digit) for power in powers for digit in (1, 2, 5)]
        inside = [exponent for exponent in exponents if self.low <= exponent <= self.high]
        return inside if len(inside) > 1 else super().ticks()

    def name(self, tick: float) -> str:
        return brief(10**tick)


def grid(x_axis: Axis, y_axis: Axis, x_title: str, y_title: str) -> list[str]:
    """Both axes, with their titles and their ticks."""
    left = x_axis.start
    bottom = y_axis.start
    parts = [line([(left, y_axis.end), (left, bottom), (x_axis.end, bottom)])]
    for tick in x_axis.ticks():
        x = x_axis.pixel(tick)
        parts.append(line([(x, bottom), (x, bottom + 3)]))
        parts.append(label(x, bottom + 15, x_axis.name(tick), CENTRED))
    for tick in y_axis.ticks():
        y = y_axis.pixel(tick)
        parts.append(line([(left, y), (x_axis.end, y)], FAINT_GREY))
        parts.append(label(left - 4, y + 3, y_axis.name(tick), RIGHT_ALIGNED))
    parts.append(label((left + x_axis.end) / 2, bottom + 30, x_title, CENTRED))
    parts.append(label(0, FONT_SIZE, y_title))
    return parts
