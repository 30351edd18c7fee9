"""The parts of a Transformer: attention, positions, norms and the block."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .exercise import Arguments, exercise, random_tensor


def _queries_and_keys(rng: random.Random, size: int) -> Arguments:
    """In the larger cases there are fewer queries than keys, as with a cache."""
    width = rng.randint(3, 4)
    queries = size + 1 if size < 3 else 2
    return random_tensor(rng, queries, width), random_tensor(rng, size + 1, width)


@exercise(_queries_and_keys, batched=True, differentiable=True)
def attention_scores(queries: Tensor, keys: Tensor) -> Tensor:
    width = queries.shape[-1]
    return queries @ keys.mT / math.sqrt(width)


@attention_scores.mistake("Divide by the square root of the vectors' width, queries.shape[-1].")
def _(queries: Tensor, keys: Tensor) -> Tensor:
    return queries @ keys.mT


@attention_scores.mistake("Your table is transposed: a row belongs to a query, and a column to a key.")
def _(queries: Tensor, keys: Tensor) -> Tensor:
    return attention_scores.solution(keys, queries)


@attention_scores.mistake("You divided by the width, and not by its square root.")
def _(queries: Tensor, keys: Tensor) -> Tensor:
    return queries @ keys.mT / queries.shape[-1]


@attention_scores.mistake("len(queries) is not the width. That is the size of the last axis, queries.shape[-1].")
def _(queries: Tensor, keys: Tensor) -> Tensor:
    return queries @ keys.mT / math.sqrt(len(queries))


@attention_scores.mistake(
    "It works for one text, but not for a batch. .T reverses all the axes, and .mT only the last two."
)
def _(queries: Tensor, keys: Tensor) -> Tensor:
    return queries @ keys.permute(*reversed(range(keys.ndim))) / math.sqrt(queries.shape[-1])


@exercise(lambda rng, size: (rng.randint(size + 1, 2 * size),))
def causal_mask(length: int) -> Tensor:
    positions = torch.arange(length)
    return positions[None, :] <= positions[:, None]


@causal_mask.mistake("A token may look at itself. Otherwise the first would have nothing to look at.")
def _(length: int) -> Tensor:
    return torch.ones(length, length).tril(-1).bool()


@causal_mask.mistake("Your tokens see the future instead of the past. Row i is True for the columns j <= i.")
def _(length: int) -> Tensor:
    return torch.ones(length, length).triu().bool()


@causal_mask.mistake("The pattern is right, but a mask holds True and False: add .bool().")
def _(length: int) -> Tensor:
    return torch.ones(length, length).tril()


def _scores_values_and_mask(rng: random.Random, size: int) -> Arguments:
    length = size + 1
    return random_tensor(rng, length, length), random_tensor(rng, length, 2), causal_mask.solution(length)


@exercise(_scores_values_and_mask, batched=True, differentiable=True, ready_made=["scaled_dot_product_attention"])
def attend(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    weights = scores.masked_fill(~mask, -math.inf).softmax(dim=-1)
    return weights @ values


@attend.mistake("A score of 0 still gets a weight, since exp(0) = 1. A hidden score must be -math.inf.")
def _(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    return (scores * mask).softmax(dim=-1) @ values


@attend.mistake("You masked after the softmax, so the weights no longer add up to 1, and they depend on the future.")
def _(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    return (scores.softmax(dim=-1) * mask) @ values


@attend.mistake("You hid the places where the mask is True, which are the allowed ones. ~mask gives the others.")
def _(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    return attend.solution(scores, values, ~mask)


@attend.mistake("It is each row of weights that must add up to 1, so the softmax takes dim=-1.")
def _(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, -math.inf).softmax(dim=0) @ values


@attend.mistake("The mask had no effect. masked_fill returns a new tensor, and leaves the old one as it was.")
def _(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    return scores.softmax(dim=-1) @ values


@attend.mistake("Those are the right weights. Now multiply them by the values, with @.")
def _(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, -math.inf).softmax(dim=-1)


attend.edge_case(
    "Use the mask that you are given: it may hide other places than the future, such as padding.",
    torch.zeros(2, 2),
    torch.eye(2),
    torch.tensor([[True, True], [False, True]]),
)
attend.edge_case(
    "Scores may be very large or very small. Hide with -math.inf, and let .softmax guard against overflow.",
    torch.tensor([[-2e3, 0.0], [1e3, 999.0]]),
    torch.eye(2),
    causal_mask.solution(2),
)


@exercise(lambda rng, size: (rng.randint(1, 3 * size), 2 * size, rng.choice([100, 10_000])))
def sinusoid(position: int, width: int, base: float) -> list[float]:
    vector = []
    for pair in range(width // 2):
        angle = position / base ** (2 * pair / width)
        vector += [math.sin(angle), math.cos(angle)]
    return vector


@sinusoid.mistake("The exponent is 2i / width, where i numbers the pairs. You have half of that.")
def _(position: int, width: int, base: float) -> list[float]:
    return sinusoid.solution(position, width, math.sqrt(base))


@sinusoid.mistake("A sine and the cosine after it share one angle. Your exponent changes at every channel.")
def _(position: int, width: int, base: float) -> list[float]:
    waves = [math.sin, math.cos]
    return [waves[channel % 2](position / base ** (channel / width)) for channel in range(width)]


@exercise(lambda rng, size: tuple(random_tensor(rng, 3, size)), batched=True, differentiable=True)
def rope(a: Tensor, b: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
    turned_a = a * angles.cos() - b * angles.sin()
    turned_b = a * angles.sin() + b * angles.cos()
    return turned_a, turned_b


@rope.mistake("You turn clockwise. The minus sign belongs in the first coordinate.")
def _(a: Tensor, b: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
    return rope.solution(a, b, -angles)


@rope.mistake("You overwrote a, and then used the new a to compute b. Both need the old one.")
def _(a: Tensor, b: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
    a = a * angles.cos() - b * angles.sin()
    return a, a * angles.sin() + b * angles.cos()


rope.edge_case(
    "Several heads share one row of angles. Plain * and + repeat it for them, by broadcasting.",
    torch.eye(2),
    torch.ones(2, 2),
    torch.tensor([[0.5, 1.0]]),
)


@exercise(
    lambda rng, size: (random_tensor(rng, size, size + 1),),
    batched=True,
    differentiable=True,
    ready_made=["layer_norm", "group_norm", "instance_norm"],
)
def layer_norm(x: Tensor) -> Tensor:
    mean = x.mean(dim=-1, keepdim=True)
    variance = ((x - mean) ** 2).mean(dim=-1, keepdim=True)
    return (x - mean) / torch.sqrt(variance + 1e-5)


@layer_norm.mistake(
    "x.var() and x.std() divide by n - 1. A norm divides by n: pass correction=0, or take the mean of the squares."
)
def _(x: Tensor) -> Tensor:
    return (x - x.mean(-1, keepdim=True)) / torch.sqrt(x.var(-1, keepdim=True) + 1e-5)


@layer_norm.mistake("You pooled all the tokens, so each would learn of the later ones. Use dim=-1, keepdim=True.")
def _(x: Tensor) -> Tensor:
    return layer_norm.solution(x.flatten()).reshape(x.shape)


layer_norm.edge_case(
    "When all the numbers are equal, the variance is 0. Add 1e-5 to it, inside the square root.",
    torch.tensor([[1.0, 1.0], [0.0, 0.002]]),
)


@dataclass(repr=False)
class Affine:
    """It stands in for a layer, and can be applied by hand."""

    factor: int
    shift: int

    def __call__(self, x: Tensor) -> Tensor:
        return self.factor * x + self.shift

    def __repr__(self) -> str:
        return f"lambda x: {self.factor} * x + {self.shift}"


def _input_and_layers(rng: random.Random, size: int) -> Arguments:
    return (random_tensor(rng, size), *(Affine(rng.randint(2, 3), rng.randint(1, 2)) for _ in range(3)))


@exercise(_input_and_layers, batched=True, differentiable=True)
def pre_norm_block(x: Tensor, attention: Callable, mlp: Callable, norm: Callable) -> Tensor:
    x = x + attention(norm(x))
    x = x + mlp(norm(x))
    return x


@pre_norm_block.mistake("That is post-norm. In pre-norm, the norm is applied only to what goes into each layer.")
def _(x: Tensor, attention: Callable, mlp: Callable, norm: Callable) -> Tensor:
    x = norm(x + attention(x))
    return norm(x + mlp(x))


@pre_norm_block.mistake("The residual connections are missing: each layer's output is added to x.")
def _(x: Tensor, attention: Callable, mlp: Callable, norm: Callable) -> Tensor:
    return mlp(norm(attention(norm(x))))


@pre_norm_block.mistake("The MLP must read x after attention has added to it.")
def _(x: Tensor, attention: Callable, mlp: Callable, norm: Callable) -> Tensor:
    return x + attention(norm(x)) + mlp(norm(x))
