"""What a model can do. Each config says so, and the rest of the package asks, whatever the family."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    can_learn_more: bool = True  # it is a network that `finetune` can go on training
    is_counted: bool = False  # it is a table of n-grams, whose `stream_log_probs` scores any length at once
    is_mixture: bool = False
    counts_tokens: bool = False  # its `token_counts` tells how often training saw each
    gives_log_probs: bool = False  # its logits need no softmax
    carries_state: bool = False  # its cache sums up a text of any length
    aligns: bool = False  # its decoder looks back at the source
    fills_gaps: bool = False  # it was pretrained to write the spans that sentinels mark
    prefers_cpu: bool = False
    reach: int | None = None  # how many tokens on one side bear on a prediction, if its context does not tell
