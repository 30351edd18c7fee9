"""`train`: from a corpus to a saved model of any family."""

from collections.abc import Iterable

from ..common.files import Location
from ..common.options import TrainOptions, takes_options
from ..common.terminal import log
from ..corpus import PairSource, ParallelCorpus, Source
from ..families import Family, family_named
from ..formats.hub import Destination, check_can_push, is_public, push
from ..inference.loading import ModelSource
from ..tokenization.build import KINDS
from ..training.run import Run, open_run
from .check import refuse_faulty_parts
from .continuing import Continuation
from .earlier_runs import as_begun, split_seed, values_as_begun
from .fitted_values import advise_on_a_short_text, fitted_values
from .preset_choice import agreed_preset
from .pretraining import Pretraining
from .recipe import changed_values, make_recipe, on_its_device
from .report import TrainResult, finish
from .training_data import (
    Documents,
    Given,
    read_documents,
    require_to_learn_pairs,
    split_documents,
)
from .watching import Callback, checked_callbacks, tracked_pairs


@takes_options
def train(
    corpus: PairSource,
    *,
    out: Location,
    valid: PairSource | None = None,
    target: Source | None = None,
    valid_target: Source | None = None,
    from_: ModelSource | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    options: TrainOptions,
) -> TrainResult:
    """Train a model and save it in `out`.

    `valid` is a corpus, "none" to train on everything, or None to hold out a part of `corpus`. For pairs in two
    line-aligned files, `target` and `valid_target` are the second ones. `from_` is a model whose pretraining goes on.
    Each of the `callbacks` gets a snapshot of the run at each validation, and may return metrics to log.
    """
    return run_training(Given(corpus, target), Given(valid, valid_target), out, options, from_, callbacks)


def run_training(
    corpus: Given,
    valid: Given,
    out: Location,
    options: TrainOptions,
    from_: ModelSource | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    chosen_preset: str | None = None,
) -> TrainResult:
    """A comparison gives its `chosen_preset`, so that a family's variants have one size, still fitted to the text."""
    family = family_named(options.model)
    options = on_its_device(options)
    public = is_public(options.public, options.private)
    if options.push:
        check_can_push(Destination(options.push, public, options.overwrite))
    borrowed_tokenizer = None if options.tokenizer in KINDS else options.tokenizer
    inputs = [*corpus, *valid, from_, borrowed_tokenizer, options.plugin, tracked_pairs(options)]

    with open_run(out, options, inputs=inputs) as run:
        options = as_begun(options, run.record)
        if from_ is not None:
            family = Continuation(from_, options)
        run.expect(model=family.name)
        training, held_out = _read(family, corpus, valid, options, run)
        saved = values_as_begun(run.record)
        if isinstance(family, Continuation):
            recipe = family.make_recipe(options, training, saved)
        else:
            preset = chosen_preset or agreed_preset(options, training.bytes, run.record.get("preset"))
            is_fitted = options.preset is None and not run.resuming
            fitted = fitted_values(family, preset, training, options) if is_fitted else None
            recipe = make_recipe(family, training, options, preset, saved, fitted)
            refuse_faulty_parts(family, recipe.config)
            if run.writes and not chosen_preset:
                advise_on_a_short_text(training)

        job = Pretraining(family, recipe, training, held_out, options, run, checked_callbacks(callbacks))
        trained = job.fit()
        if run.writes:
            job.save(trained)
        finish(run, trained.result, trained.interrupted)

    if options.push and run.writes:
        published = push(out, options.push, public=public, overwrite=options.overwrite)
        log.info("Published at %s", published.url)
    return trained.result


def _read(
    family: Family, corpus: Given, valid: Given, options: TrainOptions, run: Run
) -> tuple[Documents, Documents | None]:
    values = run.record.get("values", {}) | changed_values(family, options.set)
    takes_pairs = family.pair_values is not None and not family.fills_gaps(values)
    documents = read_documents(corpus, options, family.needs_pairs(values), takes_pairs)
    if isinstance(documents, ParallelCorpus):
        require_to_learn_pairs(family, values)
    return split_documents(documents, valid, options, split_seed(options.seed, run.record))
