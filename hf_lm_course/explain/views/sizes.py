"""What a model costs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...common.language import number, say, translated
from ...families.size import Size
from .. import draw, plots

if TYPE_CHECKING:
    from ...tasks.size import LectureSizes

IN_FRENCH = {
    "norms": "normes",
    "recurrence": "récurrence",
    "head": "tête",
    "weights": "poids",
    "optimizer": "optimiseur",
}


def _name(english: str) -> str:
    return say(english, IN_FRENCH.get(english, english))


def _bytes(count: int) -> draw.Formatted:
    amount = draw.brief(count)
    space = "\u00a0" if amount[-1].isdigit() else ""
    return draw.Formatted(amount + space + say("B", "o"))


def _parameters(found: Size) -> str:
    rows = [(_name(part), count, draw.figure(count / found.parameters, ".1%")) for part, count in found.parts.items()]
    rows.append(("total", found.parameters, None))
    if found.active_parameters < found.parameters:
        rows.append((say("active for a token", "actifs pour un token"), found.active_parameters, None))
    return draw.table([say("part", "partie"), say("parameters", "paramètres"), say("share", "part")], rows)


def _memory(found: Size) -> str:
    uses = found.memory | {"total": sum(found.memory.values())}
    rows = [(_name(use), _bytes(count)) for use, count in uses.items()]
    batch = f"{number(found.batch_size)} × {number(found.context)} tokens"
    conditions = draw.caption(say(f"In float32, on {batch}.", f"En float32, sur {batch}."))
    return draw.table([say("to train", "à l'entraînement"), say("memory", "mémoire")], rows) + conditions


def size(found: Size, beside: Mapping[str, Size] | None = None) -> str:
    """The arithmetic of the sizes `beside` it is drawn too, under their names."""
    own_name = say("this model", "ce modèle")
    sizes = {own_name: found, **(beside or {})}
    operations = plots.curves(
        {name: list(each.flops_per_token.items()) for name, each in sizes.items()},
        say("context (tokens, log scale)", "contexte (tokens, échelle log)"),
        say("forward operations per token (log scale)", "opérations par token, passe avant (échelle log)"),
        powers_of_ten=True,
    )
    title = say("Parameters: ", "Paramètres : ") + draw.brief(found.parameters)
    note = draw.paragraph(translated(found.note)) if found.note else ""
    return draw.heading(title) + note + draw.side_by_side([_parameters(found), _memory(found), operations])


def lecture(models: "LectureSizes") -> str:
    columns = [
        say("model", "modèle"),
        say("layers", "couches"),
        say("width", "largeur"),
        say("heads", "têtes"),
        say("parameters, in the lecture", "paramètres, selon le cours"),
        say("counted here", "comptés ici"),
        say("note", "remarque"),
    ]
    rows = []
    for model in models:
        counts = [draw.Formatted(draw.brief(model[source])) for source in ("lecture", "parameters")]
        note = translated(model["note"]) or None
        rows.append([model["name"], model["layers"], model["width"], model["heads"], *counts, note])
    prefixes = say("M is a million, G a billion and T a trillion.", "M : million ; G : milliard ; T : mille milliards.")
    return draw.table(columns, rows) + draw.caption(prefixes)
