"""The French of errors and notes. They are worded in English where they arise, and translated where they are shown.

So a message may come from another process. The TOML files here have a line for each message:

    "{} cannot {}: it has {} tokens." = "{0} ne peut pas {1:fr} : il a {2} tokens."

A `{}` stands for whatever the code puts there, and the French places it by its number, from 0. It stays as it is, apart
from a number's punctuation, unless `:fr` says to translate it too. It is then some messages, or one of the `[phrases]`,
which are too short to be told from a message that has no French.
"""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

BLANK = "{}"
FRENCH_BLANK = re.compile(r"\{(\d+)(:fr)?\}")
NUMBER = re.compile(r"[-+]?\d{1,3}((,\d{3})*|\d*)(\.\d+)?(e[-+]?\d+)?%?")
AFTER_A_SENTENCE = re.compile(r"(?<=[.?])(?=\s+\S)")
THIN_SPACE = "\N{NARROW NO-BREAK SPACE}"
FRENCH_PUNCTUATION = str.maketrans({",": THIN_SPACE, ".": ",", "%": f"{THIN_SPACE}%"})


def french_digits(english_number: str) -> str:
    return english_number.translate(FRENCH_PUNCTUATION)


def _files() -> list[dict]:
    paths = sorted(Path(__file__).parent.glob("*.toml"))
    return [tomllib.loads(path.read_text(encoding="utf-8")) for path in paths]


def _wordiest_first(entries: list[tuple[str, str]]) -> dict[str, str]:
    """A short pattern may also fit a long message."""
    return dict(sorted(entries, key=lambda entry: -len(entry[0].replace(BLANK, ""))))


@cache
def catalogue() -> dict[str, str]:
    """The French of each message, by its English pattern."""
    return _wordiest_first([entry for file in _files() for entry in file.items() if entry[0] != "phrases"])


@cache
def phrases() -> dict[str, str]:
    return _wordiest_first([entry for file in _files() for entry in file.get("phrases", {}).items()])


def _blanks(pattern: str, message: str) -> tuple[str, ...] | None:
    """What the message has in each blank of the pattern, if it fits."""
    wording = pattern.split(BLANK)
    if not all(words in message for words in wording):
        return None
    match = re.fullmatch("(.*?)".join(map(re.escape, wording)), message, re.DOTALL)
    return match.groups() if match else None


def _filled(french: str, blanks: tuple[str, ...]) -> str:
    def content(place: re.Match[str]) -> str:
        blank = blanks[int(place[1])]
        if NUMBER.fullmatch(blank):
            return french_digits(blank)
        return french_or_same(blank) if place[2] else blank

    return FRENCH_BLANK.sub(content, french)


def _looked_up(text: str, patterns: Mapping[str, str]) -> str | None:
    wording = text.strip()
    for english, french in patterns.items():
        blanks = _blanks(english, wording)
        if blanks is not None:
            return text.replace(wording, _filled(french, blanks))
    return None


def in_french(message: str) -> str | None:
    """None if the catalogue has no French for it.

    It may be several messages in a row. That is tried first, as a blank at the start of one would swallow the others.
    """
    for boundary in AFTER_A_SENTENCE.finditer(message):
        first = _looked_up(message[: boundary.start()], catalogue())
        if first is not None:
            rest = in_french(message[boundary.start() :])
            if rest is not None:
                return first + rest
            break
    return _looked_up(message, catalogue())


def french_or_same(text: str) -> str:
    return in_french(text) or _looked_up(text, phrases()) or text
