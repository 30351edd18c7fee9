"""The models on offer: the owner's, for all to use, and each visitor's own."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Container
from itertools import count
from pathlib import Path

from gradio.utils import get_upload_folder

from ..applications.correction.word_list import WordList
from ..corpus import Corpus
from ..language import Message
from . import limits
from .needs import Need
from .offers import KNOWN_CORPORA, Offer, Standing
from .race import Outcome, Race, Track
from .training_text import Upload

OWN_READING = Message("has read only your training text.")


def free_name(name: str, taken: Container[str]) -> str:
    """`rnn`, or else `rnn (2)`, and so on."""
    if name not in taken:
        return name
    numbered = (f"{name} ({number})" for number in count(2))
    return next(candidate for candidate in numbered if candidate not in taken)


class Visitor:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="hf-lm-visitor-"))  # never served
        self.downloads = Path(get_upload_folder(), secrets.token_hex(16))  # served, under a name that cannot be guessed
        self.upload: Upload | None = None
        self.offers: dict[str, Offer] = {}
        self.zip_files: list[Path] = []
        self.races: list[Race] = []  # the latest, and those whose models she still has
        self.last_seen = time.monotonic()

    @property
    def is_racing(self) -> bool:
        return any(race.outcome is None for race in self.races)

    def collect(self, race: Race) -> list[str]:
        """Take the models of a race, and return their names. Only a finished race takes the place of earlier ones."""
        models = [] if race.outcome is Outcome.FAILED else race.load_models()
        if race.outcome is Outcome.FINISHED:
            self.forget([earlier for earlier in self.races if earlier is not race])

        names = []
        reading = KNOWN_CORPORA.get(race.text_name, OWN_READING)
        room = limits.OWN_MODELS - len(self.offers)
        for loaded in models[:room]:
            self.zip_files.append(race.zip_model(loaded, self.downloads / race.folder.name))
            loaded.name = free_name(f"★ {loaded.name}", self.offers)
            self.offers = self.offers | {loaded.name: Offer(loaded, reading, Standing.VISITORS)}
            names.append(loaded.name)
        if not names:
            self.races.remove(race)
            race.delete()
        return names

    def forget(self, races: list[Race]) -> None:
        """Drop all her models, and the races that they came from."""
        self.offers = {}  # first, as a loaded model may hold its file open
        self.zip_files = []
        shutil.rmtree(self.downloads, ignore_errors=True)
        self.races = [race for race in self.races if race not in races]
        for race in races:
            race.delete()

    def leave(self) -> None:
        self.forget(self.races)
        shutil.rmtree(self.folder, ignore_errors=True)


class Shelf:
    """A session is Gradio's name for one open page. With None for a session, only the owner's models are offered."""

    def __init__(self, offers: dict[str, Offer], corpus: Corpus, words: WordList | None) -> None:
        self.offers = offers
        self.corpus = corpus  # the starters'
        self.words = words
        self.visitors: dict[str | None, Visitor] = {}
        self.track = Track()

    def own_offers(self, session: str | None) -> dict[str, Offer]:
        self.dismiss_idle()
        return self.visitor(session).offers if session in self.visitors else {}

    def offered(self, session: str | None, need: Need) -> dict[str, Offer]:
        offers = self.offers | self.own_offers(session)
        return {name: offer for name, offer in offers.items() if need.met_by(offer.loaded)}

    def best(self, session: str | None, need: Need) -> str | None:
        """The name on which a picker opens."""
        offers = self.offered(session, need)
        return max(offers, key=lambda name: (offers[name].standing, need.merit(offers[name].loaded)), default=None)

    def visitor(self, session: str | None) -> Visitor:
        if session not in self.visitors:
            self.visitors[session] = Visitor()
        visitor = self.visitors[session]
        visitor.last_seen = time.monotonic()
        return visitor

    def dismiss(self, session: str | None) -> None:
        visitor = self.visitors.pop(session, None)
        if visitor:
            visitor.leave()

    def dismiss_idle(self) -> None:
        for session, visitor in list(self.visitors.items()):
            if time.monotonic() - visitor.last_seen > limits.IDLE_SECONDS:
                self.dismiss(session)

    def close(self) -> None:
        for session in list(self.visitors):
            self.dismiss(session)
