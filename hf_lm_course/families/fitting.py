"""How the defaults follow from the text and the budget, when the user names no preset.

A long text is read once, and the only limit is time. A short one is read many times, and the danger is that the model
learns it by heart. So the shorter the text:

1. the smaller the network;
2. the fewer the tokens, so that each is seen often enough to be learnt;
3. the more passes it gets;
4. and the more passes there are, the more the network is held back from memorising.

The numbers were tuned on novels of 50 kB to 2 MB. benchmarks/own_text.py tries them on other books.
"""

from typing import NamedTuple

from ..training.settings import Values


class Appetite(NamedTuple):
    """What differs between families."""

    least_pair_count: int = 60  # BPE makes a token only of a pair that the text holds this often
    least_steps: int = 100  # with no budget, however short the text
    most_steps: int = 2000  # with no budget, so that a run takes minutes
    dropout: float = 0.1
    dropout_from: float = 20  # readings. Below that, decay holds a Transformer back well enough, and costs nothing
    restrains_embeddings: bool = True  # by tying and decay, under which an RNN learns too little
    passes_to_a_reading: float = 1.0  # hidden words, or a source to translate, take more passes to learn by heart


LARGEST_WITH_NO_BUDGET = "small"
PASSES_TO_A_READING_OF_PAIRS = 2.5
BYTES_PER_TOKEN = 3  # near enough, for a budget in steps
TOO_SMALL_BYTES = 30_000


def fitted_preset(needs_bytes: dict[str, float], text_bytes: int) -> str:
    """1. The largest network that the text can feed. `needs_bytes` has the presets, smallest first."""
    names = list(needs_bytes)
    affordable = names[: names.index(LARGEST_WITH_NO_BUDGET) + 1]
    return [name for name in affordable if needs_bytes[name] <= text_bytes][-1]


def least_pair_count_of_ngrams(order: int, text_bytes: int) -> int:
    """2. An n-gram has no vectors to share between tokens, so it needs each to be commoner than a network does.

    A 5-gram asks for 700 at 100 kB, and 200 at 2 MB. The lower its order, the more it needs long tokens to see a
    whole word back.
    """
    for_a_5_gram = min(1000, round(700 * (100_000 / text_bytes) ** 0.4))
    return for_a_5_gram // 8 ** max(0, 5 - order)


def useful_readings(text_bytes: int) -> float:
    """3. Past this many, a text has no more to teach: 30 at 50 kB, 15 at 300 kB, 9 at 1 MB, and 7 from 2 MB up."""
    return max(7, 30 * (50_000 / text_bytes) ** 0.4)


def word2vec_passes(tokens: int) -> int:
    """3. Word2Vec's passes cost little, so a short text gets enough of them to make 10 million tokens."""
    return min(100, 10_000_000 // tokens)


def regularisation(readings: float, preset: Values, appetite: Appetite) -> Values:
    """4. The changes to a preset's values, for a run that reads its text this many times."""
    if readings < 3:
        return {}
    changes = {
        "weight_decay": max(preset["weight_decay"], min(0.5, 0.04 * readings)),
        "learning_rate": 0.7 * preset["learning_rate"],
        "head_rate": max(preset["head_rate"], 0.4),
        "averaging": 0.1,
        "evaluations": 10,
    }
    if appetite.restrains_embeddings:
        changes["tie_word_embeddings"] = True  # one table, and not two, is learnt from the few examples of each token
        changes["embedding_decay"] = min(1.0, 0.06 * readings)
    if readings >= 10:
        changes["softmax_samples"] = 0
    if readings >= appetite.dropout_from:
        changes["dropout"] = appetite.dropout
    return changes


def continued_readings(text_bytes: int) -> float:
    """A small model that knows the language already has only the book to learn: 2 at 50 kB, 1 from 200 kB up."""
    return min(4, max(1, 2 * (50_000 / text_bytes) ** 0.5))


def continued_values(text_bytes: int, tokens_in_a_row: int) -> Values:
    """For `--from` a small model of ours. A short text gets smaller batches, and so enough steps."""
    rows = text_bytes / BYTES_PER_TOKEN / tokens_in_a_row
    return {
        "useful_passes": continued_readings(text_bytes),
        "batch_size": min(16, max(2, round(rows / 64))),
        "averaging": 0.1,
    }
