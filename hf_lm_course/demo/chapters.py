"""The course's chapters, as a second page of the demo, to which each screen links."""

from collections.abc import Sequence

import gradio as gr

from ..drawing import draw
from ..language import Language, current_language, say, speaking
from ..lessons.sources import CHAPTERS

PATH = "chapter"
FORMULAS = [{"left": "$$", "right": "$$", "display": True}, {"left": "$", "right": "$", "display": False}]


def links_to(names: Sequence[str]) -> str:
    if not names:
        return ""
    language = current_language()
    links = []
    for name in names:
        title = draw.text(CHAPTERS[name].title(language))
        links.append(f'<a href="{PATH}?name={name}&amp;language={language}" target="_blank">{title}</a>')
    return f'<p class="chapters">{say("In the course:")} {" · ".join(links)}</p>'


def chapter_text(request: gr.Request) -> str:
    """The one that the address names, or else the list of them all."""
    language: Language = "fr" if request.query_params.get("language") == "fr" else "en"
    chapter = CHAPTERS.get(request.query_params.get("name", ""))
    with speaking(language):
        if chapter is None:
            return links_to(list(CHAPTERS))
        advice = say("To run this chapter as a notebook:")
    return f"{advice} `hf-lm course --out course --language {language}`\n\n{chapter.markdown(language)}"


def add_chapter_page(blocks: gr.Blocks) -> None:
    with blocks.route("Course", PATH, show_in_navbar=False) as page:
        text = gr.Markdown(latex_delimiters=FORMULAS, elem_id="chapter")
        page.load(chapter_text, outputs=text, api_visibility="private", show_progress="hidden")
