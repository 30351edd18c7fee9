"""What a comparison's figures allow one to conclude: which differences are chance, and how loss falls with size."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..language import Message
from .table import Contender

# Chance exceeds so many standard errors once in 20 times, by degrees of freedom (Student's t).
CRITICAL_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 8: 2.31, 12: 2.18, 20: 2.09, 60: 2.00}
FEWEST_SIZES = 3  # any two points lie on a line


def is_within_noise(first: Contender, second: Contender) -> bool:
    """Welch's t-test, over the seeds. A counted model, or one that was given, has no noise of its own."""
    noisy = [row for row in (first, second) if row.spread]
    if not noisy or first.bits_per_byte is None or second.bits_per_byte is None:
        return False
    counts = [row.runs - row.diverged_runs for row in noisy]
    variances = [(row.spread or 0) ** 2 / count for row, count in zip(noisy, counts, strict=True)]  # of each mean
    freedom = sum(variances) ** 2 / sum(
        variance**2 / (count - 1) for variance, count in zip(variances, counts, strict=True)
    )
    critical = CRITICAL_T[max(degrees for degrees in CRITICAL_T if degrees <= round(freedom))]
    return abs(first.bits_per_byte - second.bits_per_byte) < critical * math.sqrt(sum(variances))


def note_the_noise(ranked: list[Contender]) -> None:
    for better, row in pairwise(ranked):
        if is_within_noise(better, row):
            row.within_noise_of = better.name
            row.add_note(Message("within the noise of {better}", better=better.name))


@dataclass
class ScalingLaw:
    """bits per byte = coefficient x parameters^-exponent. Kaplan et al. 2020."""

    name: str
    coefficient: float
    exponent: float
    points: list[tuple[float, float]]

    def __call__(self, parameters: float) -> float:
        return self.coefficient * parameters**-self.exponent

    def __str__(self) -> str:
        return f"{self.name}: bits per byte = {self.coefficient:.3g} x parameters^{-self.exponent:.3f}"


def scaling_laws(rows: list[Contender]) -> list[ScalingLaw]:
    """One for each series of rows that differ only in size. It is a straight line, once both axes are logarithmic."""
    series = defaultdict(list)
    for row in rows:
        if row.series and row.parameters and row.bits_per_byte and math.isfinite(row.bits_per_byte):
            series[row.series].append((float(row.parameters), row.bits_per_byte))
    laws = []
    for name, points in series.items():
        if len({parameters for parameters, _ in points}) >= FEWEST_SIZES:
            log_sizes, log_losses = np.log(points).T
            slope, intercept = np.polyfit(log_sizes, log_losses, 1)
            laws.append(ScalingLaw(name, math.exp(intercept), -float(slope), sorted(points)))
    return laws
