"""Text, tokens, tables and bars as HTML, in the page's own colours. `plots` draws in SVG.

Every text passes through `text`, and so stays text.
"""

import html
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..common.terminal import cell
from ..language import number, say

BLUE = "#2f7ed8"
ORANGE = "#e8710a"
GREEN = "#1e9e5a"
RED = "#d6336c"
PURPLE = "#8b5cf6"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, "#0fa3b1", "#b08900", "#868e96")
# Gradio runs templates over HTML, and Markdown ends it at a blank line, so those marks are escaped too.
TEMPLATE_MARKS = {ord(mark): f"&#{ord(mark)};" for mark in "{}$`\n"}
SPACE_SIGNS = str.maketrans({" ": "␣", "\n": "↵", "\t": "⇥", "\u00a0": "⍽", "\u202f": "⍽"})
SPARE_SPACES = re.compile(r"^ +| +$| {2,}")
MOST_NARROW_COLUMNS = 4  # on a phone, each row of a wider table folds into several lines
CSS = " ".join(Path(__file__).with_name("pictures.css").read_text(encoding="utf-8").split())


class Picture(str):
    """HTML that brings its own style, and that a notebook draws."""

    @classmethod
    def of(cls, *parts: str) -> "Picture":
        # The last two classes keep a notebook from reading `$5 or $6` as a formula.
        return cls(f'<div class="lm tex2jax_ignore mathjax_ignore"><style>{CSS}</style>{"".join(parts)}</div>')

    def _repr_html_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<Picture: {len(self):,} characters of HTML>"


class Formatted(str):
    """A number that is already written out. A table aligns it as it does the others."""


class Markup(str):
    """HTML that this module has made, for a cell of a table."""


