"""What a position encoding does to each position."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import torch
from annotated_types import Ge, Le
from torch import Tensor

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.results import Result, ResultList, numbered
from ..inference.language_model import LanguageModel, ModelSource, evaluating
from ..inference.loading import load_model
from ..machine.effects import with_threads_and_plugins
from ..models import CausalConfig
from ..models.positions import POSITIONS, LearnedPositions, NoPositions, RotaryPositions, UsersPositions, angles
from ..models.transformer_config import TransformerConfig
from ..options import Count, LoadOptions, Positive, coerce, takes_options
from .stock_positions import learned_rows, relative_biases, rope_frequencies

MOST_POSITIONS = 4096  # of an encoding that is given by name
Encoding = NoPositions | UsersPositions
Effect = Literal["added", "rotation", "bias"]
Width = Annotated[int, Ge(1), Le(4096)]


@dataclass
class PositionTable(Result):
    """`rows` has one row for each position, of what the encoding does there.

    That is what it adds to each channel, or the cosine of each pair's turn (rope), or what it adds to each head's
    score for a token that far back (alibi).
    """

    encoding: str
    rows: list[list[float]]
    effect: Effect = "added"
    base: float | None = None  # RoPE's, which is the model's own
    frequencies: list[float] = field(default_factory=list)  # RoPE's: each pair's turn for one position, in radians

    def records(self) -> list[Json]:
        return [{"position": position} | numbered(row) for position, row in enumerate(self.rows)]


class Angles(ResultList[float]):
    columns = ("radians",)
    position: int = 0
    base: float | None = None


def _rows(encoding: Encoding, config: TransformerConfig, positions: Tensor) -> tuple[Effect, Tensor]:
    """From positions, (1, time), to (time, columns)."""
    length = positions.shape[1]
    added = encoding(torch.zeros(1, length, config.hidden_size, device=positions.device), positions)[0]
    if added.any():
        return "added", added
    rotate = encoding.rotation(positions)
    if rotate is not None:
        # Turning the pair (1, 0) gives (cos, sin). A pair is made of one channel from each half.
        pairs = config.head_dim // 2
        vectors = torch.zeros(1, length, 1, config.head_dim, device=positions.device)
        vectors[..., :pairs] = 1
        return "rotation", rotate(vectors)[0, :, 0, :pairs]
    if encoding.biases_scores:
        biases = encoding.score_bias(positions)  # as the distances from one query: (heads, 1, time)
        return "bias", biases.reshape(-1, length).T
    return "added", added


def _table(encoding: Encoding, config: TransformerConfig, length: int, device: torch.device) -> PositionTable:
    positions = torch.arange(min(length, config.max_position_embeddings), device=device)[None]
    with evaluating(encoding), torch.inference_mode():
        effect, rows = _rows(encoding, config, positions)
    table = PositionTable(config.position_encoding, rows.tolist(), effect)
    if isinstance(encoding, RotaryPositions):
        table.base = config.rope_theta
        table.frequencies = angles(torch.tensor(1), config.head_dim, config.rope_theta).tolist()
    return table


def _stock_table(loaded: LanguageModel, length: int) -> PositionTable:
    length = min(length, loaded.context or MOST_POSITIONS)
    learned = learned_rows(loaded, length)
    if learned is not None:
        return PositionTable("learned", learned.tolist())
    frequencies = rope_frequencies(loaded)
    if frequencies is not None:
        cosines = (torch.arange(length)[:, None] * frequencies).cos()
        base = loaded.model.config.get_text_config().rope_parameters.get("rope_theta")
        return PositionTable("rope", cosines.tolist(), "rotation", base, frequencies.tolist())
    biases = relative_biases(loaded, length)
    if biases is not None:
        return PositionTable("relative", biases.tolist(), "bias")
    raise UserError("{model} has no position encoding that can be drawn: that takes a Transformer.", model=loaded.name)


def _table_by_name(name: str, length: int, width: int) -> PositionTable:
    if POSITIONS[name] is LearnedPositions:
        raise UserError("Learned positions come from training: name a model that has them.")
    config = CausalConfig(
        hidden_size=width + width % 2,  # channels go in pairs
        num_attention_heads=1,
        position_encoding=name,
        max_position_embeddings=MOST_POSITIONS,
    )
    return _table(POSITIONS[name](config), config, length, torch.device("cpu"))


@takes_options
@with_threads_and_plugins
def position_table(
    source: ModelSource = "sinusoidal", *, length: int = 64, width: int = 64, options: LoadOptions
) -> PositionTable:
    """`source` is a Transformer, or the name of an encoding, which is then `width` wide."""
    length = coerce("length", length, Count)
    width = coerce("width", width, Width)
    if isinstance(source, str) and source in POSITIONS:
        return _table_by_name(source, length, width)
    loaded = load_model(source, options)
    model = loaded.model
    if not isinstance(model.config, TransformerConfig):
        return _stock_table(loaded, length)
    return _table(model.base_model.positions, model.config, length, model.device)


def rope_angles(position: int, *, width: int = 64, base: float = 10_000) -> Angles:
    """How far RoPE turns each pair of channels at a position, in radians."""
    turns = angles(torch.tensor(position), coerce("width", width, Width), coerce("base", base, Positive))
    return Angles(turns.tolist(), position=position, base=base)
