"""Tagged words, in a colour for each tag."""

from collections.abc import Sequence
from typing import NamedTuple

from ..applications.predict import TaggedText
from ..drawing import draw
from ..language import Message, say
from .captions import left_out

MOST_WORDS = 300
STRENGTH = 0.5


class Look(NamedTuple):
    name: str
    colour: str


# The parts of speech of Universal Dependencies.
PARTS_OF_SPEECH = {
    "ADJ": Look(Message("ADJ"), "#1e9e5a"),
    "ADP": Look(Message("ADP"), "#0fa3b1"),
    "ADP+DET": Look(Message("ADP+DET"), "#65a30d"),
    "ADP+PRON": Look(Message("ADP+PRON"), "#c026d3"),
    "ADV": Look(Message("ADV"), "#84cc16"),
    "AUX": Look(Message("AUX"), "#f472b6"),
    "CCONJ": Look(Message("CCONJ"), "#a16207"),
    "DET": Look(Message("DET"), "#eab308"),
    "INTJ": Look(Message("INTJ"), "#f0abfc"),
    "NOUN": Look(Message("NOUN"), "#2f7ed8"),
    "NUM": Look(Message("NUM"), "#2dd4bf"),
    "PRON": Look(Message("PRON"), "#8b5cf6"),
    "PROPN": Look(Message("PROPN"), "#4338ca"),
    "PUNCT": Look(Message("PUNCT"), "#868e96"),
    "SCONJ": Look(Message("SCONJ"), "#e8710a"),
    "SYM": Look(Message("SYM"), "#57534e"),
    "VERB": Look(Message("VERB"), "#d6336c"),
    "X": Look(Message("X"), "#94a3b8"),
}


def _looks(tags: list[str]) -> dict[str, Look]:
    if set(tags) <= PARTS_OF_SPEECH.keys():
        return {tag: Look(say(PARTS_OF_SPEECH[tag].name), PARTS_OF_SPEECH[tag].colour) for tag in tags}
    return {tag: Look(tag, draw.colour_of(index)) for index, tag in enumerate(tags)}


def tagged_texts(texts: Sequence[TaggedText]) -> str:
    looks = _looks(sorted({word.tag for text in texts for word in text.words}))
    picture = ""
    for text in texts:
        chips = ""
        for word in text.words[:MOST_WORDS]:
            look = looks[word.tag]
            chips += draw.chip(word.text, look.name, draw.tint(look.colour, STRENGTH))
        picture += f"<div>{chips}</div>{left_out(MOST_WORDS, len(text.words))}"
    return picture
