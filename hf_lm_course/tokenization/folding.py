"""Unicode variants: ways to write one text that look alike, and which a new tokenizer reads as one.

A model finds a form that it has never met very surprising. So a form that the corpus all but never uses is folded onto
the one that it does use. A corpus that really uses two forms keeps both.
"""

import pyarrow.compute as pc
from tokenizers import Regex, Tokenizer, normalizers

from ..corpus import Corpus

Folds = dict[str, str]  # a character, or a regular expression -> what is read in its place

APOSTROPHES = ("'", "’", "\N{MODIFIER LETTER APOSTROPHE}")
NO_BREAK_SPACES = ("\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}")
# What a phone or a word processor writes, and what was typed.
TYPESET_FORMS = {"’": "'", "‘": "'", APOSTROPHES[2]: "'", "“": '"', "”": '"', "–": "-", "—": "-", "…": "...", "œ": "oe"}
RARE_AMONG_APOSTROPHES = 0.01
RARE_AMONG_SPACES = 0.001  # French typography makes about one space in forty a no-break one


def choose_folds(corpus: Corpus, kind: str, normalize: bool | None) -> Folds | None:
    """None keeps every string exact, without even NFC. `normalize` is True if the user asked for it."""
    if normalize is False or (normalize is None and kind == "whitespace"):  # that kind reads a text as KenLM does
        return None
    apostrophes = dict.fromkeys(APOSTROPHES[1:], "'") if normalize else _apostrophe_folds(corpus)
    return apostrophes | _space_folds(corpus)


def normalizer(folds: Folds) -> normalizers.Normalizer:
    """NFC first, which writes a letter and its accent as one character."""
    replacements = [normalizers.Replace(form if len(form) == 1 else Regex(form), read) for form, read in folds.items()]
    return normalizers.Sequence([normalizers.NFC(), *replacements])


def fold_unknown_forms(backend: Tokenizer, unknown: int) -> None:
    """Make someone else's tokenizer read a typeset form that it lacks as the typed one. Multilingual BERT has no ’."""

    def knows(text: str) -> bool:
        return unknown not in backend.encode(text, add_special_tokens=False).ids

    folds = [
        normalizers.Replace(form, typed) for form, typed in TYPESET_FORMS.items() if knows(typed) and not knows(form)
    ]
    if folds:
        backend.normalizer = normalizers.Sequence([*folds, backend.normalizer or normalizers.NFC()])


def _apostrophe_folds(corpus: Corpus) -> Folds:
    counts = {form: _count(corpus, form) for form in APOSTROPHES}
    usual = max(APOSTROPHES, key=counts.__getitem__)
    rare = RARE_AMONG_APOSTROPHES * sum(counts.values())
    return {form: usual for form in APOSTROPHES if form != usual and counts[form] <= rare}


def _space_folds(corpus: Corpus) -> Folds:
    counts = {form: _count(corpus, form) for form in NO_BREAK_SPACES}
    usual = max(NO_BREAK_SPACES, key=counts.__getitem__)
    rare = RARE_AMONG_SPACES * _count(corpus, " ")
    if counts[usual] <= rare:
        return dict.fromkeys(NO_BREAK_SPACES, " ")
    folds = {form: usual for form in NO_BREAK_SPACES if counts[form] <= rare}

    # A French book has them beside its punctuation, and may still never have one between two words.
    no_break = f"[{''.join(NO_BREAK_SPACES)}]"
    if _count(corpus, rf"\p{{L}}{no_break}\p{{L}}") <= rare:
        folds[rf"(?<=\p{{L}}){no_break}(?=\p{{L}})"] = " "
    return folds


def _count(corpus: Corpus, pattern: str) -> int:
    count_in_each = pc.count_substring if len(pattern) == 1 else pc.count_substring_regex
    return pc.sum(count_in_each(corpus.table["text"], pattern)).as_py()
