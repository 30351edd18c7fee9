"""Tables of figures: an evaluation, minimal pairs, a mixture, the checks of a model, the corpora."""

from ..applications.mix import Mixed
from ..contract.check import Verdicts
from ..corpus.named import Corpora
from ..drawing import draw
from ..drawing.heat import heat_map
from ..evaluation.answers import AnswerEvaluation
from ..evaluation.copying import SHORTEST_COPY, Overlaps
from ..evaluation.figures import Evaluation
from ..evaluation.labelling import LabelEvaluation
from ..evaluation.pair_likelihood import PairEvaluation
from ..evaluation.pairs import PairsResult, Tally
from ..explain.familiarity import Familiarity
from ..language import number, say
from .registry import view


def bits_per_byte() -> str:
    return say("bits per byte")


def loss() -> str:
    return say("loss (nats per token)")


def translation_figures(bleu: float | None, chrf: float | None) -> dict[str, object]:
    return {
        say("BLEU, out of 100"): draw.figure(bleu, ".1f"),
        say("chrF, out of 100"): draw.figure(chrf, ".1f"),
    }


def _answer_figures(found: AnswerEvaluation | PairEvaluation) -> dict[str, object]:
    return {
        say("exact answers"): draw.figure(found.exact_match, ".1%"),
        say("some sample is right (pass@{samples})", samples=found.samples): draw.figure(found.pass_at_n, ".1%"),
        say("the majority is right"): draw.figure(found.majority, ".1%"),
    }


@view.register
def answer_evaluation(found: AnswerEvaluation) -> str:
    return draw.facts(_answer_figures(found) | {say("examples"): found.examples})


@view.register
def evaluation(found: Evaluation) -> str:
    figures = {
        bits_per_byte(): found.bits_per_byte,
        loss(): found.loss,
        say("perplexity"): found.perplexity,
        f"pseudo-{loss()}": found.pseudo_loss,
        say("pseudo-perplexity"): found.pseudo_perplexity,
        **(translation_figures(found.bleu, found.chrf) if isinstance(found, PairEvaluation) else {}),
        **(_answer_figures(found) if isinstance(found, PairEvaluation) else {}),
        "documents": found.documents,
        "tokens": found.tokens,
        say("bytes"): found.bytes,
        say("unknown tokens"): draw.figure(found.unknown_rate, ".2%"),
    }
    picture = draw.facts(figures)
    if found.loss is not None and found.unknown_rate:
        picture += draw.caption(
            say("There are no bits per byte, as the model did not pay for the spelling of its unknown tokens.")
        )
    if found.lossy:
        picture += draw.caption(say("The tokenizer drops spacing or variants, which makes the text a little cheaper."))
    return picture


@view.register
def label_evaluation(found: LabelEvaluation) -> str:
    overall = {
        say("accuracy"): draw.figure(found.accuracy, ".1%"),
        say("mean F1 of the labels"): found.macro_f1,
        say("examples"): found.examples,
    }
    columns = [say("label"), say("precision"), say("recall"), "F1", say("examples")]
    rows = [(label, *vars(figures).values()) for label, figures in found.labels.items()]
    shares = [[count / max(sum(row.values()), 1) for count in row.values()] for row in found.confusion.values()]
    confusion = heat_map(
        shares,
        say("share of the true label's examples"),
        list(found.confusion),
        row_title=say("true label"),
        column_title=say("the model's label"),
        largest=1,
    )
    return draw.facts(overall) + confusion + draw.table(columns, rows)


@view.register
def familiarity(found: Familiarity) -> str:
    return draw.facts(
        {
            say("outside what the model has read"): found.is_foreign,
            say("unknown words"): ", ".join(found.unknown_words) or None,
            say("very surprising words"): ", ".join(found.strange_words) or None,
            bits_per_byte(): found.bits_per_byte,
            say("usual bits per byte"): found.usual_bits_per_byte,
        }
    )


def _tally_row(name: str, tally: Tally) -> list[object]:
    interval = f"{number(tally.low, '.1%')} – {number(tally.high, '.1%')}"
    return [name, draw.figure(tally.accuracy, ".1%"), draw.Formatted(interval), tally.pairs, tally.ties]


@view.register
def pairs(found: PairsResult) -> str:
    rows = [_tally_row(name, tally) for name, tally in found.phenomena.items()] if len(found.phenomena) > 1 else []
    columns = [
        say("phenomenon"),
        say("accuracy"),
        say("95% interval"),
        say("pairs"),
        say("ties"),
    ]
    reading = say(
        "The share of the pairs whose good sentence is the likelier. Chance gives 50%, and a tie counts for half."
    )
    return draw.table(columns, [*rows, _tally_row(say("all"), found)]) + draw.caption(reading)


@view.register
def mixture(found: Mixed) -> str:
    rows = [[fit.name, draw.figure(fit.weight, ".1%"), fit.loss, fit.bits_per_byte] for fit in found.members]
    rows.append([say("mixture"), None, found.mixture.loss, found.mixture.bits_per_byte])
    return draw.table([say("model"), say("weight"), loss(), bits_per_byte()], rows)


@view.register
def verdicts(found: Verdicts) -> str:
    picture = ""
    for verdict in found:
        outcome = say("✓ Kept: ") if verdict.passed else say("✕ Broken: ")
        finding = draw.caption if verdict.passed else draw.notice
        picture += draw.heading(outcome + say(verdict.name)) + finding(say(verdict.message))
    return picture


@view.register
def corpora(entries: Corpora) -> str:
    rows = [[each.name, each.content, ", ".join(each.splits), each.licence, each.credit] for each in entries]
    columns = ["corpus", say("content"), say("splits"), "licence", say("credit")]
    return draw.table(columns, rows)


@view.register
def overlaps(found: Overlaps) -> str:
    """Each text, with its longest copied passage marked."""
    picture = ""
    for each in found:
        before = draw.text(each.text[: each.start])
        after = draw.text(each.text[each.start + len(each.longest) :])
        picture += f'<p class="prose-text">{before}<mark>{draw.text(each.longest)}</mark>{after}</p>'
        picture += draw.caption(
            say(
                "Marked: the longest passage that stands in the corpus, of {words} {words:word|words}. {share:.0%} of "
                "the words lie in shared runs of {shortest_copy} or more.",
                words=each.words,
                share=each.share,
                shortest_copy=SHORTEST_COPY,
            )
        )
    return picture
