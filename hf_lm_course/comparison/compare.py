"""`compare`: train families or variants on one split with one budget, and rank them on the same documents."""

import math
import statistics
from pathlib import Path

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import Location
from ..corpus import PairSource, ParallelCorpus, Source
from ..families import FAMILIES
from ..formats.provenance import provenance_of
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import CompareOptions, field_types, takes_options
from ..storage.ownership import COMPARISON_RECORD, REPORT_FILES
from ..storage.swap import replacing_files
from ..tasks.earlier_runs import as_begun, split_seed
from ..tasks.pretraining.documents import Given, read_documents, read_test, split_documents
from ..training.workspace import open_workspace, read_record
from .leaks import Exam
from .plan import Entry, needs_pairs, plan
from .report import write_reports
from .runs import DIVERGED, Comparison, Texts, reused_tokenizers
from .statistics import note_the_noise
from .table import Contender, Ranking

AVERAGED = (
    "bits_per_byte",
    "perplexity",
    "pseudo_perplexity",
    "train_seconds",
    "tokens_per_second",
    "flops",
    "bleu",
    "chrf",
)


@takes_options
@with_threads_and_plugins
def compare(
    corpus: PairSource,
    *,
    out: Location,
    valid: PairSource | None = None,
    test: PairSource | None = None,
    target: Source | None = None,
    valid_target: Source | None = None,
    test_target: Source | None = None,
    options: CompareOptions,
) -> Ranking:
    """The rows, best first. They are ranked on `test`, else on the validation text.

    For pairs in two line-aligned files, `target`, `valid_target` and `test_target` are the second ones.
    """
    texts = [corpus, valid, test, target, valid_target, test_target]
    inputs = [*texts, *_baselines(options), *reused_tokenizers(options)]
    names = [COMPARISON_RECORD, *REPORT_FILES]
    with open_workspace(Path(out), options, COMPARISON_RECORD, inputs, names) as workspace:
        record = read_record(workspace.folder, COMPARISON_RECORD) if options.resume else {}
        options = as_begun(options, record)
        documents = read_documents(Given(corpus, target), options, needs_pairs(options))
        entries = plan(options, on_pairs=isinstance(documents, ParallelCorpus))
        trains = any(entry.runs for entry in entries)
        if valid is not None or trains:
            training, held_out = split_documents(
                documents, Given(valid, valid_target), options, split_seed(options.seed, record)
            )
        else:  # nothing to train: the corpus is the test
            training = held_out = documents
        judged_on = held_out
        if test is not None or test_target is not None:
            judged_on = read_test(Given(test, test_target), options, like=documents)
        if judged_on is None:
            raise UserError("There is no held-out text to compare on. Use a longer corpus, or give --valid or --test.")

        comparison = Comparison(workspace, options, Texts(training, held_out, judged_on), record)
        comparison.begin(entries)
        is_split_off = trains and valid is None and test is None  # and so held out from the new models only
        rows = _rows(comparison, entries, Exam(judged_on), is_split_off)
        rows.sort(key=_rank)
        note_the_noise(rows)
        with replacing_files(workspace.folder, keep=[COMPARISON_RECORD, *comparison.started]) as scratch:
            write_reports(scratch, rows, training.name, judged_on)
    return rows


def _rows(comparison: Comparison, entries: list[Entry], exam: Exam, is_split_off: bool) -> Ranking:
    rows = Ranking()
    for entry in entries:
        row = _summarise(entry, comparison.results(entry))
        is_new = bool(entry.runs)
        if not (is_new and is_split_off):
            exam.unrank_if_read(row)
        if not is_new:
            row.train_seconds = provenance_of(row.path).train_seconds
            if exam.has_tuned(row.path):
                row.add_note(Message("was tuned on this text"))
            if is_split_off and row.bits_per_byte is not None:
                row.add_note(Message("may have trained on this text: give --test"))
        rows.append(row)
    return rows


def _baselines(options: CompareOptions) -> list[str]:
    """The models that are compared as they are, already trained."""
    names = [name.strip() for name in (options.models or "").split(",")]
    return [name for name in names if name not in FAMILIES]


def _rank(row: Contender) -> list[float]:
    figures = [row.bits_per_byte, row.perplexity, row.pseudo_perplexity]
    return [math.inf if figure is None else figure for figure in figures]


def _summarise(entry: Entry, results: list[Json]) -> Contender:
    """The mean over the seeds; the sample, the curve and the path are the first seed's."""
    finished = [result for result in results if result.get("note") != DIVERGED]
    first = (finished or results)[0]
    cells = {key: first[key] for key in field_types(Contender) if key in first}
    cells["tokens"] = first.get("trained_tokens")  # and not the number of those that were scored
    cells["note"] = Message(first.get("note", ""))  # the record keeps only its English
    row = Contender(entry.name, runs=len(results), series=entry.series, **cells)
    row.bleu_by_length = {
        words: statistics.fmean(result["bleu_by_length"][words] for result in finished) for words in row.bleu_by_length
    }
    for key in AVERAGED:
        values = [result[key] for result in finished if result.get(key) is not None]
        setattr(row, key, statistics.fmean(values) if values else None)
        if key == "bits_per_byte" and len(values) > 1:
            row.spread = statistics.stdev(values)
    row.diverged_runs = len(results) - len(finished)
    if finished and row.diverged_runs:
        row.note = Message("diverged in {count} of {results} runs", count=row.diverged_runs, results=row.runs)
    return row
