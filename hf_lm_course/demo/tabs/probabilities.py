"""The Probabilities tab: surprisal, two sentences compared, n-gram counts and masks."""

import gradio as gr

import hf_lm_course

from ...common.errors import UserError
from ...common.notes import warn
from ...drawing import draw
from ...inference.language_model import LanguageModel
from ...language import Message, say
from .. import limits
from ..needs import FILLER, NGRAM, SCORER, is_large_and_masked
from ..offers import Standing
from ..page import Page
from ..visit import Visit

TITLE = Message("Probabilities")


def require_quick_to_score(loaded: LanguageModel, texts: list[str]) -> None:
    most = limits.LARGE_MASKED_TOKENS
    if is_large_and_masked(loaded) and any(len(hf_lm_course.tokenize(loaded.tokenizer, text)) > most for text in texts):
        raise UserError(
            "{model} runs once for each token, so here it scores {most} tokens at most.", model=loaded.name, most=most
        )


def surprisal(visit: Visit, text: str, name: str) -> str:
    loaded = visit.model(SCORER, name, text)
    require_quick_to_score(loaded, [text])
    return hf_lm_course.score(loaded, text).picture()


def preference(log_prob_a: float, log_prob_b: float) -> str:
    if log_prob_a > log_prob_b:
        return "A"
    if log_prob_a < log_prob_b:
        return "B"
    return "="


def sentences(visit: Visit, first: str, second: str) -> str:
    texts = [first, second]
    rows = []
    has_doubts = False
    for offer in visit.offers(SCORER).values():
        is_familiar = any(offer.verdict(text).is_familiar for text in texts)
        if not is_familiar and offer.listing.standing in (Standing.TOY, Standing.LIMITED):
            continue
        try:
            require_quick_to_score(offer.loaded, texts)
        except UserError as error:
            visit.notes.append(str(error))
            continue
        a, b = hf_lm_course.score(offer.loaded, texts, no_entropy=True)
        has_doubts |= not is_familiar
        figures = [draw.figure(scores.log_prob, ".1f") for scores in (a, b)]
        label = say("{title}", title=offer.listing.title) + (" (pseudo)" if a.pseudo else "")
        rows.append([label, *figures, preference(a.log_prob, b.log_prob) if is_familiar else "?"])
    if has_doubts:
        warn("A model marked ? has read nothing like these sentences, so its figures mean little.")
    columns = [say("model"), "log P(A) (nats)", "log P(B) (nats)", say("prefers")]
    compared = draw.facts({"A": draw.spare_spaces_shown(first), "B": draw.spare_spaces_shown(second)})
    return compared + draw.table(columns, rows)


def counts(visit: Visit, context: str, name: str) -> str:
    return hf_lm_course.backoff_paths(visit.model(NGRAM, name, context), context).picture()


def mask(visit: Visit, text: str, name: str) -> str:
    around_the_mask = text.replace("[MASK]", "")
    return hf_lm_course.fill_mask(visit.model(FILLER, name, around_the_mask), text).picture()


def build(page: Page) -> None:
    with gr.Tabs(elem_id="of-probabilities"):
        with page.tab(
            Message("Surprisal"),
            Message("Surprisal, word by word"),
            Message("The less a word was expected, the more bits it costs. Notice where the agreement breaks."),
            "02-probability",
        ):
            controls = [page.textbox(Message("Text"), "Les enfants joue dans le jardin."), page.picker(SCORER)]
            page.panel(surprisal, controls, Message("Score"))
        with page.tab(
            Message("Two sentences"),
            Message("Which sentence is likelier?"),
            Message(
                "Compare within a row: a masked model's figure is no true probability. A shorter text has fewer tokens "
                "to pay for, which can outweigh its faults."
            ),
            "02-probability",
        ):
            controls = [
                page.textbox(Message("A"), "Le mot est dans la phrase."),
                page.textbox(Message("B"), "La mot est dans le phrase."),
            ]
            page.panel(sentences, controls, Message("Compare"), pace="slow")
        with page.tab(
            Message("N-grams"),
            Message("Counting n-grams"),
            Message("The oldest way to guess the next word: count what followed the same words in a corpus."),
            "03-ngrams",
        ):
            controls = [page.textbox(Message("Context"), "Ils sont à peu"), page.picker(NGRAM)]
            page.panel(counts, controls, Message("Count"))
        with page.tab(
            Message("Masks"),
            Message("Filling a mask"),
            Message("Here the words on the right count too."),
            "12-gpt-and-bert",
        ):
            text = page.textbox(Message("Text with [MASK]"), "Il est né dans une petite [MASK] de province.")
            page.panel(mask, [text, page.picker(FILLER)], Message("Fill"))
