"""The words that exist: those of a language's dictionary, and those of a user's corpus."""

import functools
from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ...common.errors import UserError
from ...common.notes import inform, warn
from ...corpus.downloads import PinnedFile
from ...corpus.languages import languages_among
from ...language import Message
from .hunspell import Paradigm, paradigms
from .language import ANY_LANGUAGE, Language, Rewritings, french
from .spelling import unaccented, without_ligatures
from .word_list import WordList

MOST_FORMS_OF_A_NOUN = 6  # or of an adjective. A verb has dozens


class Lexicon:
    """All its words are in their `listed_form`."""

    def __init__(self, language: Language, inflected: Iterable[Paradigm], other_words: Iterable[str]) -> None:
        self.language = language
        self.paradigms: dict[str, tuple[Paradigm, ...]] = dict.fromkeys(other_words, ())
        self.names: dict[str, str] = {}  # "france" -> "France"
        for paradigm in inflected:
            for form in paradigm:
                if form.islower():
                    self.paradigms[form] = (*self.paradigms.get(form, ()), paradigm)
                elif form.istitle():
                    self.names[form.lower()] = form
        self.has_inflections = any(self.paradigms.values())
        self.words = list(self.paradigms)
        self.near = functools.lru_cache(10_000)(self._near)

        self.accentings = defaultdict(list)  # "ete" -> ["été"], and "oeuf" -> ["œuf"]
        for word in self.words:
            if not word.isascii():
                self.accentings[unaccented(word)].append(word)

    def __contains__(self, word: str) -> bool:
        return word in self.paradigms

    def knows(self, word: str) -> bool:
        """Compounds and possessives are too many for any list, so one counts as known if its pieces are."""
        pieces = word.removesuffix("'s").split("-")
        return self._is_spelt_right(word) or all(self._is_spelt_right(piece) for piece in pieces)

    def _is_spelt_right(self, word: str) -> bool:
        """A keyboard has no ligatures, and some accents may be left out."""
        if word in self or word in self.language.elisions.values():
            return True
        others = [without_ligatures(other) for other in self.with_other_accents(word)]
        reformed = [other.replace(old, new) for other in others for old, new in self.language.optional_accents]
        return word in others or word in reformed

    def with_other_accents(self, word: str) -> list[str]:
        plain = unaccented(word)
        return [other for other in [plain, *self.accentings.get(plain, ())] if other != word and other in self]

    def are_one_word(self, form: str, other: str) -> bool:
        """Whether both are forms of the same word. With no dictionary, any two known words might be."""
        if not self.has_inflections:
            return form in self and other in self
        return any(other in paradigm for paradigm in self.paradigms.get(form, ()))

    def inflect(self, word: str, rewritings: Rewritings) -> list[str]:
        """The forms of this word that these changes of its ending give."""
        changed = (word.removesuffix(old) + new for old, new in rewritings if word.endswith(old))
        return [other for other in dict.fromkeys(changed) if self.are_one_word(word, other)]

    def may_be_a_verb(self, word: str) -> bool:
        return any(len(paradigm) > MOST_FORMS_OF_A_NOUN for paradigm in self.paradigms.get(word, ()))

    def other_genders_and_numbers(self, word: str) -> list[str]:
        """Of a noun or an adjective."""
        small = [paradigm for paradigm in self.paradigms.get(word, ()) if len(paradigm) <= MOST_FORMS_OF_A_NOUN]
        return sorted(form for paradigm in small for form in paradigm if form != word)

    def _near(self, word: str, edits: int) -> list[tuple[str, int]]:
        """The words within so many edits, the nearest first, each with its distance."""
        found = process.extract(word, self.words, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return [(other, int(distance)) for other, distance, _ in found if distance]


@functools.cache
def _dictionary(language: Language) -> list[Paradigm]:
    dic = PinnedFile(f"{language.dictionary}.dic", language.dic_hash)
    aff = PinnedFile(f"{language.dictionary}.aff", language.aff_hash)
    if not dic.path.exists():
        inform("Getting {credit}. Licence: {licence}.", credit=language.credit, licence=language.licence)
    texts = [file.fetch(Message("The French dictionary")).read_text(encoding="utf-8") for file in (dic, aff)]
    return list(paradigms(*texts))


@functools.lru_cache(maxsize=2)
def lexicon_of(words: WordList | None) -> Lexicon:
    """French, to which a list of French words adds. A list in another language stands alone."""
    if words is None:
        return Lexicon(french(), _dictionary(french()), ())
    if french().code not in languages_among(words.counts):
        return Lexicon(ANY_LANGUAGE, (), words.counts)
    try:
        inflected = _dictionary(french())
    except UserError:
        warn("The French dictionary is out of reach, so only the words of --words are known.")
        inflected = []
    return Lexicon(french(), inflected, words.counts)
