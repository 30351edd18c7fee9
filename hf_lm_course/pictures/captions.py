"""The captions that several pictures share. Each is empty where it does not apply."""

from ..drawing import draw
from ..explain.spelling import has_part_of_a_character
from ..language import say


def left_out(shown: int, total: int) -> str:
    """A picture shows the start of a long result. A notebook could not hold the whole, nor a reader take it in."""
    if total <= shown:
        return ""
    return draw.caption(
        say(
            "The first {shown:,} of {total:,} are shown. In Python, to_pandas() has them all.", shown=shown, total=total
        )
    )


def bytes_caption(labels: list[str]) -> str:
    if not any(map(has_part_of_a_character, labels)):
        return ""
    return draw.caption(
        say("Some characters take several tokens. é(1/2) is the first of two for é, and <0xC3> is one byte alone.")
    )


def new_word_caption(prompt: str) -> str:
    if not prompt.endswith(" "):
        return ""
    return draw.caption(say("The text ends with a space, so what comes next must start a new word."))
