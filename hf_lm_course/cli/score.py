import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter
from rich.text import Text

from ..common.errors import UserError
from ..common.terminal import print_data, printable
from ..language import say
from ..options import ScoreOptions, parse
from ..storage.outputs import output_file
from ..tables import check_table_name, read_stimuli, stimuli_of
from .early import READS_MODELS, READS_TEXT, WRITES_A_FILE
from .shared import Encoding, Flat, Json, Overwrite, given, print_json, print_styled, print_table

if TYPE_CHECKING:
    from ..inference.surprisal import Scored, TextScore

REDDEST_BITS = 20


def score(
    model: Annotated[str, READS_MODELS, Parameter(help="A model's folder or Hub id; or several, parted by commas.")],
    texts: Annotated[
        list[str] | None, Parameter(help="The texts to score. Put -- before one that starts with a dash.")
    ] = None,
    /,
    *,
    file: Annotated[
        Path | None, READS_TEXT, Parameter(help="More texts: a table, or a file with one on each line.")
    ] = None,
    column: Annotated[str, Parameter(help="The column of texts, if --file is a table.")] = "text",
    context_column: Annotated[str | None, Parameter(help="The column of what comes before each text.")] = None,
    by: Annotated[Literal["sentence", "word", "token"], Parameter(help="What to give the surprisal of.")] = "word",
    out: Annotated[
        Path | None,
        WRITES_A_FILE,
        Parameter(help="Write a CSV, TSV or Excel table, which keeps the columns of --file."),
    ] = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
    options: Annotated[ScoreOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Give each text's log-probability, and the surprisal, entropy and rank of its words or tokens."""
    from ..applications.score import long_table, model_list, score_stimuli
    from ..corpus.named import local_path

    stimuli = stimuli_of(texts or [], context_column=None if file else context_column)
    if file:
        stimuli += read_stimuli(local_path(file), column, context_column, encoding)
    if not stimuli:
        if file:
            raise UserError("{file} is empty: it holds no text.", file=file)
        raise UserError("Give some texts to score, or --file.")
    checked = parse(ScoreOptions, given(options))

    if out is None:
        results = score_stimuli(model, stimuli, by, checked)
    else:
        check_table_name(out)
        with output_file(out, inputs=[*model_list(model), file], overwrite=overwrite) as scratch:
            results = score_stimuli(model, stimuli, by, checked)
            long_table(results, by).beside_theirs().write(scratch)

    if json:
        print_json([vars(each.scores) | ({"row": each.row.cells} if each.row else {}) for each in results])
    elif out:
        print(f"Wrote {out}.")
    elif stimuli[-1].row:
        for line in long_table(results, by).beside_theirs().lines():
            print_data(line)
    else:
        _show([each.scores for each in results], by)


def _units(result: "TextScore", by: str) -> list["Scored"]:
    return result.tokens if by == "token" else result.words


def _show(results: list["TextScore"], by: str) -> None:
    for result in results:
        print_styled(_coloured(_units(result, by)))
        measure = "pseudo-log-probability" if result.pseudo else "log-probability"
        summary = f"{measure} {result.log_prob:.2f} nats"
        if result.unknown_tokens:
            summary += say(", with {count} unknown {count:token|tokens}", count=result.unknown_tokens)
        if results[0].model != results[-1].model:
            summary = printable(f"{result.model}: {summary}")
        print(f"{summary}\n")
    if len(results) == 1 and by != "sentence":
        rows = [(unit.text, unit.surprisal, unit.entropy, unit.rank) for unit in _units(results[0], by)]
        print_table([by, "surprisal (bits)", "entropy (bits)", "rank"], rows)


def _coloured(units: list["Scored"]) -> Text:
    """From white, for what was expected, to red. Each figure follows its word."""
    line = Text()
    for unit in units:
        bits = REDDEST_BITS if math.isnan(unit.surprisal) else unit.surprisal
        redness = min(1, max(0, bits / REDDEST_BITS))
        paleness = 255 - round(170 * redness)
        line.append(printable(unit.text), f"black on rgb(255,{paleness},{paleness})")
        line.append(f"({unit.surprisal:.1f}) ", "dim")
    return line
