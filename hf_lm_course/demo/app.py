"""`demo`: put the tabs together, and serve them."""

import atexit
import os
import secrets
import signal
import threading
from collections.abc import Iterable
from contextlib import ExitStack

import gradio as gr
import torch

from ..common.locations import Location
from ..corpus import Source
from ..inference.compiled_writing import load_kernels
from ..machine.effects import with_threads_and_plugins
from ..options import DemoOptions, takes_options
from . import limits, look
from .chapters import add_chapter_page
from .page import Page
from .shelf import Shelf
from .stock import stock_shelf
from .tabs import apply, follow, generate, inside, probabilities, size, start, tokens, train, vectors, weaknesses

GUEST = "guest"
TABS = [
    start,
    tokens,
    probabilities,
    vectors,
    inside,
    follow,
    size,
    generate,
    apply,
    weaknesses,
    train,
]  # as in the lecture


def build_app(shelf: Shelf) -> gr.Blocks:
    with gr.Blocks(title="Language models", analytics_enabled=False, delete_cache=(600, limits.IDLE_SECONDS)) as blocks:
        page = Page(shelf)
        page.html(look.masthead, "top")
        with gr.Tabs(elem_id="lecture"):
            for module in TABS:
                with page.make(gr.Tab, label=module.TITLE, id=str(module.TITLE)):
                    module.build(page)
        page.finish(blocks)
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

    `models` join model:french and the starter models, which are trained once, in the background. A `corpus` adds
    starters of its own. Correction also knows the words of `words`, or else of that corpus.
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
        theme=look.theme(),
        head=look.head(),
        max_file_size=limits.RECEIVED_BYTES,
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
    )
    threading.Thread(target=load_kernels, daemon=True).start()  # so that no visitor waits for them
    if block:
        serve_until_interrupted(app)
        shelf.close()
    return app
