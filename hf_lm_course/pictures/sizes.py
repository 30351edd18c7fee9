"""What a model costs."""

from collections.abc import Mapping

from ..drawing import draw
from ..drawing.charts import as_html
from ..drawing.curves import curves
from ..families.size import Size
from ..language import Message, number, say
from ..sizing.size import LectureSizes
from .registry import view

PART_NAMES = {
    "norms": Message("norms"),
    "recurrence": Message("recurrence"),
    "head": Message("head"),
    "weights": Message("weights"),
    "optimizer": Message("optimizer"),
}


def _name(english: str) -> str:
    return say(PART_NAMES.get(english, english))


def _bytes(count: int) -> draw.Formatted:
    amount = draw.brief(count)
    space = "\u00a0" if amount[-1].isdigit() else ""
    return draw.Formatted(say("{amount}B", amount=amount + space))


def _parameters(found: Size) -> str:
    rows = [(_name(part), count, draw.figure(count / found.parameters, ".1%")) for part, count in found.parts.items()]
    rows.append(("total", found.parameters, None))
    if found.active_parameters < found.parameters:
        rows.append((say("active for a token"), found.active_parameters, None))
    return draw.table([say("part"), say("parameters"), say("share")], rows)


def _memory(found: Size) -> str:
    uses = found.memory | {"total": sum(found.memory.values())}
    rows = [(_name(use), _bytes(count)) for use, count in uses.items()]
    batch = f"{number(found.batch_size)} × {number(found.context)} tokens"
    conditions = draw.caption(say("In float32, on {batch}.", batch=batch))
    return draw.table([say("to train"), say("memory")], rows) + conditions


@view.register
def size(found: Size, beside: Mapping[str, Size] | None = None) -> str:
    """The arithmetic of the sizes `beside` it is drawn too, under their names."""
    own_name = say("this model")
    sizes = {own_name: found, **(beside or {})}
    operations = curves(
        {name: list(each.flops_per_token.items()) for name, each in sizes.items()},
        say("context (tokens, log scale)"),
        say("forward operations per token (log scale)"),
        logarithmic=True,
    )
    title = say("Parameters: ") + draw.brief(found.parameters)
    note = draw.paragraph(say(found.note)) if found.note else ""
    return (
        draw.heading(title)
        + note
        + draw.side_by_side([_parameters(found), _memory(found), as_html(operations, say("Arithmetic"))])
    )


@view.register
def lecture(models: LectureSizes) -> str:
    columns = [
        say("model"),
        say("layers"),
        say("width"),
        say("heads"),
        say("parameters, in the lecture"),
        say("counted here"),
        say("note"),
    ]
    rows = []
    for model in models:
        counts = [draw.Formatted(draw.brief(model[source])) for source in ("lecture", "parameters")]
        note = say(model["note"]) or None
        rows.append([model["name"], model["layers"], model["width"], model["heads"], *counts, note])
    prefixes = say("M is a million, G a billion and T a trillion.")
    return draw.table(columns, rows) + draw.caption(prefixes)
