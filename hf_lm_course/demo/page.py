"""What the tabs are built from: screens, controls in two languages, model pickers, and panels.

Only a panel's button asks the server for its picture. page.js presses it whenever the panel is in view and out of date.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import gradio as gr
from gradio.blocks import Block
from gradio.components import Component
from gradio.events import Dependency

from ..common.json_values import Json
from ..drawing import draw
from ..inference.language_model import LanguageModel
from ..language import Message, say, speaking
from . import limits
from .chapters import links_to
from .needs import Need
from .panel import Panel, Show, checked
from .shelf import Shelf
from .visit import Visit

Wording = Callable[[], object]  # gives a property in the reader's language
Pace = Literal["quick", "slow", "writing", "chat"]
WORKERS: dict[Pace, int] = {"quick": 3, "slow": 2, "writing": 2, "chat": 1}  # each has its own queue
TYPING_PAUSE = 700  # milliseconds. A request for each key would swamp a classroom's server
SLIDING_PAUSE = 100


@dataclass
class Parts:
    """A list of a model's own parts, such as its layers."""

    picker: gr.Dropdown
    names_of: Callable[[LanguageModel], list[str]]


@dataclass
class Question:
    name: str
    panel: Panel
    button: gr.Button
    pace: Pace
    under: Callable[[], None] | None  # builds what stands under its picture


def _worded(wordings: dict[str, Wording]) -> dict[str, object]:
    return {name: wording() for name, wording in wordings.items()}


def _still_there(control: gr.Dropdown, value: Any, names: list[str]) -> object:
    """What she had chosen among another model's parts, as far as this one has them."""
    if control.multiselect:
        return [name for name in checked(control, value) if name in names]
    return value if value in names else control.value


