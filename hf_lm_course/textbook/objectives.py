"""One text makes two kinds of exercise for a network. Each is a list of inputs, and the target at each position.

>>> causal_example([5, 6, 7, 8])
([5, 6, 7], [6, 7, 8])
"""

import random

IGNORED = -100  # the target of a position that the loss skips

Example = tuple[list[int], list[int]]


def causal_example(ids: list[int]) -> Example:
    """GPT's (Radford et al. 2018): every position predicts the token after it."""
    return ids[:-1], ids[1:]


def masked_example(ids: list[int], mask_id: int, vocab_size: int, rng: random.Random, share: float = 0.15) -> Example:
    """BERT's (Devlin et al. 2019): a few positions predict their own token, which is hidden from them.

    The texts that the model will later work on hold no mask. So a chosen token is sometimes replaced by another, or
    left as it is, and the model learns to weigh every token that it reads.
    """
    inputs = list(ids)
    targets = [IGNORED] * len(ids)
    for position, token in enumerate(ids):
        if rng.random() >= share:
            continue
        targets[position] = token
        treatment = rng.random()
        if treatment < 0.8:
            inputs[position] = mask_id
        elif treatment < 0.9:
            inputs[position] = rng.randrange(vocab_size)
    return inputs, targets
