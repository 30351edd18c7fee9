"""How long a run lasts."""

from dataclasses import dataclass

from ..options import BUDGETS, RunOptions
from .run import Run


@dataclass
class Budget:
    """Whichever limit comes first ends the run."""

    steps: int | None = None
    epochs: float | None = None
    minutes: float | None = None
    tokens: int | None = None
    words: int | None = None
    words_per_token: float = 1.0  # of the corpus as a whole, since a batch holds only token ids

    def spent(self, step: int, seconds: float, steps_per_epoch: int, tokens: int = 0) -> float:
        """The share of the budget that is gone, from 0 to 1."""
        shares = []
        if self.steps:
            shares.append(step / self.steps)
        if self.epochs:
            shares.append(step / steps_per_epoch / self.epochs)
        if self.minutes:
            shares.append(seconds / 60 / self.minutes)
        if self.tokens:
            shares.append(tokens / self.tokens)
        if self.words:
            shares.append(tokens * self.words_per_token / self.words)
        return min(1.0, max(shares))


def choose_budget(options: RunOptions, run: Run, default: Budget) -> Budget:
    limits = {name: getattr(options, name, None) for name in BUDGETS}
    if any(limits.values()):
        return Budget(**limits)  # type: ignore[arg-type]
    if run.resuming:
        return Budget(**run.record["budget"])
    return default
