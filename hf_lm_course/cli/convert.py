from typing import Annotated, get_args

from cyclopts import Parameter

import hf_lm_course

from ..options import ExportFormat, ImportFormat
from ..options.formats import FileFormat
from .early import WRITES_A_FOLDER, Writes
from .shared import Encoding, Json, Model, Out, Overwrite, print_json

Trust = Annotated[bool, Parameter(help="Run the code that comes with the model.")]
WRITES_AN_EXPORT = Writes(is_folder=lambda arguments: arguments["format"] not in get_args(FileFormat))


def import_model(
    source: Annotated[str, Parameter(help="An ARPA or vector file, or a GPT-2, BERT, Llama or T5 folder or Hub id.")],
    /,
    *,
    out: Annotated[Out, WRITES_A_FOLDER],
    format: Annotated[ImportFormat | None, Parameter(help="For a file whose extension does not tell.")] = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
    trust_remote_code: Trust = False,
    json: Json = False,
) -> None:
    """Turn another tool's model into one of ours."""
    result = hf_lm_course.import_model(
        source, out=out, format=format, encoding=encoding, overwrite=overwrite, trust_remote_code=trust_remote_code
    )
    if json:
        print_json(result)
    else:
        print(f"Saved {result.path}, from {result.format}.")


def export_model(
    model: Model,
    /,
    *,
    format: Annotated[ExportFormat, Parameter(help="The first four are files. stock picks the architecture.")],
    out: Annotated[Out, WRITES_AN_EXPORT],
    overwrite: Overwrite = False,
    trust_remote_code: Trust = False,
    json: Json = False,
) -> None:
    """Write one of our models for other tools."""
    result = hf_lm_course.export_model(
        model, format=format, out=out, overwrite=overwrite, trust_remote_code=trust_remote_code
    )
    if json:
        print_json(result)
    else:
        print(f"Wrote {result.path}.")
