"""A text in tokens, and BPE's merges."""

from ..common.errors import UserError
from ..drawing import draw
from ..explain.tokens import Merges, Tokens
from ..language import number, say
from .captions import bytes_caption, left_out
from .registry import view

MOST_TOKENS = 500
MOST_MERGES = 50
OLD_TOKEN = draw.tint(draw.BLUE, 0.35)
NEW_TOKEN = draw.tint(draw.ORANGE, 0.45)


@view.register
def tokens(found: Tokens, legend: bool = True) -> str:
    chips = ""
    previous_end = found[0].start
    for index, token in enumerate(found[:MOST_TOKENS]):
        spacing = "apart" if token.start > previous_end else ""  # the tokenizer dropped a space here
        previous_end = token.end
        if token.unknown:
            chips += draw.chip(token.text, say("unknown"), "none", f"{spacing} unknown")
        else:
            chips += draw.chip(token.text, str(token.id), draw.tint(draw.colour_of(index), 0.35), spacing)
    covered = found.text[found[0].start : found[-1].end]
    summary = say(
        "{count} {count:token|tokens} for {characters} {characters:character|characters}, or {size} {size:byte|bytes}.",
        count=len(found),
        characters=len(covered),
        size=len(covered.encode()),
    )
    notes = left_out(MOST_TOKENS, len(found))
    if legend:
        notes += draw.caption(say("Under each token is its id. Colours only set neighbours apart, and ␣ is a space."))
        notes += bytes_caption([token.text for token in found])
    return f"<div>{chips}</div>{draw.caption(summary)}{notes}"


def _pair(left: str, right: str) -> str:
    return f"{draw.visible(left)} + {draw.visible(right)}"


def _corpus_after(steps: Merges, done: int) -> str:
    """Its most frequent words. Before any merge, each letter is a token."""
    latest = steps[max(0, done - 1)]
    rows = ""
    for pieces, count in latest.words:
        chips = ""
        for piece in pieces if done else "".join(pieces):
            chips += draw.chip(piece, "", NEW_TOKEN if piece == latest.left + latest.right else OLD_TOKEN)
        rows += f'<div class="counted">{chips} × {draw.text(count)}</div>'
    meanings = {"token": OLD_TOKEN, say("just merged"): NEW_TOKEN}
    return draw.heading(say("After {done} {done:merge|merges}", done=done)) + rows + draw.key(meanings)


def _next_merge(steps: Merges, done: int) -> str:
    step = steps[done]
    rows = [(_pair(left, right), count) for left, right, count in [(step.left, step.right, step.count), *step.rivals]]
    title = say("Next merge: ") + draw.visible(step.left + step.right)
    return draw.heading(title) + draw.table([say("pair"), "occurrences"], rows)


@view.register
def merges(steps: Merges, done: int | None = None) -> str:
    """Every merge; or the corpus once `done` of them are made, with the pairs that compete to be the next."""
    if done is not None:
        if not 0 <= done <= len(steps):
            raise UserError("done goes from 0 to {count}, the number of merges.", count=len(steps))
        coming = [_next_merge(steps, done)] if done < len(steps) else []
        return draw.side_by_side([_corpus_after(steps, done), *coming])

    rows = []
    for index, step in enumerate(steps[:MOST_MERGES], 1):
        rivals = ", ".join(f"{_pair(left, right)} ({number(count)})" for left, right, count in step.rivals)
        words = "  ".join("·".join(map(draw.visible, pieces)) for pieces, _ in step.words)
        rows.append([index, _pair(step.left, step.right), step.count, rivals, words])
    columns = [
        say("merge"),
        say("pair"),
        "occurrences",
        say("next best pairs"),
        say("frequent words after it"),
    ]
    return draw.table(columns, rows) + left_out(MOST_MERGES, len(steps))
