"""`course`: write the chapters as notebooks."""

from dataclasses import dataclass
from pathlib import Path

import nbformat

from ..common.locations import Location
from ..language import Language
from ..options import coerce
from ..storage.outputs import output_folder
from .sources import CHAPTERS


@dataclass
class Course:
    notebooks: list[str]


def course(*, out: Location, language: Language = "en", solutions: bool = False, overwrite: bool = False) -> Course:
    """Write the course into the folder `out`, a notebook for each chapter, in English (en) or French (fr).

    With `solutions`, the exercises are filled in. `overwrite` never replaces a notebook that has been edited or run.
    """
    language = coerce("language", language, Language)
    files = {f"{name}.ipynb": chapter for name, chapter in CHAPTERS.items()}
    with output_folder(out, overwrite=overwrite, names=files) as scratch:
        for name, chapter in files.items():
            nbformat.write(chapter.notebook(language, solutions), scratch / name)
    return Course([str(Path(out, name)) for name in files])
