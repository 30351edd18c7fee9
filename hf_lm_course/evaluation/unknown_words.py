"""A model that knows few of a text's words still gives it a score, which then means little."""

from collections.abc import Sequence

from ..common.notes import warn
from ..inference.language_model import LanguageModel
from ..language import Message, joined
from ..tokenization.ids import encode, unknown_id

MOSTLY_UNKNOWN = 0.5


def _unknown_rate(loaded: LanguageModel, texts: Sequence[str]) -> float:
    unknown = unknown_id(loaded.tokenizer)
    if unknown is None or not texts:
        return 0.0
    rows = encode(loaded.tokenizer, texts)
    return sum(row.count(unknown) for row in rows) / max(1, sum(map(len, rows)))


def report_unknown_rate(loaded: LanguageModel, texts: Sequence[str], what: Message) -> float:
    """The share of the texts' tokens that are unknown to the model. If there are any, a note says so."""
    rate = _unknown_rate(loaded, texts)
    note = Message(
        "The unknown rate is {rate:.1%}: that share of the tokens of {what} is not in the model's vocabulary.",
        rate=rate,
        what=what,
    )
    sentences = [note]
    if rate > MOSTLY_UNKNOWN:
        sentences.append(Message("The result says little about the model."))
        for case, convert in ((Message("upper"), str.upper), (Message("lower"), str.lower)):
            if _unknown_rate(loaded, [convert(text) for text in texts]) < rate / 2:
                sentences.append(Message("Its words seem to be in {case} case.", case=case))
    if rate > 0:
        warn(joined(sentences))
    return rate
