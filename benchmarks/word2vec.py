"""Word2Vec against Gensim on enwiki, from the text file to the saved model. Gensim scores the vectors of both."""

import sys
import tempfile
from pathlib import Path

from common import hf_lm, measure, parser, report, spread, unpacked
from gensim.models import KeyedVectors, Word2Vec

GENSIM = """
import sys
from gensim.models import Word2Vec
Word2Vec(corpus_file=sys.argv[1], sg=int(sys.argv[2]), vector_size=100, window=5, negative=5, min_count=5, sample=1e-4,
         alpha=0.05, epochs=5, workers=2).save(sys.argv[3])
"""
SAME = {
    "hidden_size": 100,
    "window": 5,
    "negatives": 5,
    "min_count": 5,
    "subsample": 1e-4,
    "learning_rate": 0.05,
    "threads": 2,
}
options = parser(__doc__)
options.add_argument("--objectives", nargs="+", default=["skipgram", "cbow"])
asked = options.parse_args()


def quality(vectors: KeyedVectors) -> tuple[float, float]:
    analogies = vectors.evaluate_word_analogies(
        asked.data / "word_eval" / "questions-words.txt", restrict_vocab=30_000
    )[0]
    return 100 * analogies, vectors.evaluate_word_pairs(asked.data / "word_eval" / "wordsim353.tsv")[1][0]


with tempfile.TemporaryDirectory() as folder:
    work = Path(folder)
    text = unpacked(asked.data / "enwiki" / "enwiki.txt.xz", work)
    flags = [
        "--model",
        "word2vec",
        "--tokenizer",
        "whitespace",
        "--valid",
        "none",
        "--epochs",
        5,
        "--device",
        "cpu",
        "--overwrite",
    ]
    for objective in asked.objectives:
        theirs, ours = [], []
        for _ in range(asked.repeats):
            seconds = measure(sys.executable, "-c", GENSIM, text, int(objective == "skipgram"), work / "gensim").seconds
            theirs.append((seconds, *quality(Word2Vec.load(str(work / "gensim")).wv)))
            seconds = hf_lm("train", text, "--out", work / "ours", *flags, objective=objective, **SAME).seconds
            hf_lm("export", work / "ours", "--format", "word2vec-binary", "--out", work / "ours.bin", "--overwrite")
            ours.append((seconds, *quality(KeyedVectors.load_word2vec_format(work / "ours.bin", binary=True))))
        report(objective, [run[0] for run in theirs], [run[0] for run in ours])
        for column, name in enumerate(["analogies, %", "WordSim-353"], 1):
            print(
                f"  {name}: peer {spread([run[column] for run in theirs])}, ours "
                f"{spread([run[column] for run in ours])}",
                flush=True,
            )
