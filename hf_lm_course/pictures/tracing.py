"""A text's way through a Transformer."""

import math
import re
from collections.abc import Mapping
from statistics import fmean

from ..drawing import draw
from ..drawing.heat import heat_map
from ..drawing.streams import streams, strip
from ..drawing.svg import scrolling
from ..explain.attention_weights import require_head
from ..explain.tracing import Layer, Stage, Trace
from ..language import number, say
from .captions import bytes_caption
from .inside import weight_title
from .registry import view

CHANNELS_SHOWN = 3
MOST_TOKENS = 48
MOST_LEVEL_TOKENS = 10  # any more are written downwards
HEAD_COLOURS = [colour for colour in draw.COLOURS if colour not in (draw.ORANGE, draw.GREEN)]
SPECIAL_TOKEN = re.compile(r"<\|?\w+\|?>")
START = "▸"  # in place of BOS, whose name is long
GUESSES_IN_THE_LENS = 3
EARLIER = draw.tint(draw.BLUE, 0.3)
FOLLOWED = draw.tint(draw.ORANGE, 0.5)


def _vectors(vectors: Mapping[str, list[float]]) -> str:
    rows = []
    for name, vector in vectors.items():
        start = "  ".join(number(value, "z.2f") for value in vector[:CHANNELS_SHOWN])
        rows.append([name, f"{start} …", draw.figure(math.hypot(*vector), ",.1f")])
    columns = [say("vector"), say("first channels"), say("length")]
    return draw.table(columns, rows)


def _tokens(found: Trace) -> str:
    names = [START if SPECIAL_TOKEN.fullmatch(token) else token for token in found.tokens[:1]] + found.tokens[1:]
    colours = [EARLIER] * (len(names) - 1) + [FOLLOWED]
    chips = list(map(draw.chip, names, map(str, found.ids), colours))[-MOST_TOKENS:]
    direction = "upright" if len(chips) > MOST_LEVEL_TOKENS else ""
    return f'<div class="stage"><span class="name"></span><div class="words {direction}">{"".join(chips)}</div></div>'


def _stage(name: str, flow: str, stage: Stage, numbers: str, is_open: bool = False) -> str:
    """One band of the picture, which opens to its numbers. Beside it is what the model would predict from there."""
    guesses = ""
    for guess in stage.guesses[:GUESSES_IN_THE_LENS]:
        guesses += draw.chip(guess.token, draw.percent(guess.probability), draw.tint(draw.GREEN, guess.probability))
    lens = f'<span class="lens">{guesses}{strip(stage.vector)}</span>'
    band = f'<summary class="stage"><span class="name">{draw.text(name)}</span>{flow}{lens}</summary>'
    return f'<details{" open" if is_open else ""}>{band}<div class="numbers">{numbers}</div></details>'


def _rank(found: Trace, stage: Stage) -> str:
    final = draw.visible(found.prediction[0].token)
    return draw.caption(
        say("Here the final prediction, {final}, has the rank {rank:,}.", final=final, rank=stage.final_rank)
    )


def _embedding(found: Trace) -> str:
    width = number(len(found.embedding.vector))
    explanation = say(
        "Each token becomes a vector of {width} numbers. That of the last token will predict the next.", width=width
    )
    numbers = (
        draw.caption(explanation) + _vectors({"embedding": found.embedding.vector}) + _rank(found, found.embedding)
    )
    return _stage("Embedding", streams(min(len(found.ids), MOST_TOKENS), {}), found.embedding, numbers)


def _head_colours(layer: Layer) -> dict[int, str]:
    """There are too few colours for a large model's heads, so only their mean is drawn."""
    heads = len(layer.attention)
    return dict(enumerate(HEAD_COLOURS[:heads], 1)) if heads <= len(HEAD_COLOURS) else {}


