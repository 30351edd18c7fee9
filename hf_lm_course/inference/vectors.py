"""Questions to word vectors: those of Word2Vec, or the input embeddings of any model."""

import re
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F

from ..common.errors import UserError, did_you_mean, require_unicode
from ..common.json_values import Json
from ..common.notes import warn
from ..common.results import Result, ResultDict, ResultList, numbered
from ..language import Message, joined
from ..machine.effects import with_threads_and_plugins
from ..options import Count, LoadOptions, coerce, takes_options
from ..tokenization.ids import encode, plain_backend, unknown_id
from ..tokenization.learn import normalized
from ..tokenization.words import PART_OF_A_CHARACTER, is_byte, spellings
from .language_model import LanguageModel, ModelSource, token_counts
from .loading import load_model

SENTENCEPIECE_SPACE = "▁"  # which some normalizers put before any text
WORD_OF_A_LIST = re.compile(r"[^\s,;]+")
AFTER_AN_APOSTROPHE = re.compile(r"(?<=['’])(?=\w)")


class Neighbours(ResultList[tuple[str, float]]):
    columns = ("word", "cosine")
    query: str = ""


class WordMap(ResultDict[tuple[float, float]]):
    shares: tuple[float, float] = (0.0, 0.0)  # of the words' variance, along each of the two directions

    def records(self) -> list[Json]:
        return [{"word": word, "x": x, "y": y} for word, (x, y) in self.items()]


def _tokens_with_vectors(loaded: LanguageModel, rows: int) -> list[int]:
    """The ids of the tokens that spell whole characters. If the model counted them, the most frequent come first."""
    backend = plain_backend(loaded.tokenizer)
    ids = []
    for token, text in enumerate(spellings(loaded.tokenizer)[:rows]):
        if text and PART_OF_A_CHARACTER not in text and not is_byte(backend, token):
            ids.append(token)
    counts = token_counts(loaded)
    if counts is None:
        return ids
    seen = np.array(ids, np.int64)[counts[ids] > 0]
    return seen[np.argsort(-counts[seen], kind="stable")].tolist()


def _as_words(texts: list[str]) -> list[str]:
    """Spellings as a reader would write them: " renard" is `renard`, and "nard" is then `##nard`."""
    words_take_a_space = any(len(text) > 1 and text.startswith(" ") for text in texts)
    words = []
    for text in texts:
        if len(text) > 1 and text.startswith(" "):
            words.append(text[1:])
        elif words_take_a_space and text[0].isalnum():
            words.append(f"##{text}")
        else:
            words.append(text)
    return words


