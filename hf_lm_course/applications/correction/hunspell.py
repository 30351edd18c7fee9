"""Every inflected form of a Hunspell dictionary. Its .dic file has stems and flags, and its .aff file their rules."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

Paradigm = frozenset[str]  # all the forms of one word


class Affix(NamedTuple):
    is_prefix: bool
    removed: str
    added: str
    condition: re.Pattern[str]  # on the stem

    def applied_to(self, stem: str) -> str:
        if self.is_prefix:
            return self.added + stem.removeprefix(self.removed)
        return stem.removesuffix(self.removed) + self.added


def _affixes(aff: str) -> dict[str, list[Affix]]:
    """By flag. Elisions are left out, since `l'` is a word of its own here."""
    affixes = defaultdict(list)
    for line in aff.splitlines():
        fields = line.split()
        if len(fields) < 5 or fields[0] not in ("PFX", "SFX"):
            continue
        kind, flag, removed, added_and_flags, condition = fields[:5]
        added = added_and_flags.partition("/")[0]
        if kind == "PFX" and "'" in added:
            continue
        pattern = re.compile(f"^{condition}" if kind == "PFX" else f"{condition}$")
        affixes[flag].append(Affix(kind == "PFX", removed.strip("0"), added.strip("0"), pattern))
    return affixes


def paradigms(dic: str, aff: str) -> Iterator[Paradigm]:
    """Each flag is two characters long, as `FLAG long` declares."""
    affixes = _affixes(aff)
    for entry in dic.splitlines()[1:]:  # the first line counts them
        stem, _, flags = entry.partition("/")
        rules = [affix for flag in re.findall("..", flags) for affix in affixes.get(flag, ())]
        yield frozenset([stem, *(affix.applied_to(stem) for affix in rules if affix.condition.search(stem))])