class Page:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.sender = gr.JSON(visible=False)  # page.js fills it in, for each request
        self.translated: dict[Block, dict[str, Wording]] = {}  # the properties that follow the language
        self.pickers: dict[gr.Dropdown, Need] = {}
        self.parts: dict[gr.Dropdown, Parts] = {}
        self.remembered: dict[Component, str] = {}  # the controls whose values her browser keeps, and under which key
        self.questions: list[Question] = []  # those of the screen that is being built

    def make(self, component: type[Block], **properties: object) -> Any:
        """A component. A property that is a message, or a function of no argument, follows the reader's language."""
        wordings: dict[str, Wording] = {name: value for name, value in properties.items() if callable(value)}
        for name, value in properties.items():
            if isinstance(value, Message):
                wordings[name] = partial(say, value)
        with speaking("en"):
            made = component(**(properties | _worded(wordings)))
        if wordings:
            self.translated[made] = wordings
        return made

    def html(self, wording: Wording, css_class: str) -> None:
        self.make(
            gr.HTML, value=wording, elem_classes=css_class, padding=False, js_on_load=None, apply_default_css=False
        )

    @contextmanager
    def screen(self, title: Message, explanation: Message, chapters: Sequence[str] = ()) -> Iterator[None]:
        """The controls that are made in this block, with their panels' pictures beside them."""

        def heading() -> str:
            return f"<h2>{draw.text(say(title))}</h2>{draw.paragraph(say(explanation))}"

        with gr.Row(elem_classes="screen"):
            with gr.Column(scale=0, min_width=300, elem_classes="controls"):
                self.html(heading, "intro")
                yield
                self.html(partial(links_to, chapters), "chapters")
            with gr.Column(min_width=300, elem_classes="answers"):
                for question in self.questions:
                    self._connect(question)
        self.questions = []

    @contextmanager
    def tab(self, name: Message, title: Message, explanation: Message, *chapters: str) -> Iterator[None]:
        """One screen among several."""
        with self.make(gr.Tab, label=name, id=str(name)), self.screen(title, explanation, chapters):
            yield

    def textbox(self, label: Message, value: str, lines: int = 1) -> gr.Textbox:
        most = limits.TEXT_CHARACTERS
        return self.make(gr.Textbox, label=label, value=value, max_length=most, lines=lines, max_lines=8)

    def slider(self, label: Message, low: float, high: float, value: float, step: float = 1) -> gr.Slider:
        return self.make(gr.Slider, label=label, value=value, minimum=low, maximum=high, step=step, buttons=[])

    def radio(self, label: Message, choices: dict[str, Message], value: str) -> gr.Radio:
        """`choices` gives each value its name."""

        def named() -> list[tuple[str, str]]:
            return [(say(name), choice) for choice, name in choices.items()]

        return self.make(gr.Radio, label=label, choices=named, value=value)

    def picker(self, need: Need, label: Message | None = None) -> gr.Dropdown:
        picker = self.make(gr.Dropdown, label=label or Message("Model"), choices=[], value=None, filterable=False)
        self.pickers[picker] = need
        return picker

    def list_of_parts(self, label: Message, parts: Parts, several: bool = False) -> gr.Dropdown:
        first = [] if several else "1"
        made = self.make(
            gr.Dropdown, label=label, choices=["1"], value=first, multiselect=several, filterable=several, min_width=100
        )
        self.parts[made] = parts
        return made

    def panel(
        self,
        show: Show,
        controls: Sequence[Component],
        button: Message | None = None,
        pace: Pace = "quick",
        is_repeatable: bool = True,
        under: Callable[[], None] | None = None,
    ) -> None:
        """Draw show(visit, *controls), when it comes into view and whenever a control changes."""
        name = show.__name__
        look = {"value": button, "variant": "primary"} if button else {"value": "", "elem_classes": "unseen"}
        made = self.make(gr.Button, elem_id=f"ask-{name}", **look)
        self.questions.append(Question(name, Panel(show, self.shelf, controls, is_repeatable), made, pace, under))
        for control in controls:
            self.remember(control, f"{name}.{control.label}")
            pause = TYPING_PAUSE if isinstance(control, gr.Textbox) and control.label else SLIDING_PAUSE
            control.change(None, js=f"() => lm.outdate('{name}', {pause})")
            if isinstance(control, gr.Textbox):
                control.submit(None, js=f"() => lm.outdate('{name}')")

    def remember(self, control: Component, key: str) -> None:
        """A picker that she has never touched is left free to turn to a better model."""
        if control not in self.remembered:
            self.remembered[control] = key
            event = control.input if control in self.pickers else control.change
            has_parts = any(parts.picker is control for parts in self.parts.values())
            then = "; lm.synchronise()" if has_parts else ""
            event(None, control, js=f"value => {{ lm.remember({json.dumps(key)}, value){then} }}")

    def _connect(self, question: Question) -> None:
        panel = question.panel
        output = gr.HTML(elem_id=question.name, elem_classes="answer", padding=False, js_on_load=None)
        asked = question.button.click(
            panel.respond if panel.streams else panel.respond_once,
            [self.sender, *panel.controls],
            output,
            js=f"(_, ...values) => [lm.asking('{question.name}'), ...values.slice(0, {len(panel.controls)})]",
            preprocess=False,
            api_name=question.name,
            trigger_mode="always_last",
            show_progress="hidden",
            concurrency_id=question.pace,
            concurrency_limit=WORKERS[question.pace],
        )
        asked.failure(None, js=f"() => lm.retry('{question.name}')")
        if question.under:
            question.under()

    def act(
        self, event: Callable[..., Dependency], action: Callable[..., None], controls: list[Component]
    ) -> Dependency:
        """Run action(visit, *controls), which changes what the server keeps for her, and draws nothing."""

        def run(sender: Json, *values: object) -> None:
            visit = Visit.of(self.shelf, sender)
            with visit.listening():
                action(visit, *map(checked, controls, values))

        return event(
            run,
            [self.sender, *controls],
            js="(_, ...values) => [lm.sender(), ...values]",
            preprocess=any(isinstance(control, gr.UploadButton) for control in controls),  # Gradio checks a file's path
            queue=False,
            api_name=action.__name__,
            show_progress="hidden",
        )

    def synchronise(self, sender: Json, *values: Any) -> dict[Block, object]:
        """Put the page in her language, with the models that she may use, and with their parts."""
        visit = Visit.of(self.shelf, sender)
        chosen = dict(zip([*self.pickers, *self.parts], values, strict=True))
        with visit.listening():
            updates = {component: _worded(wordings) for component, wordings in self.translated.items()}
            models: dict[gr.Dropdown, LanguageModel] = {}
            for picker, need in self.pickers.items():
                offered = self.shelf.offered(visit.token, need)
                name = str(chosen[picker]) if str(chosen[picker]) in offered else next(iter(offered), None)
                titles = [(say("{title}", title=offer.listing.title), each) for each, offer in offered.items()]
                updates[picker] |= {"choices": titles, "value": name}
                if name:
                    models[picker] = offered[name].loaded
        for control, parts in self.parts.items():
            names = parts.names_of(models[parts.picker]) if parts.picker in models else []
            updates[control] |= {"choices": names, "value": _still_there(control, chosen[control], names)}
        return {component: gr.update(**update) for component, update in updates.items()}

    def finish(self, blocks: gr.Blocks) -> None:
        """On loading, her browser puts back what she had typed. The server then brings the rest up to date."""
        restored = {control: key for control, key in self.remembered.items() if control not in self.pickers}
        restore = f"(...values) => lm.restore({json.dumps(list(restored.values()))}, values)"
        blocks.load(None, list(restored), list(restored), js=restore).then(None, js="() => lm.start()")

        lists = [*self.pickers, *self.parts]
        keys = json.dumps([self.remembered[control] for control in lists])
        button = gr.Button("", elem_id="synchronise", elem_classes="unseen")
        button.click(
            self.synchronise,
            [self.sender, *lists],
            list(self.translated),
            js=f"() => [lm.sender(), ...{keys}.map(lm.recall)]",
            preprocess=False,
            queue=False,
            api_name="synchronise",
            trigger_mode="always_last",
            show_progress="hidden",
        ).then(None, js="() => lm.synchronised()")
