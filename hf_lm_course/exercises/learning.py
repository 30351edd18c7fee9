"""Gradient descent, word vectors, recurrent cells, and the examples from which a network learns."""

import random

import torch
from torch import Tensor

from ..language import Message
from .exercise import Arguments, exercise, random_tensor

OVERFLOW = Message(
    "The formula is right, but exp overflows on large logits. Subtract the largest first: the result is the same."
)
ONE_TRANSPOSED = Message(
    "One of your products is the wrong way round: x @ W is not W @ x. The matrix goes on the left."
)
REPEATED = Message("An id may come several times, and ids.index finds only the first. Go by the positions.")


@exercise(
    lambda rng, size: (random_tensor(rng, size + 1),),
    differentiable=True,
    ready_made=["softmax", "log_softmax", "softmin"],
)
def softmax(logits: Tensor) -> Tensor:
    exponentials = (logits - logits.max()).exp()
    return exponentials / exponentials.sum()


softmax.edge_case(OVERFLOW, torch.tensor([1000.0, 999.0, -3000.0]))
softmax.edge_case(
    "The exponentials of these logits all round to 0. Subtract the largest first: the result is the same.",
    torch.tensor([-1000.0, -1001.0]),
)


@softmax.mistake("Those are the right exponentials. Divide them by their sum.")
def _(logits: Tensor) -> Tensor:
    return (logits - logits.max()).exp()


@softmax.mistake("Logits may be negative. Take their exponentials before you divide by the sum.")
def _(logits: Tensor) -> Tensor:
    return logits / logits.sum()


def _probabilities_and_target(rng: random.Random, size: int) -> Arguments:
    shares = torch.tensor(rng.choices(range(size + 1), k=8)).bincount(minlength=size + 1)
    return shares / 8, rng.randint(0, size)


@exercise(_probabilities_and_target)
def loss_gradient(probabilities: Tensor, target: int) -> Tensor:
    truth = torch.zeros_like(probabilities)
    truth[target] = 1
    return probabilities - truth


@loss_gradient.mistake(
    "The sign is reversed. The gradient points to where the loss rises: it is the prediction less the truth."
)
def _(probabilities: Tensor, target: int) -> Tensor:
    return -loss_gradient.solution(probabilities, target)


@loss_gradient.mistake("Take 1 from the target's probability only, and leave the others as they are.")
def _(probabilities: Tensor, target: int) -> Tensor:
    return probabilities - 1


@exercise(
    lambda rng, size: (random_tensor(rng, size), random_tensor(rng, size), rng.choice([0.1, 0.5, 2.0])), in_place=True
)
def descent_step(weights: Tensor, gradient: Tensor, rate: float) -> Tensor:
    return weights - rate * gradient


@descent_step.mistake("You are climbing. The gradient points uphill, so subtract it.")
def _(weights: Tensor, gradient: Tensor, rate: float) -> Tensor:
    return weights + rate * gradient


@descent_step.mistake("Multiply the gradient by the learning rate.")
def _(weights: Tensor, gradient: Tensor, rate: float) -> Tensor:
    return weights - gradient


@exercise(lambda rng, size: (rng.choices(range(size + 2), k=size), size + 2), ready_made=["one_hot"])
def one_hot(ids: list[int], vocab_size: int) -> Tensor:
    rows = torch.zeros(len(ids), vocab_size)
    for row, token in enumerate(ids):
        rows[row, token] = 1
    return rows


@one_hot.mistake("Rows and columns are swapped: there is one row for each token of the text.")
def _(ids: list[int], vocab_size: int) -> Tensor:
    return one_hot.solution(ids, vocab_size).T


@one_hot.mistake("rows[:, ids] = 1 fills whole columns. Each row has a single 1.")
def _(ids: list[int], vocab_size: int) -> Tensor:
    return torch.zeros(len(ids), vocab_size).index_fill(1, torch.tensor(ids), 1)


@exercise(lambda rng, size: (rng.sample("abcdefgh", k=size + 1), rng.randint(0, size), rng.randint(1, 3)))
def neighbours(words: list[str], position: int, window: int) -> list[str]:
    before = words[max(0, position - window) : position]
    after = words[position + 1 : position + 1 + window]
    return before + after


@neighbours.mistake("The word itself is among its neighbours, so the model would only have to copy it.")
def _(words: list[str], position: int, window: int) -> list[str]:
    return words[max(0, position - window) : position + 1 + window]


@neighbours.mistake("Near the start, position - window is negative, and Python then counts from the end. Stop it at 0.")
def _(words: list[str], position: int, window: int) -> list[str]:
    return words[position - window : position] + words[position + 1 : position + 1 + window]


neighbours.edge_case(
    "A word may come twice, and so be its own neighbour. Go by the positions, and not by the words.",
    ["a", "b", "a", "c"],
    2,
    2,
)


def _two_vectors(rng: random.Random, size: int) -> Arguments:
    first, second = random_tensor(rng, 2, size + 1) + 0.25  # so that neither is all zeros
    return first, second


@exercise(_two_vectors, ready_made=["cosine_similarity", "cosine"])
def cosine(first: Tensor, second: Tensor) -> float:
    return float(first @ second / (first.norm() * second.norm()))


