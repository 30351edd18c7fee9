"""The Train tab: a race between small models, on the visitor's own text."""

import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import gradio as gr

from ...common.errors import UserError
from ...common.language import number, say, translated
from ...corpus.samples import generated_french
from ...explain import draw, plots
from .. import limits
from ..page import UNSEEN, Page, in_bounds
from ..panel import frames
from ..race import Outcome, Race
from ..starters import TOY_CORPUS
from ..training_text import AUTOMATIC, ROW, Choices, TrainingText, Upload, read_upload
from ..visit import Visit

TITLE = ("Train", "Entraîner")
CHAPTERS = ["04-learning", "07-rnns", "15-project"]
MEGABYTES = limits.UPLOAD_BYTES // 10**6
SECONDS_BETWEEN_FRAMES = 0.7
CONTENDERS = {
    "ngram, rnn, causal": ("n-gram, RNN, Transformer", "n-gramme, RNN, Transformer"),
    "elman, gru, lstm": ("Elman, GRU, LSTM", "Elman, GRU, LSTM"),
    "pre-norm, post-norm": ("pre-norm, post-norm", "pré-norme, post-norme"),
    "integer, sinusoidal, rope": ("positions: integer, sinusoidal, RoPE", "positions : entières, sinusoïdales, RoPE"),
    "word2vec, masked": ("Word2Vec, masked Transformer", "Word2Vec, Transformer masqué"),
}
ENCODINGS = {
    AUTOMATIC: ("UTF-8, UTF-16 or Windows", "UTF-8, UTF-16 ou Windows"),
    "mac-roman": ("Old Mac", "Ancien Mac"),
    "cp1250": ("Central European", "Europe centrale"),
    "cp1251": ("Cyrillic", "Cyrillique"),
}
UNITS = {
    AUTOMATIC: ("what the text shows", "ce que montre le texte"),
    "line": ("a line", "une ligne"),
    "paragraph": ("a paragraph", "un paragraphe"),
    ROW: ("a table's row", "une ligne de tableau"),
}


@cache
def sample() -> TrainingText:
    return TrainingText(TOY_CORPUS, list(generated_french()))


def training_text(visit: Visit, pasted: str | None, choices: Choices | None) -> TrainingText:
    """The pasted text, else the uploaded file, else the sample."""
    visitor = visit.shelf.visitors.get(visit.session)
    if pasted and pasted.strip():
        upload = Upload(say("The pasted text", "Le texte collé"), pasted.encode(errors="replace"))
        choices = Choices(AUTOMATIC, choices.unit, choices.column) if choices else None
    elif visitor and visitor.upload:
        upload = visitor.upload
    else:
        return sample()
    return read_upload(upload, choices or Choices(unit=upload.usual_unit))


def preview(visit: Visit, pasted: str | None, choices: Choices | None) -> Iterator[str]:
    text = training_text(visit, pasted, choices)
    visit.notes += text.notes
    name = say("The toy grammar's sample", "L'échantillon de la grammaire jouet") if text is sample() else text.name
    documents = number(len(text.documents))
    size = number(text.bytes)
    summary = say(
        f"{name} will be used: {documents} documents, {size} bytes. It begins:",
        f"{name} va servir : {documents} documents, {size} octets. En voici le début :",
    )
    beginnings = [document if len(document) <= 120 else f"{document[:120]}…" for document in text.documents[:3]]
    yield draw.paragraph(summary) + draw.table(["", "document"], enumerate(beginnings, 1))


def board(race: Race) -> str:
    """The loss curves so far, and the ranking once there is one."""
    loss = say("training loss (nats a token)", "perte d'entraînement (nats par token)")
    picture = plots.curves(race.loss_curves(), say("seconds", "secondes"), loss)
    ranking = race.ranking()
    columns = {
        "name": say("model", "modèle"),
        "bits_per_byte": say("bits per byte", "bits par octet"),
        "pseudo_perplexity": say("pseudo-perplexity", "pseudo-perplexité"),
        "sample": say("sample", "échantillon"),
    }
    filled = [key for key in columns if any(row[key] for row in ranking)]
    if not filled:
        return picture
    picture += draw.table([columns[key] for key in filled], [[row[key] for key in filled] for row in ranking])
    meaning = say(
        "The figures come from text that was held out of training, and lower is better.",
        "Les chiffres viennent d'un texte tenu hors de l'entraînement ; plus bas, c'est mieux.",
    )
    if "pseudo_perplexity" in filled:
        meaning += say(
            " Word2Vec guesses a word and the Transformer a smaller piece, so theirs do not rank them.",
            " Word2Vec devine un mot, et le Transformer un morceau plus petit : les leurs ne les classent donc pas.",
        )
    return picture + draw.caption(meaning)


