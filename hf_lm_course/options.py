"""Options, declared once for Python, the command line and the demo. Importing this is quick: no torch."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from annotated_types import Ge, Gt, Le, Lt

from .errors import UserError, did_you_mean

Family = Literal["ngram", "word2vec", "rnn", "causal", "masked"]
ImportFormat = Literal["arpa", "word2vec", "word2vec-binary"]
FinetuneTask = Literal["tag", "classify", "complete", "chat"]
ExportFormat = Literal["arpa", "word2vec", "word2vec-binary", "llama", "gpt2", "bert"]
Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Proportion = Annotated[float, Ge(0), Le(1)]
Seed = Annotated[int, Ge(0), Lt(2**63)]
Options = TypeVar("Options")


@dataclass(kw_only=True)
class CorpusOptions:
    sample_by: Literal["line", "paragraph", "document"] = "line"
    """What one document of a text file is."""
    encoding: str = "utf-8"
    """The files' encoding, such as cp1252."""
    column: str = "text"
    """The text column of a table or a dataset."""


@dataclass(kw_only=True)
class LoadOptions:
    device: str | None = None
    """cpu, cuda or mps; by default the best one present."""
    trust_remote_code: bool = False
    """Run the code that comes with a model of an unknown type."""


@dataclass(kw_only=True)
class TokenizerOptions(CorpusOptions):
    tokenizer: str | None = None
    """char, word, whitespace, bpe, or a model whose tokenizer to reuse. By default bpe; word for Word2Vec."""
    vocab_size: Count | None = None
    """The most tokens in the vocabulary, special ones included."""
    normalize: bool = False
    """Apply Unicode NFC, and read a curly apostrophe as a straight one."""


@dataclass(kw_only=True)
class RunOptions(LoadOptions):
    steps: Count | None = None
    """Stop after this many optimiser steps."""
    epochs: Positive | None = None
    """Stop after this many passes over the data."""
    minutes: Positive | None = None
    """Stop after this much training time."""
    set: tuple[str, ...] = ()
    """KEY=VALUE for any model or training setting; repeat it for several."""
    seed: Seed = 0
    """Decides the initial weights, the split and the order of the data."""
    save_every: Count | None = None
    """Steps between checkpoints; by default one every two minutes."""
    resume: bool = False
    """Continue the run in the output folder from its last checkpoint."""
    overwrite: bool = False
    """Replace the earlier work in the output folder."""
    track: tuple[str, ...] = ()
    """An Accelerate tracker to log to, such as tensorboard or wandb."""


@dataclass(kw_only=True)
class RecipeOptions(RunOptions, TokenizerOptions):
    preset: str | None = None
    """tiny, mini, small, base, large, gpt2 or llama. By default small, or what suits --minutes."""


@dataclass(kw_only=True)
class TrainOptions(RecipeOptions):
    model: Family = "causal"
    """The family of model."""
    push: str | None = None
    """Publish the trained model on the Hub, as owner/name."""
    private: bool = False
    """Make that repository private, if it is new."""


@dataclass(kw_only=True)
class CompareOptions(RecipeOptions):
    models: str | None = None
    """Families to train and trained models to include, parted by commas. By default all five families."""
    vary: tuple[str, ...] = ()
    """KEY=a,b tries each value of a setting, the tokenizer or the preset; repeat it to cross several."""
    seeds: Count = 1
    """How many runs of each, to see how much is chance."""


@dataclass(kw_only=True)
class SizeOptions:
    model: Family = "causal"
    """The family, when no model is named."""
    preset: str = "small"
    """Its preset."""
    vocab_size: Count | None = None
    """The number of tokens."""
    set: tuple[str, ...] = ()
    """KEY=VALUE for any model or training setting, such as batch_size."""


@dataclass(kw_only=True)
class ScoringOptions(LoadOptions):
    batch_size: Count = 32
    """The most texts scored at once. It does not change the result."""


