"""Is the context limited? Each model learns on rows of 64 tokens, and is scored on rows of 256, place by place."""

import argparse
import tempfile

import torch
import torch.nn.functional as F
from common import spread

import hf_lm_course

TRAINED_LENGTH = 64
LONGEST = 256
ROWS = 128
STRETCHES = [(32, 64), (64, 128), (128, 256)]
ENCODINGS = ["learned", "sinusoidal", "integer", "rope", "relative", "alibi", "none"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--steps", type=int, default=400)
options = parser.parse_args()
paragraphs = hf_lm_course.corpus_file("corpus:french@valid").read_text(encoding="utf-8").splitlines()


@torch.inference_mode()
def loss_at_each_place(loaded: hf_lm_course.LanguageModel) -> torch.Tensor:
    end = loaded.tokenizer.eos_token_id
    stream = [token for ids in loaded.tokenizer(paragraphs, verbose=False).input_ids for token in [*ids, end]]
    rows = torch.tensor(stream[: ROWS * (LONGEST + 1)]).view(ROWS, LONGEST + 1)
    losses = F.cross_entropy(loaded.model(rows[:, :-1]).logits.mT, rows[:, 1:], reduction="none")
    return losses.mean(0)


def report(name: str, family: str, settings: dict[str, object]) -> None:
    losses = []
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as out:
            hf_lm_course.train(
                "corpus:french",
                max_bytes=3_000_000,
                valid="none",
                model=family,
                preset="tiny",
                vocab_size=1024,
                steps=options.steps,
                set=settings | {"sequence_length": TRAINED_LENGTH},
                seed=seed,
                out=out,
            )
            losses.append(loss_at_each_place(hf_lm_course.load(out, device="cpu")))
    means = {stretch: [float(each[slice(*stretch)].mean()) for each in losses] for stretch in STRETCHES}
    figures = [f"{first + 1} to {last}: {spread(nats, '.2f')}" for (first, last), nats in means.items()]
    print(f"{name}: " + "; ".join(figures), flush=True)


for encoding in ENCODINGS:
    report(encoding, "causal", {"position_encoding": encoding, "max_position_embeddings": LONGEST})
report("LSTM", "rnn", {})
