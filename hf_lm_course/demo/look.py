"""The page's identity: its colours, its masthead, and the style and the script that go with it."""

import re
from pathlib import Path

import gradio as gr

from ..drawing import draw
from ..language import current_language, say

LANGUAGES = {"en": "English", "fr": "Français"}
# For each of Gradio's variables, its colour by day and in the dark. Text has a contrast of 4.5 to 1 or more.
PAPER = ("#faf7f0", "#10131c")
CARD = ("#ffffff", "#1a1f2c")
INK = ("#1c1b22", "#f1efe9")
SOFT_INK = ("#55535e", "#b9bccb")
RULE = ("#d9d3c5", "#394056")
ACCENT = ("#27408b", "#a9c1ff")
COLOURS = {
    PAPER: ["body_background_fill", "button_primary_text_color", "button_primary_text_color_hover"],
    CARD: ["block_background_fill", "input_background_fill", "checkbox_label_background_fill"],
    INK: ["body_text_color", "block_title_text_color", "button_secondary_text_color"],
    SOFT_INK: ["body_text_color_subdued", "input_placeholder_color", "checkbox_border_color"],
    RULE: ["border_color_primary", "input_border_color", "button_secondary_background_fill"],
    ACCENT: [
        "button_primary_background_fill",
        "button_primary_background_fill_hover",
        "checkbox_background_color_selected",
        "input_border_color_focus",
        "link_text_color",
        "slider_color",
    ],
}


def theme() -> gr.themes.Base:
    variables = {"input_border_width": "1px", "block_border_width": "0px"}
    for (by_day, in_the_dark), names in COLOURS.items():
        variables |= dict.fromkeys(names, by_day) | {f"{name}_dark": in_the_dark for name in names}
    return gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]).set(**variables)


def head() -> str:
    """Gradio would confine its `css` to the content, and some of these rules are for the frame around that."""
    style, script = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    return f"<style>{style}</style><script>{script}</script>"


def masthead() -> str:
    title = ""
    for index, piece in enumerate(re.findall(r" ?\w{1,4}", say("Language models"))):
        title += f'<span style="background:{draw.tint(draw.colour_of(index), 0.35)}">{draw.text(piece)}</span>'
    buttons = ""
    for code, name in LANGUAGES.items():
        is_chosen = str(code == current_language()).lower()
        buttons += f'<button data-language="{code}" lang="{code}" aria-pressed="{is_chosen}">{name}</button>'
    return f'<header class="masthead"><h1>{title}</h1><div>{buttons}</div></header>'
