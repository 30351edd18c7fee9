"""The strokes of a drawing in SVG. Coordinates are in a phone's pixels, and y grows downwards."""

from collections.abc import Iterable

from .draw import text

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


def box(x: float, y: float, width: float, height: float, colour: str, hint: str = "") -> str:
    place = f'x="{x:.4g}" y="{y:.4g}" width="{width:.4g}" height="{height:.4g}"'
    title = f"<title>{text(hint)}</title>" if hint else ""
    return f'<rect {place} fill="{colour}" stroke="{FAINT_GREY}" stroke-width=".5">{title}</rect>'
