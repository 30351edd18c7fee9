"""The Train tab: a race between small models, on the visitor's own text."""

from functools import cache
from pathlib import Path
from urllib.parse import quote

import gradio as gr
from gradio.components import Component

from ...common.errors import UserError
from ...corpus.samples import course_prose, generated_french
from ...drawing import draw
from ...drawing.charts import as_html
from ...drawing.curves import curves
from ...language import Message, number, say
from .. import limits
from ..page import Page
from ..race import Outcome, Race
from ..training_text import AUTOMATIC, ROW, Choices, TrainingText, Upload, read_upload
from ..visit import Visit
from ..visitor import Visitor

TITLE = Message("Train")
MEGABYTES = limits.UPLOAD_BYTES // 10**6
SOURCES = {
    "course": Message("the course"),
    "toy": Message("toy grammar"),
    "pasted": Message("my pasted text"),
    "file": Message("my file"),
}
CONTENDERS = {
    "ngram, rnn, causal": Message("n-gram, RNN, Transformer"),
    "elman, gru, lstm": Message("Elman, GRU, LSTM"),
    "pre-norm, post-norm": Message("pre-norm, post-norm"),
    "integer, sinusoidal, rope": Message("positions: integer, sinusoidal, RoPE"),
    "word2vec, masked": Message("Word2Vec, masked Transformer"),
}
ENCODINGS = {
    AUTOMATIC: Message("UTF-8, UTF-16 or Windows"),
    "mac-roman": Message("Old Mac"),
    "cp1250": Message("Central European"),
    "cp1251": Message("Cyrillic"),
}
UNITS = {
    AUTOMATIC: Message("what the text shows"),
    "line": Message("a line"),
    "paragraph": Message("a paragraph"),
    ROW: Message("a table's row"),
}


@cache
def sample(source: str) -> TrainingText:
    if source == "toy":
        return TrainingText(Message("The toy grammar's sample"), list(generated_french()))
    return TrainingText(Message("The French prose of the course"), list(course_prose()))


def chosen_text(visit: Visit, source: str, pasted: str, choices: Choices) -> TrainingText:
    """The one that she chose, and never another in its place. The `choices` are for her file alone."""
    if source == "pasted":
        return read_upload(Upload(say("The pasted text"), pasted.encode(errors="replace")), Choices())
    if source != "file":
        return sample(source)
    if visit.visitor.upload is None:
        raise UserError("No file of yours is here. Upload one: it is kept until you have been away for an hour.")
    return read_upload(visit.visitor.upload, choices)


def training_text(visit: Visit, source: str, pasted: str, *how: str) -> str:
    text = chosen_text(visit, source, pasted, Choices(*how))
    visit.notes += text.notes
    documents = number(len(text.documents))
    size = number(text.bytes)
    summary = say(
        "{name} will be used: {documents} documents, {size} bytes. It begins:",
        name=text.name,
        documents=documents,
        size=size,
    )
    beginnings = [document if len(document) <= 120 else f"{document[:120]}…" for document in text.documents[:3]]
    return draw.paragraph(summary) + draw.table(["", "document"], enumerate(beginnings, 1))


def board(race: Race) -> str:
    """The loss curves so far, and the ranking once there is one."""
    loss = say("training loss (nats a token)")
    losses = race.loss_curves()
    picture = as_html(curves(losses, say("seconds"), loss), loss) if any(losses.values()) else ""
    ranking = race.ranking()
    columns = {
        "name": say("model"),
        "bits_per_byte": say("bits per byte"),
        "pseudo_perplexity": say("pseudo-perplexity"),
        "sample": say("sample"),
    }
    filled = [key for key in columns if any(row[key] for row in ranking)]
    if not filled:
        return picture
    picture += draw.table([columns[key] for key in filled], [[row[key] for key in filled] for row in ranking])
    meaning = say("The figures come from text that was held out of training, and lower is better.")
    if "pseudo_perplexity" in filled:
        meaning += say(" Word2Vec guesses a word and the Transformer a smaller piece, so theirs do not rank them.")
    return picture + draw.caption(meaning)


def progress(visit: Visit, race: Race) -> str:
    ahead = visit.shelf.track.races_before(race)
    if ahead:
        waiting = say("You are number {ahead} in the queue. Your race will start by itself.", ahead=ahead)
        return draw.paragraph(waiting)
    has_begun = race.out.exists()
    status = say("Training…") if has_begun else say("Getting ready…")
    return draw.paragraph(status) + board(race)


def failure(race: Race) -> str:
    error = race.error()
    reason = error or say("Its process ended early.")
    return say("The race failed. {reason} Your earlier models are kept.", reason=reason)


