"""`--task reward`: GRPO, on a table of prompts and whatever the reward needs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple

import numpy as np
from accelerate import Accelerator
from annotated_types import Ge, Le
from transformers import PreTrainedModel

from ...common.errors import UserError
from ...common.json_values import Json
from ...evaluation.prompt_files import answer_in, answer_role, is_blank, prompt_role, text_of, text_or_messages
from ...families import Recipe
from ...inference.answers import Answer, sample_answers
from ...inference.framing import Prompt
from ...inference.language_model import LanguageModel, ModelSource
from ...language import Message
from ...options import FinetuneOptions, NonNegative
from ...tables import read_columns
from ...training.answer_scores import Reference
from ...training.budget import Budget
from ...training.engine import is_sharded
from ...training.examples import Example
from ...training.objectives import Objective
from ...training.rewards import Problem, Rewards, Sampling
from ...training.run import Run, read_metrics
from ..task import Splits, Trained
from .files import AllFiles
from .post_training import PostTraining
from .reward_function import RewardFunction, RewardSource
from .settings import Tuning

DEFAULT_BUDGET = Budget(steps=1000, minutes=10)
LAST_RECORDS = 10  # over which the final drift is averaged


class Prompted(NamedTuple):
    prompt: Prompt
    columns: Json  # the row's others, for the reward


class Reward(PostTraining[Prompted]):
    name = "reward"
    tuning = Tuning(
        muon_rate=0.006,
        dropout=0.0,
        adamw_share=0.2,
        values={"batch_size": 16, "group_size": 8, "max_new_tokens": 64, "kl_weight": 0.02},
        types={
            "group_size": Annotated[int, Ge(2), Le(256)],
            "max_new_tokens": Annotated[int, Ge(1), Le(8192)],
            "kl_weight": NonNegative,
        },
    )

    def __init__(
        self, source: ModelSource, files: AllFiles, options: FinetuneOptions, run: Run, reward: RewardSource | None
    ) -> None:
        self.reward = RewardFunction(reward)
        super().__init__(source, files, options, run)

    def read(self, path: Path) -> Iterator[Prompted]:
        needs_answers = self.reward.is_the_default
        roles = [prompt_role(self.options.source_column)]
        if needs_answers or self.options.target_column:
            roles.append(answer_role(self.options.target_column))
        for row in read_columns(path, roles, self.options.encoding, uses_the_rest=not needs_answers):
            prompt = text_or_messages(row, "prompt")
            roles_played = row.columns or {}
            taken = ("prompt", "completion", roles_played["prompt"])
            columns = {name: cell for name, cell in row.cells.items() if name not in taken}
            if "answer" in roles_played:
                columns["answer"] = answer_in(row)
            if is_blank(prompt) or (needs_answers and not columns["answer"]):
                self.notes[Message("skipped, with an empty prompt or answer")] += 1
            else:
                self.has_messages |= isinstance(prompt, list)
                yield Prompted(prompt, columns)

    def texts(self, record: Prompted) -> list[str]:
        return [text_of(record.prompt)]

    def examples(self, record: Prompted) -> Iterator[Example]:
        """The prompt alone, since the model is to write the rest."""
        ids = self.framing.prompt_ids(record.prompt)
        if len(ids) < self.context:
            yield Example(ids, targets=[])
        else:
            self.notes[Message("skipped, being over the model's {context} tokens", context=self.context)] += 1

    def problems(self, records: list[Prompted]) -> list[Problem]:
        return [
            Problem(example.ids, partial(self.reward, record.prompt, record.columns))
            for record in records
            for example in self.examples(record)
        ]

    def objectives(
        self, splits: Splits[list[Prompted]], recipe: Recipe, model: PreTrainedModel, accelerator: Accelerator
    ) -> tuple[Objective | None, Objective | None]:
        """Each step's answers are new, so its reward needs no validation to be believed."""
        if is_sharded(accelerator):
            raise UserError("Each process writes answers with a whole model, which FSDP splits. Launch with DDP.")
        values = recipe.values
        self.sampling = Sampling(values["group_size"], values["max_new_tokens"], self.framing.reply_frame)
        problems = self.problems(splits.training)
        if not problems:
            return None, None
        self.rewards = Rewards(
            problems,
            LanguageModel(model, self.tokenizer, self.base.name),
            Reference(self.base.model, accelerator),
            accelerator,
            self.sampling,
            values["kl_weight"],
            recipe.settings.batch_size,
            recipe.seed,
        )
        return self.rewards, None

    def default_budget(self) -> Budget:
        return DEFAULT_BUDGET

    def identity(self, splits: Splits[list[Prompted]], recipe: Recipe) -> Json:
        return super().identity(splits, recipe) | {"reward": self.reward.identity()}

    def metrics(self, loaded: LanguageModel, training: list[Prompted], test: list[Prompted]) -> Json:
        """Of one greedy answer to each prompt, and of one sampled answer."""
        problems = self.problems(test)
        if not problems:
            raise UserError("No held-out example fits in the model's {context} tokens.", context=self.context)
        prompts = [problem.prompt for problem in problems]
        darts = np.random.default_rng(0).random((len(prompts), 1, self.sampling.max_new_tokens), np.float32)
        greedy, sampled = (sample_answers(loaded, prompts, darts, heat, self.sampling.frame) for heat in (0.0, 1.0))

        def mean_reward(groups: list[list[Answer]]) -> float:
            return fmean(problem.reward_of(answer.text) for problem, [answer] in zip(problems, groups, strict=True))

        return {
            "reward": mean_reward(greedy),
            "sampled_reward": mean_reward(sampled),
            "length": fmean(len(answer.ids) for [answer] in sampled),
        }

    def measure(self, splits: Splits[list[Prompted]], recipe: Recipe, trained: Trained) -> None:
        super().measure(splits, recipe, trained)
        self.rewards.note_usual_ties()
        history = read_metrics(self.run.folder)
        if history:
            trained.result.metrics["drift"] = fmean(entry["drift"] for entry in history[-LAST_RECORDS:])
            trained.result.metrics["tied_groups"] = fmean(entry["tied_groups"] for entry in history)
