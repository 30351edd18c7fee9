"""`mix`: interpolate causal models, with the weights that suit a validation text best."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from transformers import PreTrainedTokenizerBase

from ..common.arrays import Scores
from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import Location, public_name
from ..common.results import Result
from ..common.terminal import progress_bar
from ..corpus import Source, read_corpus
from ..corpus.sketch import Sketch
from ..formats.folder import Card, write_model
from ..formats.provenance import Provenance
from ..inference.causal_scores import OPEN_WINDOW, causal_log_probs
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..models.mixture import MEMBER_CLASSES, MixtureConfig, MixtureForCausalLM
from ..options import MixOptions, takes_options
from ..storage.outputs import model_file_names, output_folder
from ..tokenization.build import generic, wrap
from ..tokenization.ids import TokenStream, boundaries, frame, kind_of, plain_backend, tokenize_corpus, unknown_id
from ..training.identity import INCIDENTAL_FIELDS

MOST_ROUNDS = 10_000
SMALLEST_GAIN = 1e-10  # in nats a token: EM stops once a round gains less
SMALLEST_WEIGHT = 1e-12  # so that each has a logarithm


@dataclass
class Fit:
    """How a model does on the validation text. With an unknown token in that, there are no bits per byte."""

    name: str
    weight: float
    loss: float
    bits_per_byte: float | None


@dataclass
class Mixed(Result):
    path: str
    weights: list[float]  # in the order of the models
    members: list[Fit]
    mixture: Fit

    def records(self) -> list[Json]:
        return [dict(vars(fit)) for fit in (*self.members, self.mixture)]


def fit_weights(log_probs: Scores) -> Scores:
    """The weights under which a text is likeliest, by expectation-maximisation (Jelinek and Mercer 1980).

    `log_probs` is (tokens, models). Each round shares every token out among the models, in proportion to
    weight * probability. A model's new weight is its mean share. No round lowers the likelihood, which has one peak.
    """
    log_probs = log_probs[np.isfinite(log_probs.max(1))]  # no weights can help a token that all models rule out
    if len(log_probs) == 0:
        raise UserError("These models give no probability to any token of the validation text. Smooth one of them.")
    probabilities = np.exp(log_probs - log_probs.max(1, keepdims=True))  # scaling a row changes no share
    weights = np.full(log_probs.shape[1], 1 / log_probs.shape[1])
    likelihood = -math.inf
    for _ in range(MOST_ROUNDS):
        mixed = probabilities @ weights
        shares = probabilities * weights / mixed[:, None]
        weights = shares.mean(0).clip(min=SMALLEST_WEIGHT)
        previous = likelihood
        likelihood = np.log(mixed).mean()
        if likelihood - previous < SMALLEST_GAIN:
            break
    return weights / weights.sum()


@takes_options
@with_threads_and_plugins
def mix(models: Sequence[ModelSource], *, valid: Source, out: Location, options: MixOptions) -> Mixed:
    """Save in `out` one model that averages the probabilities of `models`, with weights fitted on `valid`."""
    if isinstance(models, str | os.PathLike | LanguageModel) or len(models) < 2:
        raise UserError("A mixture takes two models or more.")
    inputs = [*models, valid, options.plugin]
    with output_folder(out, inputs=inputs, overwrite=options.overwrite, names=model_file_names()) as scratch:
        corpus = read_corpus(valid, options)
        members = [load_model(model, options).require("causal", to=Message("be mixed")) for model in models]
        _refuse_what_cannot_mix(members)
        config = _config_of(members)
        tokenizer = _tokenizer_of(members[0], config.max_position_embeddings)

        stream = tokenize_corpus(corpus, tokenizer)
        log_probs = _score(members, tokenizer, stream, config.max_position_embeddings, options.batch_size)
        config.weights = fit_weights(log_probs).tolist()
        mixed_log_probs = np.logaddexp.reduce(log_probs + np.log(config.weights), axis=1)
        is_spelt_out = not np.any(stream.ids == unknown_id(tokenizer))

        def fit(name: str, weight: float, scores: Scores) -> Fit:
            bits_per_byte = -float(scores.sum()) / math.log(2) / corpus.bytes if is_spelt_out else None
            return Fit(name, weight, -float(scores.mean()), bits_per_byte)

        names = [member.name for member in members]
        fits = list(map(fit, names, config.weights, log_probs.T))
        result = Mixed(str(Path(out)), config.weights, fits, fit("the mixture", 1.0, mixed_log_probs))
        model = MixtureForCausalLM.from_members(config, [member.model for member in members])
        origin = f"a mixture of {' and '.join(map(public_name, names))}, whose licences apply"
        write_model(LanguageModel(model, tokenizer), scratch, Card(origin, _sections(result, corpus.name)))
        Provenance(tuned_on=Sketch.of(corpus)).with_those_of(names).write(scratch)
    return result


def _cutting_rules(tokenizer: PreTrainedTokenizerBase) -> Json:
    """All that decides the ids of a text. A name, a chat template or a longest length does not."""
    backend = plain_backend(tokenizer)
    rules = json.loads(backend.to_str())
    return {
        Message("vocabularies"): backend.get_vocab(),
        Message("folding of Unicode variants"): rules["normalizer"],
        Message("ways of cutting words"): [rules["pre_tokenizer"], rules["model"]],
        Message("tokens for the start and the end of a text"): boundaries(tokenizer),
    }


def _refuse_what_cannot_mix(members: list[LanguageModel]) -> None:
    first = members[0]
    expected = _cutting_rules(first.tokenizer)
    for member in members:
        for aspect, found in _cutting_rules(member.tokenizer).items():
            if found != expected[aspect]:
                raise UserError(
                    "{first} and {model} cannot be mixed: their tokenizers differ in their {aspect}. Train one of "
                    "them with the other's, by --tokenizer MODEL.",
                    first=first.name,
                    model=member.name,
                    aspect=aspect,
                )
        model_class = type(member.model)
        if model_class not in MEMBER_CLASSES and not model_class.__module__.startswith("transformers.models."):
            raise UserError(
                "{model} cannot be mixed: the mixture's folder could not hold the code of its class, {model_class}. "
                "Mix our n-grams, RNNs and causal Transformers, or stock models.",
                model=member.name,
                model_class=model_class.__name__,
            )
    if len({id(member.model) for member in members}) < len(members):
        raise UserError("The same model is given twice.")


def _user_parts(members: list[LanguageModel]) -> dict[str, str]:
    """A saved model has one file for each kind of part, so its members must agree on what goes there."""
    parts: dict[str, str] = {}
    source_of_kind: dict[str, str] = {}
    for member in members:
        for key, digest in member.history.user_parts.items():
            kind = key.partition(":")[0]
            if source_of_kind.setdefault(kind, digest) != digest:
                raise UserError(
                    "A mixture holds one {kind} of your own at most, and {model} brings a second.",
                    kind=kind,
                    model=member.name,
                )
            parts[key] = digest
    return parts


def _config_of(members: list[LanguageModel]) -> MixtureConfig:
    """With equal weights. The mixture reads no more at once than any of its members can."""
    contexts = [member.context if member.is_ours else member.context or OPEN_WINDOW for member in members]
    configs = [json.loads(member.model.config.to_json_string(use_diff=False)) for member in members]
    tokenizer = members[0].tokenizer
    bos, eos = boundaries(tokenizer)
    return MixtureConfig(
        members=[{name: config[name] for name in config if name not in INCIDENTAL_FIELDS} for config in configs],
        weights=[1 / len(members)] * len(members),
        max_position_embeddings=min(filter(None, contexts), default=None),
        vocab_size=min(member.model.config.get_text_config().vocab_size for member in members),
        bos_token_id=bos,
        eos_token_id=eos,
        pad_token_id=tokenizer.pad_token_id,
        user_parts=_user_parts(members) or None,
    )


def _tokenizer_of(member: LanguageModel, context: int | None) -> PreTrainedTokenizerBase:
    """A copy of a member's, which opens each text with BOS."""
    if kind_of(member.tokenizer):
        tokenizer = wrap(member.tokenizer.backend_tokenizer, member.tokenizer.kind, False)
    else:
        tokenizer = generic(member.tokenizer)
        frame(tokenizer, closed=False)
    if context:
        tokenizer.model_max_length = context
    return tokenizer


