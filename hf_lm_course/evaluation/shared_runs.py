"""The runs of words that a text shares with a corpus, found in one pass over the corpus.

A suffix automaton (Blumer et al. 1985) recognises every run of the text, and has at most twice as many states as the
text has words. A state stands for the runs that end at the same places. Its `link` leads to the state of their longest
ending that also occurs elsewhere, which is where to go on from when the next word does not fit.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Run(NamedTuple):
    length: int = 0  # in words
    end: int = 0  # the index, in the corpus, of its last word


@dataclass(eq=False, slots=True)
class State:
    length: int  # of its longest run
    link: "State | None" = None
    after: dict[Hashable, "State"] = field(default_factory=dict)  # where each next word leads
    shared: Run = Run()  # the longest of its runs that the corpus holds


class SuffixAutomaton:
    def __init__(self, words: Iterable[Hashable]) -> None:
        self.root = State(length=0)
        self.states = [self.root]
        self.prefixes: list[State] = []  # the state of the text up to each of its words
        for word in words:
            self.prefixes.append(self.extend(word))

    def extend(self, word: Hashable) -> State:
        ending: State | None = self.prefixes[-1] if self.prefixes else self.root
        whole = State(len(self.prefixes) + 1, link=self.root)
        self.states.append(whole)
        while ending is not None and word not in ending.after:
            ending.after[word] = whole
            ending = ending.link
        if ending is not None:
            whole.link = self.state_of_exactly(ending, word)
        return whole

    def state_of_exactly(self, before: State, word: Hashable) -> State:
        """The state whose longest run is that of `before`, and `word`. If it has longer ones too, it is split."""
        longer = before.after[word]
        if longer.length == before.length + 1:
            return longer
        shorter = State(before.length + 1, longer.link, dict(longer.after))
        self.states.append(shorter)
        longer.link = shorter
        ending: State | None = before
        while ending is not None and ending.after.get(word) is longer:
            ending.after[word] = shorter
            ending = ending.link
        return shorter

    def read(self, corpus: Iterable[Hashable]) -> None:
        """Follow the corpus, always in the state of the longest run that ends at its latest word."""
        state = self.root
        length = 0
        for index, word in enumerate(corpus):
            while word not in state.after and state.link is not None:
                state = state.link
                length = state.length
            if word in state.after:
                state = state.after[word]
                length += 1
                if length > state.shared.length:
                    state.shared = Run(length, index)

    def spread(self) -> None:
        """The endings of a shared run are shared too. A state that has none takes the longest of its endings'."""
        shortest_first = sorted(self.states, key=lambda state: state.length)
        for state in reversed(shortest_first):
            if state.link is not None and state.shared.length and state.link.shared.length < state.link.length:
                state.link.shared = Run(state.link.length, state.shared.end)
        for state in shortest_first:
            if state.link is not None and not state.shared.length:
                state.shared = state.link.shared


def shared_runs(text: Sequence[Hashable], corpus: Iterable[Hashable]) -> list[Run]:
    """For each word of the text, the longest run that ends with it and also stands in the corpus."""
    automaton = SuffixAutomaton(text)
    automaton.read(corpus)
    automaton.spread()
    return [state.shared for state in automaton.prefixes]
