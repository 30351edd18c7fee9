"""A comparison's table, as JSON, CSV, Excel and one self-contained HTML page."""

from pathlib import Path

from matplotlib.figure import Figure

from ..common.json_values import to_json
from ..drawing import draw
from ..drawing.charts import save_figure
from ..drawing.experiments import scaling_chart
from ..language import current_language, say
from ..storage.writing import write_text
from ..tables import write_table
from ..tasks.pretraining.documents import Documents
from .statistics import ScalingLaw, scaling_laws
from .table import Ranking

PAGE = """<!doctype html>
<html lang="{language}"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def chart_of_laws(laws: list[ScalingLaw]) -> Figure:
    runs = {str(law): law.points for law in laws}
    fitted = {str(law): [(size, law(size)) for size, _ in law.points] for law in laws}
    return scaling_chart(runs, fitted)


def _flat(value: object) -> object:
    return to_json(value) if isinstance(value, dict) else value


def _page(rows: Ranking, corpus: str, test: Documents) -> str:
    method = say(
        "Trained on {corpus}. Ranked in bits per byte of {test} ({size:,} bytes).",
        corpus=corpus,
        test=test.name,
        size=test.bytes,
    )
    reading = say(
        "A masked model gives no probability to a text, so it is unranked, and its pseudo-perplexity comes from an "
        "excerpt. A lossy tokenizer drops spacing or variants, which makes the text cheaper."
    )
    body = draw.paragraph(method) + rows.picture() + draw.paragraph(reading)
    return PAGE.format(language=current_language(), title=say("Language models compared"), body=body)


def write_reports(folder: Path, rows: Ranking, corpus: str, test: Documents) -> None:
    write_text(folder / "results.json", to_json(rows, indent=2) + "\n")
    write_text(folder / "results.html", _page(rows, corpus, test))

    columns = [name for name in vars(rows[0]) if name != "curve"]
    table = [[_flat(getattr(row, name)) for name in columns] for row in rows]
    write_table(folder / "results.csv", columns, table)
    write_table(folder / "results.xlsx", columns, table)

    if laws := scaling_laws(rows):
        save_figure(chart_of_laws(laws), folder / "scaling.png")