def _score(
    members: list[LanguageModel],
    tokenizer: PreTrainedTokenizerBase,
    stream: TokenStream,
    context: int | None,
    batch_size: int,
) -> Scores:
    """(tokens, models): each member's log-probabilities, from the window that it will have in the mixture."""
    blocks = list(stream.blocks(30_000))
    columns = []
    with progress_bar(Message("Scoring")) as update:
        for number, member in enumerate(members):
            reader = LanguageModel(member.model, tokenizer, member.name)
            window = None if member.capabilities.is_counted else context  # an n-gram needs only a few
            scores = []
            for done, block in enumerate(blocks, 1):
                scores.append(np.delete(causal_log_probs(reader, block, batch_size, window), block.offsets[:-1]))
                update((number + done / len(blocks)) / len(members), "")
            columns.append(np.concatenate(scores))
            if np.isnan(columns[-1]).any():
                raise UserError(
                    "{model} gives NaN for a probability, so it cannot be mixed. Train it again.", model=member.name
                )
    return np.column_stack(columns)


def _sections(result: Mixed, corpus_name: str) -> dict[str, Json]:
    sections: dict[str, Json] = {}
    for number, member in enumerate(result.members, 1):
        sections[f"Member {number}"] = vars(member) | {"name": public_name(member.name)}
    figures = {"corpus": corpus_name, "loss": result.mixture.loss, "bits_per_byte": result.mixture.bits_per_byte}
    sections["Results on the text that the weights were fitted on"] = figures
    return sections
