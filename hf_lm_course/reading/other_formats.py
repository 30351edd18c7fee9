"""Formats that people bring as text, and that are not plain text. Where that is needed, each is refused by name."""

import re
from pathlib import Path
from typing import NamedTuple

from ..common.errors import UserError
from ..language import Message, joined

SAVE_AS_TEXT = Message("Save or export its text as a .txt file, in UTF-8.")
STRIP_MARKUP = Message("Its markup would count as prose. Save or export its text as a .txt file, in UTF-8.")
SAVE_AS_TABLE = Message("Save it as .xlsx or .csv.")
MARKED_UP = (".html", ".htm", ".xhtml")  # a corpus may be one of these, whose markup is decoded as text is


class Format(NamedTuple):
    name: str
    remedy: str
    extensions: tuple[str, ...]
    signature: bytes | None = None  # a pattern for the first bytes, which gives a misnamed file away


FORMATS = [
    Format(
        Message("an HTML page"),
        STRIP_MARKUP,
        (".html", ".htm", ".xhtml", ".mht", ".mhtml", ".webarchive"),
        rb"(?is)\s*(<!--.*?-->\s*)?<(!doctype html|html[\s>])",
    ),
    Format(Message("an XML document"), STRIP_MARKUP, (".xml", ".tei", ".tmx", ".fb2"), rb"\s*<\?xml\s"),
    Format(Message("an RTF document"), STRIP_MARKUP, (".rtf",), rb"\{\\rtf\d"),
    Format(Message("a file of subtitles"), STRIP_MARKUP, (".srt", ".vtt")),
    Format(Message("an e-mail"), STRIP_MARKUP, (".eml", ".mbox", ".msg")),
    Format(Message("a Jupyter notebook"), STRIP_MARKUP, (".ipynb",)),
    Format(Message("a PDF document"), SAVE_AS_TEXT, (".pdf",), rb"%PDF-\d"),
    Format(Message("a Word document"), SAVE_AS_TEXT, (".docx", ".docm", ".doc")),
    Format(Message("an OpenDocument text"), SAVE_AS_TEXT, (".odt",)),
    Format(Message("a Pages document"), SAVE_AS_TEXT, (".pages",)),
    Format(Message("a presentation"), SAVE_AS_TEXT, (".pptx", ".ppt", ".odp")),
    Format(Message("an e-book"), SAVE_AS_TEXT, (".epub", ".mobi", ".azw3")),
    Format(
        Message("an Excel workbook"), joined([Message("Plain text is needed here."), SAVE_AS_TEXT]), (".xlsx", ".xlsm")
    ),
    Format(Message("an Excel workbook in an old or binary format"), SAVE_AS_TABLE, (".xls", ".xlsb")),
    Format(Message("an OpenDocument spreadsheet"), SAVE_AS_TABLE, (".ods",)),
    Format(Message("a Numbers spreadsheet"), SAVE_AS_TABLE, (".numbers",)),
    Format(
        Message("a picture"),
        Message("Give a text file."),
        (".png", ".jpg", ".jpeg", ".gif", ".tiff"),
        rb"\x89PNG|\xff\xd8\xff",
    ),
    Format(Message("a sound or a video"), Message("Give a text file."), (".wav", ".mp3", ".flac", ".mp4")),
    Format(
        Message("a ZIP archive, or a Word or Excel file"), Message("Give it its true extension."), (), rb"PK\x03\x04"
    ),
    Format(Message("an old Word or Excel file"), Message("Save it as .txt, .csv or .xlsx."), (), rb"\xd0\xcf\x11\xe0"),
    Format(Message("compressed with gzip"), Message("Add .gz to its name."), (), rb"\x1f\x8b\x08"),
    Format(Message("a Parquet table"), Message("Tables are known by the extension .parquet."), (), rb"PAR1\x15"),
    Format(
        Message("a Git LFS pointer"),
        Message("Fetch the file that it stands for with `git lfs pull`."),
        (),
        rb"version https://git-lfs\.github\.com/spec/",
    ),
]
BY_EXTENSION = {extension: known for known in FORMATS for extension in known.extensions}


def refuse_by_extension(path: Path, extension: str) -> None:
    if extension in BY_EXTENSION:
        known = BY_EXTENSION[extension]
        raise UserError(
            "{path} is {known} ({extension}), not plain text. {remedy}",
            path=path,
            known=known.name,
            extension=extension,
            remedy=known.remedy,
        )


def refuse_by_content(path: Path, start: bytes) -> None:
    start = start.removeprefix(b"\xef\xbb\xbf")  # UTF-8's byte order mark
    for known in FORMATS:
        if known.signature and re.match(known.signature, start):
            raise UserError(
                "{path} is {known}, whatever its name says, and not plain text. {remedy}",
                path=path,
                known=known.name,
                remedy=known.remedy,
            )
