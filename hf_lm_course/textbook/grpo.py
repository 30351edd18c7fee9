"""Group relative policy optimisation: learn from a reward, with no right answer to imitate. Shao et al. 2024.

The model writes several answers to one prompt, and a function scores each. The tokens of an answer that beats its
group's mean are made likelier, and those of the others less likely. The group's mean takes the place of the second
network that PPO trains to predict the reward.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Model = Callable[[Tensor], Tensor]  # from ids, (time,), to the logits of each next token, (time, vocab_size)


class Group(NamedTuple):
    prompt: list[int]
    answers: list[list[int]]  # the model itself has just drawn them
    rewards: list[float]


def answer_log_probs(model: Model, prompt: list[int], answer: list[int]) -> Tensor:
    """log P(token | all that comes before it), for each token of the answer."""
    ids = torch.tensor(prompt + answer)
    log_probs = model(ids[:-1]).log_softmax(dim=-1)
    of_the_next_tokens = log_probs[torch.arange(len(ids) - 1), ids[1:]]
    return of_the_next_tokens[len(prompt) - 1 :]


def advantages(rewards: list[float]) -> Tensor:
    """By how many standard deviations each answer beats the mean. If all are equal, there is nothing to learn.

    >>> advantages([1, 0, 0, 0]).round(decimals=2)
    tensor([ 1.5000, -0.5000, -0.5000, -0.5000])
    >>> advantages([1, 1])
    tensor([0., 0.])
    """
    scores = torch.tensor(rewards, dtype=torch.float32)
    return (scores - scores.mean()) / (scores.std() + 1e-4)


def drift(log_probs: Tensor, reference_log_probs: Tensor) -> Tensor:
    """For each token, an estimate of KL(model || reference). It is 0 where the two agree, and positive elsewhere."""
    log_ratios = reference_log_probs - log_probs
    return log_ratios.exp() - log_ratios - 1


def grpo_loss(model: Model, reference: Model, groups: list[Group], kl_weight: float) -> Tensor:
    """The mean over all the answers' tokens. Its gradient matters, and its value tells little.

    A ratio is P(token) now, over P(token) when it was drawn. After several steps on the same answers it would have to
    be clipped. With one step it is 1, and its gradient is that of log P(token): this is then REINFORCE.
    """
    losses = []
    for group in groups:
        for answer, advantage in zip(group.answers, advantages(group.rewards), strict=True):
            log_probs = answer_log_probs(model, group.prompt, answer)
            with torch.no_grad():
                reference_log_probs = answer_log_probs(reference, group.prompt, answer)
            ratios = (log_probs - log_probs.detach()).exp()
            losses.append(ratios * (kl_weight * drift(log_probs, reference_log_probs) - advantage))
    return torch.cat(losses).mean()
