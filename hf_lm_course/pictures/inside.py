"""Attention, influence, positions and norms."""

import numpy as np

from ..drawing import draw
from ..drawing.clocks import dials
from ..drawing.heat import batch_of_cells, dense_map, heat_map
from ..explain.alignment import Alignment
from ..explain.attention_weights import Attention
from ..explain.influence import Influence
from ..explain.norms import PooledCells
from ..explain.positions import Angles, Effect, PositionTable
from ..language import Message, number, say
from ..options import Natural, coerce
from .captions import bytes_caption, left_out
from .registry import view

MOST_TOKENS = 48
MOST_ROWS = 128
MOST_CHANNELS = 128
MOST_DIALS = 8
POOLED = draw.tint(draw.BLUE, 0.8)
ENCODING_NAMES = {
    "none": Message("no encoding"),
    "integer": Message("integer"),
    "learned": Message("learned"),
    "sinusoidal": Message("sinusoidal"),
    "relative": Message("relative"),
}


def weight_title() -> str:
    return say("attention weight (each row sums to 1)")


def _weights_map(found: Attention, weights: list[list[float]], row_title: str, column_title: str) -> str:
    rows = [row[:MOST_TOKENS] for row in weights[:MOST_TOKENS]]
    names = (found.tokens[:MOST_TOKENS], found.looked_at[:MOST_TOKENS])
    picture = heat_map(rows, weight_title(), *names, row_title=row_title, column_title=column_title, largest=1)
    longest = max(len(found.tokens), len(found.looked_at))
    return picture + bytes_caption(found.tokens + found.looked_at) + left_out(MOST_TOKENS, longest)


@view.register
def attention(found: Attention, layer: int = 1, head: int = 1) -> str:
    weights = found.select(layer, head)
    layers = len(found.weights)
    heads = len(found.weights[0])
    title = say("Layer {layer} of {layers}, head {head} of {heads}", layer=layer, layers=layers, head=head, heads=heads)
    axes = (say("token that looks"), say("token looked at"))
    return draw.heading(title) + _weights_map(found, weights, *axes)


@view.register
def alignment(found: Alignment, layer: int | None = None, head: int | None = None) -> str:
    weights = found.select(layer, head)
    layers = len(found.weights)
    heads = len(found.weights[0])
    place = say("Layer {layer} of {layers}", layer=layer or layers, layers=layers)
    if head:
        place += say(", head {head} of {heads}.", head=head, heads=heads)
    else:
        place += say(", the mean of {heads} {heads:head|heads}.", heads=heads)
    axes = (say("token written"), say("token of the source"))
    picture = draw.paragraph(found.target, "prose-text") + _weights_map(found, weights, *axes)
    return picture + draw.caption(place) if layers * heads > 1 else picture


@view.register
def influence(found: Influence) -> str:
    prediction = f"{draw.visible(found.prediction)} ({draw.percent(found.probability)})"
    rows = [(draw.visible(token), nats) for token, nats in found.sways[-MOST_ROWS:]]
    loss = say("log-probability lost (nats)")
    meanings = {
        say("it favours the prediction"): draw.BLUE,
        say("it hinders it"): draw.ORANGE,
    }
    picture = draw.heading(say("Prediction: ") + prediction)
    picture += draw.bars(rows, "+z.2f", [say("token taken out"), loss]) + draw.key(meanings)
    if len(found.sways) > MOST_ROWS:
        picture += draw.caption(say("The last {most_rows} tokens.", most_rows=MOST_ROWS))
    return picture


def _with_base(title: str, base: float | None) -> str:
    return f"{title}, base {number(base, ',.10g')}" if base else title


def _dials(turns: list[float], position: int, base: float | None) -> str:
    title = _with_base(f"RoPE, position {position}", base)
    shown = turns[:MOST_DIALS]
    reading = say(
        "Orange: the turn of pair i of the channels. Shown: {count} pairs of {turns}.",
        count=len(shown),
        turns=len(turns),
    )
    return draw.heading(title) + dials(shown, title) + draw.caption(reading)


@view.register
def angles(turns: Angles) -> str:
    return _dials(turns, turns.position, turns.base)


def _position_titles(effect: Effect) -> tuple[str, str, str]:
    """Those of the colours, of the rows and of the columns."""
    if effect == "rotation":
        pair = say("pair of channels")
        return say("cosine of the turn"), "position", pair
    if effect == "bias":
        head = say("head, from 0")
        return say("bias added to the score"), "distance (tokens)", head
    return say("value added to the embedding"), "position", say("channel")


@view.register
def positions(table: PositionTable, position: int | None = None) -> str:
    """For RoPE, a `position` adds the turn of each pair of channels there."""
    name = say("Encoding: {encoding}", encoding=ENCODING_NAMES.get(table.encoding, table.encoding))
    rows = [row[:MOST_CHANNELS] for row in table.rows[:MOST_ROWS]]
    picture = draw.heading(_with_base(name, table.base)) + dense_map(rows, *_position_titles(table.effect))
    picture += left_out(MOST_CHANNELS, len(table.rows[0])) or left_out(MOST_ROWS, len(table.rows))
    if position is None or not table.frequencies:
        return picture
    chosen = coerce("position", position, Natural)
    turns = [chosen * frequency for frequency in table.frequencies]
    return draw.side_by_side([picture, _dials(turns, chosen, table.base)])


@view.register
def pooled_cells(pooled: PooledCells) -> str:
    pictures = []
    for name, cells in pooled.items():
        colours = np.where(cells, POOLED, "none")
        colours[pooled.cell] = draw.ORANGE
        pictures.append(draw.heading(f"{name} norm") + batch_of_cells(colours.tolist(), name))
    meanings = {
        say("the value being normalised"): draw.ORANGE,
        say("the values pooled with it"): POOLED,
    }
    return draw.key(meanings) + draw.side_by_side(pictures)
