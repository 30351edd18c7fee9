"""`demo`: put the tabs together, and serve them."""

import atexit
import os
import secrets
import signal
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

import gradio as gr
import torch

from ..common.locations import Location
from ..corpus import Source
from ..language import Message, say
from ..machine.effects import with_threads_and_plugins
from ..options import DemoOptions, takes_options
from . import browser, limits
from .chapters import add_chapter_page, links_to
from .page import UNSEEN, Page
from .shelf import Shelf
from .stock import stock_shelf
from .tabs import apply, follow, generate, inside, probabilities, size, tokens, train, vectors
from .visit import ENGLISH, FRENCH, LANGUAGES

GUEST = "guest"
TABS = [tokens, probabilities, vectors, inside, follow, generate, apply, train, size]


def first_language(request: gr.Request, remembered: str | None) -> str:
    """The one that she chose last time, or else her browser's."""
    if remembered in LANGUAGES:
        return remembered
    accepted = request.headers.get("accept-language", "")
    return FRENCH if accepted.lower().startswith("fr") else ENGLISH


def build_language_switch(blocks: gr.Blocks) -> gr.Radio:
    language = gr.Radio(list(LANGUAGES), value=ENGLISH, show_label=False, container=False, scale=0, min_width=250)
    # Gradio enciphers what it stores, by default with a key that a restart would change. This is no secret.
    remembered = gr.BrowserState(None, storage_key="hf_lm_course.language", secret="hf_lm_course")
    blocks.load(first_language, remembered, language, queue=False, **UNSEEN)
    language.input(str, language, remembered, queue=False, **UNSEEN)
    language.change(None, language, js=browser.MARK_LANGUAGE)
    return language


def build_tabs(page: Page) -> None:
    """A tab is drawn when it opens. So a new language redraws the open tab alone, by adding one to its counter."""
    open_tab = gr.State(0)
    counters = [gr.State(0) for _ in TABS]
    for index, module in enumerate(TABS):
        with page.make(gr.Tab, label=module.TITLE) as tab:
            tab.select(partial(int, index), outputs=open_tab, **UNSEEN)
            page.openings = [tab.select, counters[index].change]
            if index == 0:
                page.openings.append(page.blocks.load)
            page.make(gr.HTML, value=partial(links_to, module.CHAPTERS), padding=False, js_on_load=None)
            module.build(page)

    def redraw(index: int, *counts: int) -> dict[gr.State, int]:
        return {counters[index]: counts[index] + 1}

    translation = page.language.change(page.translate, page.language, list(page.translated), **UNSEEN)
    translation.then(redraw, [open_tab, *counters], counters, **UNSEEN)
    for event in page.model_changes:
        event.then(page.refresh_pickers, list(page.pickers), list(page.pickers), **UNSEEN)


def build_app(shelf: Shelf) -> gr.Blocks:
    def leave(request: gr.Request) -> None:
        shelf.dismiss(request.session_hash)

    with gr.Blocks(title="hf_lm_course", analytics_enabled=False, delete_cache=(600, limits.IDLE_SECONDS)) as blocks:
        with gr.Row():
            title = gr.Markdown("# Language models", elem_id="title")
            language = build_language_switch(blocks)
        page = Page(blocks, shelf, language)
        page.translated[title] = {"value": partial(say, Message("# Language models"))}
        build_tabs(page)
        blocks.unload(leave)
    add_chapter_page(blocks)
    return blocks.queue(max_size=limits.QUEUE, api_open=False)


def serve_until_interrupted(app: gr.Blocks) -> None:
    """Requests run side by side, and small models gain little from more threads each, so each gets half of them."""
    threads = torch.get_num_threads()
    with ExitStack() as undo:
        undo.callback(torch.set_num_threads, threads)
        torch.set_num_threads(max(1, threads // 2))
        if threading.current_thread() is threading.main_thread():  # no other thread may handle signals
            # A host ends a server with SIGTERM. Taken as Ctrl-C, it lets us delete the visitors' files.
            undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        app.block_thread()


def needs_a_public_link() -> bool:
    """Where Gradio would open one by itself: a browser cannot reach the machine of a hosted notebook."""
    is_hosted = gr.utils.colab_check() or gr.utils.is_hosted_notebook()
    return is_hosted or os.environ.get("GRADIO_SHARE", "").lower() == "true"


@takes_options
@with_threads_and_plugins
def launch_demo(
    models: Location | Iterable[Location] = (),
    *,
    corpus: Source | None = None,
    words: Source | None = None,
    port: int | None = None,
    block: bool = True,
    options: DemoOptions,
) -> gr.Blocks:
    """Serve the demo, on loopback unless GRADIO_SERVER_NAME says otherwise.

    `models` join the starter models, which are trained once on `corpus`, or else on a toy grammar. Correction takes
    its candidates from `words`, or else from that corpus.
    """
    locations = [models] if isinstance(models, str | os.PathLike) else list(models)
    shelf = stock_shelf(locations, corpus, words, options)
    atexit.register(shelf.close)
    app = build_app(shelf)
    share = options.share or needs_a_public_link()
    login = (GUEST, secrets.token_urlsafe(9)) if share else None
    if login:
        print(f"The public link asks for a login. Name: {login[0]}  Password: {login[1]}", flush=True)
    app.launch(
        share=share,
        auth=login,
        server_port=port,
        prevent_thread_lock=True,
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
        head=browser.HEAD,
        max_file_size=limits.RECEIVED_BYTES,
        max_threads=limits.VISITORS + 40,  # each visitor who waits for a race holds one
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
    )
    if block:
        serve_until_interrupted(app)
        shelf.close()
    return app
