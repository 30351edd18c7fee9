"""The search for the text that was meant. It knows no language: the lexicon proposes, and the model judges."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from ...inference.language_model import LanguageModel
from ...inference.spans import span_log_probs
from ...options import CorrectOptions
from .costs import MASKED_SHARE, cost_of
from .draft import Draft
from .lexicon import Lexicon
from .slips import LONGEST_PHRASE, Slip, is_a_stranger, readings
from .spelling import listed_form, unaccented

NEIGHBOURHOOD = 3  # changes this close may be two cures for one fault, so they are made one at a time
UNKNOWN_TOKEN_COST = 10.0
WORDS_AT_ONCE = 1000
DOUBT = 2.5  # nats. A change that misses the threshold by less is not made, but reported
FARTHEST_SUGGESTION = 5.0  # nats, for a word that does not exist
CAUTION = 3.0  # nats


@dataclass
class Change:
    start: int  # in the original text
    end: int
    before: str
    after: str
    margin: float  # by how many nats the correction wins, the cost of the slip deducted


@dataclass
class NonWord:
    start: int
    end: int
    text: str
    suggestion: str | None


class Candidate(NamedTuple):
    places: range  # among the draft's words
    phrase: str
    cost: float


class Proposal(NamedTuple):
    places: range
    phrase: str
    margin: float


class Search:
    """It makes the surest changes first, and then judges their neighbours again."""

    def __init__(self, loaded: LanguageModel, lexicon: Lexicon, text: str, options: CorrectOptions) -> None:
        self.loaded = loaded
        self.lexicon = lexicon
        self.draft = Draft(text)
        self.batch_size = options.batch_size
        self.share_of_costs = MASKED_SHARE if loaded.is_masked else 1.0
        self.threshold = options.threshold + (CAUTION if options.cautious else 0)
        self.open_places = {place for place in range(len(self.draft.words)) if not self.is_name(place)}
        self.open_places -= self.foreign_places()
        self.best: dict[int, Proposal] = {}  # the latest, by its first place
        self.changes: list[Change] = []
        self.changed_places: set[int] = set()

    def is_name(self, place: int) -> bool:
        word = self.draft.words[place]
        is_only_a_name = listed_form(word) in self.lexicon.names and listed_form(word) not in self.lexicon
        return self.draft.is_name(place) or (word[0].isupper() and is_only_a_name)

    def foreign_places(self) -> set[int]:
        """Those among several words that no small slip explains, as in an English title or a Latin name."""
        words = self.draft.words
        strangers = [place for place in self.open_places if is_a_stranger(listed_form(words[place]), self.lexicon)]
        strangers_near = Counter(near for place in strangers for near in self.draft.neighbours(place, NEIGHBOURHOOD))
        return {place for place, count in strangers_near.items() if count >= 2}

    def run(self) -> None:
        pending = sorted(self.open_places)
        while pending:
            for start in range(0, len(pending), WORDS_AT_ONCE):
                self.judge(pending[start : start + WORDS_AT_ONCE])
            pending = self.make_the_surest_changes()

    def candidates(self, place: int) -> list[Candidate]:
        draft = self.draft
        phrase = list(takewhile(lambda each: each in self.open_places, range(place, place + LONGEST_PHRASE)))
        words = [listed_form(draft.words[each]) for each in phrase]
        previous = listed_form(draft.words[place - 1]) if place and draft.gaps[place] == " " else ""
        found = []
        for reading in readings(words, [draft.gaps[each] for each in phrase[1:]], self.lexicon):
            places = range(place, place + reading.words)
            meant = draft.written_like(places, reading.text)
            if _may_replace(draft.phrase(places), meant, reading.slip):
                cost = self.share_of_costs * cost_of(reading, words[0], previous, self.lexicon)
                found.append(Candidate(places, meant, cost))
        return found

    def scores(self, phrases: Iterable[tuple[range, str]]) -> dict[tuple[range, str], float]:
        distinct = list(dict.fromkeys(phrases))
        spans = [self.draft.around(places, phrase) for places, phrase in distinct]
        log_probs = span_log_probs(self.loaded, spans, self.batch_size, UNKNOWN_TOKEN_COST)
        return dict(zip(distinct, log_probs.tolist(), strict=True))

    def judge(self, places: list[int]) -> None:
        """Find the best other reading at each place."""
        candidates = [candidate for place in places for candidate in self.candidates(place)]
        scored = self.scores((each.places, self.draft.phrase(each.places)) for each in candidates)
        as_typed = {places: log_prob for (places, _), log_prob in scored.items()}
        # No log-probability is above 0. So where the typed words are likely enough, nothing else can come near them.
        hopeful = [each for each in candidates if -each.cost - as_typed[each.places] > self.threshold - DOUBT]
        as_meant = self.scores((each.places, each.phrase) for each in hopeful)

        for each in hopeful:
            margin = as_meant[each.places, each.phrase] - each.cost - as_typed[each.places]
            rival = self.best.get(each.places.start)
            if rival is None or margin > rival.margin:
                self.best[each.places.start] = Proposal(each.places, each.phrase, margin)

    def make_the_surest_changes(self) -> list[int]:
        """It returns the places to judge again."""
        disturbed: set[int] = set()
        for proposal in sorted(self.best.values(), key=lambda each: -each.margin):
            places = proposal.places
            if proposal.margin > self.threshold and disturbed.isdisjoint(places):
                self.changes.append(self.as_a_change(proposal))
                self.draft.replace(places, proposal.phrase)
                self.changed_places.update(places)
                disturbed.update(range(places.start - NEIGHBOURHOOD, places.stop + NEIGHBOURHOOD))
        self.open_places -= self.changed_places
        outdated = disturbed | {place for place, each in self.best.items() if not disturbed.isdisjoint(each.places)}
        self.best = {place: proposal for place, proposal in self.best.items() if place not in outdated}
        return sorted(outdated & self.open_places)

    def as_a_change(self, proposal: Proposal) -> Change:
        start, _ = self.draft.spans[proposal.places[0]]
        _, end = self.draft.spans[proposal.places[-1]]
        return Change(start, end, self.draft.phrase(proposal.places), proposal.phrase, proposal.margin)

    def non_words(self) -> dict[int, NonWord]:
        """By their places. A word with a capital may be a name."""
        found = {}
        for place, word in enumerate(self.draft.words):
            if place not in self.changed_places and word.islower() and not self.lexicon.knows(listed_form(word)):
                best = self.best.get(place)
                suggestion = best.phrase if best and best.margin > self.threshold - FARTHEST_SUGGESTION else None
                found[place] = NonWord(*self.draft.spans[place], word, suggestion)
        return found

    def doubts(self) -> list[Change]:
        proposals = [self.best[place] for place in sorted(self.best.keys() - self.non_words().keys())]
        return [self.as_a_change(proposal) for proposal in proposals if proposal.margin > self.threshold - DOUBT]


def _may_replace(typed: str, meant: str, slip: Slip) -> bool:
    """A word that opens a sentence may be a name, and its capital needs no accent."""
    if not typed[0].isupper():
        return True
    only_accents_the_capital = unaccented(meant[0]) + meant[1:] == typed
    return not only_accents_the_capital and slip not in (Slip.TYPO, Slip.TWO_TYPOS)
