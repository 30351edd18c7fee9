"""`trace`: one text through a causal Transformer, from its tokens through each layer to the next token."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.results import Result
from ..inference.language_model import LanguageModel, ModelSource, require_known, require_room
from ..inference.loading import load_model
from ..inference.notices import note_prompt
from ..inference.prompts import Prompt, open_prompt
from ..machine.effects import with_threads_and_plugins
from ..options import Count, LoadOptions, coerce, takes_options
from .attention_weights import require_few_weights, require_head
from .predictions import spelt
from .recording import Head, Recording, find_layers, record_pass
from .spelling import labels


@dataclass
class Guess:
    token: str
    id: int
    logit: float
    probability: float


@dataclass
class Stage:
    """The last token's vector at some depth, and what the model would predict if it stopped there: the logit lens."""

    vector: list[float]
    guesses: list[Guess]  # the likeliest first
    final_probability: float  # of the token that the whole model predicts
    final_rank: int


@dataclass
class Layer(Stage):
    attention: list[list[float]]  # where the last token looks: [head][token]
    attention_output: list[float]
    mlp_output: list[float]


@dataclass
class Shift:
    """A next token's probability with every head on, and with some switched off."""

    token: str
    intact: float
    altered: float


@dataclass
class Trace(Result):
    """Only the last token's vector predicts what comes next, so that is the one followed."""

    tokens: list[str]
    ids: list[int]
    embedding: Stage  # what enters the first layer
    layers: list[Layer]
    prediction: list[Guess]
    heads_off: list[Head]
    intact: list[Guess]  # the prediction with every head on
    shifts: list[Shift]  # of the likeliest tokens of both predictions, if a head is off

    def records(self) -> list[Json]:
        """The logit lens. Layer 0 is the embedding."""
        return [
            {
                "layer": depth,
                "token": stage.guesses[0].token,
                "probability": stage.guesses[0].probability,
                "final_probability": stage.final_probability,
                "final_rank": stage.final_rank,
            }
            for depth, stage in enumerate([self.embedding, *self.layers])
        ]


def can_trace(loaded: LanguageModel) -> bool:
    return loaded.is_causal and bool(find_layers(loaded.model))


def _checked_heads(loaded: LanguageModel, heads_off: Iterable[Head]) -> list[Head]:
    heads = coerce("heads_off", heads_off, list[tuple[int, int]])
    layer_count = len(find_layers(loaded.model))
    for layer, head in heads:
        require_head(layer, head, layer_count, loaded.shape.heads)
    return sorted(set(heads))


def _guesses(loaded: LanguageModel, start: Prompt, logits: Tensor, count: int) -> list[Guess]:
    probabilities = logits.softmax(0)
    allowed = start.constrain(torch.tensor([start.ids]), logits)
    likeliest = allowed.topk(min(count, len(logits))).indices.tolist()
    return [
        Guess(spelt(loaded, [token]), token, float(logits[token]), float(probabilities[token])) for token in likeliest
    ]


def _stages(loaded: LanguageModel, start: Prompt, recording: Recording, count: int) -> list[Stage]:
    guesses = [_guesses(loaded, start, logits, count) for logits in recording.logits]
    final = guesses[-1][0].id
    return [
        Stage(
            vector=vector.tolist(),
            guesses=own_guesses,
            final_probability=float(logits.softmax(0)[final]),
            final_rank=1 + int((logits > logits[final]).sum()),
        )
        for vector, logits, own_guesses in zip(recording.vectors, recording.logits, guesses, strict=True)
    ]


def _layer(stage: Stage, recording: Recording, index: int) -> Layer:
    return Layer(
        **vars(stage),
        attention=recording.attention[index].tolist(),
        attention_output=recording.attention_outputs[index].tolist(),
        mlp_output=recording.mlp_outputs[index].tolist(),
    )


def _shifts(guesses: list[Guess], intact_logits: Tensor, altered_logits: Tensor) -> list[Shift]:
    intact = intact_logits.softmax(0)
    altered = altered_logits.softmax(0)
    names = {guess.id: guess.token for guess in guesses}
    return [Shift(name, float(intact[token]), float(altered[token])) for token, name in names.items()]


@takes_options
@with_threads_and_plugins
def trace(
    model: ModelSource, text: str, *, heads_off: Iterable[Head] = (), count: int = 5, options: LoadOptions
) -> Trace:
    """Follow a text through a causal Transformer, with the `count` tokens that each layer would predict.

    `heads_off` holds (layer, head) pairs, counted from 1, whose output is set to zero. The model is left as it is.
    """
    count = coerce("count", count, Count)
    loaded = load_model(model, options)
    if not can_trace(loaded):
        raise UserError(
            "{model} cannot be traced: that takes a causal Transformer with the usual layers.", model=loaded.name
        )
    heads = _checked_heads(loaded, heads_off)
    note_prompt(loaded.tokenizer, text)
    start = open_prompt(loaded, text)
    require_room(loaded, start.ids)
    require_known(loaded, max(start.ids))
    require_few_weights(loaded, len(start.ids), len(start.ids))

    recording = record_pass(loaded, start.ids, heads)
    embedding, *stages = _stages(loaded, start, recording, count)
    prediction = stages[-1].guesses
    intact = prediction
    shifts = []
    if heads:
        intact_logits = record_pass(loaded, start.ids, []).logits[-1]
        intact = _guesses(loaded, start, intact_logits, count)
        shifts = _shifts(intact + prediction, intact_logits, recording.logits[-1])
    return Trace(
        tokens=labels(loaded.tokenizer, start.ids),
        ids=start.ids,
        embedding=embedding,
        layers=[_layer(stage, recording, index) for index, stage in enumerate(stages)],
        prediction=prediction,
        heads_off=heads,
        intact=intact,
        shifts=shifts,
    )
