"""Word2Vec against Gensim on enwiki, from the text file to the saved model. Gensim scores the vectors of both."""

import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import hf_lm, make_parser, measure, report, spread, unpacked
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
parser = make_parser(__doc__)
parser.add_argument("--objectives", nargs="+", default=["skipgram", "cbow"])
options = parser.parse_args()


class Result(NamedTuple):
    seconds: float
    analogies: float
    similarity: float


def judged(seconds: float, vectors: KeyedVectors) -> Result:
    folder = options.data / "word_eval"
    accuracy, _ = vectors.evaluate_word_analogies(folder / "questions-words.txt", restrict_vocab=30_000)
    _, spearman, _ = vectors.evaluate_word_pairs(folder / "wordsim353.tsv")
    return Result(seconds, 100 * accuracy, spearman[0])


def run_gensim(text: Path, objective: str) -> Result:
    out = text.parent / "gensim"
    run = measure(sys.executable, "-c", GENSIM, text, int(objective == "skipgram"), out)
    return judged(run.seconds, Word2Vec.load(str(out)).wv)


def run_ours(text: Path, objective: str) -> Result:
    flags = ["--model", "word2vec", "--tokenizer", "whitespace", "--valid", "none", "--epochs", 5]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        exported = Path(folder, "vectors.bin")
        run = hf_lm("train", text, "--out", model, *flags, objective=objective, **SAME)
        print(f"  of our {run.seconds:.1f} s, the passes took {run.json['train_seconds']:.1f}", flush=True)
        hf_lm("export", model, "--format", "word2vec-binary", "--out", exported)
        return judged(run.seconds, KeyedVectors.load_word2vec_format(exported, binary=True))


with tempfile.TemporaryDirectory() as work:
    text = unpacked(options.data / "enwiki" / "enwiki.txt.xz", Path(work))
    for objective in options.objectives:
        theirs = []
        ours = []
        for _ in range(options.repeats):
            theirs.append(run_gensim(text, objective))
            ours.append(run_ours(text, objective))
        report(objective, [run.seconds for run in theirs], [run.seconds for run in ours])
        for field, title in {"analogies": "analogies, %", "similarity": "WordSim-353"}.items():
            their_figures = [getattr(run, field) for run in theirs]
            our_figures = [getattr(run, field) for run in ours]
            print(f"  {title}: peer {spread(their_figures)}, ours {spread(our_figures)}", flush=True)
