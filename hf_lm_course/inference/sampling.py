"""From next-token logits to one token, by chance."""

import math

import torch
from torch import Tensor

from ..common.arrays import Floats
from ..common.errors import UserError, did_you_mean
from ..language import Message
from ..models.parts import SAMPLERS
from ..options import DecodingOptions

TYPICAL_MASS = 0.9
ETA_EPSILON = 0.0009
NOTHING_TO_DRAW = Message("No token can come next: every one is ruled out, or the model's logits are not numbers.")


def filtered_logits(
    logits: Tensor, temperature: float = 1.0, top_k: int = 0, top_p: float = 1.0, min_p: float = 0.0
) -> Tensor:
    """logits / temperature, with -inf for each token that top-k, then top-p, then min-p rules out: (vocabulary,)."""
    logits = logits.float()
    if temperature == 0:
        return torch.full_like(logits, -torch.inf).index_fill(0, logits.argmax(), 0)
    if temperature != 1:
        logits = (logits - logits.max()) / max(temperature, 1e-30)
    if 0 < top_k < len(logits):
        kept = logits.topk(top_k)
        logits = torch.full_like(logits, -torch.inf).scatter(0, kept.indices, kept.values)
    if top_p < 1:
        ranked, order = logits.softmax(0).sort(descending=True)
        mass_before = ranked.cumsum(0) - ranked
        logits = logits.index_fill(0, order[mass_before >= top_p], -torch.inf)
    if min_p > 0:  # p < min_p * max(p), in logarithms
        logits = logits.masked_fill(logits < logits.max() + math.log(min_p), -torch.inf)
    return logits


def _entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.clamp(min=1e-30).log()).sum()


def typical(logits: Tensor) -> Tensor:
    """Keep the tokens whose surprisal is nearest to the entropy, up to 90% of the mass (Meister et al. 2023)."""
    probabilities = logits.softmax(0)
    surprisals = -logits.log_softmax(0)
    order = (surprisals - _entropy(probabilities)).abs().argsort()
    mass_before = probabilities[order].cumsum(0) - probabilities[order]
    return probabilities.index_fill(0, order[mass_before >= TYPICAL_MASS], 0)


def eta(logits: Tensor) -> Tensor:
    """Drop the tokens below min(epsilon, sqrt(epsilon) * exp(-entropy)) (Hewitt et al. 2022)."""
    probabilities = logits.softmax(0)
    floor = (math.sqrt(ETA_EPSILON) * (-_entropy(probabilities)).exp()).clamp(max=ETA_EPSILON)
    return probabilities.masked_fill(probabilities < floor, 0)


SAMPLERS.update(typical=typical, eta=eta)


def require_sampler(name: str | None) -> None:
    if name is not None and name not in SAMPLERS:
        hint = did_you_mean(name, SAMPLERS) or Message(
            " Choose among {samplers}, or add yours with --plugin.", samplers=", ".join(SAMPLERS)
        )
        raise UserError("There is no sampler {name!r}.{hint}", name=name, hint=hint)


def has_filters(options: DecodingOptions) -> bool:
    """Whether anything but the temperature shapes the distribution."""
    return bool(options.top_k or options.top_p < 1 or options.min_p or options.sampler)


def next_token_distribution(logits: Tensor, options: DecodingOptions) -> Tensor:
    """The probabilities from which the next token is drawn, once all the options have had their say."""
    temperature = 0 if options.greedy else options.temperature
    logits = filtered_logits(logits, temperature, options.top_k, options.top_p, options.min_p)
    if options.sampler is None:
        return logits.softmax(0)
    weights = SAMPLERS[options.sampler](logits)
    if not isinstance(weights, Tensor) or weights.shape != logits.shape:
        raise UserError(
            "The sampler {sampler!r} must return one weight for each token, as a tensor.", sampler=options.sampler
        )
    weights = weights.float()
    if not (weights.min() >= 0 and 0 < weights.sum() < torch.inf):
        raise UserError(
            "The sampler {sampler!r} must return finite weights, none below 0 and some above.", sampler=options.sampler
        )
    return weights / weights.sum()


def draw(probabilities: Tensor, generator: torch.Generator) -> int:
    """Throw a dart at the cumulative distribution: one random number, where torch.multinomial draws one a token."""
    cumulative = probabilities.cpu().cumsum(0, dtype=torch.float64).numpy()
    if not cumulative[-1] > 0:
        raise UserError(NOTHING_TO_DRAW)
    return int(cumulative.searchsorted(float(throw_darts(generator)[0]) * cumulative[-1], "right"))


def throw_darts(generator: torch.Generator, count: int = 1) -> Floats:
    """Numbers from 0 to 1. They are the same, whether they are thrown one by one or together."""
    return torch.rand(count, generator=generator, dtype=torch.float32).cpu().numpy()


def seeded(seed: int | None) -> torch.Generator:
    generator = torch.Generator()
    if seed is None:
        generator.seed()
    else:
        generator.manual_seed(seed)
    return generator
