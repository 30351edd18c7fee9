"""The third assignment's solution: a GPT that is a Hugging Face model, with its cache and its training loop."""

import math
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from transformers import DynamicCache, GenerationMixin, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutputWithPast


def cache_name() -> str:
    return "cache" if "cache" in CausalLMOutputWithPast.__dataclass_fields__ else "past_key_values"


class RMSNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        mean_square = (x * x).mean(dim=-1, keepdim=True)
        return self.weight * x / torch.sqrt(mean_square + 1e-6)


class GatedMLP(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(nn.functional.silu(self.gate(x)) * self.up(x))


def split_heads(x: Tensor, heads: int) -> Tensor:
    batch, time, width = x.shape
    return x.reshape(batch, time, heads, width // heads).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    batch, heads, time, head_width = x.shape
    return x.transpose(1, 2).reshape(batch, time, heads * head_width)


def rotate(x: Tensor, start: int) -> Tensor:
    time, head_width = x.shape[-2:]
    positions = torch.arange(start, start + time, device=x.device)
    speeds = 10_000 ** (-torch.arange(0, head_width, 2, device=x.device) / head_width)
    angles = positions[:, None] * speeds  # (time, head_width / 2)
    a, b = x.chunk(2, dim=-1)
    turned_a = a * angles.cos() - b * angles.sin()
    turned_b = a * angles.sin() + b * angles.cos()
    return torch.cat([turned_a, turned_b], dim=-1)


def allowed_places(attention_mask: Tensor, new: int) -> Tensor:
    total = attention_mask.shape[1]
    keys = torch.arange(total, device=attention_mask.device)
    queries = keys[total - new :, None]
    real = attention_mask[:, None, None, :] == 1
    return ((keys <= queries) & real) | (keys == queries)


def grouped_attention(queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor) -> Tensor:
    group = queries.shape[1] // keys.shape[1]
    keys = keys.repeat_interleave(group, dim=1)
    values = values.repeat_interleave(group, dim=1)
    scores = queries @ keys.mT / math.sqrt(queries.shape[-1])
    weights = scores.masked_fill(~allowed, -math.inf).softmax(dim=-1)
    return weights @ values


class KeyValueCache:
    def __init__(self) -> None:
        self.layers: dict[int, tuple[Tensor, Tensor]] = {}

    def update(self, keys: Tensor, values: Tensor, layer: int) -> tuple[Tensor, Tensor]:
        if layer in self.layers:
            old_keys, old_values = self.layers[layer]
            keys = torch.cat([old_keys, keys], dim=2)
            values = torch.cat([old_values, values], dim=2)
        self.layers[layer] = (keys, values)
        return keys, values

    def get_seq_length(self) -> int:
        if 0 not in self.layers:
            return 0
        keys, _ = self.layers[0]
        return keys.shape[2]


class SelfAttention(nn.Module):
    def __init__(self, config: Any, layer: int) -> None:
        super().__init__()
        self.layer = layer
        self.heads = config.num_attention_heads
        self.shared_heads = config.num_key_value_heads
        width = config.hidden_size
        shared_width = width // self.heads * self.shared_heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, shared_width, bias=False)
        self.value = nn.Linear(width, shared_width, bias=False)
        self.output = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor, start: int, allowed: Tensor, cache: Any) -> Tensor:
        queries = rotate(split_heads(self.query(x), self.heads), start)
        keys = rotate(split_heads(self.key(x), self.shared_heads), start)
        values = split_heads(self.value(x), self.shared_heads)
        if cache is not None:
            keys, values = cache.update(keys, values, self.layer)
        return self.output(join_heads(grouped_attention(queries, keys, values, allowed)))


class DecoderBlock(nn.Module):
    def __init__(self, config: Any, layer: int) -> None:
        super().__init__()
        self.attention_norm = RMSNorm(config.hidden_size)
        self.attention = SelfAttention(config, layer)
        self.mlp_norm = RMSNorm(config.hidden_size)
        self.mlp = GatedMLP(config.hidden_size, config.intermediate_size)

    def forward(self, x: Tensor, start: int, allowed: Tensor, cache: Any) -> Tensor:
        x = x + self.attention(self.attention_norm(x), start, allowed, cache)
        return x + self.mlp(self.mlp_norm(x))


def shifted_loss(logits: Tensor, labels: Tensor) -> Tensor:
    predictions = logits[:, :-1].flatten(0, 1)
    targets = labels[:, 1:].flatten()
    return nn.functional.cross_entropy(predictions, targets, ignore_index=-100)


class MyGPTConfig(PreTrainedConfig):
    model_type = "my-gpt"

    def __init__(
        self,
        vocab_size: int = 2048,
        hidden_size: int = 128,
        intermediate_size: int = 256,
        num_hidden_layers: int = 3,
        num_attention_heads: int = 4,
        num_key_value_heads: int = 2,
        max_position_embeddings: int = 64,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.hidden_size = hidden_size
        self.intermediate_size = intermediate_size
        self.num_hidden_layers = num_hidden_layers
        self.num_attention_heads = num_attention_heads
        self.num_key_value_heads = num_key_value_heads
        self.max_position_embeddings = max_position_embeddings


class MyGPTForCausalLM(PreTrainedModel, GenerationMixin):
    config_class = MyGPTConfig

    def __init__(self, config: MyGPTConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.blocks = nn.ModuleList(DecoderBlock(config, layer) for layer in range(config.num_hidden_layers))
        self.norm = RMSNorm(config.hidden_size)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size, bias=False)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        use_cache: bool = False,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        cache = kwargs.get(cache_name())
        if cache is None and use_cache:
            cache = DynamicCache()
        start = 0 if cache is None else cache.get_seq_length()
        batch, new = input_ids.shape
        if attention_mask is None:
            attention_mask = input_ids.new_ones(batch, start + new)
        allowed = allowed_places(attention_mask, new)

        x = self.embed_tokens(input_ids)
        for block in self.blocks:
            x = block(x, start, allowed, cache)
        logits = self.lm_head(self.norm(x))
        loss = None if labels is None else shifted_loss(logits, labels)
        return CausalLMOutputWithPast(loss=loss, logits=logits, **{cache_name(): cache})


def greedy_with_cache(model: nn.Module, prompt: list[int], count: int) -> list[int]:
    cache = KeyValueCache()
    unread = prompt
    written = []
    with torch.no_grad():
        for _ in range(count):
            logits = model(torch.tensor([unread]), **{cache_name(): cache}).logits
            token = int(logits[0, -1].argmax())
            written.append(token)
            unread = [token]
    return written


def pack_rows(documents: list[list[int]], length: int) -> Tensor:
    stream = [token for document in documents for token in document]
    rows = len(stream) // length
    return torch.tensor(stream[: rows * length]).reshape(rows, length)


def decay_groups(model: nn.Module, weight_decay: float) -> list[dict]:
    matrices = [weight for weight in model.parameters() if weight.ndim >= 2]
    vectors = [weight for weight in model.parameters() if weight.ndim < 2]
    return [{"params": matrices, "weight_decay": weight_decay}, {"params": vectors, "weight_decay": 0.0}]


def train_gpt(model: nn.Module, batches: list[Tensor], peak: float, accelerator: Accelerator) -> list[float]:
    def share_of_peak(step: int) -> float:
        return min(10 * (step + 1), 2 * (len(batches) - step), len(batches)) / len(batches)

    optimizer = torch.optim.AdamW(decay_groups(model, 0.1), lr=peak)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share_of_peak)
    model, optimizer, schedule = accelerator.prepare(model, optimizer, schedule)
    model.train()
    losses = []
    for batch in batches:
        batch = batch.to(accelerator.device)
        loss = model(batch, labels=batch).loss
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    model.eval()
    return losses
