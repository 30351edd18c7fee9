"""The Train tab: a race between small models, on the visitor's own text."""

import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import gradio as gr

from ...common.errors import UserError
from ...corpus.samples import generated_french
from ...drawing import draw
from ...drawing.charts import as_html
from ...drawing.curves import curves
from ...language import Message, number, say
from .. import limits
from ..page import UNSEEN, Page, in_bounds
from ..panel import frames
from ..race import Outcome, Race
from ..starters import TOY_CORPUS
from ..training_text import AUTOMATIC, ROW, Choices, TrainingText, Upload, read_upload
from ..visit import Visit

TITLE = Message("Train")
CHAPTERS = ["04-learning", "07-rnns", "15-project"]
MEGABYTES = limits.UPLOAD_BYTES // 10**6
SECONDS_BETWEEN_FRAMES = 0.7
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
def sample() -> TrainingText:
    return TrainingText(TOY_CORPUS, list(generated_french()))


def training_text(visit: Visit, pasted: str | None, choices: Choices | None) -> TrainingText:
    """The pasted text, else the uploaded file, else the sample."""
    visitor = visit.shelf.visitors.get(visit.session)
    if pasted and pasted.strip():
        upload = Upload(say("The pasted text"), pasted.encode(errors="replace"))
        choices = Choices(AUTOMATIC, choices.unit, choices.column) if choices else None
    elif visitor and visitor.upload:
        upload = visitor.upload
    else:
        return sample()
    return read_upload(upload, choices or Choices(unit=upload.usual_unit))


def preview(visit: Visit, pasted: str | None, choices: Choices | None) -> Iterator[str]:
    text = training_text(visit, pasted, choices)
    visit.notes += text.notes
    name = say("The toy grammar's sample") if text is sample() else text.name
    documents = number(len(text.documents))
    size = number(text.bytes)
    summary = say(
        "{name} will be used: {documents} documents, {size} bytes. It begins:",
        name=name,
        documents=documents,
        size=size,
    )
    beginnings = [document if len(document) <= 120 else f"{document[:120]}…" for document in text.documents[:3]]
    yield draw.paragraph(summary) + draw.table(["", "document"], enumerate(beginnings, 1))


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


def training(
    visit: Visit, pasted: str | None, contenders: str, seconds: float, choices: Choices | None
) -> Iterator[str]:
    visitor = visit.shelf.visitor(visit.session)
    if visitor.is_racing:
        raise UserError("Your last race has not ended yet.")
    if contenders not in CONTENDERS:
        raise UserError("Choose the contenders.")
    race = Race(visitor.folder, training_text(visit, pasted, choices), contenders, seconds)
    visitor.races.append(race)
    visit.shelf.track.enter(race)

    while race.outcome is None:
        yield progress(visit, race)
        time.sleep(SECONDS_BETWEEN_FRAMES)
    if visit.session not in visit.shelf.visitors:  # the page was closed
        return

    picture = draw.notice(failure(race)) if race.outcome is Outcome.FAILED else board(race)
    count = len(visitor.collect(race))
    status = {
        Outcome.FINISHED: say("Done: {count} {count:model|models}.", count=count),
        Outcome.STOPPED: say(
            "Stopped, with {count} new {count:model|models}. Your earlier ones are kept.", count=count
        ),
    }
    yield draw.paragraph(status.get(race.outcome, "")) + picture


