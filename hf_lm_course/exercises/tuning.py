"""Batches for a Hugging Face model, and what fine-tuning adds to one."""

import random

import torch
from torch import Tensor

from .exercise import Arguments, exercise, random_tensor


def _texts(rng: random.Random, size: int) -> Arguments:
    return [rng.choices(range(5), k=rng.randint(1, size + 1)) for _ in range(2 + size // 3)], rng.randint(0, 4)


@exercise(_texts)
def pad_right(texts: list[list[int]], pad_id: int) -> tuple[list[list[int]], list[list[int]]]:
    longest = max(len(ids) for ids in texts)
    input_ids = [ids + [pad_id] * (longest - len(ids)) for ids in texts]
    attention_mask = [[1] * len(ids) + [0] * (longest - len(ids)) for ids in texts]
    return input_ids, attention_mask


@pad_right.mistake(
    "A real token may have the padding's id, as GPT-2's end of text does. Make the mask from the lengths."
)
def _(texts: list[list[int]], pad_id: int) -> object:
    input_ids, _ = pad_right.solution(texts, pad_id)
    return input_ids, [[int(token != pad_id) for token in ids] for ids in input_ids]


@pad_right.mistake("The mask is reversed: it is 1 for a real token, and 0 for padding.")
def _(texts: list[list[int]], pad_id: int) -> object:
    input_ids, attention_mask = pad_right.solution(texts, pad_id)
    return input_ids, [[1 - real for real in row] for row in attention_mask]


@pad_right.mistake("You pad with 0. Use `pad_id`.")
def _(texts: list[list[int]], pad_id: int) -> object:
    return pad_right.solution(texts, 0)


def _vectors_and_mask(rng: random.Random, size: int) -> Arguments:
    length = size + 1
    lengths = torch.tensor([rng.randint(1, length), length])
    return random_tensor(rng, 2, length, 2), (torch.arange(length) < lengths[:, None]).long()


@exercise(_vectors_and_mask, differentiable=True)
def last_logits(logits: Tensor, attention_mask: Tensor) -> Tensor:
    lengths = attention_mask.sum(dim=1)
    return torch.stack([row[length - 1] for row, length in zip(logits, lengths, strict=True)])


@last_logits.mistake("In a short text, the last position is padding. Take that of its last real token.")
def _(logits: Tensor, attention_mask: Tensor) -> Tensor:
    return logits[:, -1]


@last_logits.mistake("Positions are counted from 0, so a text of n tokens ends at n - 1.")
def _(logits: Tensor, attention_mask: Tensor) -> Tensor:
    return logits[range(len(logits)), attention_mask.sum(dim=1)]


def _pieces_and_tags(rng: random.Random, size: int) -> Arguments:
    word_ids = [word for word in range(size) for _ in range(rng.randint(1, 3))]
    return [None, *word_ids, None], rng.choices(range(3), k=size)


@exercise(_pieces_and_tags)
def align_tags(word_ids: list[int | None], tags: list[int]) -> list[int]:
    labels = []
    previous = None
    for word in word_ids:
        if word is None or word == previous:
            labels.append(-100)
        else:
            labels.append(tags[word])
        previous = word
    return labels


@align_tags.mistake(
    "Only a word's first piece has its tag. Otherwise a long word would count several times in the loss."
)
def _(word_ids: list[int | None], tags: list[int]) -> list[int]:
    return [-100 if word is None else tags[word] for word in word_ids]


@align_tags.mistake("`not word` is true of the word 0 as well. Write `word is None`.")
def _(word_ids: list[int | None], tags: list[int]) -> list[int]:
    return align_tags.solution([word or None for word in word_ids], tags)


def _padded_on_either_side(rng: random.Random, size: int) -> Arguments:
    vectors, mask = _vectors_and_mask(rng, size)
    return vectors, mask.flip(1) if size > 3 else mask


@exercise(_padded_on_either_side, differentiable=True)
def mean_pool(states: Tensor, attention_mask: Tensor) -> Tensor:
    real = attention_mask[:, :, None]
    return (states * real).sum(dim=1) / real.sum(dim=1)


@mean_pool.mistake("The padding is in your mean, so a text's vector would depend on its batch.")
def _(states: Tensor, attention_mask: Tensor) -> Tensor:
    return states.mean(dim=1)


@mean_pool.mistake("The sum is right. Divide it by the number of real tokens, and not by the padded length.")
def _(states: Tensor, attention_mask: Tensor) -> Tensor:
    return (states * attention_mask[:, :, None]).mean(dim=1)


@mean_pool.mistake("The counts need one more axis, or they divide the channels instead of the texts: keepdim=True.")
def _(states: Tensor, attention_mask: Tensor) -> Tensor:
    return (states * attention_mask[:, :, None]).sum(dim=1) / attention_mask.sum(dim=1)


@mean_pool.mistake("The padding may be on the left. Let the mask say which tokens are real.")
def _(states: Tensor, attention_mask: Tensor) -> Tensor:
    return mean_pool.solution(states, attention_mask.sort(descending=True).values)


def _layer_and_adapter(rng: random.Random, size: int) -> Arguments:
    width = size + 1
    rank = 1 + size // 4
    x = random_tensor(rng, 2, width)
    return x, random_tensor(rng, width, width), random_tensor(rng, rank, width), random_tensor(rng, width, rank)


@exercise(_layer_and_adapter, differentiable=True)
def lora_layer(x: Tensor, W: Tensor, A: Tensor, B: Tensor) -> Tensor:
    return x @ W.T + x @ A.T @ B.T


@lora_layer.mistake("That is the change alone. Add it to what the frozen layer gives.")
def _(x: Tensor, W: Tensor, A: Tensor, B: Tensor) -> Tensor:
    return x @ A.T @ B.T


@lora_layer.mistake("The vectors are the rows of x, so W times each of them is x @ W.T, and not x @ W.")
def _(x: Tensor, W: Tensor, A: Tensor, B: Tensor) -> Tensor:
    return x @ W + x @ A.T @ B.T


@lora_layer.mistake("The whole matrix is transposed. With the vectors as the rows of x, a layer computes x @ M.T.")
def _(x: Tensor, W: Tensor, A: Tensor, B: Tensor) -> Tensor:
    return x @ (W + B @ A)


@lora_layer.mistake("The change is transposed. With the vectors as the rows of x, it is x @ (B @ A).T.")
def _(x: Tensor, W: Tensor, A: Tensor, B: Tensor) -> Tensor:
    return x @ W.T + x @ B @ A
