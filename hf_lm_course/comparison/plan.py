"""From a comparison's options to the runs that it takes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from ..common.errors import UserError, did_you_mean
from ..common.json_values import Json
from ..contract.check import refuse_faulty_parts
from ..families import FAMILIES, CountedFamily, Family
from ..families.values import resolve_values
from ..inference.loading import load_tokenizer
from ..options import BUDGETS, CompareOptions, RecipeOptions, TrainOptions, assignments, only, parse
from ..tasks.pretraining.documents import require_to_learn_pairs
from ..tasks.pretraining.preset_choice import DEFAULT_PRESET
from ..tasks.pretraining.recipe import reuse_tokenizer
from ..tokenization.build import KINDS

VARIABLE_OPTIONS = ("tokenizer", "vocab_size", "normalize", "preset", *BUDGETS)
SIZES = ("preset", "hidden_size", "num_hidden_layers", "num_decoder_layers", "intermediate_size", "embedding_size")
DEFAULT_MINUTES = 1.0
Variations = dict[str, list[str]]  # the values to try, for each setting or option


@dataclass
class Entry:
    """A row of the table before it is run: one set of options for each seed, or none for a model that exists."""

    name: str
    runs: list[Json] = field(default_factory=list)
    series: str | None = None  # its name without its size, if sizes are varied


def needs_pairs(options: CompareOptions) -> bool:
    """Whether one of the families that the user names learns from nothing else."""
    names = [name.strip() for name in (options.models or "").split(",")]
    return any(FAMILIES[name].needs_pairs(assignments(options.set)) for name in names if name in FAMILIES)


def plan(options: CompareOptions, on_pairs: bool = False) -> list[Entry]:
    """Cross the families with the variations. Every mistake that can be found before training is found here."""
    variations = _variations(options)
    names = _contenders(options, variations, on_pairs)
    _require_someone_to_have_each_setting(names, [*assignments(options.set), *_varied_settings(variations)])
    entries: list[Entry] = []
    for name in names:
        if name in FAMILIES:
            if on_pairs:
                require_to_learn_pairs(FAMILIES[name], assignments(options.set))
            entries += _variants(FAMILIES[name], options, variations or _usual_variations(FAMILIES[name], options))
        else:
            _require_a_model(name, options)
            entries.append(Entry(name))
    return entries


def _split_at_commas(text: str, flag: str) -> list[str]:
    """Each item once, in its order."""
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise UserError("{flag} names nothing. List what to compare, parted by commas.", flag=flag)
    return list(dict.fromkeys(items))


def _variations(options: CompareOptions) -> Variations:
    listed = assignments(options.vary, "--vary")
    if "seed" in listed:
        raise UserError("To vary the seed, use --seeds N.")
    return {key: _split_at_commas(values, f"--vary {key}") for key, values in listed.items()}


def _varied_settings(variations: Variations) -> list[str]:
    return [key for key in variations if key not in VARIABLE_OPTIONS]


def _usual_variations(family: Family, options: CompareOptions) -> Variations:
    """They apply only if the user has chosen no model."""
    if options.models is not None:
        return {}
    return {key: values for key, values in family.usual_variations.items() if key not in assignments(options.set)}


def _contenders(options: CompareOptions, variations: Variations, on_pairs: bool) -> list[str]:
    if options.models is not None:
        return _split_at_commas(options.models, "--models")
    if on_pairs:
        usual = [name for name, family in FAMILIES.items() if family.pair_values is not None]
    else:
        usual = [name for name, family in FAMILIES.items() if family.compared_by_default]
    return [_family_to_vary(variations, usual, on_pairs)] if variations else usual


def _family_to_vary(variations: Variations, usual: list[str], on_pairs: bool) -> str:
    """An ablation is about one family: the default one, unless only another has the settings or usually varies them."""
    specialists = [name for name in usual if variations.keys() & FAMILIES[name].usual_variations.keys()]
    defaults = [name for name in usual if FAMILIES[name].needs_pairs({})] if on_pairs else [TrainOptions.model]
    for name in (*specialists, *defaults, *usual):
        if set(_varied_settings(variations)) <= FAMILIES[name].settable_fields().keys():
            return name
    return defaults[0]


def _require_someone_to_have_each_setting(names: list[str], settings: list[str]) -> None:
    usable = [key for name in names if name in FAMILIES for key in FAMILIES[name].settable_fields()]
    for key in settings:
        if key not in usable:
            hint = did_you_mean(key, {*usable, *VARIABLE_OPTIONS})
            raise UserError("None of {names} has a setting {key!r}.{hint}", names=", ".join(names), key=key, hint=hint)


def _require_a_model(name: str, options: CompareOptions) -> None:
    could_be_a_model = "/" in name or Path(name).exists()
    if not could_be_a_model and (hint := did_you_mean(name, FAMILIES)):
        raise UserError("There is no family {name!r}.{hint}", name=name, hint=hint)
    load_tokenizer(name, options.trust_remote_code)


def _variants(family: Family, options: CompareOptions, variations: Variations) -> Iterator[Entry]:
    """A setting goes only to the families that have it."""
    settable = family.settable_fields()
    varied = {key: values for key, values in variations.items() if key in settable or key in VARIABLE_OPTIONS}
    shared: Json = only(RecipeOptions, options) | {"model": family.name, "resume": False, "overwrite": False}
    if not any(getattr(options, name) or name in variations for name in BUDGETS):
        shared["minutes"] = DEFAULT_MINUTES
    seeds = 1 if isinstance(family, CountedFamily) else options.seeds  # counting involves no chance

    for combination in product(*varied.values()):
        choice = dict(zip(varied, combination, strict=True))
        run = shared | {key: value for key, value in choice.items() if key in VARIABLE_OPTIONS}
        run["set"] = {key: value for key, value in (assignments(options.set) | choice).items() if key in settable}
        _require_that_it_can_train(family, parse(TrainOptions, run))
        entry = Entry(_label(family, choice), [run | {"seed": options.seed + index} for index in range(seeds)])
        if choice.keys() & SIZES and not isinstance(family, CountedFamily):
            entry.series = _label(family, {key: value for key, value in choice.items() if key not in SIZES})
        yield entry


def _label(family: Family, choice: dict[str, str]) -> str:
    return " ".join([family.name, *(f"{key}={value}" for key, value in choice.items())])


def _require_that_it_can_train(family: Family, options: TrainOptions) -> None:
    values = resolve_values(family, options.preset or DEFAULT_PRESET, options.set)
    refuse_faulty_parts(family, family.make_config(values))
    if options.tokenizer not in (None, *KINDS):
        reuse_tokenizer(options, options.trust_remote_code)
