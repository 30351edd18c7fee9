"""A plugin as a user would write it: a part of every kind, and some with the usual mistakes."""

import math

import torch
import torch.nn.functional as F
from torch import nn

import hf_lm_course

EPSILON = 1e-6


def length_of(x):
    return x.norm(dim=-1, keepdim=True) + EPSILON


@hf_lm_course.component("norm", "unit")
class UnitLength(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(math.sqrt(config.hidden_size)))

    def forward(self, x):
        return self.scale * x / length_of(x)


@hf_lm_course.component("mlp", "sparse")
class Sparse(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.up = nn.Linear(config.hidden_size, 8)
        self.output = nn.Linear(8, config.hidden_size)
        nn.init.constant_(self.output.bias, 0.25)

    def forward(self, x):
        hidden = F.relu(self.up(x))
        return self.output(hidden), 0.01 * hidden.mean()


@hf_lm_course.component("positions", "ramp")
class Ramp(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.register_buffer("table", torch.linspace(0, 1, config.max_position_embeddings), persistent=False)
        self.slopes = torch.linspace(0.1, 0.5, config.num_attention_heads)

    def forward(self, x, positions):
        return x + self.table[positions, None]

    def rotate(self, x, positions):
        return x * (1 + self.table[positions, None, None])

    def score_bias(self, distances):
        return -self.slopes[:, None, None] * distances.abs()


@hf_lm_course.component("attention", "cosine")
def cosine_attention(query, key, value, mask):
    scores = 4 * F.normalize(query, dim=-1) @ F.normalize(key, dim=-1).mT
    weights = (scores + mask).softmax(-1)
    return weights @ value, weights


@hf_lm_course.component("activation", "wave")
def wave(x):
    return torch.sin(x)


@hf_lm_course.component("cell", "leaky")
class Leaky(nn.Module):
    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.linear = nn.Linear(input_size + hidden_size, hidden_size)

    def forward(self, x, h):
        return 0.5 * h + 0.5 * torch.tanh(self.linear(torch.cat([x, h], dim=-1)))


@hf_lm_course.component("cell", "paired")
class Paired(nn.LSTMCell):
    state_parts = 2


@hf_lm_course.component("sampler", "second")
def second_best(logits):
    return F.one_hot(logits.topk(2).indices[1], len(logits)).float()


@hf_lm_course.component("norm", "over-time")
def over_time(x):
    return x - x.mean(dim=1, keepdim=True)


@hf_lm_course.component("norm", "over-batch")
def over_batch(x):
    return x - x[:, :1].mean(dim=0)


@hf_lm_course.component("attention", "peeking")
def peeking(query, key, value, mask):
    return (query @ key.mT).softmax(-1) @ value


@hf_lm_course.component("mlp", "detached")
class Detached(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.linear = nn.Linear(config.hidden_size, config.hidden_size)

    def forward(self, x):
        return self.linear(x).detach()


@hf_lm_course.component("mlp", "unsaved")
class Unsaved(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.matrix = torch.randn(config.hidden_size, config.hidden_size)

    def forward(self, x):
        return x @ self.matrix


@hf_lm_course.component("mlp", "running-sum")
class RunningSum(nn.Module):
    cacheable = True

    def __init__(self, config):
        super().__init__()

    def forward(self, x):
        return x.cumsum(dim=1)


@hf_lm_course.component("mlp", "misshapen")
def misshapen(x):
    return x @ torch.ones(3, 3)