def downloads(visitor: Visitor) -> str:
    links = [
        f'<a download href="gradio_api/file={quote(path.as_posix())}">{draw.text(path.name)}</a>'
        for path in visitor.zip_files
    ]
    title = draw.text(say("Your models:"))
    return f"<p>{title} {' · '.join(links)}</p>" if links else ""


def race(visit: Visit) -> str:
    """Her latest, whichever page started it."""
    visitor = visit.shelf.known_visitor(visit.token)
    if not visitor:
        return ""
    refusal = draw.notice(say(visitor.refusal)) if visitor.refusal else ""
    if not visitor.races:
        return refusal
    latest = visitor.races[-1]
    picture = refusal + draw.heading(say("Your race, on: {name}", name=latest.text.name))
    if latest not in visitor.gained:
        visit.will_change = True
        return picture + progress(visit, latest)
    count = visitor.gained[latest]
    if latest.outcome is Outcome.FAILED:
        return picture + draw.notice(failure(latest)) + downloads(visitor)
    if latest.outcome is Outcome.FINISHED:
        status = say("Done: {count} {count:model|models}.", count=count)
    else:
        status = say("Stopped, with {count} new {count:model|models}. Your earlier ones are kept.", count=count)
    return picture + draw.paragraph(status) + board(latest) + downloads(visitor)


def start(visit: Visit, contenders: str, seconds: float, source: str, pasted: str, *how: str) -> None:
    visitor = visit.visitor
    visitor.refusal = ""
    try:
        text = chosen_text(visit, source, pasted, Choices(*how))
        visit.shelf.track.enter(visitor.new_race(text, contenders, seconds))
    except UserError as error:
        visitor.refusal = error.message


def stop(visit: Visit) -> None:
    if visit.visitor.is_racing:
        visit.visitor.races[-1].stop()


def upload(visit: Visit, path: str) -> None:
    """A file that is refused also takes the last one's place, so that no race runs on that one by surprise."""
    visit.visitor.upload = Upload.of(Path(path))


def forget(visit: Visit) -> None:
    visit.shelf.dismiss(visit.token)


def build_text(page: Page) -> list[Component]:
    """Pasting or uploading a text also chooses it."""
    source = page.radio(Message("Train on"), SOURCES, "course")
    pasted = page.make(gr.Textbox, label=Message("Your text"), lines=2, max_lines=6, elem_id="pasted")
    pasted.change(None, source, source, js="source => (document.activeElement.closest('#pasted') ? 'pasted' : source)")
    button = page.make(gr.UploadButton, label=Message("Upload a file"))
    with page.make(gr.Accordion, label=Message("How to read the file"), open=False):
        usual = Message("the one with the most text")
        choices = [
            page.radio(Message("Encoding"), ENCODINGS, AUTOMATIC),
            page.radio(Message("One document is"), UNITS, AUTOMATIC),
            page.make(gr.Textbox, label=Message("Column"), placeholder=usual, max_length=100),
        ]
    chosen = f"() => {{ lm.outdate('training_text', 200); return ['file', '{AUTOMATIC}', '{AUTOMATIC}', ''] }}"
    page.act(button.upload, upload, [button]).success(None, outputs=[source, *choices], js=chosen)
    return [source, pasted, *choices]


def build(page: Page) -> None:
    with page.screen(
        Message("A race on your own text"),
        Message(
            "Small models take turns on up to {megabytes} MB of text. They then appear, starred, in the other "
            "tabs. They are yours alone, and are kept until an hour after you leave, or until another race of "
            "yours finishes.",
            megabytes=MEGABYTES,
        ),
        ["04-learning", "07-rnns", "15-project"],
    ):
        text = build_text(page)
        contenders = page.radio(Message("Contenders"), CONTENDERS, "ngram, rnn, causal")
        seconds = page.slider(Message("Seconds for each"), 1, limits.TRAINING_SECONDS, 8)
        page.remember(contenders, "race.contenders")
        page.remember(seconds, "race.seconds")
        with gr.Row():
            starting = page.make(gr.Button, value=Message("Start"), variant="primary", min_width=100)
            stopping = page.make(gr.Button, value=Message("Stop"), min_width=100)
        forgetting = page.make(gr.Button, value=Message("Delete my work"), size="sm")
        page.panel(race, [], is_repeatable=False)
        page.panel(training_text, text)

    page.act(starting.click, start, [contenders, seconds, *text]).then(None, js="() => lm.outdate('race')")
    page.act(stopping.click, stop, [])
    page.act(forgetting.click, forget, []).success(None, js="() => lm.forget()")
