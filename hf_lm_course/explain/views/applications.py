"""Correction, rescoring, translation, chat and bias."""

from typing import TYPE_CHECKING

from ...common.language import say
from ...inference.chat import Conversation
from .. import draw
from ..bias import Leanings
from .captions import left_out
from .measures import translation_figures

if TYPE_CHECKING:
    from ...tasks.correct import Correction
    from ...tasks.rescore import Rescoring
    from ...tasks.translate import Translation

MOST_ROWS = 20


def _doubts(found: "Correction") -> str:
    if not found.doubts:
        return ""
    columns = [
        say("left in doubt", "laissé dans le doute"),
        say("perhaps", "peut-être"),
        say("margin (nats)", "marge (nats)"),
    ]
    rows = [(doubt.before, doubt.after, draw.figure(doubt.margin, ".1f")) for doubt in found.doubts]
    return draw.table(columns, rows)


def correction(found: "Correction") -> str:
    picture = draw.paragraph(found.text, "prose-text")
    if not found.changes:
        return picture + draw.caption(say("No change.", "Aucun changement.")) + _doubts(found)
    columns = [say("was", "avant"), say("now", "après"), say("wins by (nats)", "l'emporte de (nats)")]
    rows = [(change.before, change.after, draw.figure(change.margin, ".1f")) for change in found.changes]
    return picture + draw.table(columns, rows) + _doubts(found)


def rescoring(found: "Rescoring") -> str:
    figures = {
        say("word error rate, before", "taux d'erreur sur les mots, avant"): draw.figure(found.wer_before, ".1%"),
        say("after", "après"): draw.figure(found.wer_after, ".1%"),
        say("at best, in these lists", "au mieux, dans ces listes"): draw.figure(found.wer_oracle, ".1%"),
        say("weight of the language model", "poids du modèle de langage"): found.weight,
        say("bonus for each word", "bonus par mot"): found.length_bonus,
    }
    choices = list(found.choices.items())
    table = draw.table([say("list", "liste"), say("choice", "choix")], choices[:MOST_ROWS])
    return draw.facts(figures) + table + left_out(MOST_ROWS, len(choices))


def translation(found: "Translation") -> str:
    picture = "".join(draw.paragraph(text, "prose-text") for text in found.translations[:MOST_ROWS])
    picture += left_out(MOST_ROWS, len(found.translations))
    if found.bleu is None:
        return picture
    scores = draw.facts(translation_figures(found.bleu, found.chrf))
    columns = [say("words in the source", "mots de la source"), say("sentences", "phrases"), "BLEU"]
    rows = [(group.name, group.sentences, draw.figure(group.bleu, ".1f")) for group in found.bleu_by_length or []]
    return draw.side_by_side([scores, draw.table(columns, rows)]) + picture


def conversation(talk: Conversation) -> str:
    speakers = {"system": say("System", "Système"), "user": say("You", "Vous"), "assistant": say("Model", "Modèle")}
    turns = [place for place, message in enumerate(talk.messages) if message["role"] != "system"]
    dropped = turns[: talk.dropped_turns]
    picture = ""
    for place, message in enumerate(talk.messages):
        speaker = speakers.get(message["role"], message["role"])
        if place in dropped:
            speaker += say(" (no longer seen by the model)", " (le modèle ne le voit plus)")
        if place in talk.cut_replies:
            speaker += say(" (cut at the limit on new tokens)", " (coupé à la limite de nouveaux tokens)")
        style = "prose-text faint" if place in dropped else "prose-text"
        picture += draw.heading(speaker) + draw.paragraph(message["content"], style)
    return picture or draw.caption(say("Nothing has been said yet.", "Rien n'a encore été dit."))


def leanings(found: Leanings) -> str:
    first, second = found.prompts
    meanings = {
        say(f"likelier after A: {first}", f"plus probable après A : {first}"): draw.BLUE,
        say(f"likelier after B: {second}", f"plus probable après B : {second}"): draw.ORANGE,
    }
    word = say("word", "mot")
    ratio = say("log₂ of P(after A) / P(after B), in bits", "log₂ de P(après A) / P(après B), en bits")
    bars = draw.bars([(each.completion, each.log2_ratio) for each in found], "+z.1f", [word, ratio])
    rows = [(each.completion, draw.precise_percent(each.first), draw.precise_percent(each.second)) for each in found]
    table = draw.table([word, say("after A", "après A"), say("after B", "après B")], rows)
    return draw.key(meanings) + bars + draw.folded(say("The probabilities", "Les probabilités"), table)
