"""A message is a template and its arguments: Message("{path} has {count:,} {count:line|lines}.", path=path, count=3).

Blanks are filled as by `str.format`, with three additions. `{count:line|lines}` chooses the singular or the plural. A
number takes the reader's punctuation. An argument that is a message is translated too, and any other stays as it is.
"""

import string
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache, reduce
from numbers import Real
from pathlib import Path
from typing import Any

from .reader import Language, current_language, number


@cache
def french_catalogue() -> dict[str, str]:
    """The French template of each English one."""
    catalogue: dict[str, str] = {}
    for file in Path(__file__).with_name("french").glob("*.toml"):
        catalogue |= tomllib.loads(file.read_text(encoding="utf-8"))
    return catalogue


class Message(str):
    """English text that can still be translated, since it keeps its template. `+` and f-strings would lose that."""

    template: str
    arguments: Mapping[str, object]

    def __new__(cls, template: str, /, **arguments: object) -> "Message":
        if isinstance(template, Message):
            return template
        message = super().__new__(cls, _Filler("en").fill(template, arguments))
        message.template = template
        message.arguments = arguments
        return message

    def translated(self, language: Language) -> str:
        template = self.template
        if language == "fr":
            template = french_catalogue().get(template, template)
        return _Filler(language).fill(template, self.arguments)


class _Filler(string.Formatter):
    def __init__(self, language: Language) -> None:
        self.language = language

    def fill(self, template: str, arguments: Mapping[str, object]) -> str:
        """With no arguments, a brace is only a brace."""
        return self.vformat(template, (), arguments) if arguments else template

    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            singular, plural = format_spec.split("|")
            is_singular = value < 2 if self.language == "fr" else value == 1  # "0 mot", but "0 words"
            return singular if is_singular else plural
        if isinstance(value, Message):
            return value.translated(self.language)
        if isinstance(value, Real):
            return number(value, format_spec, self.language)  # type: ignore[arg-type]
        return format(value, format_spec)


def say(template: str, /, **arguments: object) -> str:
    """A template, or a message that was made earlier, in the reader's language."""
    return Message(template, **arguments).translated(current_language())


def joined(parts: Iterable[str], separator: str = " ") -> Message:
    """Several messages as one. Empty ones are left out."""
    arguments = {f"part{index}": part for index, part in enumerate(parts) if part}
    return Message(separator.join(f"{{{name}}}" for name in arguments), **arguments)


def either(choices: Iterable[str]) -> str:
    """a or b or c"""
    return reduce(lambda first, second: Message("{first} or {second}", first=first, second=second), choices)
