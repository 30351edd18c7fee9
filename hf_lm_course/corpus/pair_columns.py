"""Which columns of a table hold the two sides of its pairs."""

from collections.abc import Sequence

from ..common.errors import UserError
from ..options import ParallelOptions
from ..tables import ColumnChooser, Role, Row, column_key

Direction = tuple[str, str]  # the columns of the source and of the target; a language goes by its code

SOURCE_NAMES = ("src", "input", "instruction", "prompt", "question", "entrée", "consigne")
TARGET_NAMES = ("tgt", "output", "response", "completion", "answer", "cible", "traduction", "sortie", "réponse")
LANGUAGE_CODES = (
    *("ar", "bg", "br", "ca", "cs", "cy", "da", "de", "el", "en", "eo", "es", "et", "eu", "fa", "fi", "fr", "ga"),
    *("he", "hi", "hr", "hu", "it", "ja", "ko", "la", "lt", "lv", "nb", "nl", "oc", "pl", "pt", "ro", "ru", "sk"),
    *("sl", "sr", "sv", "sw", "th", "tr", "uk", "vi", "zh"),
)
LANGUAGE_NAMES = {
    "de": ("german", "allemand"),
    "en": ("english", "anglais"),
    "es": ("spanish", "espagnol"),
    "fr": ("french", "francais"),
    "it": ("italian", "italien"),
}
CODE_OF = {name: code for code in LANGUAGE_CODES for name in (code, *LANGUAGE_NAMES.get(code, ()))}
SIDES = ("source", "target")


def _meaning(column: str) -> str:
    """`fr` for `FR` and for `Français`. Any other name stays as it is looked up."""
    return CODE_OF.get(column_key(column), column_key(column))


class PairColumns:
    """A flag decides, then a known name, then the `direction`, and then the order of two languages in the header.

    The direction is the model's, or else that of the first table.
    """

    def __init__(self, options: ParallelOptions, direction: Direction | None = None) -> None:
        self.flags = [options.source_column, options.target_column]
        self.direction = direction

    def chooser(self, header: Sequence[str], sides: Sequence[str] = SIDES) -> ColumnChooser:
        source, target = self._columns(header)
        roles = [
            Role("source", "--source-column", source, SOURCE_NAMES),
            Role("target", "--target-column", target, TARGET_NAMES),
        ]
        roles = [role for role in roles if role.name in sides]
        if "source" in sides and source is None and {"instruction", "input"} <= set(map(column_key, header)):
            roles[0] = Role("source", "--source-column", usual_names=("source", "instruction"))
            roles.append(Role("input", required=False))
        return ColumnChooser(roles)

    def _columns(self, header: Sequence[str]) -> list[str | None]:
        has_known_names = any(column_key(name) in map(column_key, ("source", *SOURCE_NAMES)) for name in header)
        if all(self.flags) or has_known_names:
            return self.flags
        by_meaning = {_meaning(name): name for name in header}
        languages = [name for name in header if column_key(name) in CODE_OF]
        if any(self.flags):
            others = [name for name in languages if _meaning(name) not in map(_meaning, filter(None, self.flags))]
            return [flag or (others[0] if len(others) == 1 else None) for flag in self.flags]
        is_another_pair = len(languages) == 2 and not by_meaning.keys() >= set(self.direction or ())
        if self.direction and by_meaning.keys() & set(self.direction) and not is_another_pair:
            return [by_meaning.get(side, side) for side in self.direction]
        return [*languages] if len(languages) == 2 else self.flags

    def settle(self, header: Sequence[str], place: str) -> None:
        """Take the direction of this table, which may differ from the earlier one only where flags say so."""
        source, target = self._columns(header)
        if source is None or target is None:
            return
        found = (_meaning(source), _meaning(target))
        if self.direction not in (None, found) and not any(self.flags):
            raise UserError(
                "{place}: this table goes from {source} to {target}, where {direction} to {other_direction} was "
                "expected. To use it all the same, give --source-column and --target-column.",
                place=place,
                source=source,
                target=target,
                direction=self.direction[0],
                other_direction=self.direction[1],
            )
        self.direction = found


def source_of(row: Row) -> str:
    """An instruction, and on the next line the input that it is about."""
    parts = [row.text(role).strip() for role in ("source", "input") if role in row]
    return "\n".join(filter(None, parts))
