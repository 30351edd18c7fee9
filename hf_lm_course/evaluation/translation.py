"""How close translations are to their references: sacreBLEU's BLEU, in a way that suits the script, and chrF."""

import re
import statistics
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

LENGTH_GROUPS = 4
# sacreBLEU's tokenizers for Japanese and Korean need MeCab, and for Thai and its neighbours it has only characters.
NEEDS_CHARACTERS = re.compile("[\u3040-\u30ff\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]")
CHINESE = re.compile("[\u3400-\u9fff]")


@dataclass
class TranslationScores:
    """From 0 to 100. Two scores can be compared only if they have the same signature and the same references."""

    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str


@dataclass
class LengthGroup:
    """The sources that have from `shortest` to `longest` words."""

    shortest: int
    longest: int
    sentences: int
    bleu: float

    @property
    def name(self) -> str:
        return str(self.longest) if self.shortest == self.longest else f"{self.shortest}-{self.longest}"


def bleu_tokenizer(references: Sequence[str]) -> str:
    """The usual one cuts at spaces, and would find one word in a sentence of a script that has none."""
    text = "".join(references)
    for name, script in (("char", NEEDS_CHARACTERS), ("zh", CHINESE)):
        if len(script.findall(text)) > 0.1 * len(text):
            return name
    return "13a"


def translation_scores(translations: Sequence[str], references: Sequence[str]) -> TranslationScores:
    from sacrebleu.metrics import BLEU, CHRF  # importing it takes a while

    bleu = BLEU(tokenize=bleu_tokenizer(references))
    chrf = CHRF()
    return TranslationScores(
        bleu=bleu.corpus_score(translations, [references]).score,
        chrf=chrf.corpus_score(translations, [references]).score,
        bleu_signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )


def bleu_by_length(
    sources: Sequence[str], translations: Sequence[str], references: Sequence[str], groups: int = LENGTH_GROUPS
) -> list[LengthGroup]:
    """BLEU for groups of about the same size, from the shortest sources to the longest, as in Bahdanau et al. 2015.

    Length is counted in words between spaces, so the groups are the same for every model.
    """
    from sacrebleu.metrics import BLEU

    lengths = [len(source.split()) for source in sources]
    edges = statistics.quantiles(lengths, n=groups, method="inclusive") if len(lengths) > 1 else []
    members: defaultdict[int, list[int]] = defaultdict(list)
    for row, length in enumerate(lengths):
        members[bisect_left(edges, length)].append(row)

    found = []
    # `force` only keeps sacreBLEU from saying again, for each group, that a text looks tokenized.
    metric = BLEU(force=True, tokenize=bleu_tokenizer(references))
    for _, rows in sorted(members.items()):
        bleu = metric.corpus_score([translations[row] for row in rows], [[references[row] for row in rows]])
        own_lengths = [lengths[row] for row in rows]
        found.append(LengthGroup(min(own_lengths), max(own_lengths), len(rows), bleu.score))
    return found
