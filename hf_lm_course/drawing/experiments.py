"""The charts of a run and of a comparison. Each serves both the result's picture and the file that is saved."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from ..common.json_values import Json
from ..language import say
from .charts import dress, new_figure
from .curves import Curve, curves, plot, use_powers_of_ten
from .draw import BLUE

MOST_PANELS = 12
PANEL_HEIGHT = 140
POST_TRAINING_FIGURES = (("reward", "length", "drift"), ("margin", "loss", "drift"))


def _curve(history: Sequence[Json], name: str, against: str) -> Curve:
    return [(entry[against], entry[name]) for entry in history if entry.get(name) is not None]


def loss_chart(history: Sequence[Json]) -> Figure:
    """`history` holds the lines of metrics.jsonl. Post-training has more telling figures than its loss."""
    for figures in POST_TRAINING_FIGURES:
        if history and figures[0] in history[-1]:
            return tracked_chart(history, figures)
    losses = {
        say("training"): _curve(history, "loss", against="step"),
        say("validation"): _curve(history, "valid_loss", against="step"),
    }
    return curves(losses, say("steps"), say("loss (nats per token)"))


def tracked_chart(history: Sequence[Json], names: Sequence[str], logarithmic: bool = False) -> Figure:
    """A panel for each of these metrics, against the tokens read."""
    shown = names[:MOST_PANELS]
    figure = new_figure(50 + PANEL_HEIGHT * len(shown))
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(panels, shown, strict=True):
        points = _curve(history, name, against="tokens")
        plot(axes, [(tokens, value) for tokens, value in points if tokens > 0 or not logarithmic], BLUE)
    if logarithmic:
        use_powers_of_ten(panels[-1], "x")
    for axes, name in zip(panels, shown, strict=True):
        title = name
        if name.startswith("pairs/"):
            axes.axhline(0.5, linestyle="--", color="grey")
            title = say("{name}: accuracy (dashed: chance)", name=name)
        dress(axes, say("tokens read") if axes is panels[-1] else "", title)
    return figure


def scaling_chart(runs: Mapping[str, Curve], laws: Mapping[str, Curve]) -> Figure:
    """The (parameters, bits per byte) of each series of runs, and those of the law that was fitted to it."""
    figure = curves(laws, say("parameters"), say("bits per byte"))
    [axes] = figure.axes
    for line, points in zip(list(axes.lines), runs.values(), strict=True):
        line.set_marker("")
        sizes, losses = zip(*points, strict=True)
        axes.scatter(sizes, losses, s=20, color=line.get_color())
    use_powers_of_ten(axes, "x")
    use_powers_of_ten(axes, "y")
    dress(axes, say("parameters"), say("bits per byte"))
    return figure
