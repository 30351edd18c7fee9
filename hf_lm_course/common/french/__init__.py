"""The French of errors and notes. They are worded in English where they arise, and translated where they are shown.

So a message may come from another process. Each TOML file here has a line for each message of one folder:

    "{} has {} tokens.{}" = "{0} a {1} tokens.{2:fr}"

A `{}` stands for whatever the code puts there. The French places it by its number, from 0. It stays as it is, apart
from a number's punctuation, unless `:fr` says that it is itself a message, or several, to translate.
"""

import re
import tomllib
from functools import cache
from pathlib import Path

BLANK = "{}"
FRENCH_BLANK = re.compile(r"\{(\d+)(:fr)?\}")
NUMBER = re.compile(r"[-+]?\d{1,3}((,\d{3})*|\d*)(\.\d+)?(e[-+]?\d+)?%?")
AFTER_A_SENTENCE = re.compile(r"(?<=[.?])(?=\s+[A-Z`])")
THIN_SPACE = "\N{NARROW NO-BREAK SPACE}"
FRENCH_PUNCTUATION = str.maketrans({",": THIN_SPACE, ".": ",", "%": f"{THIN_SPACE}%"})


def french_digits(english_number: str) -> str:
    return english_number.translate(FRENCH_PUNCTUATION)


@cache
def catalogue() -> dict[str, str]:
    """The French of each English pattern. The wordiest come first, as a short one may also fit a long message."""
    entries: dict[str, str] = {}
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        entries |= tomllib.loads(file.read_text(encoding="utf-8"))
    return dict(sorted(entries.items(), key=lambda entry: -len(entry[0].replace(BLANK, ""))))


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
        is_a_message = bool(place[2])
        return (in_french(blank) or blank) if is_a_message else blank

    return FRENCH_BLANK.sub(content, french)


def _one_message(message: str) -> str | None:
    wording = message.strip()
    for english, french in catalogue().items():
        blanks = _blanks(english, wording)
        if blanks is not None:
            return message.replace(wording, _filled(french, blanks))
    return None


def in_french(message: str) -> str | None:
    """None if the catalogue has no French for it. It may be several messages, one after another."""
    whole = _one_message(message)
    if whole is not None:
        return whole
    for boundary in AFTER_A_SENTENCE.finditer(message):
        first = _one_message(message[: boundary.start()])
        if first is not None:
            rest = in_french(message[boundary.start() :])
            return None if rest is None else first + rest
    return None
