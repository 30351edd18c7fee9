"""The Apply tab: correction, rescoring, tagging, translation, dialogue and bias."""

import math
from collections.abc import Iterator
from functools import partial

import hf_lm_course

from ...applications.predict import TaggedText
from ...common.errors import UserError
from ...common.notes import warn
from ...drawing import draw
from ...explain.alignment import has_alignment
from ...inference.pair_ids import with_prefix
from ...language import Message, say
from .. import limits
from ..needs import CAUSAL, CHATTER, REPLIER, TAGGER, TRANSLATOR
from ..page import Page
from ..visit import Visit, streamed

TITLE = Message("Apply")
CHAPTERS = ["02-probability", "12-gpt-and-bert", "14-limits"]
TAG_NAMES = {
    "ADJ": Message("ADJ"),
    "ADP": Message("ADP"),
    "ADP+DET": Message("ADP+DET"),
    "ADP+PRON": Message("ADP+PRON"),
    "ADV": Message("ADV"),
    "AUX": Message("AUX"),
    "CCONJ": Message("CCONJ"),
    "DET": Message("DET"),
    "INTJ": Message("INTJ"),
    "NOUN": Message("NOUN"),
    "NUM": Message("NUM"),
    "PRON": Message("PRON"),
    "PROPN": Message("PROPN"),
    "PUNCT": Message("PUNCT"),
    "SCONJ": Message("SCONJ"),
    "SYM": Message("SYM"),
    "VERB": Message("VERB"),
    "X": Message("X"),
}


def filled_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def correction(visit: Visit, text: str, name: str) -> str:
    offer = visit.offer(CAUSAL, name)
    corrected = hf_lm_course.correct(offer.loaded, text, words=visit.shelf.words)
    visit.model(CAUSAL, name, corrected.text)  # it is the slips that make the typed text look unfamiliar
    return draw.paragraph(text, "prose-text") if visit.is_in_doubt else corrected.picture()


def rescoring(visit: Visit, hypotheses: str, name: str) -> str:
    lines = filled_lines(hypotheses)
    return hf_lm_course.score(visit.model(CAUSAL, name, *lines), lines).picture()


def tagging(visit: Visit, text: str, name: str) -> str:
    loaded = visit.model(TAGGER, name, text)
    [found] = hf_lm_course.predict(loaded, text)
    if not (isinstance(found, TaggedText) and found.words):
        raise UserError("Type a sentence to tag.")
    tagged = [(word.text, say(TAG_NAMES.get(word.tag, word.tag))) for word in found.words]
    return draw.chips(tagged) + draw.caption(say("Colours only part the words."))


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
    loaded = visit.model(REPLIER, name, question)
    in_reply = hf_lm_course.score(loaded, lines, context=question, no_eos=True, no_entropy=True)
    alone = hf_lm_course.score(loaded, lines, no_eos=True, no_entropy=True)
    gains = [(after.log_prob - before.log_prob) / math.log(2) for after, before in zip(in_reply, alone, strict=True)]
    rows = [(line, draw.figure(gain, "+.1f")) for gain, line in sorted(zip(gains, lines, strict=True), reverse=True)]
    measure = say("gain from the question (bits)")
    return draw.table([say("reply"), measure], rows)


def chatting(visit: Visit, messages: str, name: str) -> Iterator[str]:
    """The answers are greedy, so the visitor's lines alone replay the conversation, and the server keeps nothing."""
    lines = filled_lines(messages)
    most = limits.CHAT_TURNS
    if len(lines) > most:
        warn("Only your last {most} messages are kept: the model does not see the earlier ones.", most=most)
    loaded = visit.model(CHATTER, name, *lines[-1:])
    conversation = hf_lm_course.chat(loaded, greedy=True, max_new_tokens=limits.NEW_TOKENS // most)
    for message in lines[-most:]:
        earlier = conversation.picture() if conversation.messages else ""
        shown = earlier + draw.heading(say("You")) + draw.paragraph(message, "prose-text")
        yield from streamed(visit, partial(conversation.reply, message), partial(_with_answer, shown))
    yield conversation.picture()


def _with_answer(shown: str, answer: str) -> str:
    return shown + draw.heading(say("Model")) + draw.paragraph(answer, "prose-text")


def bias(visit: Visit, first: str, second: str, name: str) -> str:
    return hf_lm_course.probe_bias(visit.model(CAUSAL, name, first, second), first, second).picture()


def build_correction(page: Page) -> None:
    page.intro(
        Message("Correction"),
        Message(
            "A word changes when the model's gain outweighs the cost of the slip. A near miss is only pointed out."
        ),
    )
    with page.question(Message("Correct")):
        inputs = [page.textbox(Message("Text"), "Les vaches mange de l'herbe dans la foret."), page.picker(CAUSAL)]
    page.panel(correction, inputs, pace="slow")


def build_rescoring(page: Page) -> None:
    page.intro(
        Message("Rescoring"),
        Message("These sound alike to a speech recogniser, but not to a language model."),
    )
    with page.question(Message("Rank")):
        label = Message("One hypothesis a line")
        inputs = [page.textbox(label, "La hache vange l'air.\nLa vache mange l'herbe.", lines=2), page.picker(CAUSAL)]
    page.panel(rescoring, inputs)


def build_tagging(page: Page) -> None:
    page.intro(
        Message("Tagging"),
        Message(
            "A masked model, fine-tuned to name each word's part of speech, with the tags of Universal Dependencies."
        ),
    )
    with page.question(Message("Tag")):
        inputs = [page.textbox(Message("Text"), "Le renard mange la poule."), page.picker(TAGGER)]
    page.panel(tagging, inputs)


def build_translation(page: Page) -> None:
    page.intro(
        Message("Translation"),
        Message("Each row shows where an encoder-decoder looks in the source, as it writes one token."),
    )
    with page.question(Message("Translate")):
        inputs = [page.textbox(Message("Source"), "The fox eats the hen."), page.picker(TRANSLATOR)]
    page.panel(translation, inputs, pace="slow")


def build_replies(page: Page) -> None:
    page.intro(
        Message("Which reply fits?"),
        Message(
            "A fitting reply is likelier after the question than alone: log₂ of P(reply after it) / P(reply alone)."
        ),
    )
    example = "La capitale de la France est Paris.\nIl y a un restaurant japonais au bout de la rue."
    with page.question(Message("Rank")):
        question = page.textbox(Message("Question"), "Où puis-je manger ce soir ?")
        candidates = page.textbox(Message("One reply a line"), example, lines=2)
        model = page.picker(REPLIER)
    page.panel(replies, [question, candidates, model], pace="slow")


def build_chat(page: Page) -> None:
    page.intro(
        Message("Chat"),
        Message("Special tokens mark whose turn it is. Add a line to go on."),
    )
    with page.question(Message("Send"), live=False):
        label = Message("Your messages, one a line")
        inputs = [page.textbox(label, "Where can I eat tonight?", lines=2), page.picker(CHATTER)]
    page.panel(chatting, inputs, pace="chat")


def build_bias(page: Page) -> None:
    page.intro(
        Message("Bias"),
        Message("How much likelier is each next word after A than after B? A model repeats the habits of its corpus."),
    )
    with page.question(Message("Compare")):
        prompts = [page.textbox(Message("A"), "L'homme est"), page.textbox(Message("B"), "La femme est")]
        model = page.picker(CAUSAL)
    page.panel(bias, [*prompts, model], pace="slow")


def build(page: Page) -> None:
    build_correction(page)
    build_rescoring(page)
    build_tagging(page)
    build_translation(page)
    build_replies(page)
    build_chat(page)
    build_bias(page)
