"""A text in tokens, and BPE's merges."""

from ...common.errors import UserError
from ...common.language import number, say
from .. import draw
from ..tokens import Merges, Tokens
from .captions import bytes_caption, left_out

MOST_TOKENS = 500
MOST_MERGES = 50
OLD_TOKEN = draw.tint(draw.BLUE, 0.35)
NEW_TOKEN = draw.tint(draw.ORANGE, 0.45)


def tokens(found: Tokens) -> str:
    chips = ""
    previous_end = found[0].start
    for index, token in enumerate(found[:MOST_TOKENS]):
        spacing = "apart" if token.start > previous_end else ""  # the tokenizer dropped a space here
        previous_end = token.end
        if token.unknown:
            chips += draw.chip(token.text, say("unknown", "inconnu"), "none", f"{spacing} unknown")
        else:
            chips += draw.chip(token.text, str(token.id), draw.tint(draw.colour_of(index), 0.35), spacing)
    covered = found.text[found[0].start : found[-1].end]
    count = number(len(found))
    characters = number(len(covered))
    size = number(len(covered.encode()))
    summary = say(
        f"{count} token(s) for {characters} character(s), or {size} byte(s). Under each token is its id. Colours only "
        "set neighbours apart, and ␣ is a space.",
        f"{count} token(s) pour {characters} caractère(s), soit {size} octet(s). Sous chaque token, son numéro. Les "
        "couleurs ne font que séparer les voisins, et ␣ est une espace.",
    )
    notes = bytes_caption([token.text for token in found]) + left_out(MOST_TOKENS, len(found))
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
        rows += f"<div>{chips} × {draw.text(count)}</div>"
    meanings = {"token": OLD_TOKEN, say("just merged", "vient d'être fusionné"): NEW_TOKEN}
    return draw.heading(say(f"After {done} merge(s)", f"Après {done} fusion(s)")) + rows + draw.key(meanings)


def _next_merge(steps: Merges, done: int) -> str:
    step = steps[done]
    rows = [(_pair(left, right), count) for left, right, count in [(step.left, step.right, step.count), *step.rivals]]
    title = say("Next merge: ", "Prochaine fusion : ") + draw.visible(step.left + step.right)
    return draw.heading(title) + draw.table([say("pair", "paire"), "occurrences"], rows)


def merges(steps: Merges, done: int | None = None) -> str:
    """Every merge; or the corpus once `done` of them are made, with the pairs that compete to be the next."""
    if done is not None:
        if not 0 <= done <= len(steps):
            raise UserError(f"done goes from 0 to {len(steps)}, the number of merges.")
        coming = [_next_merge(steps, done)] if done < len(steps) else []
        return draw.side_by_side([_corpus_after(steps, done), *coming])

    rows = []
    for index, step in enumerate(steps[:MOST_MERGES], 1):
        rivals = ", ".join(f"{_pair(left, right)} ({number(count)})" for left, right, count in step.rivals)
        words = "  ".join("·".join(map(draw.visible, pieces)) for pieces, _ in step.words)
        rows.append([index, _pair(step.left, step.right), step.count, rivals, words])
    columns = [
        say("merge", "fusion"),
        say("pair", "paire"),
        "occurrences",
        say("next best pairs", "paires suivantes"),
        say("frequent words after it", "mots fréquents ensuite"),
    ]
    return draw.table(columns, rows) + left_out(MOST_MERGES, len(steps))
