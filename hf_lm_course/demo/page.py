"""What the tabs are built from: controls in two languages, model pickers, and panels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Literal

import gradio as gr
from gradio.blocks import Block
from gradio.events import Dependency

from ..language import Message, say, speaking
from . import browser, limits
from .needs import Need
from .offers import short_name
from .panel import Panel, Show
from .shelf import Shelf
from .visit import ENGLISH, code_of

UNSEEN = {"api_visibility": "private", "show_progress": "hidden"}  # for the events that only keep the page in step
Wording = Callable[[], object]  # gives a property in the reader's language
Pace = Literal["quick", "slow", "writing", "chat"]
WORKERS: dict[Pace, int] = {"quick": 3, "slow": 2, "writing": 2, "chat": 1}  # each has its own queue


def _worded(wordings: dict[str, Wording], language: str) -> dict[str, object]:
    with speaking(code_of(language)):
        return {name: wording() for name, wording in wordings.items()}


def in_bounds(inputs: Sequence[Block]) -> str:
    """The `js` of an event with these inputs."""
    bounds = [(each.minimum, each.maximum) if isinstance(each, gr.Slider) else None for each in inputs]
    return browser.within_bounds(bounds)


def short_names(names: Iterable[str]) -> list[tuple[str, str]]:
    """A picker's choices."""
    return [(short_name(name), name) for name in names]


class Page:
    def __init__(self, blocks: gr.Blocks, shelf: Shelf, language: gr.Radio) -> None:
        self.blocks = blocks
        self.shelf = shelf
        self.language = language
        self.translated: dict[Block, dict[str, Wording]] = {}  # the properties that follow the language
        self.pickers: dict[gr.Dropdown, Need] = {}
        self.described_pickers: set[gr.Dropdown] = set()  # a model's line comes once, under its picker's first panel
        self.buttons: dict[Block, gr.Button] = {}  # the one at the end of each control's row
        self.openings: list[Callable[..., Dependency]] = []  # the events that show the tab being built
        self.model_changes: list[Dependency] = []  # the events after which a visitor has new models

    def make(self, component: type[Block], **properties: object) -> Block:
        """A component. A property that is a message, or a function of no argument, follows the reader's language."""
        wordings: dict[str, Wording] = {name: value for name, value in properties.items() if callable(value)}
        for name, value in properties.items():
            if isinstance(value, Message):
                wordings[name] = partial(say, value)
        made = component(**(properties | _worded(wordings, ENGLISH)))
        if wordings:
            self.translated[made] = wordings
        return made

    def intro(self, title: Message, notice: Message) -> None:
        self.make(gr.Markdown, value=Message("### {title}\n{notice}", title=title, notice=notice))

    @contextmanager
    def question(self, button: Message, live: bool = True) -> Iterator[None]:
        """A row of controls, which ends in a button. If it is `live`, a pause in typing presses that."""
        with gr.Row(elem_classes=["question", "live"] if live else "question") as row:
            yield
            controls = [child for child in row.children if isinstance(child, gr.Textbox | gr.Slider)]
            made = self.make(gr.Button, value=button, variant="primary", scale=0, min_width=130)
        self.buttons |= dict.fromkeys(controls, made)

    def textbox(self, label: Message, value: str, lines: int = 1) -> gr.Textbox:
        most = limits.TEXT_CHARACTERS
        return self.make(gr.Textbox, label=label, value=value, max_length=most, lines=lines, scale=2, min_width=260)

    def slider(self, label: Message, low: float, high: float, value: float, step: float = 1) -> gr.Slider:
        precision = 0 if isinstance(step, int) else None
        scale = {"minimum": low, "maximum": high, "step": step, "precision": precision}
        return self.make(gr.Slider, label=label, value=value, min_width=220, **scale)

    def radio(self, label: Message, choices: dict[str, Message], value: str) -> gr.Radio:
        """`choices` gives each value its name."""

        def named() -> list[tuple[str, str]]:
            return [(say(name), choice) for choice, name in choices.items()]

        return self.make(gr.Radio, label=label, choices=named, value=value, min_width=260)

    def picker(self, need: Need) -> gr.Dropdown:
        names = short_names(self.shelf.offered(None, need))
        best = self.shelf.best(None, need)
        picker = self.make(gr.Dropdown, label=Message("Model"), choices=names, value=best, filterable=False)
        self.pickers[picker] = need
        return picker

    def output(self, name: str) -> gr.HTML:
        return gr.HTML(elem_id=name, elem_classes="panel-output", js_on_load=None)

    def changes(self, inputs: Sequence[Block]) -> list[Callable[..., Dependency]]:
        """The events after which what depends on these inputs is drawn again."""
        events = list(self.openings)
        for component in inputs:
            events.append(component.submit if isinstance(component, gr.Textbox) else component.change)
        buttons = dict.fromkeys(self.buttons[component] for component in inputs if component in self.buttons)
        return events + [button.click for button in buttons]

    def panel(self, show: Show, inputs: Sequence[Block], pace: Pace = "quick", random: bool = False) -> None:
        """Draw show(visit, *inputs) when the tab opens, and whenever an input changes."""
        new_pickers = [each for each in inputs if each in self.pickers and each not in self.described_pickers]
        self.described_pickers.update(new_pickers)
        described = {inputs.index(picker): self.pickers[picker] for picker in new_pickers}
        example = None if random else [component.value for component in inputs]
        panel = Panel(show, self.shelf, example, described)

        gr.on(
            self.changes(inputs),
            panel.respond if panel.streams else panel.respond_once,
            [self.language, *inputs],
            self.output(show.__name__),
            js=in_bounds([self.language, *inputs]),
            api_name=show.__name__,
            trigger_mode="always_last",
            show_progress="hidden",
            concurrency_id=pace,
            concurrency_limit=WORKERS[pace],
        )

    def translate(self, language: str) -> dict[Block, object]:
        return {component: gr.update(**_worded(wordings, language)) for component, wordings in self.translated.items()}

    def refresh_pickers(self, request: gr.Request, *chosen: str | None) -> list[object]:
        """Offer the visitor's new models too. A picker keeps its choice if it can, unless it is to follow her."""
        updates = []
        for need, name in zip(self.pickers.values(), chosen, strict=True):
            names = list(self.shelf.offered(request.session_hash, need))
            if need.follows_the_visitor or name not in names:
                name = self.shelf.best(request.session_hash, need)
            updates.append(gr.update(choices=short_names(names), value=name))
        return updates