def progress(visit: Visit, race: Race) -> str:
    ahead = visit.shelf.track.races_before(race)
    if ahead:
        waiting = say(
            f"You are number {ahead} in the queue. Your race will start by itself.",
            f"Vous êtes numéro {ahead} dans la file d'attente. Votre course partira toute seule.",
        )
        return draw.paragraph(waiting)
    has_begun = race.out.exists()
    status = say("Training…", "Entraînement…") if has_begun else say("Getting ready…", "Préparation…")
    return draw.paragraph(status) + board(race)


def failure(race: Race) -> str:
    error = race.error()
    reason = translated(error) if error else say("Its process ended early.", "Son processus s'est arrêté en route.")
    return say(
        f"The race failed. {reason} Your earlier models are kept.",
        f"La course a échoué. {reason} Vos modèles précédents sont conservés.",
    )


def training(
    visit: Visit, pasted: str | None, contenders: str, seconds: float, choices: Choices | None
) -> Iterator[str]:
    visitor = visit.shelf.visitor(visit.session)
    if visitor.is_racing:
        raise UserError(say("Your last race has not ended yet.", "Votre dernière course n'est pas finie."))
    if contenders not in CONTENDERS:
        raise UserError(say("Choose the contenders.", "Choisissez les concurrents."))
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
        Outcome.FINISHED: say(f"Done: {count} model(s).", f"Terminé : {count} modèle(s)."),
        Outcome.STOPPED: say(
            f"Stopped, with {count} new model(s). Your earlier ones are kept.",
            f"Arrêtée, avec {count} modèle(s) de plus. Les précédents sont conservés.",
        ),
    }
    yield draw.paragraph(status.get(race.outcome, "")) + picture


def build_text(page: Page) -> tuple[gr.Textbox, list[gr.Component]]:
    """The box to paste in, and the choices of how to read a text. Under them stands the text that will be used."""
    with page.question(("Check", "Vérifier")):
        label = ("Your text", "Votre texte")
        pasted = page.make(gr.Textbox, label=label, lines=4, max_lines=8, min_width=260)
    with gr.Row():
        upload = page.make(gr.UploadButton, label=("Upload a file", "Envoyer un fichier"))
        reset = page.make(gr.Button, value=("Back to the sample", "Revenir à l'échantillon"))
    with page.question(("Read again", "Relire")):
        encoding = page.radio(("Encoding", "Encodage"), ENCODINGS, AUTOMATIC)
        unit = page.radio(("One document is", "Un document est"), UNITS, AUTOMATIC)
        usual = ("the one with the most text", "celle qui a le plus de texte")
        column = page.make(gr.Textbox, label=("Column", "Colonne"), placeholder=usual, max_length=100)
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
        ("A race on your own text", "Une course sur votre texte"),
        (
            f"Paste or upload up to {MEGABYTES} MB of text, or keep the sample. The models take turns, with the same "
            "time each. They then appear, starred, in the other tabs. They are yours alone, and are deleted when you "
            "leave, or when another race of yours finishes.",
            f"Collez ou envoyez jusqu'à {MEGABYTES} Mo de texte, ou gardez l'échantillon. Les modèles passent tour à "
            "tour, avec le même temps. Ils apparaissent ensuite, étoilés, dans les autres onglets. Ils ne sont qu'à "
            "vous, et sont effacés à votre départ, ou quand une autre de vos courses se termine.",
        ),
    )
    pasted, choices = build_text(page)
    with gr.Row():
        contenders = page.radio(("Contenders", "Concurrents"), CONTENDERS, "ngram, rnn, causal")
        seconds = page.slider(("Seconds for each", "Secondes pour chacun"), 1, limits.TRAINING_SECONDS, 8)
    with gr.Row():
        start = page.make(gr.Button, value=("Start", "Lancer"), variant="primary")
        stop = page.make(gr.Button, value=("Stop", "Arrêter"))
    output = gr.HTML(elem_id="race", js_on_load=None)
    label = ("Your models", "Vos modèles")
    files = page.make(gr.File, label=label, file_count="multiple", interactive=False, visible=False)

    def on_start(
        request: gr.Request, language: str, text: str | None, chosen: str, duration: float, *how: str
    ) -> Iterator[tuple[str, object]]:
        visit = Visit(page.shelf, request.session_hash, language)
        frame = ""
        for frame in frames(visit, training(visit, text, chosen, duration, Choices(*how) if how else None)):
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
    racing = {"outputs": [output, files], "concurrency_limit": None, "show_progress": "hidden"}
    basics = [page.language, pasted, contenders, seconds]
    inputs = [*basics, *choices]
    finished = start.click(on_start, inputs, js=in_bounds(inputs), api_name="race", **racing)
    finished.then(show_files, outputs=files, **UNSEEN)
    page.model_changes.append(finished)
    gr.Button(visible=False).click(on_start, basics, api_name="train", **racing)  # for programs: with no choices
