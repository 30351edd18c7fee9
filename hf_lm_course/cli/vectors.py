from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import hf_lm_course

from ..options import LoadOptions
from ..storage.outputs import output_file
from .early import READS_TEXT, WRITES_A_FILE
from .shared import Encoding, Flat, Json, Model, Out, Overwrite, given, print_facts, print_json, print_table

if TYPE_CHECKING:
    from ..inference.vectors import WordVectors

app = App(name="vectors", help="Question a model's word vectors: neighbours, arithmetic, benchmarks, a map.")
Loading = Annotated[LoadOptions | None, Flat]


def _vectors(model: str, options: LoadOptions | None) -> "WordVectors":
    return hf_lm_course.word_vectors(model, **given(options))


def _show(facts: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print_json(facts)
    else:
        print_facts(facts)


@app.command
def nearest(
    model: Model,
    query: Annotated[
        list[str], Parameter(help="A word, or a sum such as: roi - homme + femme", allow_leading_hyphen=True)
    ],
    /,
    *,
    count: Annotated[int, Parameter(help="How many words to list.")] = 10,
    options: Loading = None,
    json: Json = False,
) -> None:
    """List the words closest to a word or to a sum of words."""
    neighbours = _vectors(model, options).nearest(" ".join(query), count)
    if json:
        print_json([{"word": word, "cosine": cosine} for word, cosine in neighbours])
    else:
        print_table(["word", "cosine"], neighbours)


@app.command
def similarity(model: Model, first: str, second: str, /, *, options: Loading = None, json: Json = False) -> None:
    """The cosine between two words."""
    cosine = _vectors(model, options).similarity(first, second)
    _show({"cosine": cosine}, json)


@app.command
def odd_one_out(model: Model, words: list[str], /, *, options: Loading = None, json: Json = False) -> None:
    """Find the word that fits least with the others."""
    word = _vectors(model, options).odd_one_out(words)
    _show({"word": word}, json)


@app.command
def analogies(
    model: Model,
    file: Annotated[Path, READS_TEXT, Parameter(help="Lines of four words: a is to b as c is to d.")],
    /,
    *,
    top: Annotated[int, Parameter(help="Use only this many of the most frequent words.")] = 30_000,
    encoding: Encoding = None,
    options: Loading = None,
    json: Json = False,
) -> None:
    """Score a file of analogies."""
    result = hf_lm_course.analogies(_vectors(model, options), file, top=top, encoding=encoding)
    if json:
        print_json(result)
        return
    print_table(["section", "accuracy"], result.sections.items())
    print()
    print_facts({"accuracy": result.accuracy, "asked": result.asked, "coverage": result.coverage})


@app.command
def ratings(
    model: Model,
    file: Annotated[Path, READS_TEXT, Parameter(help="A table of two words and a rating, such as WordSim-353.")],
    /,
    *,
    word1_column: Annotated[str | None, Parameter(name="--word1-column", help="The column of first words.")] = None,
    word2_column: Annotated[str | None, Parameter(name="--word2-column", help="The column of second words.")] = None,
    rating_column: Annotated[str | None, Parameter(help="The column of ratings.")] = None,
    encoding: Encoding = None,
    options: Loading = None,
    json: Json = False,
) -> None:
    """Correlate cosines with people's ratings of similarity."""
    result = hf_lm_course.word_ratings(
        _vectors(model, options),
        file,
        encoding=encoding,
        word1_column=word1_column,
        word2_column=word2_column,
        rating_column=rating_column,
    )
    _show(vars(result), json)


@app.command
def plot(
    model: Model,
    words: Annotated[list[str] | None, Parameter(help="By default, the first hundred.")] = None,
    /,
    *,
    out: Annotated[Out, WRITES_A_FILE],
    overwrite: Overwrite = False,
    options: Loading = None,
    json: Json = False,
) -> None:
    """Draw words on a 2-D map, as PNG, SVG or PDF."""
    from ..drawing.charts import check_chart_name, save_figure
    from ..drawing.word_map import word_map

    check_chart_name(out)
    with output_file(out, inputs=[model], overwrite=overwrite) as scratch:
        points = _vectors(model, options).project(words or ())
        save_figure(word_map(points, points.shares), scratch)
    if json:
        print_json({"path": out, "points": points})
    else:
        print(f"Wrote {out}.")
