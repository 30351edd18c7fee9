"""The models on offer: the owner's, for all to use, and each visitor's own."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gradio.utils import get_upload_folder

from ..inference.loading import LanguageModel
from ..tasks.word_list import WordList
from . import limits


@dataclass(frozen=True)
class Need:
    """What a panel needs of a model, and the command that makes one."""

    met_by: Callable[[LanguageModel], bool]
    command: str


def task_of(loaded: LanguageModel) -> str | None:
    return getattr(loaded.model.config, "finetuned_for", None)


_TRAIN, _TUNE = "hf-lm train CORPUS --out DIR --model", "hf-lm finetune MODEL DATA --out DIR --task"
CAUSAL = Need(lambda m: m.kind == "causal" and task_of(m) != "complete", f"{_TRAIN} causal")
MASKED = Need(lambda m: m.kind == "masked", f"{_TRAIN} masked")
SCORER = Need(lambda m: CAUSAL.met_by(m) or MASKED.met_by(m), CAUSAL.command)
NGRAM = Need(lambda m: m.family == "ngram", f"{_TRAIN} ngram")
VECTORS = Need(lambda m: m.family != "ngram", f"{_TRAIN} word2vec")
TRANSFORMER = Need(lambda m: hasattr(m.model.config, "num_attention_heads"), CAUSAL.command)
TAGGER = Need(lambda m: type(m.model).__name__.endswith("ForTokenClassification"), f"{_TUNE} tag")
TRANSLATOR = Need(lambda m: task_of(m) == "complete", f"{_TUNE} complete")
# Our tokenizers all have a template, so for our own models only fine-tuning shows that they can chat.
CHATTER = Need(
    lambda m: (
        task_of(m) == "chat" or (CAUSAL.met_by(m) and m.tokenizer.chat_template and not hasattr(m.tokenizer, "kind"))
    ),
    f"{_TUNE} chat",
)


@dataclass
class Visitor:
    """`downloads` lies where Gradio serves files from, under a name that cannot be guessed; `folder` is never
    served.
    """

    folder: Path = field(default_factory=lambda: Path(tempfile.mkdtemp(prefix="hf-lm-visitor-")))
    downloads: Path = field(default_factory=lambda: Path(get_upload_folder(), os.urandom(16).hex()))
    models: dict[str, LanguageModel] = field(default_factory=dict)
    process: subprocess.Popen[bytes] | None = None
    seen: float = field(default_factory=time.monotonic)

    @property
    def is_training(self) -> bool:
        return self.process is not None and self.process.poll() is None


class Shelf:
    def __init__(self, models: dict[str, LanguageModel], words: WordList | None) -> None:
        self.models, self.words = models, words
        self.visitors: dict[str | None, Visitor] = {}

    def offered(self, session: str | None, need: Need) -> dict[str, LanguageModel]:
        for idle in [
            name
            for name, visitor in list(self.visitors.items())
            if time.monotonic() - visitor.seen > limits.IDLE_SECONDS
        ]:
            self.dismiss(idle)
        own = self.visitor(session).models if session in self.visitors else {}
        return {name: loaded for name, loaded in (self.models | own).items() if need.met_by(loaded)}

    def visitor(self, session: str | None) -> Visitor:
        if session not in self.visitors:
            self.visitors[session] = Visitor()
        self.visitors[session].seen = time.monotonic()
        return self.visitors[session]

    def dismiss(self, session: str | None) -> None:
        if visitor := self.visitors.pop(session, None):
            if visitor.process:
                visitor.process.kill()
                visitor.process.wait()
            for folder in (visitor.folder, visitor.downloads):
                shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        for session in list(self.visitors):
            self.dismiss(session)
