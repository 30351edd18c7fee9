"""`--plugin`: importing a user's file of parts."""

import linecache
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from ..common.errors import UserError, first_line, system_reason
from ..language import Message

_imported: dict[Path, tuple[bytes, ModuleType]] = {}  # what each file held when it was last imported


def import_plugins(files: Iterable[str]) -> None:
    for file in files:
        import_plugin(file)


def import_plugin(file: str) -> ModuleType:
    """Run the file as a module, unless it has run already and has not changed since."""
    path = Path(file).resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise UserError(
            "Cannot read the plugin {file}: {reason}.", file=file, reason=system_reason(error.errno)
        ) from None
    if path in _imported and _imported[path][0] == source:
        return _imported[path][1]

    # It hides no library of the same name. A saved model finds its file by what follows the dot.
    module = ModuleType(f"hf_lm_plugins.{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))  # it may import the files beside it
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise UserError("The plugin {file} failed{failure}", file=file, failure=describe_failure(error, path)) from None
    finally:
        sys.path.remove(str(path.parent))
    linecache.updatecache(str(path))  # a model saves the source that ran, even if the file is edited meanwhile
    _imported[path] = (source, module)
    return module


def describe_failure(error: Exception, path: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    place = Message(" on line {lines}", lines=lines[-1]) if lines else ""
    return f"{place}: {type(error).__name__}: {first_line(error)}"
