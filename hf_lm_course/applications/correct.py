"""`correct`: spelling and agreement by a noisy channel. The text meant maximises P(meant) x P(typed | meant)."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..common.json_values import Json
from ..common.notes import warn
from ..common.results import Result
from ..corpus import Source, read_corpus
from ..evaluation.unknown_words import report_unknown_rate
from ..inference.loading import LanguageModel, ModelSource, load_model
from ..inference.notices import quoted
from ..inference.surprisal import text_log_probs
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import CorrectOptions, takes_options
from ..tables import checked_text
from ..tokenization.words import with_a_capital
from .word_list import JOINT, WORD, WordList, listed_form

# What the model reads around a word.
WORDS_BEFORE = 10
WORDS_AFTER = 3
CHARACTERS_BEFORE = 200
CHARACTERS_AFTER = 100

NEIGHBOURHOOD = 3  # changes this close may be two cures for one fault, so they are made one at a time
UNLISTED_COST = 5.0  # a word that the corpus never uses is suspect, however smoothly the model spells it
UNKNOWN_TOKEN_COST = 10.0
WORDS_AT_ONCE = 1000
DOUBT = 2.5  # nats. A change that misses the threshold by less is not made, but reported


@dataclass
class Change:
    start: int  # in the original text
    end: int
    before: str
    after: str
    margin: float  # by how many nats the correction wins, the cost of the slip deducted


@dataclass
class Correction(Result):
    text: str
    changes: list[Change]
    unknown_rate: float = 0.0  # the share of the corrected text's tokens that the model does not know
    doubts: list[Change] = field(default_factory=list)  # changes that were nearly made

    def records(self) -> list[Json]:
        return [dict(vars(change)) for change in self.changes]


class Proposal(NamedTuple):
    margin: float
    place: int  # among the draft's words
    word: str


class Draft:
    """A text as its words and what lies between them, so that nothing else can change."""

    def __init__(self, text: str) -> None:
        self.spans = [match.span() for match in WORD.finditer(text)]
        self.words = []
        self.gaps = []  # gaps[i] comes before words[i], and the last gap ends the text
        position = 0
        for start, end in self.spans:
            self.gaps.append(text[position:start])
            self.words.append(text[start:end])
            position = end
        self.gaps.append(text[position:])

    def _stretch(self, first: int, stop: int) -> str:
        return "".join(self.gaps[place] + self.words[place] for place in range(first, stop))

    def around(self, place: int, word: str) -> str:
        """The word in its setting, within its line."""
        before = self._stretch(max(0, place - WORDS_BEFORE), place) + self.gaps[place]
        stop = min(len(self.words), place + 1 + WORDS_AFTER)
        after = self._stretch(place + 1, stop)
        if stop == len(self.words):
            after += self.gaps[-1]
        before = before.rpartition("\n")[2][-CHARACTERS_BEFORE:]
        after = after.partition("\n")[0][:CHARACTERS_AFTER]
        return (before + word + after).strip().lstrip("\ufeff")

    def is_name(self, place: int) -> bool:
        """A capital in mid-sentence, or several in a word."""
        word = self.words[place]
        opens_sentence = place == 0 or any(mark in self.gaps[place] for mark in ".!?\n")
        has_inner_capital = word[1:] != word[1:].lower()
        return has_inner_capital or (word[0].isupper() and not opens_sentence)

    def text(self) -> str:
        return self._stretch(0, len(self.words)) + self.gaps[-1]


def _written_like(typed: str, candidate: str) -> str:
    """The candidate with the writer's capital, and her own kinds of apostrophe and hyphen."""
    joints = iter(JOINT.findall(typed.replace("\u00ad", "")))
    word = JOINT.sub(lambda joint: next(joints, joint[0]), candidate)
    if not typed[0].isupper():
        return word
    small = typed[0].lower()  # `İ` gives two characters, from which no rule of case comes back to it
    return typed[0] + word.removeprefix(small) if word.startswith(small) else with_a_capital(word)


