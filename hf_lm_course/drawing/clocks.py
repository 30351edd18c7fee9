"""Angles, as the hands of clocks."""

import math
from collections.abc import Sequence

from ..language import number
from .draw import ORANGE
from .svg import CENTRED, GREY, PHONE_WIDTH, label, line, scrolling, svg

IN_A_ROW = 4
RADIUS = 22
ROW_HEIGHT = 84


def dials(angles: Sequence[float], title: str) -> str:
    """Each angle, in radians, is measured anticlockwise from a grey hand that points right."""
    parts = []
    for index, angle in enumerate(angles):
        row, column = divmod(index, IN_A_ROW)
        x = PHONE_WIDTH * (column + 0.5) / IN_A_ROW
        y = RADIUS + 4 + ROW_HEIGHT * row
        tip = (x + RADIUS * math.cos(angle), y - RADIUS * math.sin(angle))
        parts.append(f'<circle cx="{x}" cy="{y}" r="{RADIUS}" fill="none" stroke="{GREY}"/>')
        parts.append(line([(x, y), (x + RADIUS, y)]))
        parts.append(line([(x, y), tip], ORANGE, width=2))
        parts.append(label(x, y + RADIUS + 14, f"i = {index}", CENTRED))
        parts.append(label(x, y + RADIUS + 27, f"{number(angle, '.3g')} rad", CENTRED))
    rows = math.ceil(len(angles) / IN_A_ROW)
    return scrolling(svg(PHONE_WIDTH, ROW_HEIGHT * rows, parts, title))
