"""The next token, the searches, and what a model wrote."""

import math

from ..drawing import draw
from ..explain.decoding import BeamTree, Candidates
from ..explain.masks import Drafts
from ..explain.search import Search
from ..inference.decoding import Generation
from ..inference.generation import Generations
from ..language import number, say
from .captions import bytes_caption, left_out, new_word_caption
from .registry import view
from .tree import branches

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
        rows.append((say("{others:,} others", others=others), before, after))
    return rows


@view.register
def next_tokens(candidates: Candidates) -> str:
    """Each token has two bars if the sampling settings change anything."""
    shown = candidates[:MOST_ROWS]
    rows = _candidate_rows(shown)
    columns = [say("next token"), say("probability")]
    picture = draw.paragraph(f"{draw.spare_spaces_shown(shown.prompt)} …", "prose-text")
    picture += new_word_caption(shown.prompt)
    if all(abs(each.after - each.before) < SMALLEST_CHANGE for each in shown):
        picture += draw.bars([(name, before) for name, before, _ in rows], columns=columns)
    else:
        meanings = {
            say("what the model says"): draw.BLUE,
            say("what sampling draws from"): draw.ORANGE,
        }
        count = say("{kept:,} of the {total:,} tokens can be drawn.", kept=shown.kept, total=shown.vocabulary)
        picture += draw.key(meanings) + draw.caption(count) + draw.bars(rows, columns=columns)
    return picture + bytes_caption([each.token for each in shown])


@view.register
def beam_tree(tree: BeamTree) -> str:
    reading = say(
        "Each row is a step. Under each token is the log-probability of its whole branch, in nats. ■ ends a text."
    )
    command = draw.command(say("The same text comes from:"), tree.command) if tree.command else ""
    return (
        draw.continued(tree.prompt, tree.completion)
        + branches(tree.nodes, say("Beam tree"))
        + draw.caption(reading)
        + bytes_caption([node.token for node in tree.nodes])
        + command
    )


@view.register
def search(found: Search) -> str:
    rows = [
        (say("greedy"), found.prompt + found.greedy, found.greedy_log_prob),
        ("exhaustive", found.prompt + found.best, found.best_log_prob),
    ]
    digits = math.floor(math.log10(found.sequences))
    sequences = number(found.sequences) if digits < MOST_DIGITS else f"> 10^{digits}"
    effort = say(
        "Possible sequences: {sequences}. Running {explored:,} {explored:prefix|prefixes} was enough to rule out all "
        "the others.",
        sequences=sequences,
        explored=found.explored,
    )
    return draw.table([say("search"), say("text"), "log P (nats)"], rows) + draw.caption(effort)


@view.register
def generation(written: Generation) -> str:
    summary = say(
        "Marked: {count:,} new {count:token|tokens}, in {seconds:.2f} s.",
        count=written.new_tokens,
        seconds=written.seconds,
    )
    if not written.finished:
        summary += say(" The limit on new tokens cut the text.")
    return draw.continued(written.text.removesuffix(written.completion), written.completion) + draw.caption(summary)


@view.register
def generations(samples: Generations) -> str:
    return "".join(map(generation, samples[:MOST_ROWS])) + left_out(MOST_ROWS, len(samples))


@view.register
def drafts(texts: Drafts) -> str:
    rows = list(enumerate(texts[:MOST_ROWS], 1))
    return draw.table([say("step"), say("text")], rows) + left_out(MOST_ROWS, len(texts))
