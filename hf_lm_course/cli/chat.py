import sys
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.errors import UserError
from ..common.notes import warn
from ..common.terminal import printable
from ..options import DecodingOptions
from .shared import Flat, Json, Model, given, print_json


def chat(
    model: Model,
    /,
    *,
    system: Annotated[str | None, Parameter(help="A system message.")] = None,
    options: Annotated[DecodingOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Talk with a model, one line at a time. Ctrl-D, or Ctrl-Z then Enter on Windows, ends the conversation."""
    conversation = hf_lm_course.chat(model, system=system, **given(options))

    def stream(piece: str) -> None:
        print(printable(piece), end="", flush=True, file=sys.stderr if json else sys.stdout)

    while True:
        if sys.stdin.isatty():
            print("> ", end="", flush=True, file=sys.stderr)
        line = sys.stdin.readline()
        if not line:
            break
        try:
            conversation.reply(line.strip(), stream)
            stream("\n")
        except UserError as error:
            warn(error.message)
    if json:
        print_json({"messages": conversation.messages})
