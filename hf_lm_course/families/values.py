"""From a preset and a user's `--set` to the values of every setting."""

from ..common.errors import UserError
from ..inference.capabilities import shape_of
from ..options import assignments
from ..training.settings import (
    FREE_ON_RESUME,
    OPTIMIZER_DEFAULTS,
    USUAL_PATIENCE,
    TrainingSettings,
    Values,
    launchers_values,
    typed,
)
from .record import Family, NeuralFamily
from .size import count_parameters

DEFAULT_SEQUENCE_LENGTH = 128


def changed_values(family: Family, changes: tuple[str, ...]) -> Values:
    return typed(assignments(changes), family.settable_fields(), f"--model {family.name}")


def resolve_values(
    family: Family,
    preset: str,
    changes: tuple[str, ...],
    alone_on_cpu: bool = True,
    saved: Values | None = None,
    on_pairs: bool = False,
    fitted: Values | None = None,
) -> Values:
    """The preset, then what is `fitted` to the text, the optimiser's values, the launcher's, and the user's `--set`.

    A run that resumes starts from its `saved` values instead, so that it survives a change to the presets.
    """
    changed = changed_values(family, changes)
    launched = launchers_values(family.settable_fields())
    values = family.adapt(family.preset(preset).values(), changed, alone_on_cpu)
    if on_pairs:
        values |= family.pair_values or {}
    values |= {"patience": USUAL_PATIENCE} | (fitted or {})
    optimizer = (values | changed).get("optimizer", TrainingSettings.optimizer)
    if optimizer == "adamw":
        values["learning_rate"] = values["adamw_rate"]
    values |= OPTIMIZER_DEFAULTS[optimizer] | launched
    if saved:  # a setting that is newer than the run keeps its default, under which it does nothing
        values = {name: value for name, value in values.items() if name not in family.settable_fields()}
        values |= {name: launched[name] for name in launched.keys() & FREE_ON_RESUME} | saved
    values |= changed

    config = family.make_config(values)
    if context := shape_of(config).positions:
        values["sequence_length"] = values.get("sequence_length") or context
        if values["sequence_length"] > context:
            raise UserError("sequence_length cannot exceed max_position_embeddings ({context}).", context=context)
    if isinstance(family, NeuralFamily):  # so that an impossible shape is refused before any slow work
        count_parameters(family, config)
    return values
