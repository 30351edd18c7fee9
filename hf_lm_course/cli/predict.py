from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ..common.errors import UserError
from ..common.terminal import print_data
from ..options import PredictOptions, parse
from ..reading.text import extension
from ..storage.outputs import output_file
from ..storage.writing import writing
from ..tables import check_table_name, stimuli_of
from ..tables.beside import TableBeside
from .early import READS_TEXT, WRITES_A_FILE
from .shared import Flat, Json, Model, Overwrite, given, print_json, print_table

if TYPE_CHECKING:
    from ..applications.predict import Given, Prediction

Found = Iterable[tuple["Given", "Prediction"]]


def predict(
    model: Model,
    texts: Annotated[list[str] | None, Parameter(help="The texts to classify or to tag.")] = None,
    /,
    *,
    file: Annotated[
        Path | None, READS_TEXT, Parameter(help="A table, a CoNLL-U file, or a file with a text on each line.")
    ] = None,
    out: Annotated[
        Path | None,
        WRITES_A_FILE,
        Parameter(help="Write a CSV, TSV or Excel table with the columns of --file, or tags as .conllu."),
    ] = None,
    overwrite: Overwrite = False,
    options: Annotated[PredictOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Give each text a classifier's label, or each word a tagger's tag."""
    if bool(texts) == bool(file):
        raise UserError("Give either some texts or --file.")
    found: Found = _found(model, texts or [], file, parse(PredictOptions, given(options)))
    if out:
        if extension(out) != ".conllu":
            check_table_name(out)
        with output_file(out, inputs=[model, file], overwrite=overwrite) as scratch:
            found = list(found) if json else found
            _write(scratch, found)

    if json:
        print_json([vars(prediction) | ({"row": each.row.cells} if each.row else {}) for each, prediction in found])
    elif out:
        print(f"Wrote {out}.")
    elif file:
        for line in _table(found).lines():
            print_data(line)
    else:
        table = _table(found)
        print_table([name.replace("_", " ") for name in table.ours], table.rows())


def _found(
    model: str, texts: list[str], file: Path | None, options: PredictOptions
) -> Iterator[tuple["Given", "Prediction"]]:
    from ..applications.predict import Given, given_in, predict_each
    from ..inference.loading import load_model
    from ..machine.plugins import import_plugins
    from ..machine.threads import using_threads

    remaining = given_in(file, options) if file else (Given(stimulus.text) for stimulus in stimuli_of(texts))
    first = next(remaining, None)  # a file that cannot be read is refused before the model is loaded
    if first is None:
        raise UserError("{file} is empty: it holds no text.", file=file)
    with using_threads(options.threads):
        import_plugins(options.plugin)
        yield from predict_each(load_model(model, options), chain([first], remaining), options.batch_size)


def _table(found: Found) -> TableBeside:
    from ..applications.predict import our_cells

    numbered = enumerate(found, 1)
    return TableBeside(
        (each.row, cells)
        for number, (each, prediction) in numbered
        for cells in our_cells(number, each.row, prediction)
    )


def _write(path: Path, found: Found) -> None:
    from ..applications.predict import TaggedText
    from ..corpus.conllu import as_conllu

    if extension(path) != ".conllu":
        _table(found).write(path)
        return
    with writing(path) as file:
        for _, prediction in found:
            if not isinstance(prediction, TaggedText):
                raise UserError("CoNLL-U holds the tags of words, and this model is a classifier. Write a .csv file.")
            file.writelines(as_conllu(sentence).encode() for sentence in prediction.sentences())
