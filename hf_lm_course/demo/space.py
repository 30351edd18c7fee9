"""`space`: assemble the demo as a Hugging Face Space, and publish it."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import SpaceHardware

from ..applications.correction.word_list import WordList
from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import PRETRAINED, Location, public_name
from ..common.notes import inform, warn
from ..corpus import Corpus, Source, read_corpus
from ..corpus.named import is_named, look_up
from ..corpus.samples import SAMPLES
from ..corpus.sources import HUB_DATASET
from ..formats.hub import Destination, check_can_push, is_public, upload
from ..formats.hub_files import Files, is_model_file, model_files
from ..inference.loading import load_model
from ..language import Message
from ..options import DemoOptions, LoadOptions
from ..storage.cache import cache_folder
from ..storage.outputs import output_folder
from ..storage.ownership import RUN_RECORD, SPACE_FILES
from .space_files import APP, README, REQUIREMENTS
from .starters import FRENCH_CORPUS, Starter, starters_for
from .stock import starters_corpus
from .trainer import train_starter

PACKAGE = Path(__file__).parents[1]
PACKAGE_SUFFIXES = (".py", ".pyi", ".toml", ".css", ".js", ".md", ".lua")
CACHE = "cache"  # the folder in which the app looks for its starter models
ZERO_GPU = SpaceHardware.ZERO_A10G  # the Hub's name for ZeroGPU, whichever card is behind it


@dataclass
class Space:
    path: str
    url: str | None


def make_space(
    models: Location | Iterable[Location] = (),
    *,
    out: Location,
    corpus: str | None = None,
    pretrained: bool = True,
    no_starters: bool = False,
    words: Source | None = None,
    push: str | None = None,
    public: bool = False,
    private: bool = False,
    zero_gpu: bool = False,
    trust_remote_code: bool = False,
    overwrite: bool = False,
) -> Space:
    """Write the Space to `out`, and publish it if `push` names a repository. That is private unless `public`.

    Local models are copied in, and Hub ids only named. Of `words`, only the list of its words goes, not its text.
    The starter models are copied in too, once those that are missing have been trained here, `corpus`'s among them.
    With `zero_gpu`, a new Space is created on ZeroGPU. With `trust_remote_code`, the models' own code runs, both here
    and in the Space.
    """
    locations = [models] if isinstance(models, str | os.PathLike) else list(models)
    folder = Path(out)
    if corpus:
        _require_public(corpus)
    settings: Json = {"pretrained": pretrained, "no_starters": no_starters}
    destination = check_can_push(Destination(push, is_public(public, private), overwrite, "space")) if push else None

    inputs = [locations, words, PACKAGE]
    with output_folder(folder, inputs=inputs, overwrite=overwrite, names=["README.md", *SPACE_FILES]) as scratch:
        files = _assemble(locations, corpus, words, settings, trust_remote_code)
        _write(files, scratch)
    if destination is None:
        return Space(str(folder), None)

    published = upload(
        destination,
        {name: folder / name for name in files},
        is_ours=_is_space_file,
        again=Message("the same command with --overwrite"),
        hardware=ZERO_GPU if zero_gpu else None,
    )
    return Space(str(folder), published.url)


def _require_public(corpus: str) -> None:
    """An n-gram gives its text away."""
    if is_named(corpus):
        look_up(corpus)
    elif os.path.exists(corpus) or not (corpus in SAMPLES or HUB_DATASET.fullmatch(corpus)):
        raise UserError(
            "A Space gives its corpus away, so --corpus takes a name such as {french_corpus} or a Hub dataset, "
            "not {corpus}. For a text of your own, train models on it and name those.",
            french_corpus=FRENCH_CORPUS,
            corpus=corpus,
        )


def _assemble(
    locations: list[Location], corpus: str | None, words: Source | None, settings: Json, trust_remote_code: bool
) -> Files:
    # The builder installs requirements.txt before it copies the Space, so the package travels as a folder.
    files: Files = {}
    for source in sorted(PACKAGE.rglob("*")):
        if source.suffix in PACKAGE_SUFFIXES or source.parent.parent == PRETRAINED:
            files[f"{PACKAGE.name}/{source.relative_to(PACKAGE).as_posix()}"] = source

    if not settings["no_starters"]:
        documents = starters_corpus(corpus, DemoOptions())
        for starter in _trained(starters_for(documents)):
            if isinstance(documents, Corpus) and documents.fingerprint.startswith(starter.group):
                locations = [*locations, starter.folder]  # so the Space needs no corpus to find it
            else:
                files |= _cached_files(starter)
        if isinstance(documents, Corpus):
            words = words or documents
        elif documents:
            settings = settings | {"corpus": documents}

    names: list[str] = []
    for location in locations:
        loaded = load_model(location, LoadOptions(device="cpu", trust_remote_code=trust_remote_code))
        is_local = Path(location).is_dir()
        name = f"models/{public_name(location)}" if is_local else str(location)
        if name in names:
            raise UserError(
                "Two models are named {location}. Rename one of the folders.", location=public_name(location)
            )
        names.append(name)
        if is_local:
            files |= {f"{name}/{file}": content for file, content in model_files(Path(location), loaded).items()}

    settings = {"models": names, "words": None} | settings
    if words:
        files["words.txt"] = _word_list(words).encode()
        settings["words"] = "words.txt"
    if trust_remote_code:
        settings["trust_remote_code"] = True
    # They are uploaded in this order. The first marks the repository as ours, and the last lets the Space start.
    starting = {"README.md": README.encode(), "requirements.txt": REQUIREMENTS.encode(), "app.py": APP.encode()}
    return {"space.json": json.dumps(settings).encode()} | files | starting


def _trained(starters: list[Starter]) -> Iterator[Starter]:
    """A Space loses its disk whenever it sleeps, and would train them again on each waking."""
    for starter in starters:
        try:
            if not starter.is_trained:
                inform("Training a starter model, once: {title}.", title=starter.listing.title)
                train_starter(starter, device=None)
        except UserError as error:
            warn("The demo goes on without {title}. {reason}", title=starter.listing.title, reason=error.message)
        else:
            yield starter


def _cached_files(starter: Starter) -> Files:
    """Without its copy of the code, which the package has."""
    paths = [file for file in starter.folder.iterdir() if is_model_file(file.name) and file.suffix != ".py"]
    paths.append(starter.folder / RUN_RECORD)
    return {f"{CACHE}/{path.relative_to(cache_folder()).as_posix()}": path for path in paths}


def _word_list(words: Source) -> str:
    """Each word as many times as its count has bits, which keeps their rough order of frequency."""
    counts = WordList(read_corpus(words)).counts
    return "".join(f"{word} " * count.bit_length() + "\n" for word, count in counts.most_common())


def _write(files: Files, folder: Path) -> None:
    for name, content in files.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, target)
        else:
            target.write_bytes(content)


def _is_space_file(name: str) -> bool:
    """Whether `space` could have put a file of this name in a repository."""
    parts = name.split("/")
    if parts[0] == "models" and len(parts) == 3:
        return is_model_file(parts[2])
    return parts[0] == PACKAGE.name or name.startswith(f"{CACHE}/starters/") or name in SPACE_FILES