@cosine.mistake("That is the dot product, which grows with the lengths. Divide by both of them.")
def _(first: Tensor, second: Tensor) -> float:
    return float(first @ second)


@cosine.mistake("Parentheses are missing: a / b * c divides by b, and then multiplies by c.")
def _(first: Tensor, second: Tensor) -> float:
    return float(first @ second / first.norm() * second.norm())


def _elman_inputs(rng: random.Random, size: int) -> Arguments:
    return (*random_tensor(rng, 2, size), *random_tensor(rng, 2, size, size))


@exercise(_elman_inputs, differentiable=True)
def elman_step(x: Tensor, h: Tensor, W: Tensor, U: Tensor) -> Tensor:
    return torch.tanh(W @ x + U @ h)


@elman_step.mistake("The tanh is missing. Without it the state may grow without bound.")
def _(x: Tensor, h: Tensor, W: Tensor, U: Tensor) -> Tensor:
    return W @ x + U @ h


@elman_step.mistake("* multiplies number by number. A matrix times a vector is written with @.")
def _(x: Tensor, h: Tensor, W: Tensor, U: Tensor) -> Tensor:
    return torch.tanh(W * x + U * h)


@elman_step.mistake("The order matters: x @ W uses the columns of W, and W @ x its rows, as the formula does.")
def _(x: Tensor, h: Tensor, W: Tensor, U: Tensor) -> Tensor:
    return torch.tanh(x @ W + h @ U)


@elman_step.mistake(ONE_TRANSPOSED)
def _(x: Tensor, h: Tensor, W: Tensor, U: Tensor) -> Tensor:
    return torch.tanh(x @ W + U @ h)


@elman_step.mistake(ONE_TRANSPOSED)
def _(x: Tensor, h: Tensor, W: Tensor, U: Tensor) -> Tensor:
    return torch.tanh(W @ x + h @ U)


@exercise(lambda rng, size: tuple(random_tensor(rng, 5, size)), batched=True, differentiable=True)
def lstm_step(f: Tensor, i: Tensor, o: Tensor, g: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
    h = torch.sigmoid(o) * torch.tanh(c)
    return h, c


@lstm_step.mistake("h was computed from the old memory. Update c first.")
def _(f: Tensor, i: Tensor, o: Tensor, g: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    return o.sigmoid() * c.tanh(), lstm_step.solution(f, i, o, g, c)[1]


@lstm_step.mistake("The candidate g goes through tanh, not the sigmoid: it must be able to lower the memory too.")
def _(f: Tensor, i: Tensor, o: Tensor, g: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    c = f.sigmoid() * c + i.sigmoid() * g.sigmoid()
    return o.sigmoid() * c.tanh(), c


@lstm_step.mistake("Return h first, and then c.")
def _(f: Tensor, i: Tensor, o: Tensor, g: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    return lstm_step.solution(f, i, o, g, c)[::-1]


@exercise(lambda rng, size: (rng.sample(range(10, 30), k=size + 1),))
def next_token_example(ids: list[int]) -> tuple[list[int], list[int]]:
    return ids[:-1], ids[1:]


@next_token_example.mistake("Each target is its own input, so the model would learn to copy. Shift the targets by one.")
def _(ids: list[int]) -> tuple[list[int], list[int]]:
    return ids, ids


@next_token_example.mistake("The last token has no target, so leave it out of the inputs.")
def _(ids: list[int]) -> tuple[list[int], list[int]]:
    return ids, ids[1:]


next_token_example.edge_case(REPEATED, [10, 11, 10, 12])


def _ids_and_hidden(rng: random.Random, size: int) -> Arguments:
    hidden = sorted(rng.sample(range(size + 1), k=1 + size // 3))
    return rng.sample(range(10, 30), k=size + 1), hidden, rng.randint(1, 4)


@exercise(_ids_and_hidden)
def masked_example(ids: list[int], hidden: list[int], mask_id: int) -> tuple[list[int], list[int]]:
    inputs = list(ids)
    targets = [-100] * len(ids)
    for position in hidden:
        inputs[position] = mask_id
        targets[position] = ids[position]
    return inputs, targets


@masked_example.mistake(
    "A token that is not hidden can be read off the input. Its target is -100, which the loss skips."
)
def _(ids: list[int], hidden: list[int], mask_id: int) -> tuple[list[int], list[int]]:
    return masked_example.solution(ids, hidden, mask_id)[0], ids


@masked_example.mistake(
    "Your targets are masks. `inputs = ids` makes no copy, so the token was gone before you read it: use list(ids)."
)
def _(ids: list[int], hidden: list[int], mask_id: int) -> tuple[list[int], list[int]]:
    inputs, _ = masked_example.solution(ids, hidden, mask_id)
    return masked_example.solution(inputs, hidden, mask_id)


masked_example.edge_case(REPEATED, [10, 11, 10, 10], [2], 1)
masked_example.edge_case(
    "The text may hold the mask's id itself. Only the positions in `hidden` have a target.", [10, 1, 12], [0], 1
)
