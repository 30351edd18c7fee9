"""The causal Transformer, as in GPT: P(w_k | w_1 ... w_k-1)."""

from .versions import SUPPORTED  # noqa: F401 (it comes first, to say which transformers to install)

# isort: split

from collections.abc import Callable

from torch import Tensor, nn
from transformers import DynamicCache

from .base import Keywords
from .graph_step import GraphStep
from .heads import NextTokenHead, SequenceClassHead, TokenClassHead, latest_tokens, textbook_generation
from .transformer import Transformer, TransformerPreTrainedModel
from .transformer_config import TransformerConfig

LONGEST_NGRAM = 16


class CausalConfig(TransformerConfig):
    model_type = "lm_course_causal"
    family = "causal"
    title = "A causal Transformer"
    is_causal = True
    auto_classes = {
        "AutoConfig": "causal.CausalConfig",
        "AutoModel": "causal.CausalModel",
        "AutoModelForCausalLM": "causal.CausalForCausalLM",
        "AutoModelForSequenceClassification": "causal.CausalForSequenceClassification",
        "AutoModelForTokenClassification": "causal.CausalForTokenClassification",
    }

    # See extras.py.
    ngram_embeddings: bool = False
    ngram_order: int = 3
    ngram_rows: int = 2**17
    value_embeddings: bool = False
    token_shift: bool = False

    def check(self) -> None:
        super().check()
        self.require_positive("ngram_rows")
        if not 2 <= self.ngram_order <= LONGEST_NGRAM:
            raise ValueError(f"ngram_order must be from 2 to {LONGEST_NGRAM}, not {self.ngram_order}")


class CausalModel(Transformer):
    config_class = CausalConfig


class CausalForCausalLM(NextTokenHead, TransformerPreTrainedModel):
    config_class = CausalConfig

    def __init__(self, config: CausalConfig) -> None:
        super().__init__(config)
        self.model = CausalModel(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size, bias=False)
        self.generation_config = textbook_generation(config)
        self.post_init()

    def prepare_inputs_for_generation(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Keywords,
    ) -> dict[str, object]:
        """Past its context, the model keeps going on its latest tokens."""
        if input_ids.shape[1] > self.config.context or not self.model.cacheable:
            return latest_tokens(self.config.context, input_ids, attention_mask, kwargs.get("logits_to_keep"))
        return super().prepare_inputs_for_generation(
            input_ids, attention_mask=attention_mask, inputs_embeds=inputs_embeds, **kwargs
        )

    def quick_step(self, cache: DynamicCache, length: int) -> Callable[[int, int], Tensor] | None:
        is_usual = self.model.cacheable and self.config._attn_implementation in ("sdpa", "eager")
        if GraphStep.handles(self) and is_usual and not self.training and self.is_as_built():
            return GraphStep(self, cache, min(length, self.config.max_position_embeddings))
        return None


class CausalForSequenceClassification(SequenceClassHead, TransformerPreTrainedModel):
    config_class = CausalConfig

    def __init__(self, config: CausalConfig) -> None:
        super().__init__(config)
        self.model = CausalModel(config)
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()


class CausalForTokenClassification(TokenClassHead, TransformerPreTrainedModel):
    config_class = CausalConfig

    def __init__(self, config: CausalConfig) -> None:
        super().__init__(config)
        self.model = CausalModel(config)
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()
