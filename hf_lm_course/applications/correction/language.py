"""A language's rules, which are data: see french.toml."""

import functools
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

Groups = list[list[str]]  # any member of a group may be written for any other
Rewritings = list[list[str]]  # each is a pair: what is there, and what takes its place


class Cue(TypedDict):
    after: list[str]
    changes: Rewritings


@dataclass(frozen=True, eq=False)
class Language:
    """With no field given, it is a language of which nothing is known but a list of words."""

    code: str = ""
    credit: str = ""
    licence: str = ""
    dictionary: str = ""  # the address on GitHub of a Hunspell dictionary, without .dic or .aff
    dic_hash: str = ""
    aff_hash: str = ""

    vowels: str = ""  # the letters before which a word is elided
    elisions: dict[str, str] = field(default_factory=dict)
    optional_accents: Rewritings = field(default_factory=list)
    endings: Groups = field(default_factory=list)
    homophones: Groups = field(default_factory=list)
    irregular_forms: Groups = field(default_factory=list)
    to_plural: Rewritings = field(default_factory=list)
    to_feminine: Rewritings = field(default_factory=list)
    plural_marks: list[str] = field(default_factory=list)
    invariable: list[str] = field(default_factory=list)
    cues: list[Cue] = field(default_factory=list)
    object_pronouns: list[str] = field(default_factory=list)
    alike_spellings: Rewritings = field(default_factory=list)

    @functools.cached_property
    def to_singular(self) -> Rewritings:
        return [[plural, singular] for singular, plural in self.to_plural]

    @functools.cached_property
    def to_alike_endings(self) -> Rewritings:
        return [[old, new] for group in self.endings for old in group for new in group if new != old]


ANY_LANGUAGE = Language()


@functools.cache
def french() -> Language:
    return Language(**tomllib.loads(Path(__file__).with_name("french.toml").read_text(encoding="utf-8")))
