"""The captions that several pictures share. Each is empty where it does not apply."""

from ...common.language import number, say
from .. import draw
from ..spelling import has_part_of_a_character


def left_out(shown: int, total: int) -> str:
    """A picture shows the start of a long result. A notebook could not hold the whole, nor a reader take it in."""
    if total <= shown:
        return ""
    return draw.caption(
        say(
            f"The first {number(shown)} of {number(total)} are shown. In Python, to_pandas() has them all.",
            f"Seuls les {number(shown)} premiers sur {number(total)} sont montrés. En Python, to_pandas() donne tout.",
        )
    )


def bytes_caption(labels: list[str]) -> str:
    if not any(map(has_part_of_a_character, labels)):
        return ""
    return draw.caption(
        say(
            "Some characters take several tokens. é(1/2) is the first of two for é, and <0xC3> is one byte alone.",
            "Certains caractères prennent plusieurs tokens. é(1/2) est le premier des deux de é, et <0xC3> est un "
            "octet seul.",
        )
    )


def new_word_caption(prompt: str) -> str:
    if not prompt.endswith(" "):
        return ""
    return draw.caption(
        say(
            "The text ends with a space, so what comes next must start a new word.",
            "Le texte finit par une espace : la suite doit donc commencer un nouveau mot.",
        )
    )
