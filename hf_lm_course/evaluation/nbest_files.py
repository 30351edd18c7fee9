"""Tables of n-best lists: one hypothesis a row."""

from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import UserError
from ..common.notes import warn
from ..options import RescoreOptions
from ..tables import ColumnChooser, Dialect, Role, Row, Table, read_columns, read_numbers

ID_NAMES = ("utt", "utt_id", "uttid", "utterance_id", "segment_id", "sentence_id", "identifiant")
SCORE_NAMES = ("acoustic_score", "acoustic", "am_score", "asr_score", "log_prob", "logprob", "score_acoustique")
REFERENCE_NAMES = ("ref", "référence", "gold", "truth", "ground_truth")


@dataclass
class NBest:
    reference: str | None = None  # "" where nothing was said
    hypotheses: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)


def _roles(options: RescoreOptions) -> list[Role]:
    return [
        Role("id", "--id-column", options.id_column, ID_NAMES),
        Role("hypothesis", "--hypothesis-column", options.hypothesis_column, ("hyp", "hypothèse")),
        Role("score", "--score-column", options.score_column, SCORE_NAMES, required=False),
        Role("reference", "--reference-column", options.reference_column, REFERENCE_NAMES, required=False),
    ]


def nbest_dialect(path: Path, options: RescoreOptions) -> Dialect | None:
    header = Table(path, ColumnChooser(_roles(options)).is_header, options.encoding).header
    return header.dialect if header else None


def read_nbest(path: Path, options: RescoreOptions) -> dict[str, NBest]:
    """The lists by their id. Either all have a reference or none has. With no scores, minus the rank stands in."""
    rows = list(read_columns(path, _roles(options), options.encoding))
    if not any(row.text("hypothesis").strip() for row in rows):
        raise UserError("{path} is empty: it holds no hypotheses.", path=path)
    has_scores = any("score" in row for row in rows)
    scores = read_numbers(rows, "score") if has_scores else []

    lists: dict[str, NBest] = {}
    for index, row in enumerate(rows):
        nbest = lists.setdefault(_list_id(row), NBest())
        nbest.scores.append(scores[index] if has_scores else -len(nbest.scores))
        nbest.hypotheses.append(row.text("hypothesis").strip())  # it may be empty: the recogniser heard nothing
        if "reference" in row:
            _set_reference(nbest, row)
    _check_references(lists, path)
    _note_odd_lists(lists, path)
    return lists


def _note_odd_lists(lists: dict[str, NBest], path: Path) -> None:
    wordless = [name for name, nbest in lists.items() if not any(nbest.hypotheses)]
    if wordless:
        warn(
            "{path}: {count} {count:list|lists}, such as {wordless!r}, {count:has|have} only empty hypotheses.",
            path=path,
            count=len(wordless),
            wordless=wordless[0],
        )
    unsorted = [name for name, nbest in lists.items() if nbest.scores[0] < max(nbest.scores)]
    if unsorted:
        warn(
            "{path}: in {count} {count:list|lists}, such as {unsorted!r}, the first hypothesis does not have the "
            "highest score. Higher counts as better, so negate a cost.",
            path=path,
            count=len(unsorted),
            unsorted=unsorted[0],
        )


def _list_id(row: Row) -> str:
    name = row.text("id").strip()
    if not name:
        raise UserError("{place}: the id is blank. Repeat a list's id on each of its rows.", place=row.place)
    if isinstance(row.get("id"), float):  # in JSON and in Excel, 1.0 is the number 1
        return row.label("id")
    return name


def _set_reference(nbest: NBest, row: Row) -> None:
    """One row of a list is enough to give its reference."""
    reference = row.text("reference").strip()
    if nbest.reference and reference and nbest.reference != reference:
        raise UserError("{place}: this id already has another reference.", place=row.place)
    is_null = not reference and not isinstance(row.get("reference"), str)
    if not is_null:
        nbest.reference = nbest.reference or reference


def _check_references(lists: dict[str, NBest], path: Path) -> None:
    if not any(nbest.reference for nbest in lists.values()):  # an empty column is no column
        for nbest in lists.values():
            nbest.reference = None
        return
    lacking = [name for name, nbest in lists.items() if nbest.reference is None]
    if lacking:
        raise UserError(
            "{path}: {count} {count:list|lists} {count:has|have} no reference, such as {lacking!r}. Give one to all or "
            'to none. That of a silent utterance is "".',
            path=path,
            count=len(lacking),
            lacking=lacking[0],
        )
    silent = [name for name, nbest in lists.items() if not nbest.reference]
    if silent:
        warn(
            "{path}: {count} empty {count:reference|references}, such as that of {silent!r}, {count:counts|count} as "
            "silence.",
            path=path,
            count=len(silent),
            silent=silent[0],
        )
