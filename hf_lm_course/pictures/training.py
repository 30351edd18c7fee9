"""A run's curve, and a comparison."""

from itertools import chain

from ..comparison.report import chart_of_laws
from ..comparison.statistics import scaling_laws
from ..comparison.table import Contender, Ranking, shown_table
from ..drawing import draw
from ..drawing.charts import as_html
from ..drawing.curves import curves
from ..drawing.experiments import POST_TRAINING_FIGURES, loss_chart, tracked_chart
from ..language import say
from ..tasks.result import TrainResult
from .measures import bits_per_byte, evaluation
from .registry import view


def _summary(result: TrainResult) -> str:
    size = say("parameters") if result.steps else say("n-grams")
    kept_step = result.kept_step if result.kept_step < result.steps else None
    facts = {
        say("folder"): result.path,
        size: result.parameters,
        say("steps"): result.steps or None,
        say("step whose weights are kept"): kept_step,
        say("tokens read"): result.tokens,
        say("seconds"): draw.figure(result.train_seconds, ",.1f"),
    }
    return draw.heading(say("Training")) + draw.facts(facts)


@view.register
def run(result: TrainResult, from_step: int = 0) -> str:
    """The loss falls so steeply at first that the rest may look flat. `from_step` leaves that start out."""
    history = [entry for entry in result.history if entry["step"] >= from_step]
    parts = [as_html(loss_chart(history), say("Training"))] if history else []
    parts.append(_summary(result))
    if result.valid:
        parts.append(draw.heading("Validation") + evaluation(result.valid))
    metrics = {name: value for name, value in result.metrics.items() if not isinstance(value, dict | list)}
    if metrics:
        parts.append(draw.heading(say("Metrics")) + draw.facts(metrics))
    drawn = {"loss", *chain(*POST_TRAINING_FIGURES), "tied_groups"}
    tracked = [name for name in metrics if name not in drawn and any(name in entry for entry in history)]
    if tracked:
        parts.append(as_html(tracked_chart(history, tracked), say("Metrics")))
    return draw.side_by_side(parts)


def _race(rows: Ranking) -> str:
    series = {row.name: row.curve for row in rows if row.curve}
    levels = {row.name: row.valid_bits_per_byte for row in rows if row.valid_bits_per_byte and not row.curve}
    if not series:
        return ""
    chart = curves(series, say("seconds of training"), bits_per_byte(), levels=levels)
    reading = say("Estimated on a few batches of validation text.")
    if levels:
        reading += say(" A counted or a given model is a dashed line.")
    return as_html(chart, bits_per_byte()) + draw.caption(reading)


def _scaling(rows: Ranking) -> str:
    laws = scaling_laws(rows)
    if not laws:
        return ""
    reading = say("A power law, fitted to these runs. It holds only for their budget.")
    return as_html(chart_of_laws(laws), say("Loss against size")) + draw.caption(reading)


@view.register
def ranking(rows: Ranking) -> str:
    picture = draw.table(*shown_table(rows))
    picture += draw.caption(say("Fewer bits per byte is better. Perplexities compare only under one tokenizer."))
    picture += draw.side_by_side(filter(None, [_race(rows), _scaling(rows)]))
    samples = {row.name: row.sample for row in rows if row.sample}
    if samples:
        picture += draw.folded(say("What each model writes"), draw.facts(samples))
    return picture


@view.register
def contender(row: Contender) -> str:
    return ranking(Ranking([row]))
