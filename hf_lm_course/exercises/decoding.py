"""Choosing the next token: temperature, top-k, top-p and beam search."""

import random

import torch
from torch import Tensor

from ..language import Message
from .exercise import Arguments, exercise

Beam = tuple[list[str], float]
Followers = dict[str, dict[str, float]]
NOT_RESCALED = Message("What is left no longer adds up to 1. Divide it by its sum.")


def _distribution(rng: random.Random, size: int) -> Tensor:
    """Multiples of 1/64, which floats hold exactly. No two are equal, so there is one right order."""
    shares = rng.sample(range(1, 9), k=size)
    shares.insert(rng.randint(0, size), 64 - sum(shares))
    return torch.tensor(shares) / 64


@exercise(lambda rng, size: (_distribution(rng, size), rng.choice([0.5, 2.0])))
def with_temperature(probabilities: Tensor, temperature: float) -> Tensor:
    logits = probabilities.log()
    return (logits / temperature).softmax(dim=0)


@with_temperature.mistake("You divided the probabilities, not the logits. Take their logarithm first.")
def _(probabilities: Tensor, temperature: float) -> Tensor:
    return (probabilities / temperature).softmax(dim=0)


@with_temperature.mistake("You multiplied by the temperature. A high one must flatten the distribution, so divide.")
def _(probabilities: Tensor, temperature: float) -> Tensor:
    return (probabilities.log() * temperature).softmax(dim=0)


@with_temperature.mistake("Those are the right logits. A softmax turns them back into probabilities.")
def _(probabilities: Tensor, temperature: float) -> Tensor:
    return probabilities.log() / temperature


with_temperature.edge_case(
    "At a low temperature, every power rounds to 0. Divide the logits, and let .softmax do the rest.",
    torch.tensor([0.3, 0.3, 0.4]),
    0.001,
)


@exercise(lambda rng, size: (_distribution(rng, size), rng.randint(1, size)))
def top_k(probabilities: Tensor, k: int) -> Tensor:
    kept = torch.zeros_like(probabilities)
    for token in probabilities.argsort(descending=True)[:k]:
        kept[token] = probabilities[token]
    return kept / kept.sum()


@top_k.mistake(NOT_RESCALED)
def _(probabilities: Tensor, k: int) -> Tensor:
    return probabilities * (top_k.solution(probabilities, k) > 0)


@top_k.mistake("These are probabilities already, so a softmax would distort them. Divide them by their sum.")
def _(probabilities: Tensor, k: int) -> Tensor:
    kept = probabilities * (top_k.solution(probabilities, k) > 0)
    return kept.softmax(dim=0)


@top_k.mistake("You kept the k least likely tokens: argsort starts with the smallest, unless descending=True.")
def _(probabilities: Tensor, k: int) -> Tensor:
    kept = probabilities.index_fill(0, probabilities.argsort()[k:], 0)
    return kept / kept.sum()


@top_k.mistake("A token is known by its place, so the vector must keep its size and its order. Set the others to 0.")
def _(probabilities: Tensor, k: int) -> Tensor:
    kept = probabilities.topk(k).values
    return kept / kept.sum()


def _distribution_and_p(rng: random.Random, size: int) -> Arguments:
    """Now and then, the likeliest token reaches p exactly."""
    probabilities = _distribution(rng, size)
    return probabilities, rng.choice([0.6, 0.8, 0.9, 0.95, probabilities.max().item()])


@exercise(_distribution_and_p)
def top_p(probabilities: Tensor, p: float) -> Tensor:
    kept = torch.zeros_like(probabilities)
    for token in probabilities.argsort(descending=True):
        kept[token] = probabilities[token]
        if kept.sum() >= p:
            break
    return kept / kept.sum()


@top_p.mistake(NOT_RESCALED)
def _(probabilities: Tensor, p: float) -> Tensor:
    return probabilities * (top_p.solution(probabilities, p) > 0)


@top_p.mistake("You dropped the token that takes the total past p. Keep it, or there may be no token left.")
def _(probabilities: Tensor, p: float) -> Tensor:
    ranked, tokens = probabilities.sort(descending=True)
    kept = probabilities.index_fill(0, tokens[ranked.cumsum(0) > p], 0)
    return kept / kept.sum()


@top_p.mistake("A total of exactly p is enough: compare with >=, not with >.")
def _(probabilities: Tensor, p: float) -> Tensor:
    return top_p.solution(probabilities, p + 0.0001)


top_p.edge_case(
    "After top-k, some probabilities are 0 already. They must stay 0, and cause no error.",
    torch.tensor([0.0, 0.75, 0.0, 0.25]),
    0.9,
)


def _beams_and_model(rng: random.Random, size: int) -> Arguments:
    """Products of different primes never tie."""
    words = rng.sample("abcd", k=min(size, 3))
    beams = [([word], share / 100) for word, share in zip(words, rng.sample([11, 13, 17, 19], len(words)), strict=True)]
    followers = {word: dict(zip("xyz", rng.sample([0.2, 0.3, 0.5], k=3), strict=True)) for word in words}
    return beams, followers, rng.randint(2, 3)


@exercise(_beams_and_model)
def beam_step(beams: list[tuple[list[str], float]], followers: dict[str, dict[str, float]], width: int) -> list:
    candidates = []
    for words, probability in beams:
        for word, next_probability in followers[words[-1]].items():
            candidates.append(([*words, word], probability * next_probability))
    candidates.sort(key=lambda candidate: candidate[1], reverse=True)
    return candidates[:width]


@beam_step.mistake("You ranked by the last word alone. A text's probability is the product over all its words.")
def _(beams: list[Beam], followers: Followers, width: int) -> list[Beam]:
    return beam_step.solution([(words, 1.0) for words, _ in beams], followers, width)


@beam_step.mistake("You kept one continuation of each text. The best ones may all come from the same text.")
def _(beams: list[Beam], followers: Followers, width: int) -> list[Beam]:
    best_of_each = [beam_step.solution([beam], followers, 1)[0] for beam in beams]
    return sorted(best_of_each, key=lambda beam: beam[1], reverse=True)[:width]


@beam_step.mistake("You kept every candidate. Return only the first `width`.")
def _(beams: list[Beam], followers: Followers, width: int) -> list[Beam]:
    return beam_step.solution(beams, followers, 100)


@beam_step.mistake("You kept the least likely texts. Sort with reverse=True.")
def _(beams: list[Beam], followers: Followers, width: int) -> list[Beam]:
    return beam_step.solution(beams, followers, 100)[::-1][:width]


@beam_step.mistake("append changes the list itself, so your candidates all share one. words + [word] makes a new list.")
def _(beams: list[Beam], followers: Followers, width: int) -> list[Beam]:
    best = beam_step.solution(beams, followers, width)
    return [([words[0], *followers[words[0]]], probability) for words, probability in best]
