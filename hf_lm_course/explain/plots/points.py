"""Named points on a plane."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ..draw import BLUE
from .svg import FONT_SIZE, LETTER_WIDTH, PHONE_WIDTH, Axis, Point, dot, grid, label, line, scrolling, svg

MOST_POINTS_ON_A_PHONE = 30
LONGEST_NAME = 24
DIRECTIONS = [(1, 0), (-1, 0), (0, -1), (0, 1), (0.7, -0.7), (0.7, 0.7), (-0.7, -0.7), (-0.7, 0.7)]


class Area(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Area") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def holds(self, other: "Area") -> bool:
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom

    def nearest_to(self, x: float, y: float) -> Point:
        return min(max(x, self.left), self.right), min(max(y, self.top), self.bottom)


def _place_for(name: str, x: float, y: float, frame: Area, taken: list[Area]) -> Area:
    """The nearest place in the frame where the name hides nothing; failing that, just right of its point."""
    half_width = LETTER_WIDTH * len(name) / 2
    half_height = FONT_SIZE / 2

    def area(distance: float, across: float, down: float) -> Area:
        middle_x = x + across * (distance + half_width)
        middle_y = y + down * (distance + half_height)
        return Area(middle_x - half_width, middle_y - half_height, middle_x + half_width, middle_y + half_height)

    for distance in range(4, int(frame.right), 6):
        for direction in DIRECTIONS:
            place = area(distance, *direction)
            if frame.holds(place) and not any(place.overlaps(other) for other in taken):
                return place
    return area(4, *DIRECTIONS[0])


def scatter(points: Mapping[str, Point], title: str, x_title: str = "", y_title: str = "") -> str:
    """A line joins each point to its name, which moves away until it is clear of the others."""
    side = PHONE_WIDTH * math.sqrt(max(1, len(points) / MOST_POINTS_ON_A_PHONE))
    x_axis = Axis([x for x, _ in points.values()], 40, side - 10, margin=0.12)
    y_axis = Axis([y for _, y in points.values()], side - 55, 22, margin=0.12)
    frame = Area(x_axis.start, y_axis.end, side, y_axis.start)
    pixels = {name: (x_axis.pixel(x), y_axis.pixel(y)) for name, (x, y) in points.items()}

    parts = grid(x_axis, y_axis, x_title, y_title)
    taken = [Area(x - 2, y - 2, x + 2, y + 2) for x, y in pixels.values()]
    for name, (x, y) in pixels.items():
        name = name[:LONGEST_NAME]
        place = _place_for(name, x, y, frame, taken)
        taken.append(place)
        end_x, end_y = place.nearest_to(x, y)
        parts += [line([(x, y), (end_x, end_y)], width=0.6), dot(x, y, BLUE), _name_in(place, name, end_x)]
    return scrolling(svg(side, side - 20, parts, title))


def _name_in(place: Area, name: str, line_end: float) -> str:
    """It keeps to the side where its line arrives, as it may be narrower than its place."""
    anchor = {place.left: "start", place.right: "end"}.get(line_end, "middle")
    x = (place.left + place.right) / 2 if anchor == "middle" else line_end
    return label(x, place.bottom - 3, name, f'text-anchor="{anchor}"')
