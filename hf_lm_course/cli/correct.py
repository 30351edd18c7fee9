from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.errors import UserError
from ..common.terminal import printable
from ..options import CorrectOptions
from ..reading.text import read_verbatim
from ..storage.outputs import output_file
from ..storage.writing import writing
from .early import READS_TEXT, READS_UNGUARDED_TEXT, WRITES_A_FILE
from .shared import Flat, Json, Model, Overwrite, given, print_json, print_table


def correct(
    model: Model,
    text: Annotated[str | None, Parameter(help="The text to correct.")] = None,
    /,
    *,
    words: Annotated[
        list[Path] | None,
        READS_TEXT,
        Parameter(help="A corpus whose words add to the French dictionary, or of another language."),
    ] = None,
    file: Annotated[Path | None, READS_UNGUARDED_TEXT, Parameter(help="A file to correct, in place of TEXT.")] = None,
    file_encoding: Annotated[str | None, Parameter(help="That file's encoding, if it is not --encoding.")] = None,
    out: Annotated[
        Path | None,
        WRITES_A_FILE,
        Parameter(help="Write the corrected text here. With --overwrite, it may be --file itself."),
    ] = None,
    overwrite: Overwrite = False,
    options: Annotated[CorrectOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Correct spelling and agreement, and leave all else as it is."""
    if (text is None) == (file is None):
        raise UserError("Give either a text or --file.")
    named_encoding = file_encoding or (options or CorrectOptions()).encoding
    typed, encoding = read_verbatim(file, named_encoding, "--file-encoding") if file else (text or "", "utf-8")

    if out is None:
        result = hf_lm_course.correct(model, typed, words=words, **given(options))
    else:
        # --file is not among the guarded inputs: correcting it in place is the one edit that we make to a user's file.
        with output_file(out, inputs=[model, words], overwrite=overwrite) as scratch:
            result = hf_lm_course.correct(model, typed, words=words, **given(options))
            _write(scratch, result.text, encoding)

    if json:
        print_json(result)
        return
    if out:
        print(f"Wrote {out}.")
    else:
        print(printable(result.text.replace("\r\n", "\n")))
    if result.changes:
        print()
        rows = [(change.start, change.before, change.after, change.margin) for change in result.changes]
        print_table(["at", "was", "now", "margin (nats)"], rows)
    if result.doubts:
        print()
        rows = [(doubt.start, doubt.before, doubt.after, doubt.margin) for doubt in result.doubts]
        print_table(["at", "left in doubt", "perhaps", "margin (nats)"], rows)
    if result.non_words:
        print()
        unknown = [(word.start, word.text, word.suggestion or "") for word in result.non_words]
        print_table(["at", "not in the dictionary", "perhaps"], unknown)
    if not result.changes:
        print("\nNothing was changed. The corrector misses many mistakes, so that does not mean that there is none.")


def _write(path: Path, text: str, encoding: str) -> None:
    try:
        content = text.encode(encoding)
    except UnicodeEncodeError as error:
        raise UserError(
            "The corrected text holds {text!r}, which {encoding} cannot spell, so nothing was written. Save the file "
            "as UTF-8 first.",
            text=text[error.start],
            encoding=encoding,
        ) from None
    with writing(path) as file:
        file.write(content)
