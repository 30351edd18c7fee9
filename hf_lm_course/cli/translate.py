import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.errors import UserError
from ..common.notes import inform
from ..common.terminal import print_data
from ..options import TranslateOptions
from ..reading.text import STANDARD_INPUT, read_lines
from ..storage.outputs import output_file
from ..storage.writing import writing
from .early import READS_TEXT, WRITES_A_FILE
from .shared import Flat, Json, Model, Overwrite, given, print_json

if TYPE_CHECKING:
    from ..applications.translate import Translation


def translate(
    model: Model,
    texts: Annotated[
        list[str] | None, Parameter(help="The texts to translate. With none and no --file, it reads a pipe.")
    ] = None,
    /,
    *,
    file: Annotated[
        Path | None,
        READS_TEXT,
        Parameter(help="A file with a text on each line, or a table; - is standard input.", allow_leading_hyphen=True),
    ] = None,
    reference: Annotated[
        Path | None,
        READS_TEXT,
        Parameter(help="The right translations, line by line or in a table, for BLEU and chrF."),
    ] = None,
    out: Annotated[Path | None, WRITES_A_FILE, Parameter(help="Write the translations here.")] = None,
    overwrite: Overwrite = False,
    options: Annotated[TranslateOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Translate texts, a file or a pipe: one line out for each line in."""
    texts = list(texts or [])
    has_no_input = not texts and file is None
    if has_no_input and sys.stdin.isatty():
        raise UserError("Give some texts to translate, or --file, or pipe them in.")
    if has_no_input or str(file) == "-":
        texts += read_lines(STANDARD_INPUT, (options or TranslateOptions()).encoding)
        file = None

    if out is None:
        result = hf_lm_course.translate(model, texts, file=file, reference=reference, **given(options))
    else:
        with output_file(out, inputs=[model, file, reference], overwrite=overwrite) as scratch:
            result = hf_lm_course.translate(model, texts, file=file, reference=reference, **given(options))
            with writing(scratch) as written:
                written.write("".join(f"{line}\n" for line in result.translations).encode())

    if json:
        print_json(result)
        return
    if out:
        print(f"Wrote {out}.")
    else:
        for line in result.translations:
            print_data(line)
    _note_scores(result)


def _note_scores(result: "Translation") -> None:
    """They go to standard error, so that standard output stays aligned with the input."""
    if result.bleu_by_length is None:
        return
    sys.stdout.flush()
    inform("BLEU {bleu:.1f}  {bleu_signature}", bleu=result.bleu, bleu_signature=result.bleu_signature)
    inform("chrF {chrf:.1f}  {chrf_signature}", chrf=result.chrf, chrf_signature=result.chrf_signature)
    groups = ", ".join(f"{group.bleu:.1f} ({group.name})" for group in result.bleu_by_length)
    inform("BLEU by the source's length in words: {groups}", groups=groups)
