"""The types that an option may have, and the checking of a value against its type."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

from annotated_types import Ge, Gt, Le, Lt

from ..common.errors import UserError, did_you_mean
from ..language import Message, either, joined


class Accepts(NamedTuple):
    """What Python callers may pass for an option, where that is more than the command line can."""

    annotation: str


Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Proportion = Annotated[float, Ge(0), Le(1)]
Fraction = Annotated[float, Ge(0), Lt(1)]
Seed = Annotated[int, Ge(0), Lt(2**63)]
# A flag that can be repeated.
Texts = Annotated[tuple[str, ...], Accepts("Location | Sequence[Location] | Mapping[str, object]")]
Options = TypeVar("Options")


def _reason(fault: Mapping[str, Any]) -> str:
    """What pydantic found wrong. The usual faults have words of ours, so that they have French."""
    limits = fault.get("ctx", {})
    match fault["type"]:
        case "greater_than_equal":
            return Message("input should be greater than or equal to {limit}", limit=_plainly(limits["ge"]))
        case "greater_than":
            return Message("input should be greater than {limit}", limit=_plainly(limits["gt"]))
        case "less_than_equal":
            return Message("input should be less than or equal to {limit}", limit=_plainly(limits["le"]))
        case "less_than":
            return Message("input should be less than {limit}", limit=_plainly(limits["lt"]))
        case "literal_error":
            return Message("input should be {choices}", choices=either(limits["expected"].rsplit(" or ", 1)))
        case "int_type" | "int_parsing" | "int_from_float":
            return Message("input should be a valid integer")
        case "float_type" | "float_parsing":
            return Message("input should be a valid number")
        case "finite_number":
            return Message("input should be a finite number")
        case "bool_type" | "bool_parsing":
            return Message("input should be a valid boolean")
        case "string_type":
            return Message("input should be a valid string")
    return fault["msg"].lower()


def _plainly(limit: float) -> float:
    return int(limit) if limit == int(limit) else limit


def coerce(name: str, value: object, annotation: Any) -> Any:
    """The value as its declared type, be it given as that type or as text."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(annotation, config={"allow_inf_nan": False}).validate_python(value)
    except ValidationError as error:
        raise UserError(
            "{name} cannot be {value!r}: {reason}.", name=name, value=value, reason=_reason(error.errors()[0])
        ) from None


def field_types(cls: type) -> dict[str, object]:
    return {field.name: field.type for field in dataclasses.fields(cls)}


def _with_commas(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value)


def _as_flag_value(name: str, value: object, annotation: object) -> object:
    """Python callers pass paths, lists and dictionaries. This writes them as the command line would."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, Mapping):
        return [f"{key}={_with_commas(inner)}" for key, inner in value.items()]
    if annotation == Texts and isinstance(value, str):
        return [value]
    if annotation == Texts and isinstance(value, list | tuple):
        return [str(item) for item in value]
    if name == "models" and value is not None:
        return _with_commas(value)
    return value


def parse(cls: type[Options], given: Mapping[str, object]) -> Options:
    """Check keyword arguments against an options class."""
    types = field_types(cls)
    values = {}
    for name, value in given.items():
        if name not in types:
            hint = did_you_mean(name, types)
            if "set" in types:
                hint = joined([hint, Message(" A model's settings go in set={...}.")], "")
            raise UserError("There is no option {name!r}.{hint}", name=name, hint=hint)
        values[name] = coerce(name, _as_flag_value(name, value, types[name]), types[name])
    return cls(**values)


def only(cls: type, options: object) -> dict[str, object]:
    """The fields of `options` that another options class declares, as keyword arguments."""
    return {name: getattr(options, name) for name in field_types(cls) if hasattr(options, name)}


def assignments(items: tuple[str, ...], flag: str = "--set") -> dict[str, str]:
    """("a=1", "b-c=2") -> {"a": "1", "b_c": "2"}"""
    values = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not equals:
            raise UserError("{flag} takes KEY=VALUE, not {item!r}.", flag=flag, item=item)
        values[key.strip().replace("-", "_")] = value
    return values
