"""Write hf_lm_course/__init__.pyi, in which each public function has a keyword for each of its options.

It runs when the package is built, before any library is installed. So it reads the source, and imports none of it.
"""

import ast
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parents[1] / "hf_lm_course"
HEADER = """# Written by tools/write_stub.py. Edit the functions and their options, not this.
from collections.abc import Mapping, Sequence
from typing import Literal

import gradio as gr
from pandas import DataFrame

from .common.locations import Location

__version__: str
"""


class Option(NamedTuple):
    annotation: str
    default: ast.expr | None
    description: str


def definitions(file: Path) -> dict[str, ast.AST]:
    """What each name stands for at the top of a file: a function, a class, a value, or the import that brings it."""
    found: dict[str, ast.AST] = {}
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found[ast.unparse(node.targets[0])] = node.value
        elif isinstance(node, ast.ImportFrom):
            found |= {alias.asname or alias.name: node for alias in node.names}
    return found


def file_of(module: str) -> Path:
    path = PACKAGE.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


IN_OPTIONS = {
    name: node
    for file in (PACKAGE / "options").glob("*.py")
    for name, node in definitions(file).items()
    if not isinstance(node, ast.ImportFrom)
}


def spelt(annotation: ast.AST) -> str:
    """An option's type as Python callers see it: with its aliases written out, and without its bounds."""
    match annotation:
        case ast.Name(name) if name in IN_OPTIONS:
            return spelt(IN_OPTIONS[name])
        case ast.BinOp(left, _, right):
            return f"{spelt(left)} | {spelt(right)}"
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([_, ast.Call(ast.Name("Accepts"), [accepted])])):
            return ast.literal_eval(accepted)
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([plain, *_])):
            return spelt(plain)
    return ast.unparse(annotation)


def options_of(class_name: str) -> dict[str, Option]:
    definition = IN_OPTIONS[class_name]
    options: dict[str, Option] = {}
    for base in reversed(definition.bases):
        options |= options_of(base.id)
    for field, below in pairwise(definition.body):
        if isinstance(field, ast.AnnAssign):
            options[field.target.id] = Option(spelt(field.annotation), field.value, ast.literal_eval(below.value))
    return options


def with_a_keyword_for_each_option(function: ast.FunctionDef) -> str:
    arguments = function.args
    options = options_of(arguments.kwonlyargs.pop().annotation.id)  # `options` comes last
    arguments.kw_defaults.pop()
    for name, option in options.items():
        arguments.kwonlyargs.append(ast.arg(name, ast.Name(option.annotation)))
        arguments.kw_defaults.append(option.default)
    described = [f"    {name}: {option.description}" for name, option in options.items()]
    docstring = "\n".join([ast.get_docstring(function), "", "Options:", *described])
    function.body = [ast.Expr(ast.Constant(docstring))]
    function.decorator_list = []
    return ast.unparse(function)


def types_in(function: ast.FunctionDef) -> Iterator[str]:
    """The names that its own annotations and defaults use."""
    for part in (function.args, function.returns):
        yield from (node.id for node in ast.walk(part) if isinstance(node, ast.Name))


def stub() -> str:
    public = ast.literal_eval(definitions(PACKAGE / "__init__.py")["_PUBLIC"])
    known = {"Literal", "Location", "Mapping", "Sequence", *(name for names in public.values() for name in names)}
    imports = []
    functions = []
    for module, names in public.items():
        defined = definitions(file_of(module))
        for name in names:
            node = defined[name]
            if "takes_options" not in map(ast.unparse, getattr(node, "decorator_list", [])):
                imports.append(f"from .{module} import {name} as {name}")
                continue
            needed = sorted(set(types_in(node)) & defined.keys() - known)
            imports += [f"from .{module} import {each}" for each in needed]
            known.update(needed)
            functions.append(with_a_keyword_for_each_option(node))
    return "\n".join([HEADER, *imports, "", "\n\n".join(functions), ""])


if __name__ == "__main__":
    (PACKAGE / "__init__.pyi").write_text(stub(), encoding="utf-8")
