"""Applying the rule of families/fitting.py to one run: how often its budget reads its text, and what follows."""

from ...common.notes import warn
from ...corpus import ParallelCorpus
from ...families import Family, NeuralFamily, fitting
from ...families.size import size_of
from ...families.values import DEFAULT_SEQUENCE_LENGTH, changed_values, resolve_values
from ...inference.capabilities import shape_of
from ...machine.devices import pick_device
from ...machine.launch import process_count
from ...options import TrainOptions
from ...training.settings import Values, make_settings
from .documents import Documents, count_words
from .preset_choice import agreed, operations_per_second

SHARE_OF_THE_PEAK = 0.45  # of a matrix product's speed, which training reaches


def fitted_values(family: Family, preset: str, documents: Documents, options: TrainOptions) -> Values:
    """The changes to a preset that the user did not name. Her own `--set` comes after them."""
    on_pairs = isinstance(documents, ParallelCorpus)
    values = family.preset(preset).values() | ((family.pair_values or {}) if on_pairs else {})
    fitted: Values = {}
    if options.vocab_size is None:
        chosen = resolve_values(family, preset, options.set)
        fitted["least_pair_count"] = family.least_pair_count(chosen, documents.bytes)
    if not isinstance(family, NeuralFamily) or "steps" not in values:  # Word2Vec has only its passes to choose
        return fitted

    passes_to_a_reading = fitting.PASSES_TO_A_READING_OF_PAIRS if on_pairs else family.appetite.passes_to_a_reading
    fitted["useful_passes"] = passes_to_a_reading * fitting.useful_readings(documents.bytes)
    fitted["steps"] = family.appetite.most_steps
    changed = changed_values(family, options.set)
    batches = {name: changed[name] for name in ("batch_size", "sequence_length") if name in changed}
    passes = agreed(options, lambda: _passes(family, values | fitted | batches, documents, options))
    changes = fitting.regularisation(passes / passes_to_a_reading, vars(make_settings(values)), family.appetite)
    return fitted | {name: value for name, value in changes.items() if name in family.settable_fields()}


def _passes(family: NeuralFamily, values: Values, documents: Documents, options: TrainOptions) -> float:
    """About how many the run will make. Of several limits, the first that is reached ends it."""
    config = family.make_config(values, vocab_size=values["bpe_size"])
    settings = make_settings(values)
    row = settings.sequence_length or shape_of(config).positions or DEFAULT_SEQUENCE_LENGTH
    tokens = documents.bytes / fitting.BYTES_PER_TOKEN
    rows = tokens / row
    if isinstance(documents, ParallelCorpus):
        tokens += documents.sources.bytes / fitting.BYTES_PER_TOKEN
        rows = len(documents)
    steps_in_a_pass = max(1, rows / settings.batch_size)

    limits = []
    if options.epochs:
        limits.append(options.epochs)
    if options.steps:
        limits.append(options.steps / steps_in_a_pass)
    if options.tokens:
        limits.append(options.tokens / tokens)
    if options.words:
        limits.append(options.words / count_words(documents))
    if not limits:
        limits.append(values["useful_passes"])
        if not options.minutes:
            limits.append(values["steps"] / steps_in_a_pass)
    if options.minutes:
        speed = SHARE_OF_THE_PEAK * process_count() * operations_per_second(pick_device(options.device))
        cost_of_a_pass = 3 * tokens * size_of(family, config, 1, row).flops_per_token[row]
        limits.append(60 * options.minutes * speed / cost_of_a_pass)
    return min(limits)


def advise_on_a_short_text(documents: Documents) -> None:
    if documents.bytes < fitting.TOO_SMALL_BYTES and not isinstance(documents, ParallelCorpus):
        warn(
            "{documents} is too short to learn a language from: give more text or, if it is French, add --from "
            "model:french.",
            documents=documents.name,
        )
