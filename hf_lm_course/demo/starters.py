"""The starter models, which are trained once and kept in the cache. The page opens without waiting for them."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import hf_lm_course

from ..common.json_values import read_json
from ..corpus import Corpus, Source
from ..language import Message
from ..storage.cache import cache_folder
from ..storage.ownership import RUN_RECORD
from ..storage.writing import write_text
from . import toy
from .needs import NGRAM, POST_TRAINED, TAGGER, TRANSLATOR, VECTORS, Need
from .offers import FRENCH_MODEL, Listing, Standing

TOY_CORPUS = "sample:generated-french"
COURSE_CORPUS = "sample:course"
FRENCH_CORPUS = "corpus:french"
Recipe = Callable[..., object]  # it takes the options of a run, such as `out`


@dataclass(frozen=True)
class Starter:
    name: str
    listing: Listing
    recipe: Recipe
    downloads: bool = False  # whether it needs a corpus from the internet
    group: str = hf_lm_course.__version__  # or the hash of its corpus, so that an edited one gets new starters

    @property
    def folder(self) -> Path:
        return cache_folder() / "starters" / self.group / self.name

    @property
    def is_trained(self) -> bool:
        return "result" in read_json(self.folder / RUN_RECORD)


def train(corpus: Source | list[tuple[str, str]], **options: Any) -> None:
    """The training code takes seconds to import, so only the process that trains asks for it."""
    hf_lm_course.train(corpus, normalize=True, **options)


def finetune_on_text(model: str | Path, file_name: str, text: str, **options: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_text(Path(folder, file_name), text)
        hf_lm_course.finetune(model, Path(folder, file_name), **options)


def train_tagger(**options: Any) -> None:
    hf_lm_course.finetune(FRENCH_MODEL, "corpus:sequoia", task="tag", steps=300, **options)


def train_toy_tagger(out: Path, **options: Any) -> None:
    """From the toy's masked model, which lies beside `out`."""
    finetune_on_text(
        out.with_name("toy-masked"), "toy.conllu", toy.treebank(), task="tag", steps=150, out=out, **options
    )


def train_toy_translator(**options: Any) -> None:
    train(toy.translations(), model="rnn-seq2seq", tokenizer="word", preset="tiny", steps=400, **options)


def post_train(**options: Any) -> None:
    """DPO, with a preference for `elle` after nouns that may name a woman as well as a man."""
    people = ["L'architecte", "L'artiste", "L'interprète", "L'astronome", "L'élève", "L'économiste"]
    deeds = ["entra", "se leva", "hésita", "sourit"]
    rows = [{"prompt": f"{who} {deed}, puis", "chosen": "elle", "rejected": "il"} for who in people for deed in deeds]
    lines = "\n".join(map(json.dumps, rows))
    finetune_on_text(FRENCH_MODEL, "preferences.jsonl", lines, task="prefer", valid="none", steps=20, **options)


FAMILY_TITLES = {
    "ngram": Message("N-gram"),
    "word2vec": Message("Word2Vec"),
    "causal": Message("Transformer"),
    "rnn": Message("RNN"),
    "masked": Message("Masked Transformer"),
    "tagger": Message("Tagger"),
    "translator": Message("Translator"),
}
AWAITED_FOR: dict[str, Need] = {"ngram": NGRAM, "word2vec": VECTORS, "tagger": TAGGER, "translator": TRANSLATOR}
FOR_REAL_TEXT = {
    "ngram": partial(train, model="ngram", preset="small", set={"order": 3}),  # a 5-gram of the novels takes 300 MB
    "word2vec": partial(train, model="word2vec", preset="small", epochs=5, set={"threads": 1}),
    "causal": partial(train, model="causal", preset="small", steps=3000),
    "rnn": partial(train, model="rnn", preset="mini", steps=1000),
    "masked": partial(train, model="masked", preset="mini", steps=3000),
}
train_toy = partial(train, TOY_CORPUS, preset="tiny")
FOR_THE_TOY: dict[str, Recipe] = {
    "translator": train_toy_translator,
    "masked": partial(train_toy, model="masked", tokenizer="word", steps=400, set={"mask_probability": 0.2}),
    "tagger": train_toy_tagger,
    "causal": partial(train_toy, model="causal", steps=300),
    "rnn": partial(train_toy, model="rnn", steps=150),
    "ngram": partial(train_toy, model="ngram", set={"order": 5}),
    # Only its adjectives tell a queen from a princess, and a narrow window sees little else.
    "word2vec": partial(train_toy, model="word2vec", epochs=15, set={"window": 2, "subsample": 0, "threads": 1}),
}
TOY_LIMITS = Message("It has read only a toy grammar: a hundred words, about kings, foxes and cows.")
COURSE_LIMITS = Message("It has read only a few pages: the French prose of the course.")


