"""A visitor's training: `compare` in a process of its own, which can be watched, stopped and thrown away."""

import json
import shutil
import subprocess
import tempfile
import threading
import zipfile
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

import hf_lm_course

from ..common.errors import UserError
from ..common.json_values import Json, to_json
from ..common.notes import collecting_notes
from ..formats.hub_files import model_files
from ..inference.language_model import LanguageModel
from ..training.run import read_metrics
from . import background, limits, racer
from .training_text import TrainingText


class Outcome(Enum):
    FINISHED = auto()
    STOPPED = auto()
    FAILED = auto()


class Race:
    """Each has a new folder: Windows cannot delete the last race's models while they are loaded."""

    def __init__(self, parent: Path, text: TrainingText, contenders: str, seconds: float) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.out = self.folder / racer.OUT
        self.text = text
        self.command = background.command_for(racer.__name__, contenders, str(seconds))
        self.process: subprocess.Popen[bytes] | None = None
        self.outcome: Outcome | None = None  # until it has ended
        self.lock = threading.Lock()  # so that it cannot start while it is being stopped
        (self.folder / racer.TEXT_FILE).write_text(to_json(text.documents), encoding="utf-8")

    def run(self) -> None:
        """Returns once it has ended."""
        environment = background.environment() | {"HF_LM_COURSE_CACHE": "cache"}
        exit_code = -1
        with suppress(OSError, subprocess.TimeoutExpired):  # either way, it has failed
            with self.lock:
                if self.outcome:
                    return
                self.process = subprocess.Popen(self.command, cwd=self.folder, env=environment)
            exit_code = self.process.wait(limits.RACE_SECONDS)
        self.kill()
        self.outcome = {0: Outcome.FINISHED, racer.STOPPED: Outcome.STOPPED}.get(exit_code, Outcome.FAILED)

    def stop(self) -> None:
        """Ask it to save what it has learnt so far, and to end. If it is still waiting, it will never start."""
        with self.lock:
            if self.process is None:
                self.outcome = Outcome.STOPPED
            elif self.outcome is None:
                (self.folder / racer.STOP_FILE).touch()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def delete(self) -> None:
        """What cannot be deleted yet goes when the visitor leaves."""
        self.stop()
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def loss_curves(self) -> dict[str, list[tuple[float, float]]]:
        """The (seconds, loss) points of each contender."""
        curves = {}
        for file in sorted(self.out.glob("*/metrics.jsonl")):
            entries = read_metrics(file.parent)
            curves[file.parent.name] = [(entry["seconds"], entry["loss"]) for entry in entries if "loss" in entry]
        return curves

    def ranking(self) -> list[Json]:
        """Only a finished race has one."""
        file = self.out / "results.json"
        return json.loads(file.read_text(encoding="utf-8")) if self.outcome is Outcome.FINISHED else []

    def error(self) -> str | None:
        """In the language in which it was entered, if it failed for a reason that it could give."""
        file = self.folder / racer.ERROR_FILE
        return file.read_text(encoding="utf-8") if file.exists() else None

    def load_models(self) -> list[LanguageModel]:
        models = []
        for config in sorted(self.out.glob("*/config.json")):
            # Nothing is heard of a model that was stopped or never saved whole: the page says how many she has.
            with collecting_notes(), suppress(UserError):
                loaded = hf_lm_course.load(config.parent, device="cpu")
                loaded.name = config.parent.name
                models.append(loaded)
        return models

    def zip_model(self, loaded: LanguageModel, downloads: Path) -> Path:
        downloads.mkdir(parents=True, exist_ok=True)
        path = downloads / f"{loaded.name}.zip"
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in model_files(self.out / loaded.name, loaded).items():
                data = content.read_bytes() if isinstance(content, Path) else content
                archive.writestr(f"{loaded.name}/{name}", data)
        return path


class Track:
    """Races run one at a time, in the order in which they were entered."""

    def __init__(self) -> None:
        self.races: list[Race] = []
        self.last_runner: threading.Thread | None = None
        self.lock = threading.Lock()

    def enter(self, race: Race) -> None:
        def run_after(runner: threading.Thread | None) -> None:
            if runner:
                runner.join()
            race.run()

        with self.lock:
            self.races = [*self.unfinished(), race]
            self.last_runner = threading.Thread(target=run_after, args=[self.last_runner], daemon=True)
            self.last_runner.start()

    def unfinished(self) -> list[Race]:
        return [race for race in self.races if race.outcome is None]

    def races_before(self, race: Race) -> int:
        unfinished = self.unfinished()
        return unfinished.index(race) if race in unfinished else 0
