"""`--task prefer`: DPO, on a table of a prompt, a chosen answer and a rejected one."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from accelerate import Accelerator
from torch import Tensor
from transformers import PreTrainedModel

from ...common.errors import UserError
from ...common.json_values import Json
from ...evaluation.prompt_files import is_blank, prompt_role, text_of, text_or_messages
from ...families import Recipe
from ...inference.framing import Prompt
from ...inference.language_model import LanguageModel
from ...language import Message
from ...models.losses import IGNORE
from ...options import Positive
from ...tables import Role, Row, read_columns
from ...training.answer_scores import Reference, token_log_probs
from ...training.batches import to_tensors
from ...training.examples import Example, collate
from ...training.objectives import Objective
from ...training.pairs import pair_example
from ...training.preferences import Preferences, Rivals
from ..task import Splits
from .post_training import PostTraining
from .settings import Tuning

ANSWER_ROLES = [
    Role("chosen", synonyms=("preferred", "choisie", "préférée")),
    Role("rejected", synonyms=("dispreferred", "rejetée")),
]
PAIRS_AT_ONCE = 8


class Preference(NamedTuple):
    prompt: Prompt
    chosen: str
    rejected: str


def _preference_in(row: Row) -> Preference:
    """An answer is a text, a message, or a whole conversation that ends with it. The prompt may then be left out."""
    chosen = text_or_messages(row, "chosen")
    rejected = text_or_messages(row, "rejected")
    if isinstance(chosen, str) and isinstance(rejected, str):
        return Preference(text_or_messages(row, "prompt") if "prompt" in row else "", chosen, rejected)
    if isinstance(chosen, list) and isinstance(rejected, list) and chosen and rejected:
        are_replies = chosen[-1]["role"] == rejected[-1]["role"] == "assistant"
        if are_replies and chosen[:-1] == rejected[:-1] and (chosen[:-1] or "prompt" in row):
            prompt = text_or_messages(row, "prompt") if "prompt" in row else []
            if chosen[:-1] and (isinstance(prompt, str) or chosen[: len(prompt)] == prompt):
                prompt = chosen[:-1]  # the conversations hold the prompt too
            elif isinstance(prompt, list):
                prompt = prompt + chosen[:-1]
            return Preference(prompt, chosen[-1]["content"], rejected[-1]["content"])
    raise UserError(
        "{place}: chosen and rejected must be two texts, or two lists of messages that differ only in their last, "
        "which is the assistant's.",
        place=row.place,
    )


class Prefer(PostTraining[Preference]):
    name = "prefer"
    tuning = Tuning(
        muon_rate=0.001,
        dropout=0.0,
        epochs=1,
        adamw_share=0.2,
        values={"beta": 0.1, "batch_size": 16},
        types={"beta": Positive},
    )

    def read(self, path: Path) -> Iterator[Preference]:
        roles = [prompt_role(self.options.source_column, required=False), *ANSWER_ROLES]
        for row in read_columns(path, roles, self.options.encoding):
            preference = _preference_in(row)
            lacks_its_prompt = "prompt" in row and is_blank(preference.prompt)
            if lacks_its_prompt or is_blank(preference.chosen) or is_blank(preference.rejected):
                self.notes[Message("skipped, with an empty prompt or answer")] += 1
            elif preference.chosen == preference.rejected:
                self.notes[Message("skipped, as their two answers are the same")] += 1
            else:
                self.has_messages |= isinstance(preference.prompt, list)
                yield preference

    def texts(self, record: Preference) -> list[str]:
        return [text_of(record.prompt) or record.chosen, record.chosen, record.rejected]

    def examples(self, record: Preference) -> Iterator[Example]:
        """Both answers, or neither."""
        both = [pair_example(*self.framing.ids(record.prompt, answer), None) for answer in record[1:]]
        if all(example.length <= self.context for example in both):
            yield from both
        else:
            self.notes[Message("skipped, being over the model's {context} tokens", context=self.context)] += 1

    def pairs(self, records: list[Preference] | None) -> list[Rivals]:
        examples = self.all_examples(records)
        return list(map(Rivals, examples[::2], examples[1::2]))

    def objectives(
        self, splits: Splits[list[Preference]], recipe: Recipe, model: PreTrainedModel, accelerator: Accelerator
    ) -> tuple[Objective | None, Objective | None]:
        reference = Reference(self.base.model, accelerator)
        self.beta = recipe.values["beta"]

        def objective(pairs: list[Rivals], seed: int) -> Objective | None:
            pad = self.tokenizer.pad_token_id
            return Preferences(pairs, reference, self.beta, pad, recipe.settings.batch_size, seed) if pairs else None

        return objective(self.pairs(splits.training), recipe.seed), objective(self.pairs(splits.validation), 0)

    @torch.no_grad()
    def log_probs(self, model: PreTrainedModel, examples: list[Example]) -> list[Tensor]:
        """Of each example's tokens."""
        found: list[Tensor] = []
        for start in range(0, len(examples), 2 * PAIRS_AT_ONCE):
            batch = collate(examples[start : start + 2 * PAIRS_AT_ONCE], self.tokenizer.pad_token_id)
            rows = token_log_probs(model, to_tensors(batch, model.device)).cpu()
            found += [row[targets != IGNORE] for row, targets in zip(rows, batch["targets"], strict=True)]
        return found

    def metrics(self, loaded: LanguageModel, training: list[Preference], test: list[Preference]) -> Json:
        """docs/post-training.md defines each."""
        examples = self.all_examples(test)
        if not examples:
            raise UserError("No held-out example fits in the model's {context} tokens.", context=self.context)
        now = self.log_probs(loaded.model, examples)
        chosen, rejected = torch.stack([answer.sum() for answer in now]).view(-1, 2).unbind(1)
        metrics = {"chosen_likelier": float((chosen > rejected).float().mean())}
        if not self.metrics_before:  # this is the starting model, which has no margin yet
            self.at_first = now
            return metrics
        log_ratios = [after - before for after, before in zip(now, self.at_first, strict=True)]
        gains = torch.stack([answer.sum() for answer in log_ratios]).view(-1, 2)
        margins = self.beta * (gains[:, 0] - gains[:, 1])
        return {
            "accuracy": float((margins > 0).float().mean()),
            "margin": float(margins.mean()),
            "drift": float(torch.cat(log_ratios).abs().mean()),
            **metrics,
        }
