r"""The text of an ARPA file, turned into arrays. A header counts the n-grams, then each order has a section:

\data\
ngram 1=3
ngram 2=1

\1-grams:
-99   <s>
-0.5  a    -0.5      log10 P(a), the word, and the log10 of its back-off weight, which may be left out
-1    b

\2-grams:
-0.2  a b            log10 P(b | a), and the words

\end\
"""

import math
import re
from array import array
from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import UserError
from ..language import Message
from ..tokenization.build import BOS, EOS, SPECIAL_TOKENS, UNK
from .escaping import numbered_fields

MARKERS = {"<s>": BOS, "</s>": EOS, "<unk>": UNK, "<UNK>": UNK}
UNK_ID = SPECIAL_TOKENS.index(UNK)
LN10 = math.log(10)  # turns the file's logarithms into natural ones
DATA = "\\data\\"
END = "\\end\\"


@dataclass
class Section:
    """The n-grams of one order. These arrays grow with the file, whatever its header promises."""

    order: int
    listed: int = 0  # how many lines were read
    ids: array = field(default_factory=lambda: array("i"))  # `order` of them for each n-gram
    log_probs: array = field(default_factory=lambda: array("f"))
    backoffs: array = field(default_factory=lambda: array("f"))
    lines: array = field(default_factory=lambda: array("I"))  # where each n-gram stands, for messages


class ArpaParser:
    """After `parse`, `words` is the vocabulary that follows the special tokens, and `sections` holds the n-grams."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line = 0
        self.promised: list[int] = []  # the header's count for each order
        self.words: list[str] = []
        self.ids = {marker: SPECIAL_TOKENS.index(token) for marker, token in MARKERS.items()}
        self.sections: list[Section] = []
        self.with_unknown: dict[tuple[int, ...], tuple[list[str], int]] = {}  # ids -> spelling, row in its section

    def fault(self, problem: str) -> UserError:
        return UserError("{path}, line {line}: {problem}.", path=self.path, line=self.line, problem=problem)

    def parse(self, encoding: str | None) -> None:
        lines = numbered_fields(self.path, encoding)
        if not any(parts == [DATA] for _, parts in lines):  # this skips any comments before the header
            raise UserError("{path} is not an ARPA file: it has no {data} line.", path=self.path, data=DATA)
        for number, parts in lines:
            self.line = number
            if parts[0].startswith("\\"):
                self.check_heading(parts)
                if parts == [END]:
                    break
                self.sections.append(Section(order=len(self.sections) + 1))
            elif self.sections:
                self.read_ngram(parts, self.sections[-1])
            else:
                self.read_count(parts)
        else:
            raise self.fault(Message("the file stops before {end}, so it is cut short", end=END))
        for number, parts in lines:
            self.line = number
            if parts == [DATA]:
                raise self.fault(Message("a second model starts here; keep one in each file"))

    def read_count(self, parts: list[str]) -> None:
        order = len(self.promised) + 1
        match = re.fullmatch(rf"ngram{order}=([0-9]{{1,18}})", "".join(parts))
        if not match:
            raise self.fault(Message("expected {line}", line=f"ngram {order}=COUNT"))
        self.promised.append(int(match[1]))

    def check_heading(self, parts: list[str]) -> None:
        """The section before a heading must be whole, and the heading must be the next one."""
        if not self.promised:
            raise self.fault(Message("expected {line}", line="ngram 1=COUNT"))
        order = len(self.sections)
        if self.sections:
            promised = self.promised[order - 1]
            listed = self.sections[-1].listed
            if listed != promised:
                raise self.fault(
                    Message(
                        "the header promises {promised} {order}-grams, and there are {listed}",
                        promised=promised,
                        order=order,
                        listed=listed,
                    )
                )
        expected = f"\\{order + 1}-grams:" if order < len(self.promised) else END
        if parts != [expected]:
            raise self.fault(Message("expected {line}", line=expected))

    def add_word(self, word: str) -> None:
        if word in SPECIAL_TOKENS:
            raise self.fault(Message("the word {word} is reserved here; rename it", word=word))
        self.ids[word] = len(SPECIAL_TOKENS) + len(self.words)
        self.words.append(word)

    def read_ngram(self, parts: list[str], section: Section) -> None:
        order = section.order
        has_backoff = len(parts) == order + 2
        if len(parts) != order + 1 and not has_backoff:
            raise self.fault(
                Message(
                    "expected a log-probability, {order} {order:word|words} and perhaps a back-off weight; the file "
                    "may be cut",
                    order=order,
                )
            )
        words = parts[1 : order + 1]
        if order == 1 and words[0] not in self.ids:
            self.add_word(words[0])
        try:
            ids = [self.ids[word] for word in words]
            log_prob = float(parts[0]) * LN10
            backoff = float(parts[-1]) * LN10 if has_backoff else 0.0
        except KeyError as error:
            raise self.fault(Message("the word {word} is not among the 1-grams", word=str(error))) from None
        except ValueError as error:
            raise self.fault(str(error)) from None
        if not (log_prob <= 0 and backoff < math.inf):  # written so that NaN fails too
            raise self.fault(Message("a log-probability must be at most 0, and a back-off weight a number"))
        section.listed += 1

        # <unk> and <UNK> are one word. Of two n-grams that differ only there, KenLM keeps the later if they are
        # 1-grams, and otherwise the earlier.
        if UNK_ID in ids:
            spelling, row = self.with_unknown.setdefault(tuple(ids), (words, len(section.lines)))
            if spelling != words:
                if order == 1:
                    section.log_probs[row] = log_prob
                    section.backoffs[row] = backoff
                return

        section.ids.extend(ids)
        section.log_probs.append(log_prob)
        section.backoffs.append(backoff)
        section.lines.append(self.line)
