"""Tables of figures: an evaluation, minimal pairs, a mixture, the checks of a model, the corpora."""

from typing import TYPE_CHECKING

from ...common.language import number, say, translated
from ...corpus.named import Corpora
from ...evaluation.copying import SHORTEST_COPY, Overlaps
from ...evaluation.figures import Evaluation
from ...evaluation.pairs import PairsResult, Tally
from .. import draw
from ..familiarity import Familiarity

if TYPE_CHECKING:
    from ...tasks.check import Verdicts
    from ...tasks.mix import Mixed


def bits_per_byte() -> str:
    return say("bits per byte", "bits par octet")


def loss() -> str:
    return say("loss (nats per token)", "perte (nats par token)")


def translation_figures(bleu: float | None, chrf: float | None) -> dict[str, object]:
    return {
        say("BLEU, out of 100", "BLEU, sur 100"): draw.figure(bleu, ".1f"),
        say("chrF, out of 100", "chrF, sur 100"): draw.figure(chrf, ".1f"),
    }


def evaluation(found: Evaluation) -> str:
    figures = {
        bits_per_byte(): found.bits_per_byte,
        loss(): found.loss,
        say("perplexity", "perplexité"): found.perplexity,
        f"pseudo-{loss()}": found.pseudo_loss,
        say("pseudo-perplexity", "pseudo-perplexité"): found.pseudo_perplexity,
        **translation_figures(getattr(found, "bleu", None), getattr(found, "chrf", None)),
        "documents": found.documents,
        "tokens": found.tokens,
        say("bytes", "octets"): found.bytes,
        say("unknown tokens", "tokens inconnus"): draw.figure(found.unknown_rate, ".2%"),
    }
    picture = draw.facts(figures)
    if found.loss is not None and found.unknown_rate:
        picture += draw.caption(
            say(
                "There are no bits per byte, as the model did not pay for the spelling of its unknown tokens.",
                "Il n'y a pas de bits par octet, car le modèle n'a pas payé l'orthographe de ses tokens inconnus.",
            )
        )
    if found.lossy:
        picture += draw.caption(
            say(
                "The tokenizer drops spacing or variants, which makes the text a little cheaper.",
                "Le tokenizer efface des espaces ou des variantes, ce qui rend le texte un peu moins coûteux.",
            )
        )
    return picture


def familiarity(found: Familiarity) -> str:
    return draw.facts(
        {
            say("outside what the model has read", "hors de ce que le modèle a lu"): found.is_foreign,
            say("unknown words", "mots inconnus"): ", ".join(found.unknown_words) or None,
            say("very surprising words", "mots très surprenants"): ", ".join(found.strange_words) or None,
            bits_per_byte(): found.bits_per_byte,
            say("usual bits per byte", "bits par octet habituels"): found.usual_bits_per_byte,
        }
    )


def _tally_row(name: str, tally: Tally) -> list[object]:
    interval = f"{number(tally.low, '.1%')} – {number(tally.high, '.1%')}"
    return [name, draw.figure(tally.accuracy, ".1%"), draw.Formatted(interval), tally.pairs, tally.ties]


def pairs(found: PairsResult) -> str:
    rows = [_tally_row(name, tally) for name, tally in found.phenomena.items()] if len(found.phenomena) > 1 else []
    columns = [
        say("phenomenon", "phénomène"),
        say("accuracy", "exactitude"),
        say("95% interval", "intervalle à 95 %"),
        say("pairs", "paires"),
        say("ties", "égalités"),
    ]
    reading = say(
        "The share of the pairs whose good sentence is the likelier. Chance gives 50%, and a tie counts for half.",
        "La part des paires dont la bonne phrase est la plus probable. Le hasard donne 50 %, et une égalité compte "
        "pour moitié.",
    )
    return draw.table(columns, [*rows, _tally_row(say("all", "ensemble"), found)]) + draw.caption(reading)


def mixture(found: "Mixed") -> str:
    rows = [[fit.name, draw.figure(fit.weight, ".1%"), fit.loss, fit.bits_per_byte] for fit in found.members]
    rows.append([say("mixture", "mélange"), None, found.mixture.loss, found.mixture.bits_per_byte])
    return draw.table([say("model", "modèle"), say("weight", "poids"), loss(), bits_per_byte()], rows)


def verdicts(found: "Verdicts") -> str:
    picture = ""
    for verdict in found:
        outcome = say("✓ Kept: ", "✓ Règle respectée : ") if verdict.passed else say("✕ Broken: ", "✕ Règle violée : ")
        finding = draw.caption if verdict.passed else draw.notice
        picture += draw.heading(outcome + translated(verdict.name)) + finding(translated(verdict.message))
    return picture


def corpora(entries: Corpora) -> str:
    rows = [[each.name, each.content, ", ".join(each.splits), each.licence, each.credit] for each in entries]
    columns = ["corpus", say("content", "contenu"), say("splits", "parties"), "licence", say("credit", "crédit")]
    return draw.table(columns, rows)


def overlaps(found: Overlaps) -> str:
    """Each text, with its longest copied passage marked."""
    picture = ""
    for each in found:
        before = draw.text(each.text[: each.start])
        after = draw.text(each.text[each.start + len(each.longest) :])
        picture += f'<p class="prose-text">{before}<mark>{draw.text(each.longest)}</mark>{after}</p>'
        words = number(each.words)
        share = number(each.share, ".0%")
        picture += draw.caption(
            say(
                f"Marked: the longest passage that stands in the corpus, of {words} word(s). "
                f"{share} of the words lie in shared runs of {SHORTEST_COPY} or more.",
                f"Surligné : le plus long passage qui figure dans le corpus, de {words} mot(s). "
                f"{share} des mots sont dans des suites communes d'au moins {SHORTEST_COPY} mots.",
            )
        )
    return picture
