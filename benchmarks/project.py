"""The figures to beat in the course's final project: ten minutes, two threads, and a tokenizer that loses nothing."""

import os
import tempfile
from pathlib import Path

from common import hf_lm, make_parser

from hf_lm_course.corpus.downloads import corpora_folder

RULES = ["corpus:french", "--valid", "corpus:french@valid", "--threads", 2, "--device", "cpu"]
NETWORKS = {"default": [], "speedrun": ["--preset", "speedrun"]}

parser = make_parser(__doc__)
parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=["speedrun"])
parser.add_argument("--minutes", type=float, default=9.7, help="of a network, which leaves the 5-gram its seconds")
options = parser.parse_args()
os.environ["HF_LM_COURSE_CORPORA"] = str(
    corpora_folder()
)  # each command has an empty cache, and must not download anew

with tempfile.TemporaryDirectory() as folder:
    entries = []
    for name in options.networks:
        network, counted, mixture = (Path(folder, name + ending) for ending in ("", "-5-gram", "-mixture"))
        hf_lm("train", *RULES, "--no-normalize", "--minutes", options.minutes, *NETWORKS[name], "--out", network)
        hf_lm("train", *RULES, "--model", "ngram", "--tokenizer", network, "--out", counted, order=5)
        hf_lm("mix", network, counted, "--valid", "corpus:french@valid", "--out", mixture)
        entries += [network, counted, mixture]
    models = ",".join(map(str, entries))
    for row in hf_lm("compare", "corpus:french@test", "--models", models, "--out", Path(folder, "ranking")).json:
        print(f"{Path(row['name']).name}: {row['bits_per_byte']:.3f} bits per byte, {row['train_seconds']:.0f} s")
