"""A run's curve, and a comparison."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...common.files import Json
from ...common.language import say, translated
from .. import draw, plots
from .measures import bits_per_byte, evaluation, loss

if TYPE_CHECKING:
    from ...tasks.compare_table import Contender
    from ...tasks.report import TrainResult

MOST_TRACKED = 6


def _curve(history: list[Json], name: str) -> list[tuple[float, float]]:
    return [(entry["step"], entry[name]) for entry in history if isinstance(entry.get(name), int | float)]


def _summary(result: "TrainResult") -> str:
    size = say("parameters", "paramètres") if result.steps else say("n-grams", "n-grammes")
    kept_step = result.kept_step if result.kept_step < result.steps else None
    facts = {
        say("folder", "dossier"): result.path,
        size: result.parameters,
        say("steps", "pas"): result.steps or None,
        say("step whose weights are kept", "pas dont les poids sont gardés"): kept_step,
        say("tokens read", "tokens lus"): result.tokens,
        say("seconds", "secondes"): draw.figure(result.train_seconds, ",.1f"),
    }
    return draw.heading(say("Training", "Entraînement")) + draw.facts(facts)


def run(result: "TrainResult", from_step: int = 0) -> str:
    """The loss falls so steeply at first that the rest may look flat. `from_step` leaves that start out."""
    history = [entry for entry in result.history if entry["step"] >= from_step]
    step = say("step", "pas")
    losses = {
        say("training", "entraînement"): _curve(history, "loss"),
        "validation": _curve(history, "valid_loss"),
    }
    parts = [plots.curves(losses, step, loss()), _summary(result)]
    if result.valid:
        parts.append(draw.heading("Validation") + evaluation(result.valid))
    metrics = {name: value for name, value in result.metrics.items() if not isinstance(value, dict | list)}
    if metrics:
        parts.append(draw.heading(say("Metrics", "Mesures")) + draw.facts(metrics))
    tracked = [name for name in metrics if _curve(history, name)]
    for name in tracked[:MOST_TRACKED]:
        parts.append(plots.curves({name: _curve(history, name)}, step, name))
    return draw.side_by_side(filter(None, parts))


def _notes(row: "Contender") -> str | None:
    notes = [translated(note) for note in row.note.split("; ") if note]
    if row.lossy:
        notes.append(say("lossy tokenizer", "tokenizer avec perte"))
    return ", ".join(notes) or None


def _cells(row: "Contender") -> dict[str, object]:
    return {
        say("model", "modèle"): row.name,
        bits_per_byte(): row.bits_per_byte,
        say("± over the seeds", "± selon la graine"): row.spread,
        "BLEU": draw.figure(row.bleu, ".1f"),
        "chrF": draw.figure(row.chrf, ".1f"),
        say("perplexity", "perplexité"): draw.figure(row.perplexity, ",.1f"),
        say("pseudo-perplexity", "pseudo-perplexité"): draw.figure(row.pseudo_perplexity, ",.1f"),
        say("unknown tokens", "tokens inconnus"): draw.figure(row.unknown_rate or None, ".2%"),
        say("parameters", "paramètres"): row.parameters,
        say("seconds", "secondes"): draw.figure(row.train_seconds, ",.1f"),
        say("note", "remarque"): _notes(row),
    }


def _race(rows: Sequence["Contender"]) -> str:
    curves = {row.name: row.curve for row in rows if row.curve}
    levels = {row.name: row.valid_bits_per_byte for row in rows if row.valid_bits_per_byte and not row.curve}
    seconds = say("seconds of training", "secondes d'entraînement")
    picture = plots.curves(curves, seconds, bits_per_byte(), levels=levels)
    if not picture:
        return ""
    reading = say(
        "Estimated on a few batches of validation text.", "Estimé sur quelques batchs du texte de validation."
    )
    if levels:
        reading += say(" A counted or a given model is a dashed line.", " En pointillé, un modèle compté ou fourni.")
    return picture + draw.caption(reading)


def ranking(rows: Sequence["Contender"]) -> str:
    cells = [_cells(row) for row in rows]
    columns = [name for name in cells[0] if any(row[name] is not None for row in cells)]
    reading = say(
        "Fewer bits per byte is better. Perplexities compare only under one tokenizer.",
        "Moins il y a de bits par octet, mieux c'est. Les perplexités ne se comparent qu'à tokenizer égal.",
    )
    picture = draw.table(columns, [[row[name] for name in columns] for row in cells])
    picture += draw.caption(reading) + _race(rows)
    samples = {row.name: row.sample for row in rows if row.sample}
    if samples:
        picture += draw.folded(say("What each model writes", "Ce qu'écrit chaque modèle"), draw.facts(samples))
    return picture


def contender(row: "Contender") -> str:
    return ranking([row])
