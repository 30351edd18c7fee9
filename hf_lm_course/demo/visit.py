"""One request of a visitor: her language, her models, and the notices that go with her answer."""

import re
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import hf_lm_course

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.notes import collecting_notes
from ..drawing import draw
from ..inference.language_model import LanguageModel
from ..language import Language, say, speaking
from . import limits
from .needs import Need
from .offers import Offer
from .shelf import Shelf
from .visitor import Visitor

Written = TypeVar("Written")
TOKEN = re.compile(r"[0-9a-f]{32}")


class NoModel(Exception):
    """A panel has no model to ask, for now or for good."""

    def __init__(self, need: Need) -> None:
        self.need = need


@dataclass
class Visit:
    shelf: Shelf
    token: str | None = None
    language: Language = "en"
    question: int = 0  # how many times her page has asked this panel
    notes: list[str] = field(default_factory=list)
    is_in_doubt: bool = False  # whether the model was given a text unlike all that it has read
    will_change: bool = False  # whether her page should soon ask again
    consulted: dict[Need, Offer] = field(default_factory=dict)

    @classmethod
    def of(cls, shelf: Shelf, sender: Json) -> "Visit":
        """`sender` is what page.js sends with each request. A token that could be guessed counts for nothing."""
        token = str(sender.get("token"))
        language: Language = "fr" if sender.get("language") == "fr" else "en"
        return cls(shelf, token if TOKEN.fullmatch(token) else None, language, int(sender.get("question", 0)))

    @property
    def visitor(self) -> Visitor:
        if self.token is None:
            raise UserError("This needs the page's own script. Reload the page.")
        return self.shelf.visitor(self.token)

    def offers(self, need: Need) -> dict[str, Offer]:
        offered = self.shelf.offered(self.token, need)
        if not offered:
            raise NoModel(need)
        return offered

    def offer(self, need: Need, name: str) -> Offer:
        """With no name, the best. A name is only ever looked up here: it never reaches the disk or the Hub."""
        offered = self.offers(need)
        if name and name not in offered:
            raise UserError("That model is no longer here. Choose one from the list.")
        self.consulted[need] = offered[name or next(iter(offered))]
        return self.consulted[need]

    def model(self, need: Need, name: str, *texts: str) -> LanguageModel:
        """If every one of the `texts` that it is about to read lies outside its world, its answer is put in doubt."""
        offer = self.offer(need, name)
        verdicts = [offer.verdict(text) for text in texts if text.strip()]
        if verdicts:
            best = max(verdicts, key=lambda verdict: verdict.is_familiar)
            self.is_in_doubt = not best.is_familiar
            self.notes += best.notes
        return offer.loaded

    @contextmanager
    def listening(self) -> Iterator[None]:
        """In this block, the package speaks her language, and its notes are for her."""
        with speaking(self.language), collecting_notes() as notes:
            yield
        self.notes += notes

    def framed(self, answer: str) -> str:
        """The notices, the answer, which is faint if it is in doubt, and the limits of the models that gave it."""
        picture = "".join(map(draw.notice, dict.fromkeys(self.notes)))
        picture += draw.faint(answer) if self.is_in_doubt else answer
        with speaking(self.language):
            for listing in dict.fromkeys(offer.listing for offer in self.consulted.values()):
                picture += draw.paragraph(
                    say("{title}. {limits}", title=listing.title, limits=listing.limits), "limits"
                )
            for need in self.consulted:
                picture += self.awaiting(need)
        return picture

    def awaiting(self, need: Need) -> str:
        titles = [listing.title for listing in self.shelf.awaited(self.token, need)]
        if not titles:
            return ""
        line = say("Being made ready in the background, to appear here by itself: {title}.", title=titles[0])
        return draw.paragraph(line, "coming")

    def without_a_model(self, need: Need) -> str:
        if awaiting := self.awaiting(need):
            self.will_change = True
            return awaiting
        return draw.command(
            say("This panel needs a model that the demo has not loaded. This command brings one:"), need.command
        )


def require_few_tokens(loaded: LanguageModel, text: str) -> None:
    most = limits.ATTENTION_TOKENS
    if len(hf_lm_course.tokenize(loaded.tokenizer, text)) > most:
        raise UserError("At most {most} tokens fit here.", most=most)


def streamed(
    visit: Visit, job: Callable[..., Written], picture_of: Callable[[str], str]
) -> Generator[str, None, Written]:
    """Run job(stream=...) in a thread, and return its result. Meanwhile, yield pictures of what it has written."""
    pieces: list[str] = []

    def run() -> Written:
        with visit.listening():
            return job(stream=pieces.append)

    with ThreadPoolExecutor(max_workers=1) as pool:
        future = pool.submit(run)
        while wait([future], timeout=0.15).not_done:
            yield picture_of("".join(pieces))
    return future.result()
