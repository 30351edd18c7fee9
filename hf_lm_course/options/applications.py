"""Options for minimal pairs, correction and rescoring."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from .corpus import CorpusOptions
from .inference import ScoringOptions
from .values import Count, NonNegative, Seed


@dataclass(kw_only=True)
class PairsOptions(ScoringOptions):
    prose: Annotated[bool | None, Parameter(negative="--no-prose")] = None
    """First write pre-tokenized sentences as prose: elisions joined, a capital, a full stop. On for corpus:clams-fr."""
    no_eos: bool = False
    """Leave out the probability that the sentence ends where it does."""
    sample: Count | None = None
    """Score only this many pairs of each phenomenon."""
    seed: Seed = 0
    """Decides the sample."""
    encoding: str | None = None
    """The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252."""
    good_column: str | None = None
    """The column of the acceptable sentences, if it has no known name such as good."""
    bad_column: str | None = None
    """The column of the unacceptable sentences, if it has no known name such as bad."""
    phenomenon_column: str | None = None
    """The column that groups the pairs, if it has no known name such as phenomenon."""


@dataclass(kw_only=True)
class CorrectOptions(ScoringOptions, CorpusOptions):
    threshold: float = 0.0
    """The margin, in nats, that a change must have. Raise it for fewer and surer changes."""
    cautious: bool = False
    """Make only the surest changes: it adds 3 nats to the threshold."""


@dataclass(kw_only=True)
class RescoreOptions(ScoringOptions):
    weight: NonNegative | None = None
    """Of the model's log-probability. By default it is tuned on --valid, or else 1."""
    length_bonus: float | None = None
    """For each word. By default it is tuned on --valid, or else 0."""
    encoding: str | None = None
    """The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252."""
    id_column: str | None = None
    """The column that says which list a row belongs to, if it has no known name such as id."""
    hypothesis_column: str | None = None
    """The column of the hypotheses, if it has no known name such as hypothesis."""
    score_column: str | None = None
    """The column of their own scores, where higher is better, if it has no known name such as score."""
    reference_column: str | None = None
    """The column of the right texts, if it has no known name such as reference."""


@dataclass(kw_only=True)
class PredictOptions(ScoringOptions):
    column: str = "text"
    """The column of texts, in a table."""
    encoding: str | None = None
    """The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252."""


@dataclass(kw_only=True)
class SearchOptions(ScoringOptions, CorpusOptions):
    top: Count = 5
    """How many passages to give."""
