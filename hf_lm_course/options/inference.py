"""Options for scoring and for decoding."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le

from .corpus import CorpusOptions, ParallelOptions
from .loading import LoadOptions
from .values import Count, Natural, NonNegative, Proportion, Seed

Beams = Annotated[int, Ge(1), Le(1000)]


@dataclass(kw_only=True)
class ScoringOptions(LoadOptions):
    batch_size: Count = 32
    """The most texts scored at once. It does not change the result."""


@dataclass(kw_only=True)
class SourceOptions:
    prefix: str = ""
    """What goes before each source, such as T5's "translate English to French:"."""


@dataclass(kw_only=True)
class TranslationOptions(SourceOptions):
    beams: Beams = 1
    """Above 1, search for the likeliest translation with this many beams."""
    length_penalty: Annotated[float, Ge(-10), Le(10)] = 1.0
    """A beam's log-probability is divided by its length to this power, so more favours longer translations."""
    max_new_tokens: Count | None = None
    """Stop a translation after this many tokens; by default a little over twice its source."""
    batch_size: Count = 256
    """The most texts translated at once. It does not change the result."""


@dataclass(kw_only=True)
class TranslateOptions(LoadOptions, ParallelOptions, TranslationOptions):
    pass


@dataclass(kw_only=True)
class EvalOptions(ScoringOptions, SourceOptions, ParallelOptions, CorpusOptions):
    window: Count | None = None
    """How many tokens the model sees at once; by default its whole context."""
    stride: Count | None = None
    """How far the window moves over a long document; by default half of it."""
    label_column: str = "label"
    """For a classifier: the column of the labels."""
    samples: Annotated[int, Ge(1), Le(256)] | None = None
    """For prompts and answers: also draw this many answers to each, for pass@N and the majority's vote."""


@dataclass(kw_only=True)
class MixOptions(ScoringOptions, CorpusOptions):
    overwrite: bool = False
    """Replace the earlier work in the output folder."""


@dataclass(kw_only=True)
class ScoreOptions(ScoringOptions):
    context: str = ""
    """What comes before each text. It is read, and not scored. For a translator, it is the source."""
    separator: str = " "
    """What goes between the context and a text, unless one of them has a space there already."""
    no_eos: bool = False
    """Leave out the probability that the text ends where it does."""
    no_entropy: bool = False
    """Leave out entropy and rank. An n-gram of words is then much quicker."""


@dataclass(kw_only=True)
class FilterOptions(ScoringOptions):
    encoding: str | None = None
    """The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252. The lines that are kept are written in UTF-8."""


@dataclass(kw_only=True)
class DecodingOptions(LoadOptions):
    max_new_tokens: Count = 100
    """Stop after this many tokens."""
    min_new_tokens: Natural = 0
    """Forbid the end of the text until this many tokens."""
    temperature: NonNegative = 1.0
    """Divides the logits: below 1 is safer, above 1 wilder, and 0 is greedy."""
    top_k: Natural = 0
    """Sample among the k likeliest tokens; 0 keeps all."""
    top_p: Annotated[float, Gt(0), Le(1)] = 1.0
    """Sample among the likeliest tokens that together reach this probability."""
    min_p: Proportion = 0.0
    """Sample among the tokens that have at least this share of the likeliest one's probability."""
    sampler: str | None = None
    """One more rule, applied after the others: typical, eta, or a part of your own."""
    greedy: bool = False
    """Always take the likeliest token."""
    beams: Beams = 1
    """Above 1, search for the likeliest text with this many beams. A search with one beam is `greedy`."""
    seed: Seed | None = None
    """Makes sampling repeatable."""


@dataclass(kw_only=True)
class GenerateOptions(DecodingOptions):
    max_new_tokens: Count | None = None  # type: ignore[assignment]
    """Stop after this many tokens; by default 100. With --paragraphs it holds for each, and is 1,000 by default."""
    paragraphs: Annotated[int, Ge(1), Le(10_000)] | None = None
    """Go on past the end of a document, until there are this many."""
    samples: Annotated[int, Ge(1), Le(10_000)] = 1
    """Write this many texts from the same prompt."""
