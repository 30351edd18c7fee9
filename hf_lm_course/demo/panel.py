"""From a panel's function to what the server answers: in the visitor's language, with notices in place of errors."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import gradio as gr

from ..common.errors import UserError
from ..drawing import draw
from ..language import say
from .needs import Need
from .shelf import Shelf
from .visit import Visit, check_length

Show = Callable[..., str | Iterator[str]]


def line_on(visit: Visit, need: Need, name: str) -> str:
    """What a model has read."""
    return draw.paragraph(f"{name} {say(visit.offer(need, name).reading)}", "caption reading")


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
        yield str(draw.Picture.of(visit.framed(picture)))


@dataclass
class Panel:
    show: Show  # show(visit, *values) draws it, and may yield as it goes
    shelf: Shelf
    example: list[object] | None  # the values that it opens on, unless chance decides what it draws
    described: dict[int, Need]  # which of the values name a model whose line it shows
    drawn_examples: dict[str, str] = field(default_factory=dict)  # by language

    @property
    def streams(self) -> bool:
        return inspect.isgeneratorfunction(self.show)

    def pictures(self, visit: Visit, values: Sequence[object]) -> Iterator[str]:
        for value in values:
            check_length(value)
        lines = "".join(line_on(visit, need, str(values[place])) for place, need in self.described.items())
        drawn = self.show(visit, *values)
        for picture in [drawn] if isinstance(drawn, str) else drawn:
            yield picture + lines

    def respond(self, request: gr.Request, language: str, *values: object) -> Iterator[str]:
        """A whole class opens each tab on the same example, so that one is drawn only once."""
        visit = Visit(self.shelf, request.session_hash, language)
        is_example = list(values) == self.example and not self.shelf.own_offers(visit.session)
        if is_example and language in self.drawn_examples:
            yield self.drawn_examples[language]
            return

        filled = ["" if value is None else value for value in values]
        for frame in frames(visit, self.pictures(visit, filled)):
            yield frame
        if is_example:
            self.drawn_examples[language] = frame

    def respond_once(self, request: gr.Request, language: str, *values: object) -> str:
        [frame] = self.respond(request, language, *values)
        return frame
