"""`correct`: spelling and agreement by a noisy channel. The text meant maximises P(meant) x P(typed | meant)."""

from dataclasses import dataclass, field

from ...common.errors import UserError
from ...common.json_values import Json
from ...common.results import Result
from ...corpus import Source, read_corpus
from ...corpus.languages import languages_of
from ...evaluation.unknown_words import report_unknown_rate
from ...inference.language_model import ModelSource
from ...inference.loading import load_model
from ...language import Message
from ...machine.effects import with_threads_and_plugins
from ...options import CorrectOptions, takes_options
from ...tables import checked_text
from .language import french
from .lexicon import lexicon_of
from .search import Change, NonWord, Search
from .word_list import WordList

WORDS_TO_TELL_A_LANGUAGE = 50


@dataclass
class Correction(Result):
    text: str
    changes: list[Change]
    unknown_rate: float = 0.0  # the share of the corrected text's tokens that the model does not know
    doubts: list[Change] = field(default_factory=list)  # changes that were nearly made
    non_words: list[NonWord] = field(default_factory=list)  # they are in no list of words, and were left as they are

    def records(self) -> list[Json]:
        return [dict(vars(change)) for change in self.changes]


@takes_options
@with_threads_and_plugins
def correct(
    model: ModelSource, text: str, *, words: Source | WordList | None = None, options: CorrectOptions
) -> Correction:
    """Correct a French text. `words` adds those of a corpus to the dictionary, or stands for it in another language."""
    checked_text(text, 1)
    listed = words if words is None or isinstance(words, WordList) else WordList(read_corpus(words, options))
    loaded = load_model(model, options).require("causal", "masked", to=Message("score text"))
    if listed is None:
        _require_french(text)
    search = Search(loaded, lexicon_of(listed), text, options)
    search.run()

    corrected = search.draft.text()
    return Correction(
        text=corrected,
        changes=sorted(search.changes, key=lambda change: change.start),
        unknown_rate=report_unknown_rate(loaded, corrected.lstrip("\ufeff").splitlines(), Message("the text")),
        doubts=search.doubts(),
        non_words=list(search.non_words().values()),
    )


def _require_french(text: str) -> None:
    """A few words tell too little of their language."""
    languages = languages_of([text])
    if len(text.split()) >= WORDS_TO_TELL_A_LANGUAGE and languages and french().code not in languages:
        raise UserError("This text does not look French. For another language, give a corpus of it as --words.")
