"""How a book's lines make paragraphs and stanzas.

A line break is of one of three kinds. A wrap only keeps the line within a margin, and means a space. In verse, the
break is part of the text. In a file that has one document on each line, it ends the document, and that is what we
assume unless the lines show otherwise.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import fmean, quantiles

Block = list[str]  # the lines between two blank ones

FEWEST_BREAKS = 4
MARGINS = range(30, 140)  # in characters
FULL = 0.85  # of the margin: books that were wrapped by hand are a little ragged
LONGEST_VERSE = 90  # characters
LONGEST_USUAL_BLOCK = 60  # lines. If blocks are longer on average, blank lines do not part the paragraphs
SENTENCE_END = re.compile(r"[.!?…。！？][\s\"'»”’)\]_]*$")
INNER_SENTENCE_END = re.compile(r"\w\w\s?[.!?][\"»”]? +[\"«“]?\w")
CODE = re.compile(r"[=<>{}|]|\S\t")
SPACES = re.compile(" {2,}")
FIRST_LETTER = re.compile(r"[^\W\d_]")
HYPHEN_AT_THE_END = re.compile(r"(\w+)--?$")


@dataclass
class Layout:
    margin: int | None  # where the lines were wrapped, if they were
    has_verse: bool
    parted_by_blank_lines: bool
    words: set[str]  # those of the sample, which tell `impor-tant` from `peut-être` at the end of a line

    def documents(self, lines: Iterable[str]) -> Iterator[str]:
        if not self.parted_by_blank_lines:
            yield from self.running_paragraphs(lines)
            return
        for block in _blocks(lines):
            if _is_prose(block, self.margin) and not (self.has_verse and _has_capitals(block)):
                yield self.unwrapped(block)
            else:
                yield "\n".join(line.strip() for line in block)

    def running_paragraphs(self, lines: Iterable[str]) -> Iterator[str]:
        """With no blank line to show it, a paragraph ends where a line stops short, or before an indented one."""
        paragraph: Block = []
        for line in map(str.rstrip, lines):
            if paragraph and self.starts_a_paragraph(line, after=paragraph[-1]):
                yield self.unwrapped(paragraph)
                paragraph = []
            if line:
                paragraph.append(line)
        if paragraph:
            yield self.unwrapped(paragraph)

    def starts_a_paragraph(self, line: str, after: str) -> bool:
        if not line:
            return True
        is_set_off = _indent(line) > _indent(after) or line.lstrip().startswith(("—", "–", "--"))
        return not self.goes_on(after, line) or (is_set_off and bool(SENTENCE_END.search(after)))

    def goes_on(self, line: str, following: str) -> bool:
        runs_on = not SENTENCE_END.search(line) and _first_letter(following).islower()
        return runs_on or _is_full(line, following, self.margin)

    def unwrapped(self, block: Block) -> str:
        """A line that stops short, such as a speaker's name in a play, keeps its break."""
        indent = _indent(block[0])
        hangs = self.has_verse and any(_indent(line) > indent for line in block)  # as long verses are wrapped
        text = ""
        for line, following in pairwise(block):
            is_wrap = _indent(following) > indent if hangs else self.goes_on(line, following)
            text += self.before_a_wrap(line, following) if is_wrap else f"{line.strip()}\n"
        return SPACES.sub(" ", text + block[-1].strip())

    def before_a_wrap(self, line: str, following: str) -> str:
        line = line.strip()
        hyphenated = HYPHEN_AT_THE_END.search(line)
        if not hyphenated:
            return f"{line} "
        ending = re.split(r"\W", following.strip())[0]
        is_one_word = not line.endswith("--") and hyphenated[1] + ending in self.words
        return line.removesuffix("-") if is_one_word else line


