from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.terminal import printable
from ..options import SearchOptions
from .early import READS_A_MODEL, READS_TEXT
from .shared import Flat, Json, given, print_json


def search(
    query: Annotated[str, Parameter(help="A question, or some words.")],
    /,
    *,
    corpus: Annotated[list[Path], READS_TEXT, Parameter(help="The files, folders or named corpus to search.")],
    model: Annotated[
        str | None, READS_A_MODEL, Parameter(help="Compare this model's vectors. By default words are matched.")
    ] = None,
    options: Annotated[SearchOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Find the passages of a corpus that best answer a query."""
    passages = hf_lm_course.search(query, corpus, model=model, **given(options))
    if json:
        print_json(passages)
        return
    if not passages:
        print("No passage shares a word with the query.")
    for passage in passages:
        print(f"Document {passage.document}, score {passage.score:.2f}\n{printable(passage.text)}\n")
