"""`train`: from a corpus to a saved model of any family."""

from collections.abc import Iterable

from ..common.locations import Location
from ..common.notes import inform
from ..corpus import PairSource, Source
from ..families import CountedFamily, family_named
from ..formats.hub import Destination, check_can_push, is_public, push
from ..inference.language_model import ModelSource
from ..machine.effects import with_threads_and_plugins
from ..machine.launch import is_first_process
from ..options import TrainOptions, takes_options
from ..tokenization.build import KINDS
from ..training.run import open_run
from .earlier_runs import as_begun
from .pipeline import run_pipeline
from .pretraining.continuing import Continuing
from .pretraining.documents import Given
from .pretraining.recipe import on_its_device
from .pretraining.scratch import Counting, FromScratch
from .pretraining.task import Request
from .result import TrainResult
from .watching import Callback, checked_callbacks, tracked_pairs


@takes_options
@with_threads_and_plugins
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
    request = Request(Given(corpus, target), Given(valid, valid_target), checked_callbacks(callbacks))
    public = is_public(options.public, options.private)
    if options.push:
        check_can_push(Destination(options.push, public, options.overwrite))
    result = pretrain(request, out, options, from_)
    if options.push and is_first_process():
        published = push(out, options.push, public=public, overwrite=options.overwrite)
        inform("Published at {url}", url=published.url)
    return result


def pretrain(request: Request, out: Location, options: TrainOptions, from_: ModelSource | None = None) -> TrainResult:
    family = family_named(options.model)
    options = on_its_device(options)
    borrowed_tokenizer = None if options.tokenizer in KINDS else options.tokenizer
    inputs = [*request.corpus, *request.valid, from_, borrowed_tokenizer, options.plugin, tracked_pairs(options)]
    with open_run(out, options, inputs=inputs) as run:
        options = as_begun(options, run.record)
        if from_ is not None:
            return run_pipeline(Continuing(from_, request, options, run))
        if isinstance(family, CountedFamily):
            return run_pipeline(Counting(family, request, options, run))
        return run_pipeline(FromScratch(family, request, options, run))