def find_layout(sample: list[str]) -> Layout | None:
    """From the first lines of a file. It is None if each of them is a document."""
    blocks = list(_blocks(sample))
    breaks = [pair for block in blocks for pair in pairwise(block)]
    if len(breaks) < FEWEST_BREAKS:
        return None
    lines = len(breaks) + len(blocks)
    is_parted = len(blocks) > 1 and lines / len(blocks) <= LONGEST_USUAL_BLOCK
    margin = _find_margin(breaks, blocks if is_parted else [])
    stanzas = [block for block in blocks if len(block) > 1 and not _is_prose(block, margin)]
    has_verse = is_parted and sum(map(len, stanzas)) >= 0.2 * lines and _reads_as_verse(stanzas)

    wrapped_lines = sum(_is_full(line, following, margin) for line, following in breaks)
    if wrapped_lines < 0.2 * lines and not has_verse:
        return None
    return Layout(margin, has_verse, is_parted, words=set(re.findall(r"\w+", "".join(sample))))


def _find_margin(breaks: list[tuple[str, str]], blocks: list[Block]) -> int | None:
    """Wrapped lines stop in mid-sentence, all at about one length, and their sentences end anywhere in a line."""
    if not _keeps_to(max(MARGINS), breaks):  # which spares a search through long lines
        return None
    cut = [
        (line, following)
        for line, following in breaks
        if not SENTENCE_END.search(line) and not _first_letter(following).isupper() and not CODE.search(line)
    ]
    if len(cut) < FEWEST_BREAKS:
        return None
    margin = round(quantiles([len(line) for line, _ in cut], n=10, method="inclusive")[-1])
    fills_the_lines = fmean(_is_full(line, following, margin) for line, following in cut) >= 0.7
    keeps_to_it = _keeps_to(margin, breaks)
    has_sentences = fmean(bool(INNER_SENTENCE_END.search(line)) for line, _ in cut) >= 0.1
    closed_blocks = sum(bool(SENTENCE_END.search(block[-1])) for block in blocks)
    has_paragraphs = closed_blocks > 0.3 * len(blocks) and fmean(line.count(",") for line, _ in cut) >= 0.3
    is_wrapped = margin in MARGINS and fills_the_lines and keeps_to_it and (has_sentences or has_paragraphs)
    return margin if is_wrapped else None


def _keeps_to(margin: int, breaks: list[tuple[str, str]]) -> bool:
    return fmean(len(line) <= 1.2 * margin for line, _ in breaks) >= 0.95


def _is_prose(block: Block, margin: int | None) -> bool:
    """Most of its lines are full. Long verses may be too, but each of them starts with a capital."""
    if len(block) < 2 or margin is None:
        return False
    if len(block) > 3 and _has_capitals(block):
        return False
    return fmean(_is_full(line, following, margin) for line, following in pairwise(block)) >= 0.5


def _has_capitals(block: Block) -> bool:
    return not any(_first_letter(line).islower() for line in block)


def _reads_as_verse(stanzas: list[Block]) -> bool:
    """Its lines are short, and its sentences go on across them. A list has no commas there, and seldom capitals."""
    lines = [line.strip() for stanza in stanzas for line in stanza]
    are_short = fmean(len(line) <= LONGEST_VERSE and not CODE.search(line) for line in lines) >= 0.95
    have_words = fmean(len(line.split()) for line in lines) >= 3
    run_on = fmean(not SENTENCE_END.search(line) for line in lines) >= 0.4
    have_commas = fmean(line.endswith((",", ";")) for line in lines) >= 0.1
    have_capitals = fmean(_first_letter(line).isupper() for line in lines) >= 0.8
    return are_short and have_words and run_on and (have_commas or have_capitals)


def _blocks(lines: Iterable[str]) -> Iterator[Block]:
    for is_filled, group in groupby(map(str.rstrip, lines), bool):
        if is_filled:
            yield list(group)


def _is_full(line: str, following: str, margin: int | None) -> bool:
    """Whether the next word would have come up against the margin."""
    return margin is not None and len(line) + 1 + len(following.split()[0]) >= FULL * margin


def _first_letter(line: str) -> str:
    letter = FIRST_LETTER.search(line)
    return letter[0] if letter else ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
