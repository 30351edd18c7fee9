"""From a panel's function to what the server answers: in the visitor's language, with notices in place of errors."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import gradio as gr
from gradio.components import Component

from ..common.errors import UserError
from ..common.json_values import Json
from ..drawing import draw
from .shelf import Shelf
from .visit import NoModel, Visit

Show = Callable[..., str | Iterator[str]]


def checked(control: Component, value: Any) -> Any:
    """Gradio would check a value against its session, which it forgets whenever the connection drops."""
    if isinstance(control, gr.Slider):  # on the way to 768, a visitor types nothing, then 7, then 76
        is_number = isinstance(value, int | float) and math.isfinite(value)
        held = min(max(value if is_number else 0, control.minimum), control.maximum)
        return round(held) if isinstance(control.step, int) else held
    if isinstance(control, gr.Radio):
        return value if value in [choice for _, choice in control.choices] else control.value
    if isinstance(control, gr.Dropdown) and control.multiselect:
        return list(map(str, value or []))
    text = str(value or "")
    most = getattr(control, "max_length", None)
    if most and len(text) > most:
        raise UserError("A text has at most {most} characters.", most=most)
    return text


def frames(visit: Visit, pictures: Iterator[str]) -> Iterator[str]:
    """Gradio may take each step of a generator in another thread, so each step listens anew."""
    while True:
        with visit.listening():
            try:
                picture = next(pictures)
            except StopIteration:
                return
            except UserError as error:
                picture = draw.notice(error)
            except NoModel as missing:
                picture = visit.without_a_model(missing.need)
        yield str(draw.Picture.of(visit.framed(picture)))


def stamped(visit: Visit, version: str, frame: str) -> str:
    """page.js learns from the stamp which question this answers, and whether other models are on offer."""
    again = " data-again" if visit.will_change else ""
    return f'<div class="stamp" data-question="{visit.question}" data-shelf="{version}"{again}>{frame}</div>'


@dataclass
class Panel:
    show: Show  # show(visit, *values) draws it, and may yield as it goes
    shelf: Shelf
    controls: Sequence[Component]
    is_repeatable: bool = True  # whether the same values draw the same picture for everyone
    drawn_examples: dict[str, str] = field(default_factory=dict)

    @property
    def streams(self) -> bool:
        return inspect.isgeneratorfunction(self.show)

    def pictures(self, visit: Visit, values: Sequence[object]) -> Iterator[str]:
        drawn = self.show(visit, *map(checked, self.controls, values))
        yield from [drawn] if isinstance(drawn, str) else drawn

    def is_example(self, visit: Visit, values: Sequence[object]) -> bool:
        """Whether these are the values that it opens on, with any of the owner's models."""
        usual = (
            value == control.value or (isinstance(control, gr.Dropdown) and str(value) in self.shelf.offers)
            for control, value in zip(self.controls, values, strict=True)
        )
        is_a_newcomer = visit.token is not None and not self.shelf.own_offers(visit.token)
        return self.is_repeatable and is_a_newcomer and all(usual)

    def respond(self, sender: Json, *values: object) -> Iterator[str]:
        """A whole class opens each panel on the same example, so that one is drawn only once."""
        visit = Visit.of(self.shelf, sender)
        version = self.shelf.version(visit.token)
        example = repr([visit.language, version, values]) if self.is_example(visit, values) else ""
        if example in self.drawn_examples:
            yield stamped(visit, version, self.drawn_examples[example])
            return
        for frame in frames(visit, self.pictures(visit, values)):
            yield stamped(visit, version, frame)
        if example and not visit.will_change:
            self.drawn_examples[example] = frame

    def respond_once(self, sender: Json, *values: object) -> str:
        [frame] = self.respond(sender, *values)
        return frame
