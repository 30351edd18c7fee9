"""Every training takes these steps: data, recipe, model, fit, measure, save. `task.py` says what a task supplies."""

from dataclasses import asdict

from ..common.errors import HOW_TO_RESUME, Interrupted
from ..common.notes import inform, warn
from ..drawing.charts import save_figure
from ..drawing.experiments import loss_chart
from ..families import Recipe
from ..language import Message, joined, say
from ..machine.devices import pick_device
from ..machine.effects import tuned_for_training
from ..machine.onednn import products_through
from ..machine.tensor_float import exact_products, rounded_products
from ..storage.ownership import RUN_FILES
from ..storage.swap import replacing_files
from ..training.engine import accelerating
from ..training.loop import Loop, Outcome
from ..training.precision import choose_precision, choose_route
from ..training.run import Run, read_metrics
from ..training.trackers import installed_trackers
from .earlier_runs import defaults_of
from .result import TrainResult
from .task import Data, Setup, Splits, Task, Trained


def run_pipeline(task: Task[Data]) -> TrainResult:
    run = task.run
    splits = task.read_data()
    recipe = task.make_recipe(splits)
    fit = _count if task.is_counted else _fit
    trained = fit(task, splits, recipe)

    if run.writes:
        if not trained.interrupted:
            task.measure(splits, recipe, trained)
        card = task.card(splits, recipe, trained)
        with replacing_files(run.folder, keep=[*RUN_FILES, *run.record.get("kept", [])]) as scratch:
            task.write(trained, card, scratch)
            task.provenance(splits, trained).write(scratch)
    return _finish(run, trained)


def _begin(task: Task[Data], splits: Splits[Data], recipe: Recipe, **facts: object) -> None:
    """Nothing is written before this, so a mistake that is found earlier leaves the folder as it was."""
    facts |= {"preset": recipe.preset, "values": task.values(recipe), "defaults": defaults_of(task.run.record)}
    task.run.begin(task.identity(splits, recipe), **facts)


def _count(task: Task[Data], splits: Splits[Data], recipe: Recipe) -> Trained:
    _begin(task, splits, recipe)
    return task.count(splits, recipe)


def _fit(task: Task[Data], splits: Splits[Data], recipe: Recipe) -> Trained:
    run = task.run
    settings = recipe.settings
    device = pick_device(task.options.device)
    precision = choose_precision(device, task.options, settings, recipe.config, run.record)
    route = choose_route(device, precision, settings, recipe.config, run.record)
    trackers = installed_trackers(task.trackers)
    may_round = device.type == "cuda" and settings.mixed_precision != "no"

    with (
        rounded_products() if may_round else exact_products(),
        accelerating(device, precision, settings.compile, trackers, run.out) as accelerator,
    ):
        setup = task.set_up(splits, recipe, accelerator)
        _begin(
            task, splits, recipe, budget=asdict(setup.budget), device=device.type, precision=precision, products=route
        )
        if run.writes:
            count = setup.model.num_parameters()
            inform("Training {count:,} parameters on the {device}.", count=count, device=device.type)
        loop = Loop(setup.learner, accelerator, run, setup.budget, settings, task.options.save_every, setup.watcher)
        with tuned_for_training(settings.threads), products_through(route):
            outcome = loop.fit()

    result = _sum_up(run, setup, outcome)
    if run.writes:
        save_figure(loss_chart(read_metrics(run.folder)), run.folder / "loss.png")
        if setup.watcher:
            result.metrics = setup.watcher.conclude(outcome.kept_step)
    return Trained(task.with_weights(recipe, outcome.weights), result, outcome.interrupted)


def _sum_up(run: Run, setup: Setup, outcome: Outcome) -> TrainResult:
    progress = outcome.progress
    if outcome.kept_step < progress.step:
        warn(
            "The validation loss was lowest at step {kept_step} of {step}, so those weights are kept.",
            kept_step=outcome.kept_step,
            step=progress.step,
        )
    return TrainResult(
        path=str(run.out),
        train_seconds=progress.seconds,
        resumed_from_step=outcome.resumed_from_step,
        steps=progress.step,
        kept_step=outcome.kept_step,
        tokens=progress.tokens,
        kept_tokens=outcome.kept_tokens,
        parameters=setup.model.num_parameters(),
        train_loss=outcome.kept_train_loss,
        epoch_losses=[total / targets for total, targets in progress.epoch_sums if targets],
        notes=setup.notes,
        flops=setup.flops_per_token and setup.flops_per_token * progress.tokens,
    )


def _finish(run: Run, trained: Trained) -> TrainResult:
    """Mark the run as finished, or say how to go on with it."""
    result = trained.result
    if trained.interrupted:
        sentences = [Message("Stopped at step {step}, and saved in {folder}.", step=result.steps, folder=run.folder)]
        if run.folder != run.out:
            sentences.append(Message("The earlier work in {out} stays until this run has finished.", out=run.out))
        raise Interrupted(say(joined([*sentences, HOW_TO_RESUME])))
    run.update(result={name: value for name, value in vars(result).items() if name not in ("path", "history")})
    result.history = read_metrics(run.folder)
    return result
