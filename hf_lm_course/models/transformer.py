"""The Transformer that the causal and the masked model share. They differ only in who may look at whom."""

from torch import Tensor, nn
from transformers import Cache
from transformers import initialization as init
from transformers.utils import can_return_tuple

from .base import CourseModel, Keywords
from .caches import History
from .extras import RowTable, TokenShift
from .norms import Norm
from .outputs import BackboneOutput, find_wanted
from .packing import find_packing
from .stack import Stack
from .transformer_config import TransformerConfig


class TransformerPreTrainedModel(CourseModel):
    supports_gradient_checkpointing = True
    _no_split_modules = ["Block"]
    _supports_sdpa = True

    def initialize(self, module: nn.Module) -> None:
        """A layer starts at PyTorch's own scale. A tied embedding is also the head, so it starts as small as one."""
        if isinstance(module, Norm | RowTable | TokenShift):
            module.reset_parameters()
        elif isinstance(module, nn.Linear):
            init.normal_(module.weight, std=(3 * module.in_features) ** -0.5)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            scale = module.embedding_dim**-0.5 if self.config.tie_word_embeddings else 1.0
            init.normal_(module.weight, std=scale)


class Transformer(TransformerPreTrainedModel, Stack):
    """Token ids (batch, time) -> one vector for each token (batch, time, hidden_size). The work is in stack.py."""

    _auto_class = "AutoModel"
    _keys_to_ignore_on_load_unexpected = ["lm_head", "transform", "classifier"]

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.build_stack(config)
        self.gradient_checkpointing = False
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        cache: Cache | History | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Keywords,
    ) -> BackboneOutput:
        """Sort out the forms that the inputs may take, then `run_blocks`."""
        cache = kwargs.get("past_key_values", cache)  # its older name
        x = self.embed_tokens(input_ids) if inputs_embeds is None else inputs_embeds
        wanted = find_wanted(self.config, output_attentions, output_hidden_states)

        if cache is None and (packing := find_packing(x, attention_mask, position_ids)):
            types = None if token_type_ids is None else packing.unpack(token_type_ids)
            tokens = None if input_ids is None else packing.unpack(input_ids)
            output = self.run_blocks(packing.unpack(x), packing.real, types=types, wanted=wanted, tokens=tokens)
            return packing.pack_output(output)

        if use_cache and cache is None and self.config.is_causal:
            cache = self.empty_cache(x)
        if isinstance(cache, History):
            return self.read_again(x, attention_mask, cache, wanted, tokens=input_ids)
        if cache is not None and not self.cacheable:
            raise ValueError("this model keeps no cache of keys and values: pass the whole text each time")

        return self.run_blocks(
            x, attention_mask, position_ids, token_type_ids, cache=cache, wanted=wanted, tokens=input_ids
        )
