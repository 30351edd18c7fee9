"""The next token, the searches, and what a model wrote."""

import math

from ...common.language import number, say
from ...inference.decoding import Generation
from ...inference.generation import Generations
from .. import draw, plots
from ..decoding import BeamTree, Candidates
from ..masks import Drafts
from ..search import Search
from .captions import bytes_caption, left_out, new_word_caption

MOST_ROWS = 100
MOST_DIGITS = 15
SMALLEST_CHANGE = 1e-5  # of a probability; below it lies rounding


def _candidate_rows(shown: Candidates) -> list[tuple[str, float, float]]:
    """The last row stands for all the other tokens."""
    rows = [(draw.visible(each.token), each.before, each.after) for each in shown]
    others = shown.vocabulary - len(shown)
    if others > 0:
        before = max(0.0, 1 - sum(each.before for each in shown))
        after = max(0.0, 1 - sum(each.after for each in shown)) if shown.kept > len(shown) else 0.0
        rows.append((say(f"{number(others)} others", f"{number(others)} autres"), before, after))
    return rows


def next_tokens(candidates: Candidates) -> str:
    """Each token has two bars if the sampling settings change anything."""
    shown = candidates[:MOST_ROWS]
    rows = _candidate_rows(shown)
    columns = [say("next token", "token suivant"), say("probability", "probabilité")]
    picture = draw.paragraph(f"{draw.spare_spaces_shown(shown.prompt)} …", "prose-text")
    picture += new_word_caption(shown.prompt)
    if all(abs(each.after - each.before) < SMALLEST_CHANGE for each in shown):
        picture += draw.bars([(name, before) for name, before, _ in rows], columns=columns)
    else:
        meanings = {
            say("what the model says", "ce que dit le modèle"): draw.BLUE,
            say("what sampling draws from", "ce dans quoi l'on tire"): draw.ORANGE,
        }
        kept = number(shown.kept)
        total = number(shown.vocabulary)
        count = say(
            f"{kept} of the {total} tokens can be drawn.", f"Le tirage se fait parmi {kept} token(s) sur {total}."
        )
        picture += draw.key(meanings) + draw.caption(count) + draw.bars(rows, columns=columns)
    return picture + bytes_caption([each.token for each in shown])


def beam_tree(tree: BeamTree) -> str:
    reading = say(
        "Each row is a step. Under each token is the log-probability of its whole branch, in nats. ■ ends a text.",
        "Chaque ligne est une étape. Sous chaque token, la log-probabilité de toute sa branche, en nats. ■ termine "
        "un texte.",
    )
    command = draw.text(say("The same text comes from:", "Pour obtenir le même texte :"))
    return (
        draw.continued(tree.prompt, tree.completion)
        + plots.beam_tree(tree.nodes, say("Beam tree", "Arbre du faisceau"))
        + draw.caption(reading)
        + bytes_caption([node.token for node in tree.nodes])
        + f'<p class="caption">{command} <code>{draw.text(tree.command)}</code></p>'
    )


def search(found: Search) -> str:
    rows = [
        (say("greedy", "gloutonne"), found.prompt + found.greedy, found.greedy_log_prob),
        ("exhaustive", found.prompt + found.best, found.best_log_prob),
    ]
    digits = math.floor(math.log10(found.sequences))
    sequences = number(found.sequences) if digits < MOST_DIGITS else f"> 10^{digits}"
    explored = number(found.explored)
    effort = say(
        f"Possible sequences: {sequences}. Running {explored} prefix(es) was enough to rule out all the others.",
        f"Suites possibles : {sequences}. Il a suffi de calculer {explored} préfixe(s) pour écarter toutes les autres.",
    )
    return draw.table([say("search", "recherche"), say("text", "texte"), "log P (nats)"], rows) + draw.caption(effort)


def generation(written: Generation) -> str:
    count = number(written.new_tokens)
    seconds = number(written.seconds, ".2f")
    summary = say(f"Marked: {count} new token(s), in {seconds} s.", f"Surligné : {count} token(s), en {seconds} s.")
    if not written.finished:
        summary += say(" The limit on new tokens cut the text.", " La limite de nouveaux tokens a coupé le texte.")
    return draw.continued(written.text.removesuffix(written.completion), written.completion) + draw.caption(summary)


def generations(samples: Generations) -> str:
    return "".join(map(generation, samples[:MOST_ROWS])) + left_out(MOST_ROWS, len(samples))


def drafts(texts: Drafts) -> str:
    rows = list(enumerate(texts[:MOST_ROWS], 1))
    return draw.table([say("step", "étape"), say("text", "texte")], rows) + left_out(MOST_ROWS, len(texts))