def build_text(page: Page) -> tuple[gr.Textbox, list[gr.Component]]:
    """The box to paste in, and the choices of how to read a text. Under them stands the text that will be used."""
    with page.question(Message("Check")):
        label = Message("Your text")
        pasted = page.make(gr.Textbox, label=label, lines=4, max_lines=8, min_width=260)
    with gr.Row():
        upload = page.make(gr.UploadButton, label=Message("Upload a file"))
        reset = page.make(gr.Button, value=Message("Back to the sample"))
    with page.question(Message("Read again")):
        encoding = page.radio(Message("Encoding"), ENCODINGS, AUTOMATIC)
        unit = page.radio(Message("One document is"), UNITS, AUTOMATIC)
        usual = Message("the one with the most text")
        column = page.make(gr.Textbox, label=Message("Column"), placeholder=usual, max_length=100)
    choices = [encoding, unit, column]
    output = page.output("training_text")

    def show(request: gr.Request, language: str, text: str | None, *chosen: str) -> str:
        visit = Visit(page.shelf, request.session_hash, language)
        return next(frames(visit, preview(visit, text, Choices(*chosen) if chosen else None)))

    def on_upload(request: gr.Request, language: str, path: str) -> tuple[str, str]:
        """A file that is refused also takes the last one's place, so that no race runs on that one by surprise."""
        page.shelf.visitor(request.session_hash).upload = Upload.of(Path(path))
        return show(request, language, ""), ""  # the box is emptied, as its text would come before the file

    def usual_choices(request: gr.Request) -> tuple[str, str, str]:
        uploaded = page.shelf.visitor(request.session_hash).upload
        return AUTOMATIC, uploaded.usual_unit if uploaded else AUTOMATIC, ""

    def on_reset(request: gr.Request, language: str) -> tuple[str, str]:
        page.shelf.visitor(request.session_hash).upload = None
        return show(request, language, ""), ""

    uploaded = upload.upload(on_upload, [page.language, upload], [output, pasted], api_name="upload")
    emptied = reset.click(on_reset, page.language, [output, pasted], **UNSEEN)
    for event in (uploaded, emptied):
        event.then(usual_choices, outputs=choices, **UNSEEN)
    inputs = [pasted, *choices]
    gr.on(page.changes(inputs), show, [page.language, *inputs], output, trigger_mode="always_last", **UNSEEN)
    return pasted, choices


def build(page: Page) -> None:
    page.intro(
        Message("A race on your own text"),
        Message(
            "Paste or upload up to {megabytes} MB of text, or keep the sample. The models take turns, with the same "
            "time each. They then appear, starred, in the other tabs. They are yours alone, and are deleted when you "
            "leave, or when another race of yours finishes.",
            megabytes=MEGABYTES,
        ),
    )
    pasted, choices = build_text(page)
    with gr.Row():
        contenders = page.radio(Message("Contenders"), CONTENDERS, "ngram, rnn, causal")
        seconds = page.slider(Message("Seconds for each"), 1, limits.TRAINING_SECONDS, 8)
    with gr.Row():
        start = page.make(gr.Button, value=Message("Start"), variant="primary")
        stop = page.make(gr.Button, value=Message("Stop"))
    output = gr.HTML(elem_id="race", js_on_load=None)
    label = Message("Your models")
    files = page.make(gr.File, label=label, file_count="multiple", interactive=False, visible=False)

    def on_start(
        request: gr.Request, language: str, text: str | None, chosen: str, duration: float, *how: str
    ) -> Iterator[tuple[str, object]]:
        visit = Visit(page.shelf, request.session_hash, language)
        frame = ""
        for frame in frames(visit, training(visit, text, chosen, duration, Choices(*how))):
            yield frame, gr.skip()
        visitor = page.shelf.visitors.get(visit.session)
        if visitor:
            yield frame, [str(path) for path in visitor.zip_files] or None

    def on_stop(request: gr.Request) -> None:
        visitor = page.shelf.visitors.get(request.session_hash)
        if visitor and visitor.is_racing:
            visitor.races[-1].stop()

    def show_files(request: gr.Request) -> object:
        return gr.update(visible=bool(page.shelf.own_offers(request.session_hash)))

    stop.click(on_stop, api_name="stop")
    inputs = [page.language, pasted, contenders, seconds, *choices]
    finished = start.click(
        on_start,
        inputs,
        [output, files],
        js=in_bounds(inputs),
        api_name="race",
        concurrency_limit=None,
        show_progress="hidden",
    )
    finished.then(show_files, outputs=files, **UNSEEN)
    page.model_changes.append(finished)