class WordVectors(Result):
    """One row of `matrix` for each of `tokens`, which leave out the special ones.

    `words` names the same rows as a reader would: BPE's " renard" is `renard`, and its "nard" is `##nard`.
    """

    def __init__(self, loaded: LanguageModel) -> None:
        if next(loaded.model.parameters(), None) is None:
            raise UserError("{model} is an n-gram model, which has no vectors.", model=loaded.name)
        self.name = loaded.name
        self.tokenizer = loaded.tokenizer
        table = loaded.model.get_input_embeddings().weight.detach().cpu().float()
        ids = _tokens_with_vectors(loaded, len(table))
        spelt = spellings(self.tokenizer)
        self.tokens: list[str] = self.tokenizer.convert_ids_to_tokens(ids)
        self.words = _as_words([spelt[token] for token in ids])
        self.rows: dict[str, int] = {}
        for row, word in enumerate(self.words):
            self.rows.setdefault(word, row)
        self.matrix = table[ids]
        self.unit = F.normalize(self.matrix, dim=1)

    def records(self) -> list[Json]:
        """A row for each word, with a column for each channel."""
        vectors = zip(self.words, self.matrix.tolist(), strict=True)
        return [{"word": word} | numbered(vector) for word, vector in vectors]

    def __repr__(self) -> str:
        return f"<WordVectors of {self.name}: {len(self.words):,} words, {self.matrix.shape[1]} channels>"

    def _own_form(self, word: str) -> str:
        """The tokenizer may have its own form of a word, in lower case or with its accents composed."""
        require_unicode(word)
        if word in self.rows:
            return word
        return normalized(plain_backend(self.tokenizer), word).removeprefix(SENTENCEPIECE_SPACE)

    def _known_form(self, word: str) -> str | None:
        """The word as the vocabulary has it: failing its own form, with the other apostrophe or in another case."""
        form = self._own_form(word)
        for spelling in (form, form.replace("’", "'"), form.replace("'", "’")):
            for variant in (spelling, spelling.lower(), spelling.capitalize()):
                if variant in self.rows:
                    return variant
        return None

    def _why_missing(self, word: str) -> str:
        hint = did_you_mean(self._own_form(word), self.words)
        [ids] = encode(self.tokenizer, [f" {word}"])
        if unknown_id(self.tokenizer) in ids or len(ids) < 2:
            return Message(
                "{name} has no vector for {word!r}: its corpus lacks that word, or has it too seldom.{hint}",
                name=self.name,
                word=word,
                hint=hint,
            )
        return Message(
            "{name} has no vector for {word!r}: it cuts that into {count} tokens, with a vector each.{hint}",
            name=self.name,
            word=word,
            count=len(ids),
            hint=hint,
        )

    def row(self, word: str) -> int:
        form = self._known_form(word)
        if form is None:
            raise UserError(self._why_missing(word))
        if form != self._own_form(word):
            warn("{name} has no vector for {word!r}, so {form!r} stands for it.", name=self.name, word=word, form=form)
        elif self._has_a_needless_capital(form):
            warn("{form!r} is the usual form of {word!r}, and has a vector of its own.", form=form.lower(), word=word)
        return self.rows[form]

    def _has_a_needless_capital(self, word: str) -> bool:
        """Whether it is more frequent in lower case, as `Roi` is and `Paris` is not. Frequent words come first."""
        return word in self.rows and self.rows.get(word.lower(), len(self.words)) < self.rows[word]

    def _without_a_phones_capital(self, words: list[str]) -> list[str]:
        """A phone starts any text with a capital. Among words in lower case, it was not meant."""
        first, *others = words
        if not (others and all(word.islower() for word in others) and self._has_a_needless_capital(first)):
            return words
        warn("{word!r} is read as {form!r}, its usual form.", word=first, form=first.lower())
        return [first.lower(), *others]

    def _words_in(self, text: str) -> list[str]:
        """Those of a typed list that have a vector. `l'eau` may be two words. A note names each of the others."""
        words = []
        for word in WORD_OF_A_LIST.findall(text):
            words += [word] if self._known_form(word) else AFTER_AN_APOSTROPHE.split(word)
        known = [word for word in words if self._known_form(word)]
        reasons = [self._why_missing(word) for word in dict.fromkeys(words) if word not in known]
        if reasons and not known:
            raise UserError(joined(reasons))
        for reason in reasons:
            warn(reason)
        return self._without_a_phones_capital(known) if known else []

    def nearest(self, query: str, count: int = 10) -> Neighbours:
        """The words closest, by cosine, to a word or to a sum such as "roi - homme + femme".

        Its own words are left out.
        """
        terms = [("+", query)] if query in self.rows else parse_sum(query)
        rows = [self.row(word) for word in self._without_a_phones_capital([word for _, word in terms])]
        signs = torch.tensor([1.0 if sign == "+" else -1.0 for sign, _ in terms])
        direction = F.normalize(signs @ self.unit[rows], dim=0)
        cosines = self.unit @ direction
        cosines[rows] = -torch.inf
        other_words = len(cosines) - len(set(rows))
        best = cosines.topk(min(coerce("count", count, Count), other_words))
        return Neighbours([(self.words[row], float(cosines[row])) for row in best.indices.tolist()], query=query)

    def similarity(self, first: str, second: str) -> float:
        return float(self.unit[self.row(first)] @ self.unit[self.row(second)])

    def odd_one_out(self, words: Sequence[str]) -> str:
        """The word furthest from the mean of them all."""
        if len(words) < 3:
            raise UserError("It takes three words or more to have an odd one out.")
        vectors = self.unit[[self.row(word) for word in words]]
        return words[int((vectors @ vectors.mean(0)).argmin())]

    def project(self, words: Sequence[str] | str = ()) -> WordMap:
        """The words on the plane where they spread most (PCA); by default, the first hundred.

        They may come as one text, such as "roi, reine, l'eau". Those with no vector are then left out, with a note.
        """
        if isinstance(words, str):
            words = self._words_in(words)
        words = list(dict.fromkeys(words)) or self.words[:100]
        vectors = self.unit[[self.row(word) for word in words]]
        directions, spreads, _ = torch.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
        points = F.pad(directions * spreads, (0, 2))[:, :2]  # a single word has only one direction
        shares = F.pad(F.normalize(spreads**2, p=1, dim=0), (0, 2))[:2]
        return WordMap(zip(words, map(tuple, points.tolist()), strict=True), shares=tuple(shares.tolist()))


def parse_sum(query: str) -> list[tuple[str, str]]:
    """Each word with its sign. A minus stands between spaces, so that `grand-père` is one word."""
    parts = query.replace("−", "-").replace("+", " + ").split()
    if parts[:1] != ["-"]:
        parts.insert(0, "+")
    signs = parts[0::2]
    words = parts[1::2]
    if len(signs) != len(words) or any(sign not in ("+", "-") for sign in signs):
        raise UserError(
            "Cannot read {query!r}. Write a word, or words with + and - between them: roi - homme + femme", query=query
        )
    return list(zip(signs, words, strict=True))


@takes_options
@with_threads_and_plugins
def word_vectors(model: ModelSource | WordVectors, *, options: LoadOptions) -> WordVectors:
    """The vectors of a model, ready for questions."""
    if isinstance(model, WordVectors):
        return model
    return WordVectors(load_model(model, options))
