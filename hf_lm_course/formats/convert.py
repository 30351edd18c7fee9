"""`import` and `export`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import UserError
from ..common.locations import Location, public_name
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load
from ..options import ExportFormat, ImportFormat, coerce
from ..reading.text import extension
from ..storage.outputs import model_file_names, output_file, output_folder
from .architectures import ARCHITECTURES
from .arpa import read_arpa, write_arpa
from .card_metadata import Metadata
from .folder import Card, write_model
from .pretrained import stock_name, to_ours, to_stock
from .provenance import provenance_of
from .vector_files import read_vectors, write_vectors

FORMAT_OF = {".arpa": "arpa", ".lm": "arpa", ".bin": "word2vec-binary", ".vec": "word2vec", ".txt": "word2vec"}


def _write_gguf(loaded: LanguageModel, path: Path) -> None:
    from .gguf_file import write_gguf  # importing gguf takes a while

    write_gguf(loaded, path)


FILE_WRITERS: dict[str, Callable[[LanguageModel, Path], None]] = {
    "arpa": write_arpa,
    "word2vec": lambda loaded, path: write_vectors(loaded, path, binary=False),
    "word2vec-binary": lambda loaded, path: write_vectors(loaded, path, binary=True),
    "gguf": _write_gguf,
}


@dataclass
class Converted:
    path: str
    format: str


def import_model(
    source: ModelSource,
    *,
    out: Location,
    format: ImportFormat | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    trust_remote_code: bool = False,
) -> Converted:
    """Turn an ARPA file, a file of word vectors, or a GPT-2, BERT, Llama or T5 model into one of ours."""
    named_format = coerce("format", format, ImportFormat | None)
    with output_folder(out, inputs=[source], overwrite=overwrite, names=model_file_names()) as scratch:
        loaded, original, found_format = _read(source, named_format, encoding, trust_remote_code)
        settings: dict[str, object] = {"format": found_format, "vocab_size": loaded.model.config.vocab_size}
        if found_format in ARCHITECTURES:
            settings.update(ARCHITECTURES[found_format].fixed)
        origin = f"imported from {public_name(loaded.name)}, whose licence applies"
        write_model(loaded, scratch, Card(origin, {"Settings": settings}, metadata=Metadata(base=original)))
        provenance_of(loaded.name).write(scratch)
    return Converted(str(Path(out)), found_format)


def _read(
    source: ModelSource, named_format: str | None, encoding: str | None, trust_remote_code: bool
) -> tuple[LanguageModel, LanguageModel | None, str]:
    """The source as one of our models, the model that it was if it was one, and the format that it was in."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        file_format = named_format or _format_by_name(path)
        if file_format == "arpa":
            return read_arpa(path, encoding), None, file_format
        if file_format:
            return read_vectors(path, encoding, file_format == "word2vec-binary"), None, file_format
    original = load(source, device="cpu", trust_remote_code=trust_remote_code)
    return to_ours(original), original, original.model.config.model_type


def _format_by_name(path: Path) -> str | None:
    """None for a folder or a Hub id."""
    if path.is_dir():
        return None
    if path.is_file() and extension(path) not in FORMAT_OF:
        raise UserError(
            "The name of {path} does not tell its format. Add --format arpa, word2vec or word2vec-binary.", path=path
        )
    return FORMAT_OF.get(extension(path))


def export_model(
    model: ModelSource, *, format: ExportFormat, out: Location, overwrite: bool = False, trust_remote_code: bool = False
) -> Converted:
    """Write a model for other tools. ARPA and vector files are compressed if `out` ends in .gz, .bz2 or .xz.

    For `stock`, the result's `format` names the architecture that was picked.
    """
    format = coerce("format", format, ExportFormat)
    if format in FILE_WRITERS:
        with output_file(out, inputs=[model], overwrite=overwrite) as scratch:
            FILE_WRITERS[format](load(model, device="cpu", trust_remote_code=trust_remote_code), scratch)
        return Converted(str(Path(out)), format)

    with output_folder(out, inputs=[model], overwrite=overwrite, names=model_file_names(with_code=False)) as scratch:
        loaded = load(model, device="cpu", trust_remote_code=trust_remote_code)
        target = stock_name(loaded) if format == "stock" else format
        origin = f"exported from {public_name(loaded.name)} to the {target} architecture"
        write_model(to_stock(loaded, target), scratch, Card(origin, metadata=Metadata(base=loaded)))
        provenance_of(loaded.name).write(scratch)
    return Converted(str(Path(out)), target)
