from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.errors import UserError
from .early import READS_TEXT, WRITES_A_FILE
from .shared import Json, print_json, print_table


def corpora(
    names: Annotated[
        list[str] | None, Parameter(help="Download these, such as corpus:french@test, and print where they lie.")
    ] = None,
    /,
    *,
    pack: Annotated[
        Path | None, WRITES_A_FILE, Parameter(help="Write them, or all the corpora, in one zip file for a class.")
    ] = None,
    unpack: Annotated[
        Path | None, READS_TEXT, Parameter(help="Take the corpora from such a file, with no download.")
    ] = None,
    overwrite: Annotated[bool, Parameter(help="Replace the file of --pack.")] = False,
    json: Json = False,
) -> None:
    """List the corpora that can be given by name, or download some ahead of time."""
    if pack and unpack:
        raise UserError("Give --pack or --unpack, not both.")
    if pack:
        _print_each([hf_lm_course.pack_corpora(pack, names or (), overwrite=overwrite)], json)
    elif unpack:
        _print_each(hf_lm_course.unpack_corpora(unpack), json)
    elif names:
        _print_each([hf_lm_course.corpus_file(name) for name in names], json)
    else:
        _print_the_list(json)


def _print_each(items: Sequence[object], json: bool) -> None:
    if json:
        print_json(items)
    else:
        print(*items, sep="\n")


def _print_the_list(json: bool) -> None:
    known = hf_lm_course.corpora()
    if json:
        print_json(known)
        return
    rows = [(f"corpus:{each.name}", " ".join(each.splits), each.content, each.licence) for each in known]
    print_table(["name", "splits", "content", "licence"], rows)
    print("\nA name stands for its first split. Write another after an @, as in corpus:french@test.")
