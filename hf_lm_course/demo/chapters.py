"""The course's chapters, as a second page of the demo, to which each tab links."""

from collections.abc import Sequence

import gradio as gr

from ..common.language import Language, say, speaking
from ..explain import draw
from ..lessons.sources import CHAPTERS
from .offers import Words
from .page import UNSEEN

PATH = "chapter"
FORMULAS = [{"left": "$$", "right": "$$", "display": True}, {"left": "$", "right": "$", "display": False}]


def _links(names: Sequence[str], language: Language) -> str:
    """Each opens in a new window, as a visitor who left the page would lose her models."""
    links = []
    for name in names:
        title = draw.text(CHAPTERS[name].title(language))
        links.append(f'<a href="{PATH}?name={name}&amp;language={language}" target="_blank">{title}</a>')
    with speaking(language):
        return f'<p class="chapters">{say("In the course:", "Dans le cours :")} {" · ".join(links)}</p>'


def links_to(names: Sequence[str]) -> Words:
    return _links(names, "en"), _links(names, "fr")


def chapter_text(request: gr.Request) -> str:
    """The one that the address names, or else the list of them all."""
    language: Language = "fr" if request.query_params.get("language") == "fr" else "en"
    chapter = CHAPTERS.get(request.query_params.get("name", ""))
    if chapter is None:
        return _links(list(CHAPTERS), language)
    with speaking(language):
        advice = say("To run this chapter as a notebook:", "Pour exécuter ce chapitre dans un notebook :")
    return f"{advice} `hf-lm course --out course --language {language}`\n\n{chapter.markdown(language)}"


def add_chapter_page(blocks: gr.Blocks) -> None:
    with blocks.route("Course", PATH, show_in_navbar=False) as page:
        text = gr.Markdown(latex_delimiters=FORMULAS, elem_id="chapter")
        page.load(chapter_text, outputs=text, **UNSEEN)
