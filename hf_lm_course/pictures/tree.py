"""The tree of a beam search, from the top down."""

from collections.abc import Sequence

from ..drawing.draw import BLUE, ORANGE, chip, key, text, tint
from ..drawing.svg import GREY, scrolling
from ..explain.decoding import BeamNode
from ..language import number, say

NARROWEST_NODE = 52  # pixels
WIDEST_NODE = 120
CHOSEN = tint(ORANGE, 0.5)
KEPT = tint(BLUE, 0.4)
PRUNED = "#8882"


def _node(node: BeamNode) -> str:
    name = "■" if node.fate == "finished" else node.token
    figure = number(node.log_prob, ".2f")
    if node.chosen:
        return chip(name, figure, CHOSEN, "chosen")
    return chip(name, figure, PRUNED, "pruned") if node.fate == "pruned" else chip(name, figure, KEPT)


def _branch(start: float, end: float, is_chosen: bool) -> str:
    """Its ends are shares of the width, so that the lines stretch with the page and the text does not."""
    stroke = f'stroke="{ORANGE}" stroke-width="3"' if is_chosen else f'stroke="{GREY}" stroke-width="1.5"'
    return f'<line x1="{start:.1%}" y1="0" x2="{end:.1%}" y2="100%" {stroke}/>'


def branches(nodes: Sequence[BeamNode], title: str) -> str:
    """A row for each step, in which the branches of one parent stand together."""
    across: dict[int | None, float] = {None: 0.5}  # the middle of each node, by its place in the list
    rows = ""
    widest_row = 1
    for step in sorted({node.step for node in nodes}):
        places = [place for place, node in enumerate(nodes) if node.step == step]
        places.sort(key=lambda place: across[nodes[place].parent])
        widest_row = max(widest_row, len(places))
        lines = ""
        for column, place in enumerate(places):
            across[place] = (column + 0.5) / len(places)
            lines += _branch(across[nodes[place].parent], across[place], nodes[place].chosen)
        rows += f'<svg style="display:block;width:100%;height:26px">{lines}</svg>'
        rows += f'<div class="branches">{"".join(_node(nodes[place]) for place in places)}</div>'

    size = f"min-width:{NARROWEST_NODE * widest_row}px;max-width:{WIDEST_NODE * widest_row}px"
    meanings = {
        say("the path returned"): CHOSEN,
        say("kept"): KEPT,
        say("pruned"): PRUNED,
    }
    return scrolling(f'<div role="group" aria-label="{text(title)}" style="{size}">{rows}</div>') + key(meanings)
