"""Group relative policy optimisation (Shao et al. 2024). textbook/grpo.py has the plain version.

Each step draws a group of answers to each of a few prompts. It then moves towards those that beat their group's mean.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor, nn

from ..common.notes import warn
from ..inference.answers import sample_answers
from ..inference.language_model import LanguageModel
from ..models.losses import IGNORE
from ..tokenization.conversations import ReplyFrame
from .answer_scores import Reference, kl_estimates, token_log_probs
from .batches import Batch, Shuffler, Tensors
from .examples import collate
from .objectives import Objective
from .pairs import pair_example

STEADYING = 1e-4  # added to a group's standard deviation, as in TRL
USUAL = 0.5
GROUPS_TO_JUDGE_BY = 100


class Problem(NamedTuple):
    prompt: list[int]
    reward_of: Callable[[str], float]


class Group(NamedTuple):
    place: int  # among the step's problems
    prompt: list[int]
    answers: list[list[int]]
    rewards: list[float]


@dataclass
class Sampling:
    group_size: int
    max_new_tokens: int
    frame: ReplyFrame


def advantages_of(rewards: np.ndarray) -> np.ndarray:
    """(groups, group size): by how many standard deviations each answer beats its group's mean."""
    deviations = rewards - rewards.mean(1, keepdims=True)
    return deviations / (rewards.std(1, ddof=1, keepdims=True) + STEADYING)


class Rewards(Objective):
    """The batch of a step depends only on the weights, the seed and the step, so resuming is exact."""

    def __init__(
        self,
        problems: list[Problem],
        policy: LanguageModel,
        reference: Reference,
        accelerator: Accelerator,
        sampling: Sampling,
        kl_weight: float,
        batch_size: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.problems = problems
        self.policy = policy
        self.reference = reference
        self.accelerator = accelerator
        self.sampling = sampling
        self.kl_weight = kl_weight
        self.seed = seed
        self.shuffler = Shuffler(len(problems), batch_size, seed)
        self.steps_per_epoch = self.shuffler.steps_per_epoch
        self.are_tied: list[bool] = []  # for each group so far, whether all its rewards were equal
        self.has_noted_ties = False

    def groups(self, step: int) -> list[Group]:
        """Each process answers a share of the step's problems, and then all have all the answers."""
        problems = [self.problems[index] for index in self.shuffler.deal(step)]
        shape = (len(problems), self.sampling.group_size, self.sampling.max_new_tokens)
        darts = np.random.default_rng([self.seed, step, 4]).random(shape, np.float32)
        mine = list(range(self.accelerator.process_index, len(problems), self.accelerator.num_processes))
        prompts = [problems[place].prompt for place in mine]
        drawn = sample_answers(self.policy, prompts, darts[mine], 1.0, self.sampling.frame) if mine else []

        groups = []
        for place, answers in zip(mine, drawn, strict=True):
            rewards = [problems[place].reward_of(answer.text) for answer in answers]
            groups.append(Group(place, problems[place].prompt, [answer.ids for answer in answers], rewards))
        return sorted(gather_object(groups))

    def batch(self, step: int) -> Batch:
        groups = self.groups(step)
        rewards = np.array([group.rewards for group in groups])
        are_tied = rewards.min(1) == rewards.max(1)
        self.are_tied += are_tied.tolist()
        if len(self.are_tied) >= GROUPS_TO_JUDGE_BY:
            self.note_usual_ties()
        self.figures = {
            "reward": float(rewards.mean()),
            "length": float(np.mean([len(answer) for group in groups for answer in group.answers])),
            "tied_groups": float(are_tied.mean()),
        }
        examples = [pair_example(group.prompt, answer, None) for group in groups for answer in group.answers]
        advantages = advantages_of(rewards).ravel().astype(np.float32)
        return collate(examples, self.policy.tokenizer.pad_token_id) | {"advantages": advantages}

    def note_usual_ties(self) -> None:
        if self.are_tied and not self.has_noted_ties and (share := float(np.mean(self.are_tied))) > USUAL:
            self.has_noted_ties = True
            warn(
                "In {share:.0%} of the groups, all the answers got the same reward, and such a group teaches nothing. "
                "If all were wrong, fine-tune on right answers first, or reward a partial success. If all were right, "
                "give harder prompts.",
                share=share,
            )

    def count_tokens(self, batch: Batch) -> int:
        return int(batch["attention_mask"].sum())

    def loss(self, model: nn.Module, batch: Tensors, step: int, part: int) -> Tensor:
        """An answer is learnt from once, by the model that drew it. So its ratio is 1, and there is nothing to clip."""
        is_answer = batch["targets"] != IGNORE
        log_probs = token_log_probs(model, batch)
        ratios = (log_probs - log_probs.detach()).exp()  # their value is 1, and their gradient that of log_probs
        drifts = kl_estimates(log_probs, self.reference.token_log_probs(batch))
        self.figures["drift"] = drifts.detach().sum() / is_answer.sum().clamp(min=1)
        losses = ratios * (self.kl_weight * drifts - batch["advantages"][:, None])
        return (losses * is_answer).sum()
