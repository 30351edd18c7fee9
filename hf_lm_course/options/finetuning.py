"""Options for fine-tuning."""

from dataclasses import dataclass
from typing import Literal

from .corpus import ParallelOptions
from .training import RunOptions

# A label for each word; a label for each text; a target for a source; a reply in a conversation;
# the better of two answers; whatever a function rewards.
FinetuneTask = Literal["tag", "classify", "complete", "chat", "prefer", "reward"]


@dataclass(kw_only=True)
class FinetuneOptions(RunOptions, ParallelOptions):
    column: str = "text"
    """For the task classify: the column of the texts."""
    label_column: str = "label"
    """For the task classify: the column of the labels."""
    lora: bool = False
    """Train only a small, low-rank addition to each matrix. It saves the merged model, and the addition in adapter/."""
