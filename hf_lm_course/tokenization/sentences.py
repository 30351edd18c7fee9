"""Where sentences end. In doubt, one goes on: a translator suffers more from half a sentence than from two."""

import re
from collections.abc import Iterable

END = re.compile(r"(\S*?)([.!?…؟।]+(?:\s?[\"»”’)\]])*)\s+(?=\S)|[。！？][」』”]*(?=\S)")
ABBREVIATION = re.compile(
    r"\W*([^\W\d_]|([^\W\d_]\.)+[^\W\d_]|\d{1,2}|(?i:mm|mme|mlle|mrs?|ms|dr|pr|prof|ste?|vs|cf|no))"
)
USUAL_SHARE = 0.9


def sentences_of(text: str) -> list[str]:
    uses_capitals = not text[:1].islower()
    sentences = []
    start = 0
    for end in END.finditer(text):
        is_abbreviation = end[2] == "." and ABBREVIATION.fullmatch(end[1])
        following = text[end.end() :].lstrip('"«“‘(—–- \u00a0')[:1]
        if not is_abbreviation and following.isalnum() and not (uses_capitals and following.islower()):
            sentences.append(text[start : end.end()].strip())
            start = end.end()
    return [*sentences, text[start:]]


def are_single_sentences(texts: Iterable[str]) -> bool:
    """Whether nearly all of them are."""
    verdicts = [len(sentences_of(text)) == 1 for text in texts]
    return sum(verdicts) >= USUAL_SHARE * len(verdicts)
