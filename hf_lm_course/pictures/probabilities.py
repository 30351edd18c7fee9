"""Surprisal, an n-gram's counts, and the guesses for a mask."""

import math
from collections.abc import Sequence
from typing import Literal

from ..applications.score import TextScores
from ..drawing import draw
from ..explain.masks import Guesses
from ..explain.ngram_paths import BackoffPath, BackoffPaths, BackoffStep
from ..inference.surprisal import Scored, TextScore
from ..language import number, say
from ..options import coerce
from .captions import bytes_caption, left_out, new_word_caption
from .measures import bits_per_byte
from .registry import view

Unit = Literal["sentence", "word", "token"]
DEEPEST_RED_BITS = 16
MOST_UNITS = 500
MOST_TEXTS = 20
END = "■"


def _bits(log_prob: float) -> float:
    return -log_prob / math.log(2)


def _has_an_end(scores: TextScore) -> bool:
    return scores.tokens[-1].start == len(scores.text)


def _by_word(scores: TextScore) -> list[tuple[str, float]]:
    """Each word, with the spaces beyond the usual one, for which it pays; and then the end of the text."""
    shown = []
    previous_end = 0
    for word in scores.words:
        gap = scores.text[previous_end : word.start]
        spare = gap.removeprefix(" ") if previous_end else gap
        shown.append((spare + word.text, word.surprisal))
        previous_end = word.end
    ending = scores.text[previous_end:] + (END if _has_an_end(scores) else "")
    if ending:
        shown.append((ending, _bits(scores.end_log_prob)))
    return shown[:MOST_UNITS]


def _token_label(token: Scored, tokens: list[Scored]) -> str:
    """The tokens of one character all cover it, and are told apart by their share."""
    sharers = [other for other in tokens if other.start < token.end <= other.end]
    if len(sharers) < 2:
        return token.text
    share = 1 + [other is token for other in sharers].index(True)
    return f"{token.text}({share}/{len(sharers)})"


def _by_token(scores: TextScore) -> list[tuple[str, float]]:
    tokens = scores.tokens[:MOST_UNITS]
    labels = [_token_label(token, tokens) if token.start < len(scores.text) else END for token in tokens]
    return [(label, token.surprisal) for label, token in zip(labels, tokens, strict=True)]


def _coloured(scores: TextScore, by: Unit) -> str:
    units = _by_token(scores) if by == "token" else _by_word(scores)
    strengths = [bits / DEEPEST_RED_BITS for _, bits in units]
    chips = draw.chips([(name, number(bits, "z.1f")) for name, bits in units], strengths)
    measure = "pseudo-log P" if scores.pseudo else "log P"
    bits = number(_bits(scores.log_prob), "z,.1f")
    nats = number(scores.log_prob, "z,.1f")
    total = say("In all, {bits} bits ({measure} = {nats} nats).", bits=bits, measure=measure, nats=nats)
    count = len(scores.tokens if by == "token" else scores.words)
    return chips + draw.caption(total) + left_out(MOST_UNITS, count) + bytes_caption([name for name, _ in units])


def _surprisal_key(results: list[TextScore]) -> str:
    title = say("Surprisal, −log₂ P, in bits:")
    key = draw.ramp_key(title, "0", f"≥ {DEEPEST_RED_BITS}", draw.RED)
    if any(map(_has_an_end, results)):
        meaning = say("is the end of the text, which has its cost too.")
        key += draw.caption(f"{END} {meaning}")
    return key + _pseudo_caption(results)


def _pseudo_caption(results: list[TextScore]) -> str:
    if not any(scores.pseudo for scores in results):
        return ""
    return draw.caption(
        say("Pseudo: a masked model sees both sides of each token, so its total is no true probability.")
    )


@view.register
def text_score(scores: TextScore, by: Unit = "word") -> str:
    return _coloured(scores, coerce("by", by, Unit)) + _surprisal_key([scores])


def _ranking(results: list[TextScore]) -> str:
    """Of one model's texts, the likeliest first. Equal ones share a rank."""
    rows = []
    for scores in sorted(results, key=lambda scores: -scores.log_prob):
        rank = 1 + sum(other.log_prob > scores.log_prob for other in results)
        bits = _bits(scores.log_prob)
        figures = [draw.figure(bits, "z,.1f"), draw.figure(bits / len(scores.text.encode()), "z.2f")]
        rows.append([rank, draw.spare_spaces_shown(scores.text), *figures])
    measure = ("pseudo-" if results[0].pseudo else "") + say("surprisal (bits)")
    return draw.table([say("rank"), say("text"), measure, bits_per_byte()], rows)


