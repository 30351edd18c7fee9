"""Token scores on GPT-2 and BERT, and choices on a seeded sample of BLiMP, against minicons.

minicons needs an older transformers, so it runs under the Python of an environment of its own.
"""

import json
import random
import tempfile
from pathlib import Path

from common import measure, parser

import hf_lm_course
from hf_lm_course.evaluation.pairs import read_pairs

PEER = """
import json, sys
from minicons import scorer
texts, sentences = json.load(sys.stdin)
gpt2 = scorer.IncrementalLMScorer("openai-community/gpt2", "cpu")
bert = scorer.MaskedLMScorer("google-bert/bert-base-cased", "cpu")
causal = [[score for _, score in gpt2.token_score([text], bos_token=True)[0][1:]] for text in texts]
masked = [[score for _, score in bert.token_score([text], PLL_metric="within_word_l2r")[0]] for text in texts]
totals = []
for start in range(0, len(sentences), 20):
    totals += gpt2.sequence_score(sentences[start : start + 20], reduction=lambda x: x.sum().item(), bos_token=True)
print(json.dumps([causal, masked, totals]))
"""
TEXTS = [
    "The fox eats the hen.",
    "The traveler lost the souvenir, didn't she?",
    "Les vaches mangent de l'herbe à 12h30.",
]
options = parser(__doc__)
options.add_argument("--python", required=True, help="a Python that has minicons")
options.add_argument("--sample", type=int, default=3, help="pairs of each phenomenon")
asked = options.parse_args()

pairs = [
    pair
    for path in sorted((asked.data / "blimp").glob("*.jsonl*"))
    for pair in random.Random(0).sample(read_pairs(path), asked.sample)
]
sentences = [text for pair in pairs for text in pair[:2]]
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "in.json").write_text(json.dumps([TEXTS, sentences]))
    *their_tokens, theirs = measure(asked.python, "-c", PEER, stdin=Path(folder, "in.json")).json

for name, expected in zip(["openai-community/gpt2", "google-bert/bert-base-cased"], their_tokens, strict=True):
    found = hf_lm_course.score(name, TEXTS, no_eos=True)
    gaps = [
        abs(token.log_prob - score)
        for text, scores in zip(found, expected, strict=True)
        for token, score in zip(text.tokens, scores, strict=True)
    ]
    print(f"{name}: largest gap {max(gaps):.1e} nats over {len(gaps)} tokens")
ours = [found.log_prob for found in hf_lm_course.score("openai-community/gpt2", sentences, no_eos=True)]
mine, peer = ([good > bad for good, bad in zip(totals[::2], totals[1::2], strict=True)] for totals in (ours, theirs))
print(
    f"BLiMP: the same choice on {sum(a == b for a, b in zip(mine, peer, strict=True))} of {len(pairs)} pairs; "
    f"accuracy {sum(mine) / len(mine):.1%}"
)
