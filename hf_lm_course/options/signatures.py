"""From a dataclass of options to the keyword arguments of a public function."""

import ast
import dataclasses
import functools
import inspect
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, TypeVar, get_args, get_origin

from ..common.errors import require_unicode
from .values import parse

Result = TypeVar("Result")


@functools.cache
def descriptions(cls: type) -> dict[str, str]:
    """The string under each field of a dataclass. Python drops those strings, so they are read from the source."""
    found: dict[str, str] = {}
    for base in filter(dataclasses.is_dataclass, cls.__bases__):
        found |= descriptions(base)
    definition = ast.parse(inspect.getsource(cls)).body[0]
    for statement, following in pairwise(ast.iter_child_nodes(definition)):
        if isinstance(statement, ast.AnnAssign) and isinstance(following, ast.Expr):
            found[ast.unparse(statement.target)] = ast.literal_eval(following.value)
    return found


def _keyword(field: dataclasses.Field) -> inspect.Parameter:
    annotation = get_args(field.type)[0] if get_origin(field.type) is Annotated else field.type
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)


def takes_options(function: Callable[..., Result]) -> Callable[..., Result]:
    """The function has a parameter `options`, a dataclass. Its callers pass each field as a keyword of its own.

    The values are checked, and `help()` and `inspect.signature` show every one of them.
    """
    signature = inspect.signature(function)
    own = dict(signature.parameters)
    options_class = own.pop("options").annotation

    @functools.wraps(function)
    def public(*arguments: object, **keywords: object) -> Result:
        own_keywords = {name: value for name, value in keywords.items() if name in own}
        fields = {name: value for name, value in keywords.items() if name not in own}
        for value in (*arguments, *keywords.values()):
            if isinstance(value, str):
                require_unicode(value)
        return function(*arguments, **own_keywords, options=parse(options_class, fields))

    keywords = [_keyword(field) for field in dataclasses.fields(options_class)]
    described = [f"    {keyword.name}: {descriptions(options_class)[keyword.name]}" for keyword in keywords]
    public.__signature__ = signature.replace(parameters=[*own.values(), *keywords])  # type: ignore[attr-defined]
    public.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *described]).strip()
    return public
