"""The Apply tab: correction, rescoring, tagging, translation, search and dialogue."""

import math

import gradio as gr

import hf_lm_course

from ...common.errors import UserError
from ...common.notes import warn
from ...drawing import draw
from ...explain.alignment import has_alignment
from ...inference.pair_ids import with_prefix
from ...inference.retrieval import Index
from ...language import Message, say
from .. import limits
from ..needs import CAUSAL, TAGGER, TRANSLATOR
from ..page import Page
from ..texts import corpus_choice, documents_of, words_for_correction
from ..visit import Visit
from . import chat

TITLE = Message("Apply")


def filled_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def correction(visit: Visit, text: str, name: str) -> str:
    words = words_for_correction(visit.shelf)
    corrected = hf_lm_course.correct(visit.offer(CAUSAL, name).loaded, text, words=words)
    visit.model(CAUSAL, name, corrected.text)  # it is the slips that make the typed text look unfamiliar
    if visit.is_in_doubt:
        return draw.paragraph(text, "prose-text")
    if words is visit.shelf.words:
        return corrected.picture()
    return corrected.picture() + draw.caption(
        say("With no internet for its dictionary, the corrector knows only common words, and may doubt the others.")
    )


def rescoring(visit: Visit, hypotheses: str, name: str) -> str:
    lines = filled_lines(hypotheses)
    return hf_lm_course.score(visit.model(CAUSAL, name, *lines), lines).picture()


def tagging(visit: Visit, text: str, name: str) -> str:
    loaded = visit.model(TAGGER, name, text)
    if not text.strip():
        raise UserError("Type a sentence to tag.")
    return hf_lm_course.predict(loaded, text).picture()


def translation(visit: Visit, text: str, name: str) -> str:
    loaded = visit.model(TRANSLATOR, name, text)
    prefix = loaded.history.prefixes.get("translation_en_to_fr", "")
    found = hf_lm_course.translate(loaded, text, prefix=prefix, max_new_tokens=limits.NEW_TOKENS)
    [translated] = found.translations
    if not (translated and has_alignment(loaded)):
        return found.picture()
    source = with_prefix(prefix, text)
    most = min(limits.ATTENTION_TOKENS, (loaded.context or limits.ATTENTION_TOKENS) - 2)
    if any(len(hf_lm_course.tokenize(loaded.tokenizer, side)) > most for side in (source, translated)):
        warn("The alignment is drawn for {most} tokens at most.", most=most)
        return found.picture()
    return hf_lm_course.attention(loaded, source, target=translated).picture()


def replies(visit: Visit, question: str, candidates: str, name: str) -> str:
    """A short or a common sentence is likely after anything, so each reply is judged against its chance alone."""
    lines = filled_lines(candidates)
    loaded = visit.model(CAUSAL, name, question)
    in_reply = hf_lm_course.score(loaded, lines, context=question, no_eos=True, no_entropy=True)
    alone = hf_lm_course.score(loaded, lines, no_eos=True, no_entropy=True)
    gains = [(after.log_prob - before.log_prob) / math.log(2) for after, before in zip(in_reply, alone, strict=True)]
    rows = [(line, gain) for gain, line in sorted(zip(gains, lines, strict=True), reverse=True)]
    measure = say("gain from the question (bits)")
    return draw.bars(rows, "+z.1f", [say("reply"), measure])


def searching(visit: Visit, query: str, corpus: str) -> str:
    return hf_lm_course.search(query, Index(documents_of(visit, corpus)), top=3).picture()


def build_correction(page: Page) -> None:
    with page.tab(
        Message("Correction"),
        Message("Spelling and agreement"),
        Message(
            "A word changes when the model's gain outweighs the cost of the slip. A near miss is only pointed out."
        ),
        "02-probability",
    ):
        text = page.textbox(Message("Text"), "Les vaches mange de l'herbe dans la foret.")
        page.panel(correction, [text, page.picker(CAUSAL)], Message("Correct"), pace="slow")


def build_rescoring(page: Page) -> None:
    with page.tab(
        Message("Speech"),
        Message("Rescoring"),
        Message("These sound alike to a speech recogniser, but not to a language model."),
        "02-probability",
    ):
        example = "Il boit un ver de vingt.\nIl boit un verre de vin."
        hypotheses = page.textbox(Message("One hypothesis a line"), example, lines=2)
        page.panel(rescoring, [hypotheses, page.picker(CAUSAL)], Message("Rank"))


def build_tagging(page: Page) -> None:
    with page.tab(
        Message("Tagging"),
        Message("Parts of speech"),
        Message("A language model, fine-tuned to give each word one of the tags of Universal Dependencies."),
        "17-fine-tuning",
    ):
        text = page.textbox(Message("Text"), "Les hommes cherchent un lapin tranquille et ils marchent dans la forêt.")
        page.panel(tagging, [text, page.picker(TAGGER)], Message("Tag"))


def build_translation(page: Page) -> None:
    with page.tab(
        Message("Translation"),
        Message("From English to French"),
        Message("Each row shows where an encoder-decoder looks in the source, as it writes one token."),
        "08-attention",
    ):
        source = page.textbox(Message("Source"), "The king eats a red apple.")
        page.panel(translation, [source, page.picker(TRANSLATOR)], Message("Translate"), pace="slow")


def build_search(page: Page) -> None:
    with page.tab(
        Message("Retrieval"),
        Message("Find a passage"),
        Message(
            "BM25 ranks passages by the rare words that they share with a question. Put in a prompt, they give a "
            "model facts that it never learnt."
        ),
        "19-knowledge-and-evaluation",
    ):
        query = page.textbox(Message("Question"), "Peut-on comparer des perplexités ?")
        page.panel(searching, [query, corpus_choice(page)], Message("Search"), pace="slow")


def build_replies(page: Page) -> None:
    with page.tab(
        Message("Replies"),
        Message("Which reply fits?"),
        Message(
            "A fitting reply is likelier after the question than alone: log₂ of P(reply after it) / P(reply alone)."
        ),
        "02-probability",
    ):
        question = page.textbox(Message("Question"), "Où est ta mère ?")
        example = "Il fait très froid en hiver.\nElle est dans sa chambre."
        candidates = page.textbox(Message("One reply a line"), example, lines=2)
        page.panel(replies, [question, candidates, page.picker(CAUSAL)], Message("Rank"), pace="slow")


def build(page: Page) -> None:
    with gr.Tabs(elem_id="of-apply"):
        build_correction(page)
        build_rescoring(page)
        build_tagging(page)
        build_translation(page)
        build_search(page)
        build_replies(page)
        chat.build(page)
