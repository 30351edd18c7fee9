"""Numbers as people write them. `-1,200` is -1.2 in Paris and -1200 in London, so a column is read as a whole."""

import math
import re
from collections.abc import Sequence

from ..common.errors import UserError
from ..common.notes import warn
from .rows import Row

DECIMAL_MARKS = (".", ",")


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _readings(text: str) -> dict[str, float]:
    """The number under each decimal mark that makes sense of it: {".": 1200.0, ",": 1.2} for `1,200`."""
    text = " ".join(text.replace("−", "-").split())
    readings = {}
    for mark in DECIMAL_MARKS:
        if PATTERNS[mark].fullmatch(text):
            digits = re.sub(rf"[^\d{mark}eE+-]", "", text)
            number = float(digits.replace(mark, "."))
            if math.isfinite(number):
                readings[mark] = number
    return readings


def is_number(text: str) -> bool:
    return bool(_readings(text))


def _readings_of_cell(row: Row, role: str) -> dict[str, float]:
    text = row.text(role)
    readings = _readings(text)
    if not readings:
        raise UserError("{place}: {role} should be a number, not {text!r}.", place=row.place, role=role, text=text)
    if not isinstance(row.get(role), str):  # stored as a number, so it is sure, and shows no writer's habit
        return dict.fromkeys(DECIMAL_MARKS, readings["."])
    return readings


def read_numbers(rows: Sequence[Row], role: str) -> list[float]:
    """A number with two readings takes the decimal mark that the rest of its column shows."""
    cells = [_readings_of_cell(row, role) for row in rows]
    marks_shown = {mark for readings in cells if len(readings) == 1 for mark in readings}
    numbers = []
    noted = False
    for row, readings in zip(rows, cells, strict=True):
        text = row.text(role).strip()
        if len(set(readings.values())) == 1:
            number = next(iter(readings.values()))
        elif "." in text and "," not in marks_shown:  # as programs write numbers
            number = readings["."]
        elif len(marks_shown) == 1:
            (mark,) = marks_shown
            number = readings[mark]
            if mark not in text and not noted:
                warn(
                    "{place}: {text} is read as {number:g}, since its column's decimal mark is {mark!r}.",
                    place=row.place,
                    text=text,
                    number=number,
                    mark=mark,
                )
                noted = True
        else:
            smaller, larger = sorted(readings.values(), key=abs)
            raise UserError(
                "{place}: the {role} {text} is ambiguous: it may be {smaller:g} or {larger:g}, and the rest of its "
                "column does not say which. Write the numbers with a decimal point and no thousands separator.",
                place=row.place,
                role=role,
                text=text,
                smaller=smaller,
                larger=larger,
            )
        numbers.append(number)
    return numbers