def _listing(family: str, corpus: str, limits: Message, standing: Standing) -> Listing:
    title = Message("{family} ({corpus})", corpus=corpus, family=FAMILY_TITLES[family])
    return Listing(title, limits, standing, AWAITED_FOR.get(family))


def _on_the_toy(family: str, standing: Standing) -> Starter:
    listing = _listing(family, Message("toy grammar"), TOY_LIMITS, standing)
    return Starter(f"toy-{family}", listing, FOR_THE_TOY[family])


def _on_the_novels(family: str) -> Starter:
    limits = Message("It has read only French novels of 1840 to 1920, and knows no modern word.")
    standing = Standing.REAL if family in AWAITED_FOR else Standing.LIMITED  # model:french does the others' job better
    listing = _listing(family, Message("novels"), limits, standing)
    return Starter(f"novels-{family}", listing, partial(FOR_REAL_TEXT[family], FRENCH_CORPUS), downloads=True)


def _on_the_owners_text(family: str, corpus: Corpus) -> Starter:
    limits = Message("It has read only {corpus}.", corpus=corpus.name)
    listing = _listing(family, corpus.name, limits, Standing.OWNERS)
    return Starter(family, listing, partial(FOR_REAL_TEXT[family], corpus), group=corpus.fingerprint[:12])


ON_THE_COURSE = Starter(
    "course-ngram",
    _listing("ngram", Message("the course"), COURSE_LIMITS, Standing.LIMITED),
    partial(train, COURSE_CORPUS, model="ngram", tokenizer="word", set={"order": 3}),
)
AFTER_DPO = Starter(
    "after-dpo",
    Listing(
        Message("French Transformer, after DPO"),
        Message("It has learnt to prefer “elle” to “il” after six nouns. The habit spreads to others, even to men."),
        Standing.LIMITED,
        POST_TRAINED,
    ),
    post_train,
)
ON_THE_TREEBANK = Starter(
    "tagger",
    _listing(
        "tagger",
        "Sequoia",
        Message(
            "It has learnt from 2,231 sentences of the Sequoia treebank, and reads from left to right. It errs "
            "on about one word in 25."
        ),
        Standing.REAL,
    ),
    train_tagger,
    downloads=True,
)


def starters_for(corpus: Corpus | str | None) -> list[Starter]:
    """In the order of their training: first those for which a panel has no stand-in."""
    toy_standing = Standing.OWNERS if corpus == TOY_CORPUS else Standing.TOY
    translator, *toys = (_on_the_toy(family, toy_standing) for family in FOR_THE_TOY)
    starters = [ON_THE_COURSE, AFTER_DPO, translator, ON_THE_TREEBANK]
    if isinstance(corpus, Corpus):
        return starters + [_on_the_owners_text(family, corpus) for family in FOR_REAL_TEXT] + toys
    starters += [_on_the_novels("ngram"), _on_the_novels("word2vec"), *toys]
    if corpus == FRENCH_CORPUS:
        starters += [_on_the_novels("rnn"), _on_the_novels("masked")]
    return starters
