"""The chapters, read from their sources: ours in chapters/, and a teacher's beside her plugin.

A source is a Jupytext notebook in Markdown, which holds both languages and writes the code once:

- a text cell is the English, a line `<!-- fr -->`, and then the French. With no such line, it serves for both;
- a text cell that starts with `<!-- answers -->` goes only into the notebooks with solutions;
- in a code cell, `⟦width|largeur⟧` is a label or a comment in each language;
- a cell that is only `check(NAME)` is an exercise. Its stub or its solution, from exercises/, is put in front.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jupytext
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from ..exercises import EXERCISES, Exercise
from ..language import Language, current_language, say, speaking

FRENCH_FOLLOWS = "<!-- fr -->"
ANSWERS = "<!-- answers -->"
IN_BOTH_LANGUAGES = re.compile(r"⟦(.*?)\|(.*?)⟧")
EXERCISE_CELL = re.compile(r"check\((\w+)\)")
# French puts a space beside these marks, and between a number's thousands, at which no line may break.
BREAKABLE_SPACE = re.compile(r" (?=[:;?!»%])|(?<=«) |(?<=\d) (?=\d{3}\b)")
CODE_OR_FORMULA = re.compile(r"(`[^`]*`|\$\$.*?\$\$|\$.*?\$)", re.DOTALL)
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


@dataclass
class Chapter:
    source: str
    format: str = "md"
    plugin: Path | None = None  # the teacher's file, if the chapter is hers

    @cached_property
    def cells(self) -> list[NotebookNode]:
        return jupytext.reads(self.source, fmt=self.format).cells

    @property
    def exercises(self) -> list[str]:
        return [name for name in map(_exercise_in, self.cells) if name]

    def title(self, language: Language) -> str:
        with speaking(language):
            return _prose(self.cells[0].source).splitlines()[0].removeprefix("# ")

    def notebook(self, language: Language, solutions: bool = False, installer: str = "") -> NotebookNode:
        """`installer` is code that goes before all the rest."""
        with speaking(language):
            cells = list(self._written_cells(solutions))
        if installer:
            first_code = next((place for place, cell in enumerate(cells) if cell.cell_type == "code"), 0)
            cells.insert(first_code, new_code_cell(installer))
        for number, cell in enumerate(cells):
            cell.id = f"cell-{number}"  # not random, so that the same chapter gives the same file
        return new_notebook(cells=cells, metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}})

    def markdown(self, language: Language) -> str:
        """The chapter as one page, with no solutions and no outputs."""
        return "\n\n".join(map(as_markdown, self.notebook(language).cells))

    def _written_cells(self, solutions: bool) -> Iterator[NotebookNode]:
        for cell in self.cells:
            if name := _exercise_in(cell):
                yield from self._exercise_cells(EXERCISES[name], solutions)
            elif cell.cell_type == "code":
                yield new_code_cell(_code(cell.source))
            elif solutions or not cell.source.startswith(ANSWERS):
                yield new_markdown_cell(_prose(cell.source.removeprefix(ANSWERS)))
        if not self.plugin:
            yield new_markdown_cell(_credit())

    def _exercise_cells(self, exercise: Exercise, solutions: bool) -> Iterator[NotebookNode]:
        if exercise.requirements:
            yield new_markdown_cell(f"*{say(exercise.requirements)}*")
        definition = exercise.solution_code if solutions else exercise.stub_code
        plugin = f", plugin={self.plugin.name!r}" if self.plugin else ""
        yield new_code_cell(f"{definition}\n\n\ncheck({exercise.name}{plugin})")


CHAPTERS = {
    path.stem: Chapter(path.read_text(encoding="utf-8"))
    for path in sorted(Path(__file__).with_name("chapters").glob("*.md"))
}


def as_markdown(cell: NotebookNode) -> str:
    return f"```python\n{cell.source}\n```" if cell.cell_type == "code" else cell.source


def _exercise_in(cell: NotebookNode) -> str | None:
    found = EXERCISE_CELL.fullmatch(cell.source.strip())
    return found[1] if found and cell.cell_type == "code" else None


def _code(source: str) -> str:
    return IN_BOTH_LANGUAGES.sub(lambda both: both[2] if current_language() == "fr" else both[1], source)


def _prose(source: str) -> str:
    english, _, french = source.partition(FRENCH_FOLLOWS)
    if current_language() == "en" or not french:
        return english.strip()
    pieces = CODE_OR_FORMULA.split(french)
    pieces[::2] = [BREAKABLE_SPACE.sub("\N{NO-BREAK SPACE}", text) for text in pieces[::2]]
    return "".join(pieces).strip()


def _credit() -> str:
    return say(
        '---\n\n*This chapter was written by a language model, after Julien Romero\'s lecture "Modèles de langage".*'
    )
