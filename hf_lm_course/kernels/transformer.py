"""A few tokens through a pre-norm Transformer's decoder, in a single call.

For so few tokens the arithmetic is slight, and most of PyTorch's time goes into calling its operators. To learn how a
Transformer works, read models/stack.py instead. A weight has the layers on its first axis, and a part that the model
lacks has no layer.

Each token that is read takes the next free *entry* of the memory. A text is a *path*: the entries of its tokens. So
texts that begin alike, as the beams of a search do, share their keys and values, and none is ever copied.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled, helper
from .functions import activate, exponentiate, largest
from .products import Linears, linear

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]


class Norms(NamedTuple):
    weight: Floats  # (layers, width)
    bias: Floats
    centres: bool  # as layer norm does, and RMS norm does not
    eps: float


class Extras(NamedTuple):
    """Those of models/extras.py."""

    ngram_table: Floats  # (rows, width)
    ngram_order: int  # 1 for no table
    hash_multiplier: int
    hash_modulus: int
    value_tables: Floats  # (layers, vocabulary, key heads x head_dim)
    shifts: Floats  # (2 x layers, width): before attention, then before the MLP


class Network(NamedTuple):
    embeddings: Floats  # (vocabulary, width)
    embedding_scale: float
    position_embeddings: Floats  # (length, width): all that is added to a token's embedding
    cos: Floats  # RoPE's, (length, head_dim); without it, nothing turns: cos is 1 and sin is 0
    signed_sin: Floats
    embedding_norm: Norms
    attention_norm: Norms
    qkv: Linears
    attention_output: Linears
    cross_norm: Norms
    cross_query: Linears
    cross_output: Linears
    mlp_norm: Norms
    up: Linears
    gate: Linears
    mlp_output: Linears
    final_norm: Norms
    head: Linears
    extras: Extras
    heads: int
    activation: int
    qk_norm: bool
    qk_norm_eps: float


class Memory(NamedTuple):
    tokens: Integers  # (entries,)
    keys_and_values: Floats  # (layers, entries, 2, key heads, head_dim)
    unshifted: Floats  # (shifts, entries, width): what the next token's shift will add
    source: Floats  # the keys and values of an encoder's states, laid out as the others are


class Batch(NamedTuple):
    """The tokens to read, a row each. They take the entries from `first` on."""

    tokens: Integers
    texts: Integers
    positions: Integers
    first: int
    paths: Integers  # (texts, length)
    source_spans: Integers  # (texts, 2): the entries of each one's source


@helper
def add_to(x: Floats, update: Floats) -> None:
    """The update may be wider, with its padding."""
    for row in range(len(x)):
        for i in range(x.shape[1]):
            x[row, i] += update[row, i]


@helper
def normalize(norms: Norms, layer: int, x: Floats) -> Floats:
    rows, width = x.shape
    y = np.empty((rows, width), np.float32)
    for row in range(rows):
        mean = np.float32(0)
        if norms.centres:
            for i in range(width):
                mean += x[row, i] / np.float32(width)
        squares = np.float32(0)
        for i in range(width):
            squares += (x[row, i] - mean) * (x[row, i] - mean)
        scale = np.float32(1 / math.sqrt(squares / width + norms.eps))
        for i in range(width):
            y[row, i] = (x[row, i] - mean) * scale * norms.weight[layer, i] + norms.bias[layer, i]
    return y


@helper
def shift(weights: Floats, unshifted: Floats, batch: Batch, x: Floats) -> None:
    """x_t + w * x_(t-1), in place."""
    for row in range(len(x)):
        for i in range(len(weights)):
            unshifted[batch.first + row, i] = x[row, i]
        if batch.positions[row] > 0:
            earlier = batch.paths[batch.texts[row], batch.positions[row] - 1]
            for i in range(len(weights)):
                x[row, i] += weights[i] * unshifted[earlier, i]


@helper
def embed(net: Network, memory: Memory, batch: Batch) -> Floats:
    extras = net.extras
    x = np.empty((len(batch.tokens), net.embeddings.shape[1]), np.float32)
    for row in range(len(x)):
        token = batch.tokens[row]
        position = batch.positions[row]
        for i in range(x.shape[1]):
            x[row, i] = (
                net.embeddings[token, i] * np.float32(net.embedding_scale) + net.position_embeddings[position, i]
            )
        digest = (token + 1) * extras.hash_multiplier % extras.hash_modulus
        for back in range(1, extras.ngram_order):
            earlier = memory.tokens[batch.paths[batch.texts[row], position - back]] + 1 if back <= position else 0
            digest = (digest + earlier) * extras.hash_multiplier % extras.hash_modulus
            table_row = extras.ngram_table[digest % len(extras.ngram_table)]
            for i in range(x.shape[1]):
                x[row, i] += table_row[i]
    return x


@helper
def bound(heads: Floats, head_dim: int, eps: float) -> None:
    """Bring each head's query or key to a root mean square of 1, in place."""
    for start in range(0, len(heads), head_dim):
        head = heads[start : start + head_dim]
        squares = np.float32(0)
        for i in range(head_dim):
            squares += head[i] * head[i]
        scale = np.float32(1 / math.sqrt(squares / head_dim + eps))
        for i in range(head_dim):
            head[i] *= scale


@helper
def turn(heads: Floats, cos: Floats, signed_sin: Floats) -> None:
    """RoPE on each head's query or key, in place."""
    half = len(cos) // 2
    for start in range(0, len(heads), len(cos)):
        firsts = heads[start : start + half]
        seconds = heads[start + half : start + 2 * half]
        for i in range(half):
            a = firsts[i]
            b = seconds[i]
            firsts[i] = a * cos[i] + b * signed_sin[i]
            seconds[i] = b * cos[i] - a * signed_sin[i]


