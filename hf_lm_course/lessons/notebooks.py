"""`course`: write the chapters as notebooks."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import nbformat

from ..common.locations import Location
from ..language import Language, speaking
from ..options import coerce
from ..storage.outputs import output_folder
from .installing import WHEEL, installer, write_wheel
from .plugins import Plugins, all_chapters, plugin_files


@dataclass
class Course:
    notebooks: list[str]
    wheel: str | None  # to hand out with them


def course(
    *,
    out: Location,
    language: Language = "en",
    solutions: bool = False,
    install_from: str | None = None,
    plugin: Plugins = (),
    overwrite: bool = False,
) -> Course:
    """Write the course into the folder `out`, a notebook for each chapter, in English (en) or French (fr).

    With `solutions`, the exercises are filled in, and the open questions answered. A notebook installs the package
    from `install_from`, or else from a wheel that is written beside it. `plugin` names files of your own exercises.
    `overwrite` never replaces a notebook that has been edited or run.
    """
    language = coerce("language", language, Language)
    with speaking(language):
        first_cell = installer(WHEEL if install_from is None else str(install_from))
    plugins = plugin_files(plugin)
    notebooks = {f"{name}.ipynb": chapter for name, chapter in all_chapters(plugins).items()}
    names = [*notebooks, WHEEL, *(file.name for file in plugins)]
    with output_folder(out, inputs=plugins, overwrite=overwrite, names=names) as scratch:
        for name, chapter in notebooks.items():
            nbformat.write(chapter.notebook(language, solutions, first_cell), scratch / name)
        for file in plugins:
            shutil.copyfile(file, scratch / file.name)
        if install_from is None:
            write_wheel(scratch / WHEEL)
    wheel = str(Path(out, WHEEL)) if install_from is None else None
    return Course([str(Path(out, name)) for name in notebooks], wheel)
