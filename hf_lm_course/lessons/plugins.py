"""A teacher's own chapters. Her plugin defines exercises, and may list the files of its chapters in `CHAPTERS`."""

import ast
import inspect
import os
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from ..common.errors import UserError, did_you_mean, first_line
from ..common.locations import Location
from ..exercises import EXERCISES, Exercise
from ..machine.plugins import import_plugin
from .sources import CHAPTERS, Chapter

Plugins = Location | Iterable[Location]
OPENING = """\
# {title}

```python
{imports}
from hf_lm_course.exercises import check, solved
from hf_lm_course.lessons.toolkit import start

start("⟦en|fr⟧")
```
"""
EXERCISE = """
## {name}

```python
check({name})
```
"""


def plugin_files(plugins: Plugins) -> list[Path]:
    return [Path(plugins)] if isinstance(plugins, str | os.PathLike) else list(map(Path, plugins))


def all_chapters(plugins: list[Path]) -> dict[str, Chapter]:
    """Ours, and then hers. One of hers replaces that of ours which has its name."""
    chapters = dict(CHAPTERS)
    for plugin in plugins:
        module = import_plugin(str(plugin))
        files = [plugin.parent / file for file in plugin_files(getattr(module, "CHAPTERS", []))]
        chapters |= {file.stem: _read_chapter(file, plugin) for file in files}
        placed = {name for chapter in chapters.values() for name in chapter.exercises}
        defined = [value for value in vars(module).values() if isinstance(value, Exercise) and not value.is_ours]
        if unplaced := [exercise for exercise in defined if exercise.name not in placed]:
            name = f"{plugin.stem}-exercises" if plugin.stem in chapters else plugin.stem
            chapters[name] = Chapter(_sheet_of(unplaced, module, plugin.stem), plugin=plugin)
    return chapters


def _read_chapter(file: Path, plugin: Path) -> Chapter:
    try:
        chapter = Chapter(file.read_text(encoding="utf-8-sig"), file.suffix.lower().lstrip("."), plugin)
        names = chapter.exercises
    except Exception as error:  # a damaged notebook makes Jupytext raise errors of many kinds
        raise UserError("Cannot read the chapter {file}: {reason}", file=file, reason=first_line(error)) from None
    for name in names:
        if name not in EXERCISES:
            raise UserError(
                "{file} checks {name}, which is no exercise.{hint}",
                file=file,
                name=name,
                hint=did_you_mean(name, EXERCISES),
            )
    return chapter


def _sheet_of(exercises: list[Exercise], module: ModuleType, title: str) -> str:
    """A chapter for exercises that have none. Their docstrings, which the stubs keep, are their statements."""
    statements = ast.parse(inspect.getsource(module)).body
    imports = [ast.unparse(node) for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    opening = OPENING.format(title=title, imports="\n".join(imports))
    return opening + "".join(EXERCISE.format(name=exercise.name) for exercise in exercises)
