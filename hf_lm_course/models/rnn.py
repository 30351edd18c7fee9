"""Recurrent networks: P(w_k | w_1 ... w_k-1) is read off a state h that sums up the past. See cells.py."""

from .versions import SUPPORTED  # noqa: F401 (it comes first, to say which transformers to install)

# isort: split
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.utils import can_return_tuple

from .base import Keywords
from .caches import RecurrentState
from .capabilities import Capabilities
from .cells import CELLS, run_over_padding, zero_state
from .heads import NextTokenHead, SequenceClassHead, TokenClassHead, textbook_generation
from .outputs import BackboneOutput
from .packing import find_packing
from .recurrent import RecurrentConfig, RecurrentPreTrainedModel
from .versions import cache_argument


class RNNConfig(RecurrentConfig):
    model_type = "lm_course_rnn"
    family = "rnn"
    title = "A recurrent language model"
    auto_classes = {
        "AutoConfig": "rnn.RNNConfig",
        "AutoModel": "rnn.RNNModel",
        "AutoModelForCausalLM": "rnn.RNNForCausalLM",
        "AutoModelForSequenceClassification": "rnn.RNNForSequenceClassification",
        "AutoModelForTokenClassification": "rnn.RNNForTokenClassification",
    }

    def capabilities(self) -> Capabilities:
        return Capabilities(carries_state=True)


class RNNPreTrainedModel(RecurrentPreTrainedModel):
    config_class = RNNConfig


class RNNModel(RNNPreTrainedModel):
    """Token ids (batch, time) -> one vector for each token (batch, time, embedding_size)."""

    _auto_class = "AutoModel"
    _keys_to_ignore_on_load_unexpected = ["lm_head", "classifier"]

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.embedding_size)
        self.cells = CELLS.build(config, config.embedding_size)
        self.projection: nn.Module = nn.Identity()
        if config.hidden_size != config.embedding_size:  # the head costs width x vocabulary, so narrow the state first
            self.projection = nn.Linear(config.hidden_size, config.embedding_size, bias=False)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        cache: RecurrentState | None = None,
        use_cache: bool | None = None,
        output_hidden_states: bool | None = None,
        position_ids: Tensor | None = None,
        **kwargs: Keywords,
    ) -> BackboneOutput:
        cache = kwargs.get("past_key_values", cache)  # its older name
        embeddings = self.embed_tokens(input_ids) if inputs_embeds is None else inputs_embeds
        if cache is None and (packing := find_packing(embeddings, attention_mask, position_ids)):
            rows = packing.unpack(embeddings)
            return packing.pack_output(self(inputs_embeds=rows, output_hidden_states=output_hidden_states))

        x = F.dropout(embeddings, self.config.dropout, self.training)
        length = x.shape[1]
        before = cache or RecurrentState(zero_state(self.cells, x))
        y, state = run_over_padding(self.cells, x, before.values, attention_mask)
        y = self.projection(F.dropout(y, self.config.dropout, self.training))

        after = RecurrentState(state, before.length + length) if use_cache or cache else None
        states = (embeddings, y) if output_hidden_states else None
        return BackboneOutput(last_hidden_state=y, hidden_states=states, **cache_argument(after))


class RNNForCausalLM(NextTokenHead, RNNPreTrainedModel):
    config_class = RNNConfig
    _is_stateful = True

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.model = RNNModel(config)
        self.lm_head = nn.Linear(config.embedding_size, config.vocab_size)
        self.generation_config = textbook_generation(config)
        self.post_init()

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False


class RNNForSequenceClassification(SequenceClassHead, RNNPreTrainedModel):
    config_class = RNNConfig

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.model = RNNModel(config)
        self.classifier = nn.Linear(config.embedding_size, config.num_labels)
        self.post_init()


class RNNForTokenClassification(TokenClassHead, RNNPreTrainedModel):
    config_class = RNNConfig

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.model = RNNModel(config)
        self.classifier = nn.Linear(config.embedding_size, config.num_labels)
        self.post_init()
