"""Opening users' files. Whatever is wrong with one is reported with its name."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer

from ..common.errors import UserError, system_reason
from ..common.notes import warn
from .other_formats import MARKED_UP, refuse_by_content, refuse_by_extension

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
STANDARD_INPUT = Path("-")
ARCHIVES = (".zip", ".zst", ".tar", ".tgz", ".7z", ".rar")
# Python lists these among its text encodings, but no editor saves a file in them.
ESCAPE_CODECS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
OTHER_USUAL_ENCODINGS = {"utf-16": "UTF-16", "cp1252": "Windows-1252"}
SAMPLE_BYTES = 2**22  # the start of a file, which shows its encoding
UTF8_ACCENT = re.compile(rb"\xc3[\xa0-\xbf]|\xe2\x80")
BYTE_ORDER_MARK = "\ufeff"


def _uncompressed_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def extension(path: Path) -> str:
    """`.csv` for `Data.CSV` and for `data.csv.gz`."""
    return _uncompressed_name(path).suffix.lower()


def stem(path: Path) -> str:
    """`data` for `data.csv.gz`."""
    return _uncompressed_name(path).stem


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Read a file, compressed or not, or standard input."""
    if path == STANDARD_INPUT:
        with open(sys.stdin.fileno(), "rb", closefd=False) as piped:
            yield piped
        return
    if extension(path) in ARCHIVES:
        raise UserError(
            "{path} is an archive. Unpack it first; .gz, .bz2 and .xz files are read as they are.", path=path
        )
    opener = COMPRESSIONS.get(path.suffix.lower(), open)
    try:
        file = opener(path, "rb")
    except OSError as error:
        raise UserError("Cannot read {path}: {reason}.", path=path, reason=system_reason(error.errno)) from None
    try:
        with file:
            yield file
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise UserError(
            "{path} is cut short or damaged ({error}). Copy or download it again.", path=path, error=error
        ) from None


def check_encoding(encoding: str, flag: str) -> str:
    """Python's name for a text encoding."""
    mistake = UserError(
        "{flag} {encoding} is not an encoding of text. Try utf-8, cp1252, latin-1 or utf-16.",
        flag=flag,
        encoding=encoding,
    )
    try:
        name = codecs.lookup(encoding).name
        "a".encode(name)  # which fails for base64, zlib and the like
    except (LookupError, ValueError):
        raise mistake from None
    if name in ESCAPE_CODECS:
        raise mistake
    return name


def _unreadable(path: Path, flag: str) -> UserError:
    return UserError(
        "{path} is not UTF-8, UTF-16 or Windows-1252 text, or it is cut short or damaged. If it has another encoding, "
        "name that with {flag}, such as cp1251 or mac-roman.",
        path=path,
        flag=flag,
    )


def _is_utf8(sample: bytes, is_whole: bool) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample, final=is_whole)
    except UnicodeError:
        return False
    return True


def _choose_encoding(path: Path, sample: bytes, named: str | None, flag: str) -> str:
    """An 8-bit encoding reads any bytes without complaint, so it must never get UTF-8: each `é` would become `Ã©`."""
    if _is_utf8(sample, is_whole=path.is_file() and len(sample) < SAMPLE_BYTES):
        if named and not named.startswith("utf") and not sample.isascii():
            raise UserError(
                "{path} is UTF-8 text, which {flag} {named} would garble. Leave {flag} out.",
                path=path,
                flag=flag,
                named=named,
            )
        return named or "utf-8"
    if named:
        return named
    match = charset_normalizer.from_bytes(sample, cp_isolation=list(OTHER_USUAL_ENCODINGS)).best()
    if match is None or (match.encoding == "cp1252" and UTF8_ACCENT.search(sample)):
        raise _unreadable(path, flag)
    return codecs.lookup(match.encoding).name


@contextmanager
def open_text(path: Path, encoding: str | None = None, flag: str = "--encoding") -> Iterator[io.TextIOWrapper]:
    """A text file, with its line ends and UTF-8's byte order mark as they are. Its `encoding` is the one taken."""
    named = None if encoding is None else check_encoding(encoding, flag)
    with open_bytes(path) as opened:
        file = io.BufferedReader(opened, SAMPLE_BYTES)  # type: ignore[type-var]
        sample = file.peek()
        if extension(path) not in MARKED_UP:
            refuse_by_content(path, sample)
        try:
            codec = _choose_encoding(path, sample, named, flag)
            start = sample.decode(codec, errors="ignore")
            # Old Macs end their lines with a carriage return. In any other file, a stray one ends nothing.
            line_end = "\r" if start.count("\r") > 2 * start.count("\n") else "\n"
            yield io.TextIOWrapper(file, codec, newline=line_end)
        except UnicodeError:
            raise _unreadable(path, flag) from None


def read_lines(path: Path, encoding: str | None = None, flag: str = "--encoding") -> Iterator[str]:
    """The lines of a text file, each with its line end written as a newline."""
    refuse_by_extension(path, extension(path))
    with open_text(path, encoding, flag) as file:
        if encoding is None and file.encoding in OTHER_USUAL_ENCODINGS:
            warn(
                "{path} is read as {encoding}.",
                path=path,
                encoding=OTHER_USUAL_ENCODINGS[file.encoding],
            )
        for number, line in enumerate(file):
            if "\0" in line:
                raise UserError(
                    "{path}, line {number} holds a null character. The file is damaged, or it is UTF-16 with no byte "
                    "order mark, which needs {flag} utf-16-le.",
                    path=path,
                    number=number + 1,
                    flag=flag,
                )
            if number == 0:
                line = line.removeprefix(BYTE_ORDER_MARK)
            yield line.rstrip("\r\n") + "\n" if line.endswith(("\r\n", "\r")) else line


def read_verbatim(path: Path, encoding: str | None, flag: str) -> tuple[str, str]:
    """The whole text, with its line ends and any byte order mark, and the encoding that gives its bytes back."""
    text = "".join(read_lines(path, encoding, flag))  # which says what is wrong with the file, if anything is
    if not path.is_file():  # a pipe can be read only once
        return text, encoding or "utf-8"
    with open_text(path, encoding, flag) as file:
        content = bytes(file.buffer.read())
        codec = file.encoding
    if codec == "utf-16":  # under that name, Python would write the machine's byte order
        codec = "utf-16-be" if content.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"
    text = content.decode(codec)
    if text.encode(codec) != content:
        raise UserError(
            "Writing {path} back as {encoding} would change its byte order or its mark. Name its exact encoding with "
            "{flag}, such as utf-16-be or utf-8.",
            path=path,
            encoding=encoding,
            flag=flag,
        )
    return text, codec
