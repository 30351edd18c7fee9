"""Options for training, comparing and sizing models."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from .corpus import ParallelOptions, TokenizerOptions
from .loading import LoadOptions, PluginOptions
from .values import Accepts, Count, Positive, Seed, Texts, coerce

BUDGETS = ("steps", "epochs", "minutes", "tokens", "words")  # the options that end a run


@dataclass(kw_only=True)
class RunOptions(LoadOptions):
    steps: Count | None = None
    """Stop after this many optimiser steps."""
    epochs: Positive | None = None
    """Stop after this many passes over the data."""
    minutes: Positive | None = None
    """Stop after this much training time."""
    set: Texts = ()
    """KEY=VALUE for any model or training setting; repeat it for several."""
    seed: Seed = 0
    """Decides the initial weights and the order of the data."""
    save_every: Count | None = None
    """Steps between checkpoints; by default one every two minutes."""
    resume: bool = False
    """Continue the run in the output folder from its last checkpoint."""
    overwrite: bool = False
    """Replace the earlier work in the output folder."""
    track: Texts = ()
    """An Accelerate tracker to log to, such as tensorboard; or, in pretraining, minimal pairs to score on the way."""


@dataclass(kw_only=True)
class RecipeOptions(RunOptions, ParallelOptions, TokenizerOptions):
    preset: str | None = None
    """A size from tiny to large, speedrun, gpt2-124m, llama or t5. By default, what suits the text and the budget."""
    tokens: Count | None = None
    """Stop after reading this many tokens."""
    words: Count | None = None
    """Stop after reading this many words, as white space parts them."""
    memory: str | None = None
    """The most memory to use, such as 2GB. N-grams are counted within it, and a larger network is refused."""
    track_sample: Count | None = None
    """Score only this many of the tracked pairs of each phenomenon."""
    track_prose: Annotated[bool | None, Parameter(negative="--no-track-prose")] = None
    """First write the tracked pairs as prose, as pairs --prose does."""

    def memory_cap(self) -> int | None:
        """In bytes."""
        from pydantic import ByteSize

        return None if self.memory is None else int(coerce("memory", self.memory, ByteSize))


@dataclass(kw_only=True)
class TrainOptions(RecipeOptions):
    model: str = "causal"
    """The family of model: ngram, word2vec, rnn, causal, masked, seq2seq or rnn-seq2seq."""
    keep_every: Count | Literal["log"] | None = None
    """Keep a model that loads every so many steps; with log, at steps 1, 2, 4, 8 and so on."""
    push: str | None = None
    """Publish the trained model on the Hub, as owner/name."""
    public: bool = False
    """Let that repository be public."""
    private: bool = False
    """Keep it private, as it is by default."""


@dataclass(kw_only=True)
class CompareOptions(RecipeOptions):
    models: Annotated[str | None, Accepts("str | Sequence[Location] | None")] = None
    """Families to train and trained models to include, parted by commas. By default, all that suit the corpus."""
    vary: Texts = ()
    """KEY=a,b tries each value of a setting, the tokenizer or the preset; repeat it to cross several."""
    seeds: Count = 1
    """How many runs of each, to see how much is chance."""


@dataclass(kw_only=True)
class SizeOptions(PluginOptions):
    model: str = "causal"
    """The family, when no model is named."""
    preset: str = "small"
    """Its preset."""
    vocab_size: Count | None = None
    """The number of tokens."""
    set: Texts = ()
    """KEY=VALUE for any model or training setting, such as batch_size."""
    trust_remote_code: bool = False
    """Run the code of the author's own parts that comes with a model."""


@dataclass(kw_only=True)
class CheckOptions(LoadOptions):
    model: str = "causal"
    """The family, when no model is named."""
    preset: str = "tiny"
    """Its preset."""
    set: Texts = ()
    """KEY=VALUE for any of the model's settings; repeat it for several."""
