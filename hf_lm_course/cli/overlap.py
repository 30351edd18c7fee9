from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..options import CorpusOptions
from ..reading.text import read_lines
from .early import READS_TEXT
from .shared import Flat, Json, given, print_facts, print_json


def overlap(
    corpus: Annotated[
        Path, READS_TEXT, Parameter(help="A file, a folder, a Hub dataset, or a name such as corpus:french.")
    ],
    texts: Annotated[list[str] | None, Parameter(help="The texts. Put -- before one that starts with a dash.")] = None,
    /,
    *,
    file: Annotated[
        Path | None,
        READS_TEXT,
        Parameter(help="One more text: the whole of a file; - is a pipe.", allow_leading_hyphen=True),
    ] = None,
    options: Annotated[CorpusOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Find what each text has copied from a corpus."""
    texts = list(texts or [])
    if file:
        texts.append("".join(read_lines(file)))
    results = hf_lm_course.overlap(corpus, texts, **given(options))
    if json:
        print_json(results)
        return
    for number, found in enumerate(results, 1):
        if number > 1:
            print()
        print_facts(
            {
                "text": number if len(results) > 1 else None,
                "longest shared passage": found.longest,
                "its words": found.words,
                "its file": found.file,
                "its document": found.document,
                "words in shared runs of 8 or more": f"{found.share:.0%}",
            }
        )
