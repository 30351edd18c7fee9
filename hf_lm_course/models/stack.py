"""The forward pass of every Transformer: positions, then the blocks one after the other."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Cache, DynamicCache, PreTrainedConfig
from transformers.masking_utils import create_bidirectional_mask, create_causal_mask

from .attention import mask_as_bias
from .block import Block
from .caches import History
from .extras import build_extra
from .norms import NORMS, Layout
from .outputs import NOTHING_MORE, BackboneOutput, Wanted
from .positions import POSITIONS
from .source import Source
from .versions import cache_argument


def find_layout(x: Tensor, attention_mask: Tensor | None, position_ids: Tensor | None, past: int) -> Layout:
    """Which of the new tokens are real, and their positions. `past` tokens came before, and padding takes no place."""
    length = x.shape[1]
    if attention_mask is not None and attention_mask.ndim == 2:
        real = attention_mask[:, -length:].bool()
        positions = (attention_mask.long().cumsum(1) - 1).clamp(min=0)[:, -length:]
    else:
        real = None
        positions = past + torch.arange(length, device=x.device)[None]
    return Layout(real, positions if position_ids is None else position_ids)


class Stack(nn.Module):
    """The tokens' embeddings, (batch, time, width) -> one vector for each token, of the same shape."""

    config: PreTrainedConfig

    def build_stack(self, config: PreTrainedConfig, reads_source: bool = False) -> None:
        self.config = config
        self.embed_types = nn.Embedding(config.type_vocab_size, config.hidden_size) if config.type_vocab_size else None
        self.embed_ngrams = build_extra("ngram_embeddings", config)
        self.positions = POSITIONS.build(config)
        self.embedding_norm = NORMS.build(config) if config.embedding_norm else None
        self.layers = nn.ModuleList(Block(config, index, reads_source) for index in range(config.num_hidden_layers))
        # Post-norm blocks end on a norm already.
        self.final_norm = NORMS.build(config) if config.norm_placement == "pre" else None
        self.cacheable = config.is_causal and all(getattr(module, "cacheable", True) for module in self.modules())

    def empty_cache(self, x: Tensor) -> DynamicCache | History:
        return DynamicCache() if self.cacheable else History(x[:, :0])

    def enter(self, x: Tensor, layout: Layout, types: Tensor | None = None) -> Tensor:
        """From the tokens' embeddings to the input of the first block."""
        if self.embed_types is not None:
            if types is None:
                types = torch.zeros_like(x[..., 0], dtype=torch.long)
            x = x + self.embed_types(types)
        x = self.embed_ngrams(x, layout)
        x = self.positions(x, layout.positions)
        if self.embedding_norm is not None:
            x = self.embedding_norm(x, layout)
        return F.dropout(x, self.config.dropout, self.training)

    def who_may_look(self, x: Tensor, attention_mask: Tensor | None, cache: Cache | None) -> Tensor | None:
        """Transformers reads `attention_mask` to see if it can do without it, which would hold up a GPU's training."""
        trains_on_a_gpu = self.training and cache is None and not x.is_cpu
        if trains_on_a_gpu and attention_mask is not None and attention_mask.ndim == 2:
            mask = attention_mask.bool()[:, None, None].expand(-1, 1, x.shape[1], -1)  # (batch, 1, queries, keys)
            return mask.tril() if self.config.is_causal else mask
        create_mask = create_causal_mask if self.config.is_causal else create_bidirectional_mask
        return create_mask(config=self.config, inputs_embeds=x, attention_mask=attention_mask, **cache_argument(cache))

    def make_mask(self, x: Tensor, attention_mask: Tensor | None, cache: Cache | None, past: int) -> Tensor | None:
        """Who may look at whom, and with what bias. It is None where the attention kernel needs no telling."""
        mask = self.who_may_look(x, attention_mask, cache)
        if not self.positions.biases_scores:
            return mask
        queries = past + torch.arange(x.shape[1], device=x.device)
        keys = torch.arange(past + x.shape[1] if mask is None else mask.shape[-1], device=x.device)
        bias = self.score_bias(queries, keys, attention_mask).to(x.dtype)
        bias = bias + mask_as_bias(mask, self.config.is_causal, len(queries), len(keys), like=x)
        return bias.clamp(min=torch.finfo(x.dtype).min)

    def score_bias(self, queries: Tensor, keys: Tensor, attention_mask: Tensor | None) -> Tensor:
        """From their places in the row. Padding between two tokens adds nothing to their distance."""
        if attention_mask is None or attention_mask.ndim != 2:
            return self.positions.score_bias(queries[:, None] - keys)  # (heads, queries, keys)
        counts = attention_mask.long().cumsum(1)
        last = counts.shape[1] - 1  # a static cache has more keys than there are tokens yet
        distances = counts[:, queries, None] - counts[:, None, keys.clamp(max=last)]  # (batch, queries, keys)
        bias = self.positions.score_bias(distances.flatten(0, 1))
        return bias.unflatten(-2, distances.shape[:2]).movedim(-3, 0)

    def run_blocks(
        self,
        x: Tensor,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        types: Tensor | None = None,
        source: Source | None = None,
        cache: Cache | None = None,
        wanted: Wanted = NOTHING_MORE,
        tokens: Tensor | None = None,
    ) -> BackboneOutput:
        past = 0 if cache is None else cache.get_seq_length()
        layout = find_layout(x, attention_mask, position_ids, past)._replace(tokens=tokens)
        mask = self.make_mask(x, attention_mask, cache, past)
        rotate = self.positions.rotation(layout.positions)

        x = self.enter(x, layout, types)
        states = []
        traces = []
        for layer in self.layers:
            if wanted.states:
                states.append(x)
            x, trace = layer(x, layout, mask, rotate, source, cache=cache, want_weights=wanted.weights)
            traces.append(trace)
        if self.final_norm is not None:
            x = self.final_norm(x, layout)

        aux_losses = [trace.aux_loss for trace in traces if trace.aux_loss is not None]
        shows_source = wanted.weights and source is not None
        return BackboneOutput(
            last_hidden_state=x,
            hidden_states=(*states, x) if wanted.states else None,
            attentions=tuple(trace.weights for trace in traces) if wanted.weights else None,
            cross_attentions=tuple(trace.cross_weights for trace in traces) if shows_source else None,
            aux_loss=torch.stack(aux_losses).mean() if aux_losses and self.training else None,
            **cache_argument(cache),
        )

    def read_again(
        self,
        x: Tensor,
        attention_mask: Tensor | None,
        history: History,
        wanted: Wanted,
        source: Source | None = None,
        tokens: Tensor | None = None,
    ) -> BackboneOutput:
        """With no keys and values to keep, run the whole text so far, and return the vectors of the new tokens."""
        so_far = history.extend(x, tokens)
        whole = self.run_blocks(so_far, attention_mask, source=source, wanted=wanted, tokens=history.tokens)
        whole.last_hidden_state = whole.last_hidden_state[:, -x.shape[1] :]
        return BackboneOutput(**whole, **cache_argument(history))
