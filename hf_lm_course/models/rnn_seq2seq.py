"""The recurrent encoder-decoder. Two RNNs read the source, one in each direction, and a third writes the target.

How the third looks back at the source is in alignment.py.
"""

from dataclasses import replace

from .versions import SUPPORTED  # noqa: F401 (it comes first, to say which transformers to install)

# isort: split
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedConfig

from .alignment import ALIGNMENTS
from .caches import RecurrentState
from .capabilities import Capabilities
from .cells import CELLS, reading_order, run_in_order, run_over_padding, zero_state
from .encoder_decoder import EncoderDecoder, EncoderDecoderConfig, Side, TranslationHead, translation_generation
from .outputs import BackboneOutput, Wanted
from .recurrent import RecurrentConfig, RecurrentPreTrainedModel
from .source import Source
from .versions import cache_argument


class RNNSeq2SeqConfig(EncoderDecoderConfig, RecurrentConfig):
    model_type = "lm_course_rnn_seq2seq"
    family = "rnn-seq2seq"
    title = "A recurrent encoder-decoder"
    auto_classes = {
        "AutoConfig": "rnn_seq2seq.RNNSeq2SeqConfig",
        "AutoModel": "rnn_seq2seq.RNNSeq2SeqModel",
        "AutoModelForSeq2SeqLM": "rnn_seq2seq.RNNSeq2SeqForConditionalGeneration",
    }

    attention: str = "additive"
    max_position_embeddings: int = 128  # it has no positions, but this is the longest text that it has learnt from

    def capabilities(self) -> Capabilities:
        return replace(super().capabilities(), aligns=self.attention != "none")

    def check(self) -> None:
        super().check()
        self.require_choice("attention", ALIGNMENTS)
        self.require_positive("max_position_embeddings")
        if self.hidden_size % 2:
            raise ValueError(f"the encoder's two directions share hidden_size, so it cannot be {self.hidden_size}")


class Encoder(nn.Module):
    """A token's state is two halves: one has read the source up to that token, and the other back down to it."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.config = config
        half = Side(config, hidden_size=config.hidden_size // 2)
        self.forward_cells = CELLS.build(half, config.embedding_size)
        self.backward_cells = CELLS.build(half, config.embedding_size)

    def forward(self, embeddings: Tensor, attention_mask: Tensor | None, wanted: Wanted) -> BackboneOutput:
        x = F.dropout(embeddings, self.config.dropout, self.training)
        start = zero_state(self.forward_cells, x)
        forwards = run_in_order(self.forward_cells, x, start, reading_order(x, attention_mask))
        backwards = run_in_order(self.backward_cells, x, start, reading_order(x, attention_mask, backwards=True))
        states = torch.cat([forwards, backwards], dim=-1)
        return BackboneOutput(last_hidden_state=states, hidden_states=(embeddings, states) if wanted.states else None)


def summary(source: Source) -> Tensor:
    """The last state of each direction, which has read the whole source: (texts, hidden_size)."""
    forwards, backwards = source.states.chunk(2, dim=-1)
    real = torch.ones_like(forwards[..., 0]) if source.real is None else source.real.float()
    first = real.argmax(1)
    last = real.cumsum(1).argmax(1)
    texts = torch.arange(len(real), device=real.device)
    return torch.cat([forwards[texts, last], backwards[texts, first]], dim=-1)


class Decoder(nn.Module):
    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.config = config
        self.cells = CELLS.build(config, config.embedding_size)
        self.bridge = nn.Linear(config.hidden_size, config.hidden_size)
        self.attention = ALIGNMENTS[config.attention](config)

    def start(self, source: Source, rows: int) -> RecurrentState:
        """Every layer starts from tanh(W summary), in h and, for an LSTM, in c."""
        first = self.bridge(summary(source)).tanh().repeat_interleave(rows // len(source.states), dim=0)
        return RecurrentState(zero_state(self.cells, first) + first)

    def forward(
        self,
        embeddings: Tensor,
        attention_mask: Tensor | None,
        source: Source,
        cache: RecurrentState | None,
        wanted: Wanted,
    ) -> BackboneOutput:
        x = F.dropout(embeddings, self.config.dropout, self.training)
        rows, length, _ = x.shape
        before = cache or self.start(source, rows)
        if cache is None:  # no last state is wanted, so one pass will do, and it reads nothing back from a GPU
            states = run_in_order(self.cells, x, before.values, reading_order(x, attention_mask))
        else:
            states, last = run_over_padding(self.cells, x, before.values, attention_mask)
            cache = RecurrentState(last, before.length + length)
        y, weights = self.attention(states, source)
        y = F.dropout(y, self.config.dropout, self.training)
        return BackboneOutput(
            last_hidden_state=y,
            hidden_states=(embeddings, states) if wanted.states else None,
            cross_attentions=(weights,) if wanted.weights and weights is not None else None,
            **cache_argument(cache),
        )


class RNNSeq2SeqModel(EncoderDecoder, RecurrentPreTrainedModel):
    config_class = RNNSeq2SeqConfig

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.embedding_size)
        self.encoder = Encoder(config)
        self.decoder = Decoder(config)
        self.post_init()


class RNNSeq2SeqForConditionalGeneration(TranslationHead, RecurrentPreTrainedModel):
    config_class = RNNSeq2SeqConfig
    _is_stateful = True

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.model = RNNSeq2SeqModel(config)
        self.lm_head = nn.Linear(config.embedding_size, config.vocab_size)
        self.generation_config = translation_generation(config)
        self.post_init()