@helper
def attend(queries: Floats, keys_and_values: Floats, entries: Integers, weights: Floats, mixed: Floats) -> None:
    """For each head of one token: softmax(K q / sqrt(d)) V over these entries, added to `mixed`."""
    _, _, key_heads, head_dim = keys_and_values.shape
    heads = len(mixed) // head_dim
    for head in range(heads):
        shared = head * key_heads // heads  # a group of queries shares its keys and values
        query = queries[head * head_dim : (head + 1) * head_dim]
        for place in range(len(entries)):
            entry = entries[place]
            score = np.float32(0)
            for i in range(head_dim):
                score += query[i] * keys_and_values[entry, 0, shared, i]
            weights[place] = score
        total = exponentiate(weights, largest(weights), np.float32(1 / math.sqrt(head_dim)))
        result = mixed[head * head_dim : (head + 1) * head_dim]
        for place in range(len(entries)):
            entry = entries[place]
            weight = weights[place] / total
            for i in range(head_dim):
                result[i] += weight * keys_and_values[entry, 1, shared, i]


@helper
def self_attention(net: Network, memory: Memory, batch: Batch, layer: int, x: Floats) -> Floats:
    keys_and_values = memory.keys_and_values[layer]
    _, _, key_heads, head_dim = keys_and_values.shape
    keys_start = net.heads * head_dim
    key_width = key_heads * head_dim
    projected = linear(net.qkv, layer, x)  # the queries, then the keys, then the values
    mixed = np.zeros((len(x), keys_start), np.float32)
    weights = np.empty(batch.paths.shape[1], np.float32)
    for row in range(len(x)):
        position = batch.positions[row]
        queries_and_keys = projected[row, : keys_start + key_width]
        if net.qk_norm:
            bound(queries_and_keys, head_dim, net.qk_norm_eps)
        turn(queries_and_keys, net.cos[position], net.signed_sin[position])

        kept = keys_and_values[batch.first + row].reshape(2 * key_width)
        new = projected[row, keys_start:]
        for i in range(2 * key_width):
            kept[i] = new[i]
        if len(net.extras.value_tables):
            values = kept[key_width:]
            for i in range(key_width):
                values[i] += net.extras.value_tables[layer, batch.tokens[row], i]
        entries = batch.paths[batch.texts[row], : position + 1]
        attend(projected[row], keys_and_values, entries, weights[: position + 1], mixed[row])
    return linear(net.attention_output, layer, mixed)


@helper
def cross_attention(net: Network, source: Floats, batch: Batch, layer: int, x: Floats) -> Floats:
    head_dim = source.shape[3]
    queries = linear(net.cross_query, layer, x)
    mixed = np.zeros((len(x), net.heads * head_dim), np.float32)
    entries = np.empty(len(source), np.int64)
    weights = np.empty(len(source), np.float32)
    for row in range(len(x)):
        if net.qk_norm:
            bound(queries[row, : mixed.shape[1]], head_dim, net.qk_norm_eps)
        start = batch.source_spans[batch.texts[row], 0]
        count = batch.source_spans[batch.texts[row], 1] - start
        for place in range(count):
            entries[place] = start + place
        attend(queries[row], source, entries[:count], weights[:count], mixed[row])
    return linear(net.cross_output, layer, mixed)


@helper
def mlp(net: Network, layer: int, x: Floats) -> Floats:
    hidden = linear(net.up, layer, x)
    numbers = hidden.reshape(hidden.size)
    if len(net.gate.panels):
        gate = linear(net.gate, layer, x).reshape(hidden.size)
        activate(gate, net.activation)
        for i in range(len(numbers)):
            numbers[i] *= gate[i]
    else:
        activate(numbers, net.activation)
    return linear(net.mlp_output, layer, hidden)


@compiled
def next_logits(net: Network, memory: Memory, batch: Batch, wanted: Integers) -> Floats:
    """Read the batch into the memory. It returns the logits after the `wanted` rows, with their padding."""
    for row in range(len(batch.tokens)):
        batch.paths[batch.texts[row], batch.positions[row]] = batch.first + row
        memory.tokens[batch.first + row] = batch.tokens[row]
    shifts = net.extras.shifts
    only = len(net.final_norm.weight) - 1  # not written as 0, for which Numba would compile each function again

    x = embed(net, memory, batch)
    if len(net.embedding_norm.weight):
        x = normalize(net.embedding_norm, only, x)
    for layer in range(len(net.qkv.panels)):
        seen = normalize(net.attention_norm, layer, x)
        if len(shifts):
            shift(shifts[2 * layer], memory.unshifted[2 * layer], batch, seen)
        add_to(x, self_attention(net, memory, batch, layer, seen))
        if len(net.cross_query.panels):
            seen = normalize(net.cross_norm, layer, x)
            add_to(x, cross_attention(net, memory.source[layer], batch, layer, seen))
        seen = normalize(net.mlp_norm, layer, x)
        if len(shifts):
            shift(shifts[2 * layer + 1], memory.unshifted[2 * layer + 1], batch, seen)
        add_to(x, mlp(net, layer, seen))

    last = np.empty((len(wanted), x.shape[1]), np.float32)
    for row in range(len(wanted)):
        for i in range(x.shape[1]):
            last[row, i] = x[wanted[row], i]
    return linear(net.head, only, normalize(net.final_norm, only, last))
