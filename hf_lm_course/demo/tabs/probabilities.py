"""The Probabilities tab: surprisal, two sentences compared, n-gram counts and masks."""

import hf_lm_course

from ...common.errors import UserError
from ...common.notes import warn
from ...drawing import draw
from ...inference.loading import LanguageModel
from ...language import Message, say
from .. import limits
from ..needs import MASKED, NGRAM, SCORER, is_large
from ..offers import short_name
from ..page import Page
from ..visit import Visit

TITLE = Message("Probabilities")
CHAPTERS = ["02-probability", "03-ngrams"]


def require_quick_to_score(loaded: LanguageModel, texts: list[str]) -> None:
    most = limits.LARGE_MASKED_TOKENS
    is_slow = loaded.is_masked and is_large(loaded)
    if is_slow and any(len(hf_lm_course.tokenize(loaded.tokenizer, text)) > most for text in texts):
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
    for name, offer in visit.offers(SCORER).items():
        try:
            require_quick_to_score(offer.loaded, texts)
        except UserError as error:
            visit.notes.append(str(error))
            continue
        a, b = hf_lm_course.score(offer.loaded, texts, no_entropy=True)
        is_familiar = any(offer.verdict(text).is_familiar for text in texts)
        has_doubts |= not is_familiar
        figures = [draw.figure(scores.log_prob, ".1f") for scores in (a, b)]
        label = f"{short_name(name)} (pseudo)" if a.pseudo else short_name(name)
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
    return hf_lm_course.fill_mask(visit.model(MASKED, name, around_the_mask), text).picture()


def build(page: Page) -> None:
    page.intro(
        Message("Surprisal, word by word"),
        Message("Each figure is −log₂ P(word), in bits. Notice where the agreement breaks."),
    )
    with page.question(Message("Score")):
        inputs = [page.textbox(Message("Text"), "Les vaches mange de l'herbe."), page.picker(SCORER)]
    page.panel(surprisal, inputs)
    page.intro(
        Message("Which sentence is likelier?"),
        Message(
            "Compare within a row: a masked model's figure is no true probability. A shorter text has fewer tokens to "
            "pay for, which can outweigh its faults."
        ),
    )
    with page.question(Message("Compare")):
        inputs = [
            page.textbox(Message("A"), "Le renard mange la poule."),
            page.textbox(Message("B"), "La renard mange le poule."),
        ]
    page.panel(sentences, inputs, pace="slow")
    page.intro(
        Message("Counting n-grams"),
        Message("A probability is close to a ratio of counts. Where a context was never seen, a shorter one serves."),
    )
    with page.question(Message("Count")):
        inputs = [page.textbox(Message("Context"), "Le renard mange la"), page.picker(NGRAM)]
    page.panel(counts, inputs)
    page.intro(
        Message("Filling a mask"),
        Message("Here the words on the right count too."),
    )
    with page.question(Message("Fill")):
        inputs = [
            page.textbox(Message("Text with [MASK]"), "Les [MASK] mangent de l'herbe."),
            page.picker(MASKED),
        ]
    page.panel(mask, inputs)
