"""Direct preference optimisation: learn from pairs of a better and a worse answer. Rafailov et al. 2023.

A model is here any function from ids, (time,), to the logits of each next token, (time, vocab_size).

Reinforcement learning would first train a model of the reward, and then maximise it less beta times the drift
from a reference, the model as it started. The best policy for that has a known form, from which the reward is:

    reward(answer) = beta x log (P(answer) / P_reference(answer)) + a constant

So the language model is its own reward model, and it can be trained as a classifier of which answer is the better.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Model = Callable[[Tensor], Tensor]


class Pair(NamedTuple):
    prompt: list[int]
    chosen: list[int]
    rejected: list[int]


def answer_log_probs(model: Model, prompt: list[int], answer: list[int]) -> Tensor:
    """log P(token | all that comes before it), for each token of the answer."""
    ids = torch.tensor(prompt + answer)
    log_probs = model(ids[:-1]).log_softmax(dim=-1)
    of_the_next_tokens = log_probs[torch.arange(len(ids) - 1), ids[1:]]
    return of_the_next_tokens[len(prompt) - 1 :]


def implicit_reward(model: Model, reference: Model, prompt: list[int], answer: list[int], beta: float) -> Tensor:
    """How much likelier the answer has become. With a large beta, a small change is enough."""
    now = answer_log_probs(model, prompt, answer).sum()
    with torch.no_grad():
        at_first = answer_log_probs(reference, prompt, answer).sum()
    return beta * (now - at_first)


def dpo_loss(model: Model, reference: Model, pairs: list[Pair], beta: float) -> Tensor:
    """The mean of -log P(the chosen answer wins), where that probability is sigmoid(its margin).

    It starts at log 2. Only the margin counts: both answers may become less likely, if the rejected one falls faster.
    """
    losses = []
    for pair in pairs:
        chosen = implicit_reward(model, reference, pair.prompt, pair.chosen, beta)
        rejected = implicit_reward(model, reference, pair.prompt, pair.rejected, beta)
        losses.append(-F.logsigmoid(chosen - rejected))
    return torch.stack(losses).mean()