def _length_caption(results: list[TextScore]) -> str:
    if len({len(scores.text) for scores in results}) < 2:
        return ""
    return draw.caption(
        say("Each word adds to the total, so a short text may win by being short. Bits per byte allow for that.")
    )


@view.register
def text_scores(results: TextScores, by: Unit | None = None) -> str:
    """Each text in colour, unless `by` is "sentence". A model that scored several also ranks them."""
    unit = coerce("by", by or results.by, Unit)
    models = list(dict.fromkeys(scores.model for scores in results))
    picture = ""
    for model in models:
        own = [scores for scores in results if scores.model == model]
        shown = own[:MOST_TEXTS]
        if len(models) > 1:
            picture += draw.heading(model)
        if unit != "sentence":
            picture += "".join(_coloured(scores, unit) for scores in shown)
        if unit == "sentence" or len(shown) > 1:
            picture += _ranking(shown)
        picture += left_out(MOST_TEXTS, len(own))
    picture += _length_caption(results)
    return picture + (_pseudo_caption(results) if unit == "sentence" else _surprisal_key(results))


def _ratio(count: int | None, total: int | None) -> draw.Formatted | None:
    return None if count is None else draw.Formatted(f"{number(count)} / {number(total or 0)}")


def _factor(step: BackoffStep) -> str:
    """Under Kneser-Ney, a probability is a discounted ratio of counts, plus what the shorter contexts hand up."""
    if step.probability is None:
        return f"{say('back-off weight')} {number(step.backoff or 0, '.3g')}"
    probability = number(step.probability, ".3g")
    if step.discount is None or not (step.adjusted_count and step.adjusted_context_count):
        return f"{say('probability')} {probability}"
    inherited = step.probability - (step.adjusted_count - step.discount) / step.adjusted_context_count
    discounted = f"({number(step.adjusted_count)} − {number(step.discount, '.2f')})"
    return f"{discounted} / {number(step.adjusted_context_count)} + {number(inherited, 'z.2g')} = {probability}"


def _product(path: BackoffPath) -> str:
    factors = [number(step.probability or step.backoff or 0, ".3g") for step in path.steps]
    product = f"{' × '.join(factors)} = " if len(factors) > 1 else ""
    return f"P({draw.visible(path.token)}) = {product}{draw.precise_percent(path.probability)}"


def _steps(paths: list[BackoffPath]) -> str:
    """A row for each factor of each probability. Kneser-Ney's counts are shown if they are not the plain ones."""
    steps = [step for path in paths for step in path.steps]
    plain = [_ratio(step.count, step.context_count) for step in steps]
    adjusted = [_ratio(step.adjusted_count, step.adjusted_context_count) for step in steps]
    columns: dict[str, Sequence[object]] = {
        say("probability"): [_product(path) if step is path.steps[0] else "" for path in paths for step in path.steps],
        say("context"): ["·".join(map(draw.visible, step.context)) or say("(none)") for step in steps],
        say("times, out of"): plain,
        say("Kneser-Ney's counts"): adjusted if adjusted != plain else [],
        say("factor"): [_factor(step) for step in steps],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return draw.table(list(filled), zip(*filled.values(), strict=True), has_long_cells=True)


def _smoothing_caption(paths: BackoffPaths) -> str:
    if all(step.discount is None for path in paths for step in path.steps):
        return draw.caption(say("Smoothing moves a probability away from the ratio of the counts."))
    return draw.caption(
        say(
            "Kneser-Ney takes a discount off each count, and adds a share from the shorter contexts. Once it has "
            "backed off, it counts the different tokens that came before, and not the occurrences."
        )
    )


@view.register
def backoff_paths(paths: BackoffPaths) -> str:
    explanation = say(
        "The counts say how often the token followed the context. If it never did, the model backs off to a "
        "shorter one, and multiplies by a weight."
    )
    return (
        draw.paragraph(f"{draw.spare_spaces_shown(paths.context)} …", "prose-text")
        + new_word_caption(paths.context)
        + _steps(paths[:MOST_TEXTS])
        + draw.caption(explanation)
        + _smoothing_caption(paths)
        + left_out(MOST_TEXTS, len(paths))
    )


@view.register
def guesses(found: Guesses) -> str:
    rows = [(draw.visible(token), probability) for token, probability in found[:MOST_UNITS]]
    bars = draw.bars(rows, columns=["[MASK]", say("probability")])
    if found.is_by_trial:
        bars += draw.caption(
            say(
                "A causal model cannot see past the mask. So it tried its likeliest tokens in turn, and weighed each "
                "by what follows. A masked model does this in one pass."
            )
        )
    return draw.paragraph(found.text, "prose-text") + bars + left_out(MOST_UNITS, len(found))
