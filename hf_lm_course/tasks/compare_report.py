"""A comparison's table, as JSON, CSV and one self-contained HTML page."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path

from ..common.files import to_json, write_text
from ..common.tables import write_table
from ..common.terminal import cell
from .compare_statistics import scaling_laws
from .compare_table import Contender, shown_table
from .training_data import Documents

PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Language models compared</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }}
div {{ overflow-x: auto }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: .3rem .7rem; border-bottom: 1px solid #8884; text-align: right }}
.words {{ text-align: left }}
img {{ max-width: 100% }} dt {{ font-weight: bold }} dd {{ white-space: pre-wrap; margin-bottom: .5rem }}
</style>
<h1>Language models compared</h1>
<p>Trained on {corpus}. Ranked in bits per byte of {test} ({size:,} bytes): lower is better.</p>
<div><table>{table}</table></div>
<p>Perplexities compare only under one tokenizer. A masked model gives no probability to a text, so it is unranked, and
its pseudo-perplexity comes from an excerpt. A lossy tokenizer drops spacing or variants,
which makes the text cheaper.</p>
{chart}
{scaling}
<h2>Samples</h2><dl>{samples}</dl>
</html>
"""


def _chart(rows: list[Contender]) -> str:
    from ..explain.charts import line_chart  # importing Matplotlib takes a while

    curves = {row.name: row.curve for row in rows if row.curve}
    levels = {row.name: row.valid_bits_per_byte for row in rows if row.valid_bits_per_byte and not row.curve}
    if not curves:
        return ""
    image = io.BytesIO()
    line_chart(curves, "seconds of training", "bits per byte", levels).savefig(image, format="png")
    return (
        "<h2>Loss against time</h2><p>Estimated on a few batches of validation text. A counted model is a level.</p>"
        + _image(image.getvalue(), "Validation loss against training time")
    )


def _scaling(folder: Path, rows: list[Contender]) -> str:
    """It also writes the picture as scaling.png."""
    from ..explain.charts import save_figure
    from ..explain.experiment_charts import scaling_chart

    laws = scaling_laws(rows)
    if not laws:
        return ""
    save_figure(scaling_chart({str(law): (law.points, law) for law in laws}, "parameters"), folder / "scaling.png")
    return (
        "<h2>Loss against size</h2><p>A power law, fitted to these runs. It holds only for their budget.</p>"
        + _image((folder / "scaling.png").read_bytes(), "; ".join(map(str, laws)))
    )


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _flat(value: object) -> object:
    return to_json(value) if isinstance(value, dict) else value


def _html_table(rows: list[Contender]) -> str:
    columns, table = shown_table(rows)
    lines = [_html_row("th", columns, columns)]
    lines += [_html_row("td", columns, cells) for cells in table]
    return "".join(lines)


def _html_row(tag: str, columns: list[str], values: Sequence[object]) -> str:
    cells = []
    for column, value in zip(columns, values, strict=True):
        style = ' class="words"' if column in ("model", "note") else ""
        cells.append(f"<{tag}{style}>{escape(cell(value))}</{tag}>")
    return f"<tr>{''.join(cells)}</tr>"


def write_reports(folder: Path, rows: list[Contender], corpus: str, test: Documents) -> None:
    write_text(folder / "results.json", to_json(rows, indent=2) + "\n")

    columns = [name for name in vars(rows[0]) if name != "curve"]
    table = [[_flat(getattr(row, name)) for name in columns] for row in rows]
    write_table(folder / "results.csv", columns, table)
    write_table(folder / "results.xlsx", columns, table)

    samples = [f"<dt>{escape(row.name)}</dt><dd>{escape(row.sample)}</dd>" for row in rows if row.sample]
    page = PAGE.format(
        corpus=escape(corpus),
        test=escape(test.name),
        size=test.bytes,
        table=_html_table(rows),
        chart=_chart(rows),
        scaling=_scaling(folder, rows),
        samples="".join(samples),
    )
    write_text(folder / "results.html", page)
