import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.errors import UserError
from ..common.notes import warn
from ..common.terminal import printable
from ..options import DecodingOptions
from .early import READS_TEXT
from .shared import Flat, Json, Model, given, print_json

if TYPE_CHECKING:
    from ..inference.retrieval import Passage

SHOWN_CHARACTERS = 200


def chat(
    model: Model,
    /,
    *,
    system: Annotated[str | None, Parameter(help="A system message.")] = None,
    knowledge: Annotated[
        list[Path] | None, READS_TEXT, Parameter(help="A corpus to search. The passages found go before each question.")
    ] = None,
    options: Annotated[DecodingOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Talk with a model, one line at a time. Ctrl-D, or Ctrl-Z then Enter on Windows, ends the conversation."""
    conversation = hf_lm_course.chat(model, system=system, knowledge=knowledge, **given(options))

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
            if knowledge:
                _show_passages(conversation.passages[len(conversation.messages) - 1], stream)
        except UserError as error:
            warn(error.message)
    if json:
        passages = {"passages": list(conversation.passages.values())} if knowledge else {}
        print_json({"messages": conversation.messages} | passages)


def _show_passages(passages: list["Passage"], show: Callable[[str], None]) -> None:
    if not passages:
        show("  [No passage was given to the model.]\n")
    for passage in passages:
        show(f"  [Document {passage.document}] {textwrap.shorten(passage.text, SHOWN_CHARACTERS)}\n")
