"""MkDocs hooks, for the pages that are made from other sources: the README, the chapters, the API and the textbook."""

import dataclasses
import html
import inspect
import re
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from nbformat import NotebookNode

import hf_lm_course
from hf_lm_course.language import Language
from hf_lm_course.lessons.sources import CHAPTERS, as_markdown

ROOT = Path(__file__).parent.parent
ALREADY_RUN = ROOT / "build" / "course"  # by `make notebooks`
LANGUAGES: dict[Language, str] = {"en": "Chapters", "fr": "Chapitres en français"}
CODE_OR_FORMULA = re.compile(r"`[^`]*`|\$\$(?P<block>.*?)\$\$|\$(?P<inline>.*?)\$", re.DOTALL)
COMMA_IN_A_NUMBER = "</mn><mrow><mo>&#x0002C;</mo></mrow><mn>"  # 0{,}5, which would be drawn as "0, 5"
MODULE_PATH = re.compile(r"\b(?:hf_lm_course|collections|typing)(?:\.[a-z_]+)*\.(?=[A-Z])")


def on_config(config: MkDocsConfig) -> None:
    course = next(section["Course"] for section in config.nav if "Course" in section)
    for language, heading in LANGUAGES.items():
        course.append({heading: [f"course/{language}/{name}.md" for name in CHAPTERS]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    pages = {"api.md": api()}
    for name, source in [("index.md", "README.md"), ("CHANGELOG.md", "CHANGELOG.md")]:
        pages[name] = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
    for language in LANGUAGES:
        for name in CHAPTERS:
            pages[f"course/{language}/{name}.md"] = chapter(name, language)
    for path in (ROOT / "hf_lm_course" / "textbook").glob("[a-z]*.py"):
        pages[f"textbook/{path.stem}.md"] = f"# {path.name}\n\n```python\n{path.read_text(encoding='utf-8')}```"
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown: str, **_: object) -> str:
    """In the repository these links lead to sources, and on the site to the pages that are made of them."""
    markdown = markdown.replace("../README.md", "index.md")
    markdown = re.sub(r"\.\./hf_lm_course/textbook/(\w+)\.py", r"textbook/\1.md", markdown)
    chapters = re.escape("../../hf_lm_course/lessons/chapters/")
    markdown = re.sub(rf'{chapters}(\S+) "fr"', r"fr/\1", markdown)
    return re.sub(chapters, "en/", markdown)


def chapter(name: str, language: Language) -> str:
    """Exercises stay unsolved, and no cell shows their answers. Others get their outputs, if they have been run."""
    outputs = {}
    already_run = ALREADY_RUN / language / f"{name}.ipynb"
    if already_run.exists():
        outputs = {cell.source: cell.get("outputs", []) for cell in nbformat.read(already_run, as_version=4).cells}
    parts = []
    for cell in CHAPTERS[name].notebook(language).cells:
        if cell.cell_type == "markdown":
            parts.append(CODE_OR_FORMULA.sub(_as_mathml, cell.source))
        elif "after=" in cell.source:
            parts.append(as_markdown(cell))
        else:
            parts += [as_markdown(cell), *map(_shown, outputs.get(cell.source, []))]
    return "\n\n".join(parts)


def _as_mathml(found: re.Match[str]) -> str:
    """Browsers draw MathML by themselves, so the site needs no script from elsewhere."""
    if found.lastgroup is None:
        return found[0]
    mathml = convert(found[found.lastgroup], display=found.lastgroup)
    mathml = mathml.replace(COMMA_IN_A_NUMBER, ",")
    return f"<span>{mathml}</span>"  # bare, at the start of a line, it would end the paragraph


def _shown(output: NotebookNode) -> str:
    data = output.get("data", {})
    if "text/markdown" in data:
        return data["text/markdown"]
    if "text/html" in data:
        content = data["text/html"]
    elif "image/png" in data:
        content = f'<img alt="The plot that this cell draws" src="data:image/png;base64,{data["image/png"].strip()}">'
    else:
        content = f"<pre>{html.escape(output.get('text') or data.get('text/plain', ''))}</pre>"
    return f'<div class="output">{content}</div>'


def api() -> str:
    """It is read from the imported objects, whose signatures and docstrings hold every option."""
    parts = ["# API reference", "Every public name of `hf_lm_course`. [Python](python.md) shows how they fit together."]
    for name in hf_lm_course.__all__:
        value = getattr(hf_lm_course, name)
        parts.append(f"## {name}")
        if inspect.isfunction(value):
            parts.append(f"```python\n{_signature(name, value)}\n```")
        description, _, options = (inspect.getdoc(value) or "").partition("Options:\n")
        parts.append(html.escape(description, quote=False))
        if options:
            rows = re.sub(r"^ +(\w+): (.*)", r"| `\1` | \2 |", html.escape(options, quote=False), flags=re.MULTILINE)
            parts.append(f"| Option | Meaning |\n|---|---|\n{rows}")
        result = getattr(value, "__annotations__", {}).get("return")
        if dataclasses.is_dataclass(result):
            fields = ", ".join(f"`{field.name}`" for field in dataclasses.fields(result))
            parts.append(f"The result has the fields {fields}.")
    return "\n\n".join(parts)


def _signature(name: str, function: object) -> str:
    """Without the parameters' types, which would drown their names."""
    signature = inspect.signature(function)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return MODULE_PATH.sub("", f"{name}{signature.replace(parameters=parameters)}")
