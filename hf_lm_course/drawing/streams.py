"""Vectors that flow down a page, a stream for each token. The drawings stretch to any width, as they hold no text."""

from collections.abc import Mapping, Sequence

from .draw import BLUE, ORANGE, tint
from .svg import GREY

FAINTEST_WEIGHT = 0.02
THICKEST = 11  # pixels, for a weight of 1
CHANNELS_DRAWN = 32


def _stroke(outline: str, colour: str, width: float, opacity: float = 1) -> str:
    return f'<path d="{outline}" stroke="{colour}" stroke-width="{width:.1f}" opacity="{opacity}"/>'


def streams(count: int, weights: Mapping[str, Sequence[float]]) -> str:
    """Into the last stream flows a share of each of the others. `weights` holds those shares, by colour."""
    last = count - 0.5
    strokes = [_stroke(f"M{token + 0.5} 0V1", GREY, 1) for token in range(count - 1)]
    strokes.append(_stroke(f"M{last} 0V1", tint(ORANGE, 0.5), 16))
    for index, (colour, shares) in enumerate(weights.items()):
        height = 0.25 + 0.5 * (index + 0.5) / len(weights)  # each colour runs at its own, so that none hides another
        for token, share in enumerate(shares):
            if share >= FAINTEST_WEIGHT:
                start = token + 0.5
                middle = (start + last) / 2
                outline = f"M{start} 0Q{start} {height:.2f} {middle} {height:.2f}Q{last} {height:.2f} {last} 1"
                strokes.append(_stroke(outline, colour, THICKEST * share, opacity=0.75))
    size = "streams" if weights else "streams short"
    frame = f'class="{size}" viewBox="0 0 {count} 1" preserveAspectRatio="none" aria-hidden="true"'
    return f"<svg {frame}>{''.join(strokes)}</svg>"


def strip(vector: Sequence[float]) -> str:
    """A vector's first channels: blue where they are positive, and orange where they are negative."""
    shown = vector[:CHANNELS_DRAWN]
    largest = max(map(abs, shown)) or 1
    cells = ""
    for channel, value in enumerate(shown):
        colour = tint(ORANGE if value < 0 else BLUE, abs(value) / largest)
        cells += f'<rect x="{channel}" width="1" height="1" fill="{colour}"/>'
    return f'<svg viewBox="0 0 {len(shown)} 1" preserveAspectRatio="none" aria-hidden="true">{cells}</svg>'
