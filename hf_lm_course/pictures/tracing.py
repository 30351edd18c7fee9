"""A text's way through a Transformer."""

import math
from collections.abc import Mapping

from ..drawing import draw
from ..drawing.heat import heat_map
from ..explain.attention_weights import require_head
from ..explain.tracing import Layer, Stage, Trace
from ..language import number, say
from .captions import bytes_caption
from .inside import weight_title
from .registry import view

CHANNELS_SHOWN = 3
MOST_TOKENS = 48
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
    colours = [EARLIER] * (len(found.ids) - 1) + [FOLLOWED]
    chips = "".join(map(draw.chip, found.tokens, map(str, found.ids), colours))
    meanings = {
        say("a token, above its id"): EARLIER,
        say("the last one, which we follow"): FOLLOWED,
    }
    return f"<div>{chips}</div>{draw.key(meanings)}{bytes_caption(found.tokens)}"


def _embedding(found: Trace) -> str:
    width = number(len(found.embedding.vector))
    explanation = say(
        "Each token becomes a vector of {width} numbers. That of the last token will predict the next.", width=width
    )
    return draw.caption(explanation) + _vectors({"embedding": found.embedding.vector})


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


def _layers(found: Trace, opened: int) -> str:
    explanation = say(
        "In each layer the heads gather from the tokens so far, and then the MLP works on the result. Both add to the "
        "vector. Open a layer to see its numbers."
    )
    folds = ""
    for depth, layer in enumerate(found.layers, 1):
        title = say("Layer {depth}", depth=depth)
        silenced = ", ".join(str(head) for place, head in found.heads_off if place == depth)
        if silenced:
            title += say(" (✕ switched off: head {silenced})", silenced=silenced)
        folds += draw.folded(title, _inside(found, depth, layer), is_open=depth == opened)
    return f'{draw.caption(explanation)}<div class="folds">{folds}</div>'


def _lens_row(depth: int, stage: Stage) -> list[object]:
    chips = ""
    for guess in stage.guesses[:GUESSES_IN_THE_LENS]:
        chips += draw.chip(guess.token, draw.percent(guess.probability), draw.tint(draw.GREEN, guess.probability))
    return [depth, draw.Markup(chips), stage.final_rank]


def _lens(found: Trace) -> str:
    explanation = say(
        "What the model would predict if it stopped after each layer, 0 being the embedding. It was trained to "
        "predict only from the last, so the first rows are rough."
    )
    final = draw.visible(found.prediction[0].token)
    columns = [
        say("layer"),
        say("likeliest tokens"),
        say("rank of {final}", final=final),
    ]
    rows = [_lens_row(depth, stage) for depth, stage in enumerate([found.embedding, *found.layers])]
    key = draw.ramp_key(say("Probability:"), number(0, ".0%"), number(1, ".0%"), draw.GREEN)
    return draw.caption(explanation) + key + draw.table(columns, rows)


def _prediction(found: Trace) -> str:
    explanation = say(
        "The last vector gives each token of the vocabulary a score, its logit. Softmax makes them probabilities."
    )
    rows = [
        (draw.visible(guess.token), draw.figure(guess.logit, ".2f"), draw.Formatted(draw.percent(guess.probability)))
        for guess in found.prediction
    ]
    return draw.caption(explanation) + draw.table(["token", "logit", say("probability")], rows)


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
    """`layer` is the one that lies open: by default the first with a head off, or else the first."""
    if layer is None:
        layer = found.heads_off[0][0] if found.heads_off else 1
    require_head(layer, 1, len(found.layers), len(found.layers[0].attention))
    sections = {
        say("1. The tokens"): _tokens(found),
        say("2. The embedding"): _embedding(found),
        say("3. The layers"): _layers(found, layer),
        say("4. The logit lens"): _lens(found),
        say("5. The next token"): _prediction(found),
    }
    steps = "".join(draw.heading(title) + content for title, content in sections.items())
    return (_shifts(found) if found.heads_off else "") + steps
