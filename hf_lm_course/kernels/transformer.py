"""One token through a plain pre-norm Transformer, and the drawing of the next, in a single call.

For one token the arithmetic is slight, and most of PyTorch's time goes into calling its operators. To learn how a
Transformer works, read models/stack.py instead. A weight has the layers on its first axis, and a missing bias is zero.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled

Floats = NDArray[np.float32]
RELU2, RELU, GELU, APPROXIMATE_GELU, SILU, TANH = range(6)
ACTIVATIONS = {
    "relu2": RELU2,
    "relu": RELU,
    "gelu": GELU,
    "gelu_new": APPROXIMATE_GELU,
    "gelu_pytorch_tanh": APPROXIMATE_GELU,
    "silu": SILU,
    "tanh": TANH,
}
NO_TOKEN = -1


class Affine(NamedTuple):
    """The weights of linear layers, (layers, outputs, inputs), or of norms, (layers, width), and their biases."""

    weight: Floats
    bias: Floats


class Network(NamedTuple):
    embeddings: Floats  # (vocabulary, width)
    position_embeddings: Floats  # (length, width): all that is added to a token's embedding
    cos: Floats  # RoPE's, (length, head_dim); without it, nothing turns: cos is 1 and sin is 0
    signed_sin: Floats
    embedding_norm: Affine  # one layer, or none
    attention_norm: Affine
    qkv: Affine
    attention_output: Affine
    mlp_norm: Affine
    up: Affine
    gate: Affine  # it has no layer if the MLP has no gate
    mlp_output: Affine
    final_norm: Affine
    head: Affine
    keys: Floats  # the cache, (layers, key heads, length, head_dim)
    values: Floats
    heads: int
    activation: int
    norms_centre: bool  # as layer norm does, and RMS norm does not
    norm_eps: float
    qk_norm: bool
    qk_norm_eps: float


@compiled
def dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def linear(layers: Affine, layer: int, x: Floats) -> Floats:
    weight = layers.weight
    y = np.empty(weight.shape[1], np.float32)
    for row in range(len(y)):
        total = layers.bias[layer, row]
        for i in range(len(x)):
            total += weight[layer, row, i] * x[i]
        y[row] = total
    return y


@compiled
def add_to(x: Floats, update: Floats) -> None:
    for i in range(len(x)):
        x[i] += update[i]


@compiled
def normalize(norms: Affine, layer: int, x: Floats, centres: bool, eps: float) -> Floats:
    mean = 0.0
    if centres:
        for value in x:
            mean += value / len(x)
    variance = 0.0
    for value in x:
        variance += (value - mean) ** 2 / len(x)
    scale = 1 / math.sqrt(variance + eps)
    y = np.empty(len(x), np.float32)
    for i in range(len(x)):
        y[i] = (x[i] - mean) * scale * norms.weight[layer, i] + norms.bias[layer, i]
    return y


@compiled
def activate(x: float, activation: int) -> float:
    if activation == RELU2:
        return max(x, 0.0) ** 2
    if activation == RELU:
        return max(x, 0.0)
    if activation == GELU:
        return x / 2 * (1 + math.erf(x / math.sqrt(2)))
    if activation == APPROXIMATE_GELU:
        return x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    if activation == SILU:
        return x / (1 + math.exp(-x))
    return math.tanh(x)


@compiled
def exponentiate(scores: Floats, temperature: float) -> float:
    """The numerators of a softmax, in place. It returns their sum."""
    top = scores[0]
    for score in scores:
        top = max(top, score)
    total = 0.0
    for i in range(len(scores)):
        scores[i] = math.exp(np.float32((scores[i] - top) / max(temperature, 1e-30)))
        total += scores[i]
    return total


@compiled
def attend(query: Floats, keys: Floats, values: Floats, mixed: Floats) -> None:
    """For one head: softmax(K q / sqrt(d)) V, added to `mixed`."""
    weights = np.empty(len(keys), np.float32)
    for position in range(len(keys)):
        weights[position] = dot(query, keys[position])
    total = exponentiate(weights, math.sqrt(len(query)))
    for position in range(len(keys)):
        weight = np.float32(weights[position] / total)
        for i in range(len(mixed)):
            mixed[i] += weight * values[position, i]


@compiled
def turn(head: Floats, scale: float, cos: Floats, signed_sin: Floats, turned: Floats) -> None:
    """RoPE on one head's query or key, which is scaled too."""
    half = len(head) // 2
    for i in range(len(head)):
        partner = i + half if i < half else i - half
        turned[i] = scale * (head[i] * cos[i] + head[partner] * signed_sin[i])