@dataclass(kw_only=True)
class EvalOptions(ScoringOptions, CorpusOptions):
    window: Count | None = None
    """How many tokens the model sees at once; by default its whole context."""
    stride: Count | None = None
    """How far the window moves over a long document; by default half of it."""


@dataclass(kw_only=True)
class ScoreOptions(ScoringOptions):
    context: str = ""
    """What comes before each text. It is read, and not scored."""
    separator: str = " "
    """What goes between the context and a text, unless one of them has a space there already."""
    no_eos: bool = False
    """Leave out the probability that the text ends where it does."""


@dataclass(kw_only=True)
class PairsOptions(ScoringOptions):
    prose: bool = False
    """First write pre-tokenized sentences as prose: elisions joined, a capital, a full stop."""
    no_eos: bool = False
    """Leave out the probability that the sentence ends where it does."""
    sample: Count | None = None
    """Score only this many pairs of each phenomenon."""
    seed: Seed = 0
    """Decides the sample."""
    encoding: str = "utf-8"
    """The files' encoding, such as cp1252."""


@dataclass(kw_only=True)
class CorrectOptions(ScoringOptions, CorpusOptions):
    threshold: float = 0.0
    """The margin, in nats, that a change must have. Raise it for fewer and surer changes."""


@dataclass(kw_only=True)
class RescoreOptions(ScoringOptions):
    weight: NonNegative | None = None
    """Of the model's log-probability. By default it is tuned on --valid, or else 1."""
    length_bonus: float | None = None
    """For each word. By default it is tuned on --valid, or else 0."""
    encoding: str = "utf-8"
    """The files' encoding, such as cp1252."""


@dataclass(kw_only=True)
class FinetuneOptions(RunOptions):
    column: str = "text"
    """To classify: the column of the texts."""
    label_column: str = "label"
    """To classify: the column of the labels."""
    source_column: str | None = None
    """To complete: by default `source`, or the first of two columns."""
    target_column: str | None = None
    """To complete: by default `target`, or the second of two columns."""
    encoding: str = "utf-8"
    """The files' encoding, such as cp1252."""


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
    greedy: bool = False
    """Always take the likeliest token."""
    beams: Count = 1
    """Above 1, search for the likeliest text with this many beams."""
    seed: Seed | None = None
    """Makes sampling repeatable."""


def coerce(name: str, value: Any, annotation: Any) -> Any:
    """The value as its declared type, be it given as that type or as text."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(annotation, config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        raise UserError(f"{name} cannot be {value!r}: {error.errors()[0]['msg'].lower()}.") from None


def field_types(cls: Any) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(cls)}


def _joined(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def parse(cls: type[Options], given: Mapping[str, Any]) -> Options:
    """Check keyword arguments against an options class. `set` and `vary` may also be dictionaries."""
    types, values = field_types(cls), {}
    for name, value in given.items():
        if name not in types:
            settings = " A model's settings go in set={...}." * ("set" in types)
            raise UserError(f"There is no option {name!r}.{did_you_mean(name, types)}{settings}")
        if isinstance(value, Mapping):
            value = [f"{key}={_joined(inner)}" for key, inner in value.items()]
        if name == "models" and isinstance(value, list | tuple):
            value = _joined(value)
        if isinstance(value, str) and types[name] == tuple[str, ...]:
            value = [value]
        values[name] = coerce(name, str(value) if hasattr(value, "__fspath__") else value, types[name])
    return cls(**values)


def only(cls: type, options: Any) -> dict[str, Any]:
    """The fields of `options` that another options class declares, as keyword arguments."""
    return {name: getattr(options, name) for name in field_types(cls) if hasattr(options, name)}


def assignments(items: tuple[str, ...], flag: str = "--set") -> dict[str, str]:
    """("a=1", "b-c=2") -> {"a": "1", "b_c": "2"}"""
    for item in items:
        if "=" not in item:
            raise UserError(f"{flag} takes KEY=VALUE, not {item!r}.")
    return {key.strip().replace("-", "_"): value for key, _, value in (item.partition("=") for item in items)}
