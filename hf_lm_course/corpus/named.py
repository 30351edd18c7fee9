"""Real corpora by name: `corpus:french@test` is downloaded once, checked, and from then on is a file like any other."""

import functools
import hashlib
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ..common.errors import UserError, did_you_mean
from ..common.locations import Location
from ..common.notes import inform
from ..common.results import ResultList
from ..common.terminal import progress_bar
from ..language import Message
from ..options.corpus import Unit
from ..storage.writing import writing
from .downloads import PinnedFile, corpora_folder
from .preparation import PREPARATIONS
from .sums import names_sums, sums_file

PREFIX = "corpus:"
MENTION = re.compile(r"corpus:([\w-]+)")


@dataclass(frozen=True)
class NamedCorpus:
    """An entry of manifest.toml."""

    name: str
    content: str
    licence: str
    credit: str
    source: str  # owner/repository/commit/folder/
    splits: dict[str, dict[str, str]]  # split -> file -> hash
    preparation: str
    suffix: str  # of the prepared file, which tells its readers what it holds
    sample_by: Unit = "line"  # what one document is, unless the user says otherwise
    pretokenized: bool = False  # if so, its minimal pairs are written as prose before they are scored

    @property
    def default_split(self) -> str:
        return next(iter(self.splits))

    def files(self, split: str) -> list[PinnedFile]:
        return [PinnedFile(self.source + name, known_hash) for name, known_hash in self.splits[split].items()]

    def path(self, split: str) -> Path:
        """Where a split lies once it is prepared. If the manifest ever pins other files, that is another folder."""
        version = hashlib.sha256(repr([self.splits, self.preparation]).encode()).hexdigest()[:8]
        return corpora_folder() / f"{self.name}-{version}" / f"{self.name}-{split}{self.suffix}"


@functools.cache
def manifest() -> dict[str, NamedCorpus]:
    entries = tomllib.loads(Path(__file__).with_name("manifest.toml").read_text(encoding="utf-8"))
    return {name: NamedCorpus(name, **entry) for name, entry in entries.items()}


class Corpora(ResultList[NamedCorpus]):
    """In the order of the manifest."""


def corpora() -> Corpora:
    """The corpora that can be named as `corpus:NAME` or `corpus:NAME@SPLIT`, wherever a file is taken."""
    return Corpora(manifest().values())


def is_named(location: object) -> bool:
    if not isinstance(location, str | os.PathLike):
        return False
    is_spelt_as_one = re.fullmatch(rf"{PREFIX}[\w@/:-]*", os.fspath(location))
    return bool(is_spelt_as_one) and not os.path.exists(location)


def mentioned_in(text: str) -> list[NamedCorpus]:
    """The named corpora that a text speaks of, so that a model card can credit them."""
    return [manifest()[name] for name in dict.fromkeys(MENTION.findall(text)) if name in manifest()]


def corpus_file(name: str) -> Path:
    """Download a named corpus, such as `corpus:french@test`, and give the path of its file, for any other tool."""
    if names_sums(name):
        return sums_file(name)
    look_up(name)  # which refuses an unknown one
    return local_path(PREFIX + name.removeprefix(PREFIX))


def local_path(location: Location) -> Path:
    """The file that a name stands for, downloaded or written if need be. Any other location is a path already."""
    if names_sums(location):
        return sums_file(os.fspath(location))
    if not is_named(location):
        return Path(location)
    corpus, split = look_up(os.fspath(location))
    path = corpus.path(split)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / ".lock"):  # of several processes, one downloads while the others wait
            if not path.exists():
                _prepare(corpus, split)
    return path


def look_up(location: str) -> tuple[NamedCorpus, str]:
    name, _, split = location.removeprefix(PREFIX).partition("@")
    if name not in manifest():
        hint = did_you_mean(PREFIX + name, [PREFIX + known for known in manifest()])
        raise UserError(
            "There is no {prefix}{name}.{hint} `hf-lm corpora` lists them, and a split follows an @.",
            prefix=PREFIX,
            name=name,
            hint=hint,
        )
    corpus = manifest()[name]
    if split and split not in corpus.splits:
        raise UserError(
            "{prefix}{name} has no split {split!r}, only {splits}.",
            prefix=PREFIX,
            name=name,
            split=split,
            splits=", ".join(corpus.splits),
        )
    return corpus, split or corpus.default_split


def _prepare(corpus: NamedCorpus, split: str) -> None:
    pinned = corpus.files(split)
    inform(
        "Getting {prefix}{corpus}@{split}. {credit}. Licence: {licence}.",
        prefix=PREFIX,
        corpus=corpus.name,
        split=split,
        credit=corpus.credit,
        licence=corpus.licence,
    )
    files = []
    with progress_bar(Message("Downloading")) as update:
        for file in pinned:
            files.append(file.fetch(PREFIX + corpus.name))
            update(len(files) / len(pinned), "")
    with writing(corpus.path(split)) as prepared:
        for text in PREPARATIONS[corpus.preparation](files, split):
            prepared.write(text.encode())