@compiled
def attention(net: Network, layer: int, x: Floats, position: int) -> Floats:
    keys = net.keys[layer]
    values = net.values[layer]
    key_heads, _, head_dim = keys.shape
    projected = linear(net.qkv, layer, x).reshape((-1, head_dim))  # the queries, then the keys, then the values

    queries = np.empty((net.heads, head_dim), np.float32)
    for index in range(net.heads + key_heads):
        head = projected[index]
        scale = 1 / math.sqrt(dot(head, head) / head_dim + net.qk_norm_eps) if net.qk_norm else 1.0
        turned = queries[index] if index < net.heads else keys[index - net.heads, position]
        turn(head, scale, net.cos[position], net.signed_sin[position], turned)
    for index in range(key_heads):
        for i in range(head_dim):
            values[index, position, i] = projected[net.heads + key_heads + index, i]

    mixed = np.zeros((net.heads, head_dim), np.float32)
    for index in range(net.heads):
        shared = index * key_heads // net.heads  # a group of queries shares its keys and values
        attend(queries[index], keys[shared, : position + 1], values[shared, : position + 1], mixed[index])
    return linear(net.attention_output, layer, mixed.reshape(-1))


@compiled
def mlp(net: Network, layer: int, x: Floats) -> Floats:
    hidden = linear(net.up, layer, x)
    if len(net.gate.weight):
        gate = linear(net.gate, layer, x)
        for i in range(len(hidden)):
            hidden[i] *= activate(gate[i], net.activation)
    else:
        for i in range(len(hidden)):
            hidden[i] = activate(hidden[i], net.activation)
    return linear(net.mlp_output, layer, hidden)


@compiled
def next_logits(net: Network, token: int, position: int) -> Floats:
    """It adds the token's keys and values to the cache."""
    x = net.embeddings[token].copy()
    add_to(x, net.position_embeddings[position])
    if len(net.embedding_norm.weight):
        x = normalize(net.embedding_norm, 0, x, net.norms_centre, net.norm_eps)
    for layer in range(len(net.keys)):
        normed = normalize(net.attention_norm, layer, x, net.norms_centre, net.norm_eps)
        add_to(x, attention(net, layer, normed, position))
        normed = normalize(net.mlp_norm, layer, x, net.norms_centre, net.norm_eps)
        add_to(x, mlp(net, layer, normed))
    return linear(net.head, 0, normalize(net.final_norm, 0, x, net.norms_centre, net.norm_eps))


@compiled
def next_token(
    net: Network, token: int, position: int, forbidden: NDArray[np.int64], temperature: float, dart: float
) -> int:
    """Draw from softmax(logits / temperature) as inference/sampling.py does, with a `dart` from 0 to 1.

    At a temperature of 0 it takes the likeliest token. It returns NO_TOKEN if the logits are not numbers.
    """
    weights = next_logits(net, token, position)
    for banned in forbidden:
        weights[banned] = -np.inf
    if temperature == 0:
        return int(weights.argmax())
    remaining = dart * exponentiate(weights, temperature)
    chosen = NO_TOKEN
    for candidate in range(len(weights)):
        if remaining >= 0 and weights[candidate] > 0:
            chosen = candidate
            remaining -= weights[candidate]
    return chosen
