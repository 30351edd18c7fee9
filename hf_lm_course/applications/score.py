"""`score`: surprisal for texts, or for a table of stimuli, from one model or from several."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Union

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import model_names, public_name
from ..common.notes import warn
from ..common.results import ResultList
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.notices import note_unknown_words, tidily_spaced
from ..inference.surprisal import Scored, TextScore, require_texts, score_texts, score_whole
from ..machine.effects import with_threads_and_plugins
from ..options import ScoreOptions, coerce, takes_options
from ..tables import Row, Stimulus, is_table, stimuli_of
from ..tables.beside import TableBeside, frame_beside

if TYPE_CHECKING:
    from pandas import DataFrame

Unit = Literal["sentence", "word", "token"]
Models = ModelSource | list[ModelSource]
LONGEST_DETAILED_TEXT = 1_000_000  # characters. The details take some hundred times the room of their text
SMALLEST_NOTED_BITS = 0.05


class TextScores(ResultList[TextScore]):
    by: Unit = "word"

    def records(self) -> list[Json]:
        """A row for each sentence, word or token, as `score` was asked."""
        numbers: Counter[str] = Counter()  # each model numbers the texts from 1
        stimuli = []
        for scores in self:
            numbers[scores.model] += 1
            stimuli.append(ScoredStimulus(numbers[scores.model], None, scores))
        return long_table(stimuli, self.by).rows


@takes_options
@with_threads_and_plugins
def score(
    model: Models,
    texts: Union[str, Iterable[str], "DataFrame"],
    *,
    column: str = "text",
    context_column: str | None = None,
    by: Unit = "word",
    options: ScoreOptions,
) -> Union[TextScores, "DataFrame"]:
    """Score each text alone, or after a context. With a list of models, each scores all the texts in turn.

    Of a table, the texts are those of `column`. A DataFrame comes back as one, with all its own columns, and a row for
    each sentence, word or token, as `by` says. A word is what stands between spaces.
    """
    unit = coerce("by", by, Unit)
    stimuli = stimuli_of(texts, column, context_column)
    results = score_stimuli(model, stimuli, unit, options)
    if is_table(texts) and hasattr(texts, "iloc"):
        table = long_table(results, unit)
        return frame_beside(texts, [stimulus.number - 1 for stimulus in table.stimuli], table.rows)
    return TextScores([result.scores for result in results], by=unit)


@dataclass
class ScoredStimulus:
    number: int  # of the stimulus, from 1
    row: Row | None  # if it comes from a table
    scores: TextScore


def score_stimuli(model: Models, stimuli: Sequence[Stimulus], by: Unit, options: ScoreOptions) -> list[ScoredStimulus]:
    if options.context and any(stimulus.context is not None for stimulus in stimuli):
        raise UserError("Give either --context, for all the texts, or --context-column.")
    filled = [stimulus for stimulus in stimuli if stimulus.text or stimulus.row is None]
    texts = [stimulus.text for stimulus in filled]
    require_texts(texts)  # before any model is loaded
    if by != "sentence" and max(map(len, texts)) > LONGEST_DETAILED_TEXT:
        raise UserError(
            "A text of over {longest_detailed_text:,} characters is scored only whole. Add --by sentence.",
            longest_detailed_text=LONGEST_DETAILED_TEXT,
        )
    if len(filled) < len(stimuli):
        warn(
            "{count} {count:row|rows} {count:has|have} no text, and so {count:gets|get} no score.",
            count=len(stimuli) - len(filled),
        )
    contexts = [stimulus.context or options.context for stimulus in filled]
    results = []
    for name, loaded in _named_models(model, options):
        scored = iter(_score_and_note(loaded, texts, contexts, options))
        for number, stimulus in enumerate(stimuli, 1):
            scores = next(scored) if stimulus.text else TextScore("", math.nan, [], [], math.nan, loaded.is_masked, 0)
            scores.model = name
            results.append(ScoredStimulus(number, stimulus.row, scores))
    return results


def _score_and_note(
    loaded: LanguageModel, texts: list[str], contexts: list[str], options: ScoreOptions
) -> list[TextScore]:
    short = [row for row, text in enumerate(texts) if len(text) <= LONGEST_DETAILED_TEXT]
    short_contexts = [contexts[row] for row in short]
    detailed = score_texts(loaded, [texts[row] for row in short], short_contexts, options) if short else []
    note_unknown_words(loaded.tokenizer, [*contexts, *(scores.text for scores in detailed if scores.unknown_tokens)])
    _note_spare_spaces(loaded, detailed, short_contexts, options)
    found = dict(zip(short, detailed, strict=True))
    return [found.get(row) or score_whole(loaded, text, contexts[row], options) for row, text in enumerate(texts)]


def _note_spare_spaces(
    loaded: LanguageModel, scored: list[TextScore], contexts: list[str], options: ScoreOptions
) -> None:
    """A space that nobody sees can reverse a ranking. The note gives its cost in the first text that has one."""
    for scores, context in zip(scored, contexts, strict=True):
        tidy = tidily_spaced(scores.text)
        if tidy == (scores.text.removeprefix(" ") if context else scores.text):
            continue
        [without] = score_texts(loaded, [tidy], [context], options)
        bits = (without.log_prob - scores.log_prob) / math.log(2)
        if abs(bits) >= SMALLEST_NOTED_BITS:
            warn(
                "{text!r} has a space too many, doubled or at one end. It is scored like any other character, and "
                "changes the surprisal by {bits:+.1f} bits for {model}.",
                text=scores.text,
                bits=bits,
                model=loaded.name,
            )
        return


def model_list(model: Models) -> Sequence[ModelSource]:
    if isinstance(model, str):
        return model_names(model)
    return model if isinstance(model, list) else [model]


def _named_models(model: Models, options: ScoreOptions) -> Iterator[tuple[str, LanguageModel]]:
    """One at a time, so that they need not fit in memory together. No two get the same name."""
    sources = model_list(model)
    if not sources:
        raise UserError("Name at least one model.")
    names = [
        str(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "model") for source in sources
    ]
    short_names = [public_name(name) for name in names]
    for number, (source, name, short_name) in enumerate(zip(sources, names, short_names, strict=True), 1):
        if short_names.count(short_name) == 1:
            name = short_name
        elif names.count(name) > 1:
            name = f"{short_name} ({number})"
        yield name, load_model(source, options)


@dataclass
class LongTable:
    """Our own columns, with a row for each model and each unit of each stimulus."""

    stimuli: list[ScoredStimulus]  # the one that each row belongs to
    rows: list[Json]

    def beside_theirs(self) -> TableBeside:
        return TableBeside(zip((stimulus.row for stimulus in self.stimuli), self.rows, strict=True))


def _sentence_cells(scores: TextScore) -> Json:
    whole = Scored(scores.text, 0, len(scores.text), scores.log_prob)
    return {
        "log_prob": whole.log_prob,
        "surprisal": whole.surprisal,
        "words": scores.word_count,
        "tokens": scores.token_count,
        "unknown_tokens": scores.unknown_tokens,
    }


def _unit_cells(scores: TextScore, by: Unit) -> Iterator[Json]:
    if not scores.text:  # a blank row of the table
        yield dict.fromkeys(_sentence_cells(scores) if by == "sentence" else _cells_of(Scored("", 0, 0, 0), by, 0))
    elif by == "sentence":
        yield _sentence_cells(scores)
    else:
        for position, unit in enumerate(scores.words if by == "word" else scores.tokens, 1):
            yield _cells_of(unit, by, position)


def _cells_of(unit: Scored, by: Unit, position: int) -> Json:
    return {
        by: unit.text,
        "start": unit.start,
        "end": unit.end,
        "log_prob": unit.log_prob,
        "surprisal": unit.surprisal,
        "entropy": unit.entropy,
        "rank": unit.rank,
        "position": position,
    }


def long_table(results: Sequence[ScoredStimulus], by: Unit) -> LongTable:
    table = LongTable([], [])
    for result in results:
        text = {"sentence": result.scores.text} if by == "sentence" and result.row is None else {}
        for cells in _unit_cells(result.scores, by):
            table.stimuli.append(result)
            table.rows.append(
                {
                    "text_number": result.number,
                    **text,
                    **cells,
                    "model": result.scores.model,
                    "pseudo": result.scores.pseudo,
                }
            )
    return table
