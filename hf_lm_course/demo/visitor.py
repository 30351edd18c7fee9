"""What the server keeps for one visitor: her file, her race and her models."""

import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Container
from itertools import count
from pathlib import Path

from gradio.utils import get_upload_folder

from ..common.errors import UserError
from ..inference.chat import Conversation
from ..language import Message
from . import limits
from .offers import Listing, Offer, Standing
from .race import Outcome, Race
from .training_text import TrainingText, Upload

OWN_LIMITS = Message("It has read only your training text, for a few seconds.")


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
        self.conversation: Conversation | None = None
        self.offers: dict[str, Offer] = {}
        self.zip_files: list[Path] = []
        self.races: list[Race] = []  # the latest, and those whose models she still has
        self.gained: dict[Race, int] = {}  # how many models each gave her, once they were collected
        self.refusal = ""  # why her last press of Start began no race
        self.last_seen = time.monotonic()
        self.lock = threading.Lock()  # she may have two pages open

    @property
    def is_racing(self) -> bool:
        return any(race.outcome is None for race in self.races)

    def new_race(self, text: TrainingText, contenders: str, seconds: float) -> Race:
        with self.lock:
            if self.is_racing:
                raise UserError("Your last race has not ended yet.")
            self.races.append(Race(self.folder, text, contenders, seconds))
            return self.races[-1]

    def collect(self) -> None:
        """Take the models of a race that has ended. Only a finished race takes the place of earlier ones."""
        with self.lock:
            if not self.races or self.is_racing or self.races[-1] in self.gained:
                return
            race = self.races[-1]
            self.refusal = ""
            models = [] if race.outcome is Outcome.FAILED else race.load_models()
            if race.outcome is Outcome.FINISHED:
                self._forget_models()
            self._delete([each for each in self.races[:-1] if not self.gained.get(each)])

            kept = models[: limits.OWN_MODELS - len(self.offers)]
            for loaded in kept:
                self.zip_files.append(race.zip_model(loaded, self.downloads / race.folder.name))
                loaded.name = free_name(f"★ {loaded.name}", self.offers)
                listing = Listing(loaded.name, OWN_LIMITS, Standing.VISITORS)
                self.offers = self.offers | {loaded.name: Offer(loaded, listing)}
            self.gained[race] = len(kept)

    def _forget_models(self) -> None:
        self.offers = {}
        self.zip_files = []
        self.gained = {}
        shutil.rmtree(self.downloads, ignore_errors=True)

    def _delete(self, races: list[Race]) -> None:
        self.races = [race for race in self.races if race not in races]
        for race in races:
            self.gained.pop(race, None)
            race.delete()

    def leave(self) -> None:
        with self.lock:
            self._forget_models()  # first, as a loaded model may hold its file open
            self._delete(self.races)
            shutil.rmtree(self.folder, ignore_errors=True)
