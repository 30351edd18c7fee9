"""Correction, rescoring, translation, chat and bias."""

from ..applications.correction.correct import Correction
from ..applications.predict import Classified, Predictions, TaggedText
from ..applications.rescore import Rescoring
from ..applications.search import Passages
from ..applications.translate import Translation
from ..drawing import draw
from ..explain.bias import Leanings
from ..inference.chat import Conversation
from ..language import say
from .captions import left_out
from .measures import translation_figures
from .registry import view
from .tags import tagged_texts

MOST_ROWS = 20


def _doubts(found: Correction) -> str:
    if not found.doubts:
        return ""
    columns = [
        say("left in doubt"),
        say("perhaps"),
        say("margin (nats)"),
    ]
    rows = [(doubt.before, doubt.after, draw.figure(doubt.margin, ".1f")) for doubt in found.doubts]
    return draw.table(columns, rows)


def _non_words(found: Correction) -> str:
    if not found.non_words:
        return ""
    rows = [(word.text, word.suggestion or "") for word in found.non_words]
    return draw.table([say("not in the dictionary"), say("perhaps")], rows)


@view.register
def correction(found: Correction) -> str:
    picture = draw.paragraph(found.text, "prose-text")
    if not found.changes:
        return (
            picture
            + draw.caption(say("No change was sure enough. That does not mean that there is no mistake."))
            + _doubts(found)
            + _non_words(found)
        )
    columns = [say("was"), say("now"), say("wins by (nats)")]
    rows = [(change.before, change.after, draw.figure(change.margin, ".1f")) for change in found.changes]
    return picture + draw.table(columns, rows) + _doubts(found) + _non_words(found)


@view.register
def rescoring(found: Rescoring) -> str:
    figures = {
        say("word error rate, before"): draw.figure(found.wer_before, ".1%"),
        say("after"): draw.figure(found.wer_after, ".1%"),
        say("at best, in these lists"): draw.figure(found.wer_oracle, ".1%"),
        say("weight of the language model"): found.weight,
        say("bonus for each word"): found.length_bonus,
    }
    choices = list(found.choices.items())
    table = draw.table([say("list"), say("choice")], choices[:MOST_ROWS])
    return draw.facts(figures) + table + left_out(MOST_ROWS, len(choices))


@view.register
def translation(found: Translation) -> str:
    picture = "".join(draw.paragraph(text, "prose-text") for text in found.translations[:MOST_ROWS])
    picture += left_out(MOST_ROWS, len(found.translations))
    if found.bleu is None:
        return picture
    scores = draw.facts(translation_figures(found.bleu, found.chrf))
    columns = [say("words in the source"), say("sentences"), "BLEU"]
    rows = [(group.name, group.sentences, draw.figure(group.bleu, ".1f")) for group in found.bleu_by_length or []]
    return draw.side_by_side([scores, draw.table(columns, rows)]) + picture


@view.register
def conversation(talk: Conversation) -> str:
    speakers = {"system": say("System"), "user": say("You"), "assistant": say("Model")}
    turns = [place for place, message in enumerate(talk.messages) if message["role"] != "system"]
    dropped = turns[: talk.dropped_turns]
    picture = ""
    for place, message in enumerate(talk.messages):
        speaker = speakers.get(message["role"], message["role"])
        if place in dropped:
            speaker += say(" (no longer seen by the model)")
        if place in talk.cut_replies:
            speaker += say(" (cut at the limit on new tokens)")
        turn = draw.bubble(speaker, message["content"], is_users=message["role"] == "user")
        picture += draw.faint(turn) if place in dropped else turn
        for passage in talk.passages.get(place, ()):
            picture += draw.caption(
                say("Given passage, from document {number}: {text}", number=passage.document, text=passage.text)
            )
    return picture or draw.caption(say("Nothing has been said yet."))


@view.register
def leanings(found: Leanings) -> str:
    first, second = found.prompts
    meanings = {
        say("likelier after A: {first}", first=first): draw.BLUE,
        say("likelier after B: {second}", second=second): draw.ORANGE,
    }
    word = say("word")
    ratio = say("log₂ of P(after A) / P(after B), in bits")
    bars = draw.bars([(each.completion, each.log2_ratio) for each in found], "+z.1f", [word, ratio])
    rows = [(each.completion, draw.precise_percent(each.first), draw.precise_percent(each.second)) for each in found]
    table = draw.table([word, say("after A"), say("after B")], rows)
    return draw.key(meanings) + bars + draw.folded(say("The probabilities"), table)


@view.register
def predictions(found: Predictions) -> str:
    shown = found[:MOST_ROWS]
    picture = tagged_texts([each for each in shown if isinstance(each, TaggedText)])
    rows = [
        (each.text, each.label, draw.figure(each.probability, ".1%")) for each in shown if isinstance(each, Classified)
    ]
    if rows:
        picture += draw.table([say("text"), say("label"), say("probability")], rows)
    return picture + left_out(MOST_ROWS, len(found))


@view.register
def passages(found: Passages) -> str:
    if not found:
        return draw.caption(say("No passage shares a word with the query."))
    picture = ""
    for passage in found:
        picture += draw.caption(
            say("Document {number}, score {score:.2f}", number=passage.document, score=passage.score)
        )
        picture += draw.paragraph(passage.text, "prose-text")
    return picture
