"""The text of word processors' files, e-books and web pages. Pandoc does the work."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..common.errors import UserError
from ..reading.other_formats import MARKED_UP
from ..reading.text import extension, open_bytes, open_text

PANDOC_FORMATS = {".docx": "docx", ".odt": "odt", ".epub": "epub", ".rtf": "rtf"} | dict.fromkeys(MARKED_UP, "html")
ONLY_PARAGRAPHS = Path(__file__).with_name("paragraphs.lua")


def converted_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """A paragraph is one line, or several if its author broke it, and a blank line follows it."""
    import pypandoc

    command = [
        pypandoc.get_pandoc_path(),
        f"--from={PANDOC_FORMATS[extension(path)]}",
        "--to=plain",
        "--wrap=none",
        "--eol=lf",
        f"--lua-filter={ONLY_PARAGRAPHS}",
        "--sandbox",  # or a page could make pandoc read another file, or fetch an address
    ]
    done = subprocess.run(command, input=_content(path, encoding), capture_output=True)
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())[:200]
        raise UserError(
            "{path} is cut short, locked or not what its name says ({reason}). Save it again.", path=path, reason=reason
        )
    return (f"{line.strip()}\n" for line in done.stdout.decode().split("\n"))


def _content(path: Path, encoding: str | None) -> bytes:
    if extension(path) in MARKED_UP:  # which pandoc reads only in UTF-8
        with open_text(path, encoding) as page:
            return page.read().encode()
    with open_bytes(path) as file:
        return file.read()