def _gathering(found: Trace, depth: int, layer: Layer) -> str:
    weights = {
        head: row[-MOST_TOKENS:] for head, row in enumerate(layer.attention, 1) if (depth, head) not in found.heads_off
    }
    colours = _head_colours(layer)
    if colours:
        drawn = {colours[head]: row for head, row in weights.items()}
    else:
        drawn = {HEAD_COLOURS[0]: [fmean(column) for column in zip(*weights.values(), strict=True)]}
    return streams(min(len(found.ids), MOST_TOKENS), drawn)


def _inside(found: Trace, depth: int, layer: Layer) -> str:
    heads = range(1, len(layer.attention) + 1)
    names = [f"✕{head}" if (depth, head) in found.heads_off else str(head) for head in heads]
    weights = [row[-MOST_TOKENS:] for row in layer.attention]
    looks = heat_map(
        weights,
        weight_title(),
        names,
        found.tokens[-MOST_TOKENS:],
        row_title=say("head"),
        column_title=say("token looked at by the last one"),
        largest=1,
    )
    vectors = {
        say("from attention"): layer.attention_output,
        say("from the MLP"): layer.mlp_output,
        say("after the layer"): layer.vector,
    }
    return draw.side_by_side([looks, _vectors(vectors)])


def _layer(found: Trace, depth: int, layer: Layer, is_open: bool) -> str:
    name = say("Layer {depth}", depth=depth)
    if any(place == depth for place, _ in found.heads_off):
        name += " ✕"
    numbers = _inside(found, depth, layer) + _rank(found, layer)
    return _stage(name, _gathering(found, depth, layer), layer, numbers, is_open)


def _key(found: Trace) -> str:
    heads = {say("head {head}", head=head): colour for head, colour in _head_colours(found.layers[0]).items()}
    meanings = {say("the last token's vector"): FOLLOWED}
    meanings |= heads or {say("the mean of the heads"): HEAD_COLOURS[0]}
    reading = say(
        "A ribbon is as thick as a head's attention to that token. On the right is the logit lens: what the "
        "model would predict if it stopped there, above the first channels of the vector. Open a layer to "
        "see its numbers."
    )
    return draw.key(meanings) + draw.caption(reading) + bytes_caption(found.tokens)


def _prediction(found: Trace) -> str:
    explanation = say(
        "The last vector gives each token of the vocabulary a score, its logit. Softmax makes them probabilities."
    )
    rows = [
        (draw.visible(guess.token), draw.figure(guess.logit, ".2f"), draw.Formatted(draw.percent(guess.probability)))
        for guess in found.prediction
    ]
    logits = draw.caption(explanation) + draw.table(["token", "logit", say("probability")], rows)
    bars = [(draw.visible(guess.token), guess.probability) for guess in found.prediction]
    shown = _shifts(found) if found.heads_off else draw.heading(say("The next token")) + draw.bars(bars)
    return shown + draw.folded(say("The logits"), logits)


def _shifts(found: Trace) -> str:
    heads = [say("head {head} of layer {layer}", head=head, layer=layer) for layer, head in found.heads_off]
    meanings = {
        say("with every head"): draw.BLUE,
        say("without ") + ", ".join(heads): draw.ORANGE,
    }
    rows = [(draw.visible(shift.token), shift.intact, shift.altered) for shift in found.shifts]
    columns = [say("next token"), say("probability")]
    title = say("How the prediction moves")
    return draw.heading(title) + draw.key(meanings) + draw.bars(rows, columns=columns)


@view.register
def trace(found: Trace, layer: int | None = None) -> str:
    """`layer` is one whose numbers lie open."""
    if layer is not None:
        require_head(layer, 1, len(found.layers), len(found.layers[0].attention))
    flow = _tokens(found) + _embedding(found)
    for depth, each in enumerate(found.layers, 1):
        flow += _layer(found, depth, each, is_open=depth == layer)
    width = f"--tokens:{min(len(found.ids), MOST_TOKENS)}"
    return scrolling(f'<div class="flow" style="{width}">{flow}</div>') + _prediction(found) + _key(found)