def _readings(typed: str, listed: WordList, cautious: bool) -> list[tuple[str, float]]:
    """The word as typed, then the others that may have been meant, each with its cost."""
    form = listed_form(typed)
    is_suspect = not (cautious or listed.knows(form) or typed[0].isupper())
    readings = [(typed, UNLISTED_COST if is_suspect else 0.0)]
    for candidate, cost in listed.candidates(form):
        if cautious:
            cost = listed.cautious_cost(typed, candidate, cost)
        readings.append((_written_like(typed, candidate), cost))
    return readings


def _proposals(
    loaded: LanguageModel, listed: WordList, draft: Draft, places: list[int], options: CorrectOptions
) -> list[Proposal]:
    """The best other word for each place that has any, with its margin."""
    readings = {place: _readings(draft.words[place], listed, options.cautious) for place in places}
    contested = [place for place in places if len(readings[place]) > 1]
    if not contested:
        return []
    texts = [draft.around(place, word) for place in contested for word, _ in readings[place]]
    log_probs = iter(text_log_probs(loaded, texts, options.batch_size, eos=False, unknown_cost=UNKNOWN_TOKEN_COST))

    proposals = []
    for place in contested:
        scored = [(float(next(log_probs)) - cost, word) for word, cost in readings[place]]
        typed_score, _ = scored[0]
        best_score, best_word = max(scored[1:])
        proposals.append(Proposal(best_score - typed_score, place, best_word))
    return proposals


def _apply(proposals: list[Proposal], draft: Draft) -> tuple[list[Change], list[int]]:
    """Make the surest changes first. Returns them, and the places to judge again beside a corrected neighbour."""
    changes = []
    postponed = []
    disturbed: set[int] = set()
    for margin, place, word in sorted(proposals, reverse=True):
        if place in disturbed:
            postponed.append(place)
            continue
        start, end = draft.spans[place]
        changes.append(Change(start, end, draft.words[place], word, margin))
        draft.words[place] = word
        disturbed.update(range(place - NEIGHBOURHOOD, place + NEIGHBOURHOOD + 1))
    return changes, postponed


def _doubts(proposals: Iterable[Proposal], draft: Draft, changes: list[Change], threshold: float) -> list[Change]:
    """The near misses. One beside a change may be another cure for the same fault, so it is left out."""
    changed = {change.start for change in changes}
    doubts = []
    for margin, place, word in proposals:
        nearby = draft.spans[max(0, place - NEIGHBOURHOOD) : place + NEIGHBOURHOOD + 1]
        if margin > threshold - DOUBT and not any(start in changed for start, _ in nearby):
            start, end = draft.spans[place]
            doubts.append(Change(start, end, draft.words[place], word, margin))
    return doubts


@takes_options
@with_threads_and_plugins
def correct(model: ModelSource, text: str, *, words: Source | WordList, options: CorrectOptions) -> Correction:
    """Correct a text, with the words of a corpus as candidates."""
    draft = Draft(checked_text(text, 1))
    listed = words if isinstance(words, WordList) else WordList(read_corpus(words, options))
    loaded = load_model(model, options).require("causal", "masked", to=Message("score text"))

    changes = []
    latest: dict[int, Proposal] = {}  # by place
    pending = [place for place in range(len(draft.words)) if not draft.is_name(place)]
    lacking = listed.too_small_for(text) if options.cautious else []
    if lacking:
        warn(
            "Nothing was changed: the list has only {count} words, and lacks {lacking}.",
            count=len(listed.counts),
            lacking=quoted(lacking),
        )
        pending = []
    while pending:
        proposals = []
        for start in range(0, len(pending), WORDS_AT_ONCE):
            proposals += _proposals(loaded, listed, draft, pending[start : start + WORDS_AT_ONCE], options)
        latest |= {proposal.place: proposal for proposal in proposals}
        convincing = [proposal for proposal in proposals if proposal.margin > options.threshold]
        made, pending = _apply(convincing, draft)
        changes += made

    changes.sort(key=lambda change: change.start)
    corrected = draft.text()
    unknown_rate = report_unknown_rate(loaded, corrected.lstrip("\ufeff").splitlines(), Message("the text"))
    return Correction(corrected, changes, unknown_rate, _doubts(latest.values(), draft, changes, options.threshold))
