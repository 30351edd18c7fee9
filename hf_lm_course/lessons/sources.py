"""The chapters, read from their sources in chapters/.

A source is a Jupytext notebook in Markdown, which holds both languages and writes the code once:

- a text cell is the English, a line `<!-- fr -->`, and then the French;
- in a code cell, `⟦width|largeur⟧` is a label or a comment in each language;
- a cell that is only `check(NAME)` is an exercise. Its stub or its solution, from exercises/, is put in front.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jupytext
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from ..exercises import EXERCISES
from ..language import Language, current_language, say, speaking

FRENCH_FOLLOWS = "<!-- fr -->"
IN_BOTH_LANGUAGES = re.compile(r"⟦(.*?)\|(.*?)⟧")
EXERCISE_CELL = re.compile(r"check\((\w+)\)")
# French puts a space beside these marks, and between a number's thousands, at which no line may break.
BREAKABLE_SPACE = re.compile(r" (?=[:;?!»%])|(?<=«) |(?<=\d) (?=\d{3}\b)")
CODE_OR_FORMULA = re.compile(r"(`[^`]*`|\$\$.*?\$\$|\$.*?\$)", re.DOTALL)
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


@dataclass
class Chapter:
    path: Path

    @cached_property
    def cells(self) -> list[NotebookNode]:
        return jupytext.reads(self.path.read_text(encoding="utf-8"), fmt="md").cells

    @property
    def exercises(self) -> list[str]:
        matches = [EXERCISE_CELL.fullmatch(cell.source) for cell in self.cells]
        return [match[1] for match in matches if match]

    def title(self, language: Language) -> str:
        with speaking(language):
            return _prose(self.cells[0].source).splitlines()[0].removeprefix("# ")

    def notebook(self, language: Language, solutions: bool = False) -> NotebookNode:
        cells = []
        with speaking(language):
            for cell in self.cells:
                if cell.cell_type == "code":
                    cells.append(new_code_cell(_code(cell.source, solutions)))
                else:
                    cells.append(new_markdown_cell(_prose(cell.source)))
            cells.append(new_markdown_cell(_credit()))
        for number, cell in enumerate(cells):
            cell.id = f"cell-{number}"  # not random, so that the same chapter gives the same file
        return new_notebook(cells=cells, metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}})

    def markdown(self, language: Language) -> str:
        """The chapter as one page, with no solutions and no outputs."""
        return "\n\n".join(map(as_markdown, self.notebook(language).cells))


CHAPTERS = {path.stem: Chapter(path) for path in sorted(Path(__file__).with_name("chapters").glob("*.md"))}


def as_markdown(cell: NotebookNode) -> str:
    return f"```python\n{cell.source}\n```" if cell.cell_type == "code" else cell.source


def _code(source: str, solutions: bool) -> str:
    if found := EXERCISE_CELL.fullmatch(source):
        exercise = EXERCISES[found[1]]
        definition = exercise.solution_code if solutions else exercise.stub_code
        return f"{definition}\n\n\n{source}"
    return IN_BOTH_LANGUAGES.sub(lambda both: both[2] if current_language() == "fr" else both[1], source)


def _prose(source: str) -> str:
    english, _, french = source.partition(FRENCH_FOLLOWS)
    if current_language() == "en":
        return english.strip()
    pieces = CODE_OR_FORMULA.split(french)
    pieces[::2] = [BREAKABLE_SPACE.sub("\N{NO-BREAK SPACE}", text) for text in pieces[::2]]
    return "".join(pieces).strip()


def _credit() -> str:
    return say(
        '---\n\n*This chapter was written by a language model, after Julien Romero\'s lecture "Modèles de langage".*'
    )
