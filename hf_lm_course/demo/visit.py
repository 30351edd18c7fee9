"""One request of a visitor: her language, her models, and the notices that go with her answer."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import hf_lm_course

from ..common.errors import UserError
from ..common.notes import collecting_notes
from ..drawing import draw
from ..inference.loading import LanguageModel
from ..language import Language, speaking
from . import limits
from .needs import Need
from .offers import Offer
from .shelf import Shelf

Written = TypeVar("Written")
ENGLISH = "English"
FRENCH = "Français"
LANGUAGES: dict[str, Language] = {ENGLISH: "en", FRENCH: "fr"}


def code_of(language: str | None) -> Language:
    return LANGUAGES.get(language or ENGLISH, "en")


@dataclass
class Visit:
    shelf: Shelf
    session: str | None
    language: str
    notes: list[str] = field(default_factory=list)
    is_in_doubt: bool = False  # whether the model was given a text unlike all that it has read

    def offers(self, need: Need) -> dict[str, Offer]:
        offered = self.shelf.offered(self.session, need)
        if not offered:
            raise UserError("No loaded model can do this. To get one: {command}", command=need.command)
        return offered

    def offer(self, need: Need, name: str) -> Offer:
        """A name is only ever looked up here: it never reaches the disk or the Hub."""
        offered = self.offers(need)
        if name not in offered:
            raise UserError("Choose a model from the list.")
        return offered[name]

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
        with speaking(code_of(self.language)), collecting_notes() as notes:
            yield
        self.notes += notes

    def framed(self, answer: str) -> str:
        """The notices, and under them the answer, which is faint if it is in doubt."""
        notices = "".join(map(draw.notice, dict.fromkeys(self.notes)))
        if self.is_in_doubt:
            answer = f'<div class="faint">{answer}</div>'
        return notices + answer


def check_length(value: object) -> None:
    most = limits.TEXT_CHARACTERS
    if isinstance(value, str) and len(value) > most:
        raise UserError("A text has at most {most} characters.", most=most)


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
