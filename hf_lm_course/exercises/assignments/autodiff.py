"""The second assignment's solution: automatic differentiation in NumPy, and a language model that it trains."""

import math
from collections.abc import Callable

import numpy as np

from .given import Node


def numerical_gradient(function: Callable, x: np.ndarray) -> np.ndarray:
    gradient = np.zeros_like(x)
    for place in np.ndindex(x.shape):
        nudge = np.zeros_like(x)
        nudge[place] = 1e-5
        gradient[place] = (function(x + nudge) - function(x - nudge)) / 2e-5
    return gradient


def unbroadcast(gradient: np.ndarray, shape: tuple) -> np.ndarray:
    while gradient.ndim > len(shape):
        gradient = gradient.sum(axis=0)
    for axis, size in enumerate(shape):
        if size == 1:
            gradient = gradient.sum(axis=axis, keepdims=True)
    return gradient


def add(a: Node, b: Node) -> Node:
    def to_a(gradient: np.ndarray) -> np.ndarray:
        return unbroadcast(gradient, a.value.shape)

    def to_b(gradient: np.ndarray) -> np.ndarray:
        return unbroadcast(gradient, b.value.shape)

    return Node(a.value + b.value, [(a, to_a), (b, to_b)])


def multiply(a: Node, b: Node) -> Node:
    def to_a(gradient: np.ndarray) -> np.ndarray:
        return unbroadcast(gradient * b.value, a.value.shape)

    def to_b(gradient: np.ndarray) -> np.ndarray:
        return unbroadcast(gradient * a.value, b.value.shape)

    return Node(a.value * b.value, [(a, to_a), (b, to_b)])


def matmul(a: Node, b: Node) -> Node:
    def to_a(gradient: np.ndarray) -> np.ndarray:
        return gradient @ b.value.T

    def to_b(gradient: np.ndarray) -> np.ndarray:
        return a.value.T @ gradient

    return Node(a.value @ b.value, [(a, to_a), (b, to_b)])


def tanh(x: Node) -> Node:
    y = np.tanh(x.value)

    def to_x(gradient: np.ndarray) -> np.ndarray:
        return gradient * (1 - y**2)

    return Node(y, [(x, to_x)])


def embed(table: Node, ids: np.ndarray) -> Node:
    rows = table.value[ids]  # (examples, context, width)

    def to_table(gradient: np.ndarray) -> np.ndarray:
        result = np.zeros_like(table.value)
        np.add.at(result, ids, gradient.reshape(rows.shape))
        return result

    return Node(rows.reshape(len(ids), -1), [(table, to_table)])


def cross_entropy(logits: Node, targets: np.ndarray) -> Node:
    shifted = logits.value - logits.value.max(axis=1, keepdims=True)
    log_probs = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    examples = np.arange(len(targets))

    def to_logits(gradient: np.ndarray) -> np.ndarray:
        errors = np.exp(log_probs)
        errors[examples, targets] -= 1
        return gradient * errors / len(targets)

    return Node(-log_probs[examples, targets].mean(), [(logits, to_logits)])


def topological_order(result: Node) -> list[Node]:
    order = []
    seen = set()
    stack = [(result, False)]
    while stack:
        node, parents_are_done = stack.pop()
        if parents_are_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(parent, False) for parent, _ in node.parents]
    return order


def backward(loss: Node) -> None:
    order = topological_order(loss)
    for node in order:
        node.grad = np.zeros_like(node.value)
    loss.grad = np.ones_like(loss.value)
    for node in reversed(order):
        for parent, rule in node.parents:
            parent.grad = parent.grad + rule(node.grad)


def make_windows(ids: list[int], context: int) -> tuple[np.ndarray, np.ndarray]:
    padded = np.array([0] * context + ids)
    places = np.arange(len(ids))[:, None] + np.arange(context)
    return padded[places], np.array(ids)


def initial_weights(vocab_size: int, context: int, width: int, hidden: int, rng: np.random.Generator) -> dict:
    inputs = context * width
    arrays = {
        "table": rng.standard_normal((vocab_size, width)),
        "W": rng.standard_normal((inputs, hidden)) / math.sqrt(inputs),
        "b": np.zeros(hidden),
        "U": np.zeros((hidden, vocab_size)),
        "c": np.zeros(vocab_size),
    }
    return {name: Node(array.astype(np.float32)) for name, array in arrays.items()}


def window_logits(weights: dict, contexts: np.ndarray) -> Node:
    x = embed(weights["table"], contexts)
    h = tanh(add(matmul(x, weights["W"]), weights["b"]))
    return add(matmul(h, weights["U"]), weights["c"])


def mean_loss(weights: dict, contexts: np.ndarray, targets: np.ndarray, batch_size: int) -> float:
    total = 0.0
    for start in range(0, len(targets), batch_size):
        batch = slice(start, start + batch_size)
        loss = cross_entropy(window_logits(weights, contexts[batch]), targets[batch])
        total += float(loss.value) * len(targets[batch])
    return total / len(targets)


class AdamW:
    def __init__(self, weights: list[Node], weight_decay: float) -> None:
        self.weights = weights
        self.weight_decay = weight_decay
        self.means = [np.zeros_like(weight.value) for weight in weights]
        self.squares = [np.zeros_like(weight.value) for weight in weights]
        self.steps = 0

    def step(self, rate: float) -> None:
        self.steps += 1
        for index, weight in enumerate(self.weights):
            self.means[index] = 0.9 * self.means[index] + 0.1 * weight.grad
            self.squares[index] = 0.999 * self.squares[index] + 0.001 * weight.grad**2
            mean = self.means[index] / (1 - 0.9**self.steps)
            square = self.squares[index] / (1 - 0.999**self.steps)
            decayed = weight.value * (1 - rate * self.weight_decay)
            weight.value = decayed - rate * mean / (np.sqrt(square) + 1e-8)


def clip_norm(gradients: list[np.ndarray], max_norm: float) -> list[np.ndarray]:
    norm = math.sqrt(sum((gradient**2).sum() for gradient in gradients))
    if norm <= max_norm:
        return gradients
    return [gradient * (max_norm / norm) for gradient in gradients]


def cosine_rate(step: int, steps: int, warmup: int, peak: float) -> float:
    if step < warmup:
        return peak * (step + 1) / warmup
    progress = (step - warmup) / (steps - warmup)
    return peak * (1 + math.cos(math.pi * progress)) / 2


def fit(weights: dict, batches: list[tuple], peak: float) -> list[float]:
    nodes = list(weights.values())
    optimizer = AdamW(nodes, weight_decay=0.01)
    losses = []
    for step, (contexts, targets) in enumerate(batches):
        loss = cross_entropy(window_logits(weights, contexts), targets)
        backward(loss)
        clipped = clip_norm([node.grad for node in nodes], max_norm=1.0)
        for node, gradient in zip(nodes, clipped, strict=True):
            node.grad = gradient
        optimizer.step(cosine_rate(step, len(batches), len(batches) // 10, peak))
        losses.append(float(loss.value))
    return losses


def write_ids(weights: dict, window: list[int], temperature: float, draws: list[float]) -> list[int]:
    written = []
    for draw in draws:
        logits = window_logits(weights, np.array([window])).value[0] / temperature
        totals = np.exp(logits - logits.max()).cumsum()
        token = int(np.searchsorted(totals, draw * totals[-1]))
        written.append(token)
        window = [*window[1:], token]
    return written
