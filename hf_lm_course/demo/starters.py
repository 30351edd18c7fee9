"""The starter models: one of each family, trained once on a corpus, and kept in the cache."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..applications.correction.word_list import WordList
from ..common.json_values import read_json, to_json
from ..common.notes import inform
from ..corpus import Corpus
from ..corpus.samples import generated_french, python_reference, tagged_sentences
from ..storage.cache import PRIVATE_FOLDER, cache_folder
from ..storage.writing import write_text
from ..tasks.finetune import finetune
from ..tasks.train import train
from ..training.run import read_record

TOY_CORPUS = "sample:generated-french"
FRENCH_CORPUS = "corpus:french"
WORDS_FILE = "words.json"
Recipe = Callable[..., object]  # it takes the corpus, and the options of a run


def toy_corpus() -> Corpus:
    return Corpus.store(generated_french(), TOY_CORPUS)


def tagged_sample() -> str:
    """The generated sentences as CoNLL-U."""
    lines = []
    for sentence in tagged_sentences(1500):
        for number, (word, tag) in enumerate(sentence, 1):
            before_full_stop = number == len(sentence) - 1
            spacing = "SpaceAfter=No" if word.endswith("'") or before_full_stop else "_"
            lines.append(f"{number}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t{spacing}")
    return "\n".join(lines)


def train_tagger(corpus: Corpus, out: Path, **options: object) -> None:
    """Fine-tune the masked starter, which lies beside `out`, on tagged sentences in the language of the corpus."""
    treebank: str | Path = "corpus:sequoia"
    if corpus.name == TOY_CORPUS:
        treebank = out.with_name("tagged.conllu")
        write_text(treebank, tagged_sample())
    finetune(out.with_name("masked"), treebank, task="tag", out=out, **options)


def train_on_python(corpus: Corpus, **options: object) -> None:
    """Real text that needs no download, in place of the toy corpus."""
    train_tiny(Corpus.store(python_reference(), "sample:python"), model="causal", steps=250, **options)


train_tiny = partial(train, preset="tiny", normalize=True)
train_mini = partial(train, preset="mini", normalize=True)
train_small = partial(train, preset="small", normalize=True)

FOR_THE_TOY: dict[str, Recipe] = {
    "causal": partial(train_tiny, model="causal", steps=300),
    "rnn": partial(train_tiny, model="rnn", steps=150),
    "ngram": partial(train_tiny, model="ngram", set={"order": 5}),
    "masked": partial(train_tiny, model="masked", steps=400, set={"mask_probability": 0.2}),
    # Only its adjectives tell a queen from a princess, and a narrow window sees little else.
    "word2vec": partial(train_tiny, model="word2vec", epochs=15, set={"window": 2, "subsample": 0, "threads": 1}),
    "causal-python": train_on_python,
    "tagger": train_tagger,
}
FOR_REAL_TEXT: dict[str, Recipe] = {
    "causal": partial(train_small, model="causal", steps=3000),
    "rnn": partial(train_mini, model="rnn", steps=1000),
    "ngram": partial(train_small, model="ngram"),
    "masked": partial(train_mini, model="masked", steps=3000),
    "word2vec": partial(train_small, model="word2vec", epochs=5, set={"threads": 1}),
}
RECIPES = {TOY_CORPUS: FOR_THE_TOY, FRENCH_CORPUS: FOR_REAL_TEXT | {"tagger": train_tagger}}


def starters_folder(corpus: Corpus) -> Path:
    """Named by the corpus's content, so that an edited corpus gets new starters."""
    return cache_folder() / "starters" / corpus.fingerprint[:12]


def starter_models(corpus: Corpus, device: str | None = None) -> list[Path]:
    """Their folders. Those that are not yet in the cache are trained first."""
    root = starters_folder(corpus)
    root.mkdir(parents=True, exist_ok=True)
    root.parent.chmod(PRIVATE_FOLDER)  # an n-gram holds its text
    recipes = RECIPES.get(corpus.name, FOR_REAL_TEXT)
    for number, (name, recipe) in enumerate(recipes.items(), 1):
        if "result" not in read_record(root / name):
            inform(
                "Starter model {number} of {count}, on {corpus}: {name}.",
                number=number,
                count=len(recipes),
                corpus=corpus.name,
                name=name,
            )
            recipe(corpus, out=root / name, device=device, overwrite=True)
    return [root / name for name in recipes]


def words_of(corpus: Corpus) -> WordList:
    """Counting the words of a large corpus takes longer than the rest of a start, so the counts are kept too."""
    file = starters_folder(corpus) / WORDS_FILE
    if not file.exists():
        write_text(file, to_json({"corpus": corpus.name, "counts": WordList(corpus).counts}))
    return WordList(Counter(read_json(file)["counts"]))


def folders_trained_on(corpus_name: str) -> list[Path]:
    """The cache's folders of starters for a corpus of this name. Finding them needs no download."""
    files = sorted(cache_folder().glob(f"starters/*/{WORDS_FILE}"))
    return [file.parent for file in files if read_json(file).get("corpus") == corpus_name]
