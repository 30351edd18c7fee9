"""One zip file of the named corpora, for a teacher to hand out, so that her class downloads nothing."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from ..common.errors import UserError
from ..common.locations import Location
from ..common.terminal import progress_bar
from ..language import Message
from ..storage.outputs import output_file
from .downloads import PinnedFile
from .named import PREFIX, look_up, manifest


def _files_of(name: str) -> list[PinnedFile]:
    """A name with no split stands for all of them."""
    corpus, split = look_up(name)
    return [file for each in ([split] if "@" in name else corpus.splits) for file in corpus.files(each)]


def pack_corpora(out: Location, names: Sequence[str] = (), *, overwrite: bool = False) -> Path:
    """Download the named corpora, or all of them, and write their files as they are published in the zip file `out`."""
    names = [PREFIX + name.removeprefix(PREFIX) for name in names or manifest()]
    owners = {file: name for name in names for file in _files_of(name)}
    with (
        output_file(out, inputs=[], overwrite=overwrite) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive,
        progress_bar(Message("Downloading")) as update,
    ):
        for done, (file, owner) in enumerate(owners.items(), 1):
            archive.write(file.fetch(owner), file.address)
            update(done / len(owners), "")
    return Path(out)


def unpack_corpora(archive: Location) -> list[str]:
    """Take the corpora from such a zip file, or from the folder that it was unzipped in, and give their names."""
    try:
        root = Path(archive) if Path(archive).is_dir() else zipfile.Path(archive)
        found = [name for name in manifest() if sum(_take(root, file) for file in _files_of(name))]
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError("Cannot unpack {archive}: {error}", archive=archive, error=error) from None
    if not found:
        raise UserError("{archive} holds no corpus. Make one with: hf-lm corpora --pack FILE.zip", archive=archive)
    return [PREFIX + name for name in found]


def _take(root: Path | zipfile.Path, file: PinnedFile) -> bool:
    """Only what the manifest names is read, and it is kept only if it has the right hash."""
    packed = root / file.address
    if not packed.is_file():
        return False
    content = packed.read_bytes()
    if not file.is_held_by(content):
        raise UserError("{file} was changed since it was packed. Ask for the archive again.", file=packed)
    file.keep(content)
    return True
