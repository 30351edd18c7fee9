"""Words on a plane."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from ..language import say
from .charts import INK, dress, literal, new_figure
from .draw import BLUE
from .svg import FONT_SIZE, LETTER_WIDTH, PHONE_WIDTH, Point

MOST_POINTS_ON_A_PHONE = 30
LONGEST_NAME = 24
DIRECTIONS = [(1, 0), (-1, 0), (0, -1), (0, 1), (0.7, -0.7), (0.7, 0.7), (-0.7, -0.7), (-0.7, 0.7)]


class Area(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def overlaps(self, other: "Area") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.bottom < other.top and other.bottom < self.top

    def holds(self, other: "Area") -> bool:
        across = self.left <= other.left and other.right <= self.right
        return across and self.bottom <= other.bottom and other.top <= self.top

    def nearest_to(self, x: float, y: float) -> Point:
        return min(max(x, self.left), self.right), min(max(y, self.bottom), self.top)


def _place_for(name: str, x: float, y: float, frame: Area, taken: list[Area]) -> Area:
    """The nearest place in the frame where the name hides nothing; failing that, just right of its point."""
    half_width = LETTER_WIDTH * len(name) / 2
    half_height = FONT_SIZE / 2

    def area(distance: float, across: float, up: float) -> Area:
        middle_x = x + across * (distance + half_width)
        middle_y = y + up * (distance + half_height)
        return Area(middle_x - half_width, middle_y - half_height, middle_x + half_width, middle_y + half_height)

    for distance in range(4, int(frame.right), 6):
        for direction in DIRECTIONS:
            place = area(distance, *direction)
            if frame.holds(place) and not any(place.overlaps(other) for other in taken):
                return place
    return area(4, *DIRECTIONS[0])


def word_map(points: Mapping[str, Point], shares: Sequence[float]) -> Figure:
    """A line joins each point to its name, which moves away until it is clear of the others.

    `shares` are those of the variance that the two directions hold.
    """
    side = PHONE_WIDTH * math.sqrt(max(1, len(points) / MOST_POINTS_ON_A_PHONE))
    figure = new_figure(side, side, layout="none")
    axes = figure.add_axes((40 / side, 40 / side, 1 - 45 / side, 1 - 62 / side))
    xs, ys = zip(*points.values(), strict=True)
    axes.scatter(xs, ys, s=14, color=BLUE)
    axes.margins(0.12)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # fixed from here on, as the names are placed in pixels
    axes.locator_params(nbins=5)
    titles = [
        say("direction {number} ({share:.0%} of the variance)", number=number, share=share)
        for number, share in enumerate(shares, 1)
    ]
    dress(axes, *titles)

    frame = Area(*axes.bbox.extents)
    pixels = axes.transData.transform(list(points.values()))
    to_data = axes.transData.inverted().transform
    taken = [Area(x - 2, y - 2, x + 2, y + 2) for x, y in pixels]
    for word, (x, y) in zip(points, pixels, strict=True):
        name = word[:LONGEST_NAME]
        place = _place_for(name, x, y, frame, taken)
        taken.append(place)
        end_x, end_y = place.nearest_to(x, y)
        axes.plot(*to_data([(x, y), (end_x, end_y)]).T, color="grey", linewidth=0.6)
        # A name keeps to the side where its line arrives, as it may be narrower than its place.
        anchor = {place.left: "left", place.right: "right"}.get(end_x, "center")
        name_x = (place.left + place.right) / 2 if anchor == "center" else end_x
        left, bottom = to_data((name_x, place.bottom + 2))
        axes.text(left, bottom, literal(name), ha=anchor, fontsize=FONT_SIZE, color=INK)
    return figure
