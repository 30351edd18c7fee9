"""Attention, influence, positions and norms."""

import numpy as np

from ...common.language import number, say
from ...common.options import Natural, coerce
from .. import draw, plots
from ..alignment import Alignment
from ..attention_weights import Attention
from ..influence import Influence
from ..norms import PooledCells
from ..positions import Angles, Effect, PositionTable
from .captions import bytes_caption, left_out

MOST_TOKENS = 48
MOST_ROWS = 128
MOST_CHANNELS = 128
MOST_DIALS = 8
POOLED = draw.tint(draw.BLUE, 0.8)


def weight_title() -> str:
    return say("attention weight (each row sums to 1)", "poids d'attention (chaque ligne a pour somme 1)")


def _weights_map(found: Attention, weights: list[list[float]], row_title: str, column_title: str) -> str:
    rows = [row[:MOST_TOKENS] for row in weights[:MOST_TOKENS]]
    names = (found.tokens[:MOST_TOKENS], found.looked_at[:MOST_TOKENS])
    picture = plots.heat_map(rows, weight_title(), *names, row_title=row_title, column_title=column_title, largest=1)
    longest = max(len(found.tokens), len(found.looked_at))
    return picture + bytes_caption(found.tokens + found.looked_at) + left_out(MOST_TOKENS, longest)


def attention(found: Attention, layer: int = 1, head: int = 1) -> str:
    weights = found.select(layer, head)
    layers = len(found.weights)
    heads = len(found.weights[0])
    title = say(
        f"Layer {layer} of {layers}, head {head} of {heads}", f"Couche {layer} sur {layers}, tête {head} sur {heads}"
    )
    axes = (say("token that looks", "token qui regarde"), say("token looked at", "token regardé"))
    return draw.heading(title) + _weights_map(found, weights, *axes)


def alignment(found: Alignment, layer: int | None = None, head: int | None = None) -> str:
    weights = found.select(layer, head)
    layers = len(found.weights)
    heads = len(found.weights[0])
    place = say(f"Layer {layer or layers} of {layers}", f"Couche {layer or layers} sur {layers}")
    if head:
        place += say(f", head {head} of {heads}.", f", tête {head} sur {heads}.")
    else:
        place += say(f", the mean of {heads} head(s).", f", moyenne de {heads} tête(s).")
    axes = (say("token written", "token écrit"), say("token of the source", "token de la source"))
    picture = draw.paragraph(found.target, "prose-text") + _weights_map(found, weights, *axes)
    return picture + draw.caption(place) if layers * heads > 1 else picture


def influence(found: Influence) -> str:
    prediction = f"{draw.visible(found.prediction)} ({draw.percent(found.probability)})"
    rows = [(draw.visible(token), nats) for token, nats in found.sways[-MOST_ROWS:]]
    loss = say("log-probability lost (nats)", "log-probabilité perdue (nats)")
    meanings = {
        say("it favours the prediction", "il favorise la prédiction"): draw.BLUE,
        say("it hinders it", "il la dessert"): draw.ORANGE,
    }
    picture = draw.heading(say("Prediction: ", "Prédiction : ") + prediction)
    picture += draw.bars(rows, "+z.2f", [say("token taken out", "token retiré"), loss]) + draw.key(meanings)
    if len(found.sways) > MOST_ROWS:
        picture += draw.caption(say(f"The last {MOST_ROWS} tokens.", f"Les {MOST_ROWS} derniers tokens."))
    return picture


def _with_base(title: str, base: float | None) -> str:
    return f"{title}, base {number(base, ',.10g')}" if base else title


def _dials(turns: list[float], position: int, base: float | None) -> str:
    title = _with_base(f"RoPE, position {position}", base)
    shown = turns[:MOST_DIALS]
    reading = say(
        f"Orange: the turn of pair i of the channels. Shown: {len(shown)} pairs of {len(turns)}.",
        f"En orange, la rotation de la paire i de canaux, pour {len(shown)} paires sur {len(turns)}.",
    )
    return draw.heading(title) + plots.dials(shown, title) + draw.caption(reading)


def angles(turns: Angles) -> str:
    return _dials(turns, turns.position, turns.base)


def _position_titles(effect: Effect) -> tuple[str, str, str]:
    """Those of the colours, of the rows and of the columns."""
    if effect == "rotation":
        pair = say("pair of channels", "paire de canaux")
        return say("cosine of the turn", "cosinus de la rotation"), "position", pair
    if effect == "bias":
        head = say("head, from 0", "tête, à partir de 0")
        return say("bias added to the score", "biais ajouté au score"), "distance (tokens)", head
    return say("value added to the embedding", "valeur ajoutée à l'embedding"), "position", say("channel", "canal")


def positions(table: PositionTable, position: int | None = None) -> str:
    """For RoPE, a `position` adds the turn of each pair of channels there."""
    in_french = {
        "none": "aucun",
        "integer": "entier",
        "learned": "appris",
        "sinusoidal": "sinusoïdal",
        "relative": "relatif",
    }
    name = say(f"Encoding: {table.encoding}", f"Encodage : {in_french.get(table.encoding, table.encoding)}")
    rows = [row[:MOST_CHANNELS] for row in table.rows[:MOST_ROWS]]
    picture = draw.heading(_with_base(name, table.base)) + plots.dense_map(rows, *_position_titles(table.effect))
    picture += left_out(MOST_CHANNELS, len(table.rows[0])) or left_out(MOST_ROWS, len(table.rows))
    if position is None or not table.frequencies:
        return picture
    chosen = coerce("position", position, Natural)
    turns = [chosen * frequency for frequency in table.frequencies]
    return draw.side_by_side([picture, _dials(turns, chosen, table.base)])


def pooled_cells(pooled: PooledCells) -> str:
    pictures = []
    for name, cells in pooled.items():
        colours = np.where(cells, POOLED, "none")
        colours[pooled.cell] = draw.ORANGE
        pictures.append(draw.heading(f"{name} norm") + plots.batch_of_cells(colours.tolist(), name))
    meanings = {
        say("the value being normalised", "la valeur normalisée"): draw.ORANGE,
        say("the values pooled with it", "les valeurs regroupées avec elle"): POOLED,
    }
    return draw.key(meanings) + draw.side_by_side(pictures)