def text(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return html.escape(cell(value)).translate(TEMPLATE_MARKS)


def visible(value: str) -> str:
    """With a sign for each space, and the number of each character that has no shape."""
    signs = value.translate(SPACE_SIGNS)
    return "".join(f"<U+{ord(sign):04X}>" if unicodedata.category(sign) == "Cf" else sign for sign in signs)


def spare_spaces_shown(value: str) -> str:
    """Only the spaces that the eye would miss get their sign."""
    return SPARE_SPACES.sub(lambda spaces: visible(spaces[0]), value)


def token(value: str) -> str:
    return text(visible(value))


def brief(amount: float) -> str:
    """1,557,611,200 -> 1.56 G"""
    prefixes = ("", "k", "M", "G", "T")
    rounded = float(f"{amount:.3g}")
    digits = len(str(int(abs(rounded))))
    power = min((digits - 1) // 3, len(prefixes) - 1)
    return f"{number(rounded / 1000**power, '.3g')}\u00a0{prefixes[power]}".strip()


def percent(probability: float) -> str:
    """What is merely unlikely is not shown as impossible."""
    if 0 < probability < 0.0005:
        return f"<\u00a0{number(0.001, '.1%')}"
    return number(probability, ".1%")


def precise_percent(probability: float) -> Formatted:
    """To three digits, however small."""
    return Formatted(number(100 * probability, ".3g") + say("%"))


def figure(value: float | None, number_format: str) -> Formatted | None:
    return None if value is None else Formatted(number(value, number_format))


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def tint(colour: str, strength: float) -> str:
    """The colour, see-through at a strength of 0, and still light enough to read on at 1."""
    if math.isnan(strength):
        strength = 1
    opacity = 0.75 * min(1, max(0, strength))
    return f"{colour}{round(255 * opacity):02x}"


def paragraph(value: object, css_class: str = "") -> str:
    return f'<p class="{css_class}">{text(value)}</p>'


def caption(value: object) -> str:
    return paragraph(value, "caption")


def notice(value: object) -> str:
    return paragraph(value, "notice")


def command(introduction: str, line: str) -> str:
    return f'<p class="caption">{text(introduction)} <code>{text(line)}</code></p>'


def heading(value: object) -> str:
    return f"<h4>{text(value)}</h4>"


def continued(given: str, written: str) -> str:
    """A text, with what the model wrote marked."""
    return f'<p class="prose-text">{text(given)}<mark>{text(written)}</mark></p>'


def faint(picture: str) -> str:
    return f'<div class="faint">{picture}</div>'


def bubble(speaker: str, said: str, is_users: bool) -> str:
    """A turn of a chat. The user's stand on the right."""
    side = "right" if is_users else "left"
    return f'<div class="bubble {side}"><small>{text(speaker)}</small>{paragraph(said, "prose-text")}</div>'


def side_by_side(parts: Iterable[str]) -> str:
    columns = "".join(f"<div>{part}</div>" for part in parts)
    return f'<div class="beside">{columns}</div>'


def folded(title: str, content: str, is_open: bool = False) -> str:
    return f"<details{' open' if is_open else ''}><summary>{text(title)}</summary>{content}</details>"


def key(meanings: Mapping[str, str]) -> str:
    """What each colour means: {meaning: colour}."""
    entries = ""
    for meaning, colour in meanings.items():
        entries += f'<span><span class="swatch" style="background:{colour}"></span>{text(meaning)}</span>'
    return f'<div class="key">{entries}</div>'


def ramp_key(title: str, low: str, high: str, colour: str) -> str:
    """What the depth of a colour means."""
    ramp = f'<span class="ramp" style="background:linear-gradient(90deg,{tint(colour, 0)},{tint(colour, 1)})"></span>'
    return f'<div class="key"><span>{text(title)}</span><span>{text(low)}{ramp}{text(high)}</span></div>'


def chip(name: str, below: object, colour: str, css_class: str = "") -> str:
    style = f'class="chip {css_class}" style="background:{colour}"'
    return f"<span {style}>{token(name)}<small>{text(below)}</small></span>"


def chips(items: Iterable[tuple[str, object]], strengths: Sequence[float] | None = None) -> str:
    """Tokens with a caption under each: in turning colours, or in red as deep as their strengths."""
    shown = ""
    for index, (name, below) in enumerate(items):
        colour = tint(colour_of(index), 0.35) if strengths is None else tint(RED, strengths[index])
        shown += chip(name, below, colour)
    return f"<div>{shown}</div>"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Formatted) and not isinstance(value, bool)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], has_long_cells: bool = False) -> str:
    rows = list(rows)
    styles = ["number" if any(_is_number(row[index]) for row in rows) else "" for index in range(len(columns))]
    header = "".join(f'<th class="{style}">{text(name)}</th>' for name, style in zip(columns, styles, strict=True))
    body = ""
    for row in rows:
        cells = ""
        for name, style, value in zip(columns, styles, row, strict=True):
            emptiness = " empty" if value is None else ""
            cells += f'<td class="{style}{emptiness}" data-column="{text(name)}">{text(value)}</td>'
        body += f"<tr>{cells}</tr>"
    width = "wide" if has_long_cells or len(columns) > MOST_NARROW_COLUMNS else "narrow"
    content = f"<thead><tr>{header}</tr></thead><tbody>{body}</tbody>"
    return f'<div class="scrolls"><table class="figures {width}">{content}</table></div>'


def facts(values: Mapping[str, object]) -> str:
    """A line for each value that is known."""
    body = ""
    for name, value in values.items():
        if value is not None:
            body += (
                f'<tr><td>{text(name)}</td><td class="{"number" if _is_number(value) else ""}">{text(value)}</td></tr>'
            )
    return f'<div class="scrolls"><table class="figures"><tbody>{body}</tbody></table></div>'


def bars(
    rows: Iterable[tuple[str, *tuple[float, ...]]], number_format: str = ".1%", columns: Sequence[str] = ()
) -> str:
    """Each row is a name and one value for each series. A negative value takes the next series' colour.

    `columns` are the headings of the names and of the values.
    """
    rows = list(rows)
    sizes = [abs(value) for _, *values in rows for value in values if math.isfinite(value)]
    longest = max(sizes, default=0) or 1
    body = ""
    for name, *values in rows:
        drawn = ""
        for series, value in enumerate(values):
            colour = colour_of(series + 1 if value < 0 else series)
            width = 60 * min(1, abs(value) / longest)
            written = percent(value) if number_format == ".1%" else number(value, number_format)
            bar = f'<span class="bar" style="width:{width:.1f}%;background:{colour}"></span>'
            drawn += f"<div>{bar}<small>{text(written)}</small></div>"
        body += f"<tr><td>{text(name)}</td><td>{drawn}</td></tr>"
    header = "".join(f"<th>{text(name)}</th>" for name in columns)
    return f'<table class="figures bars"><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>'
