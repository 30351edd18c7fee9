"""The third assignment's steps, and their usual mistakes."""

import random
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache

from ...language import Message
from ..exercise import Arguments, Function, Observations, exercise, random_tensor
from . import gpt
from .given import CachingModel, NotingAccelerator, TableModel, weight_shapes, with_test_weights
from .gpt import cache_name

SIZES = {"hidden_size": 4, "intermediate_size": 3, "num_attention_heads": 2, "num_key_value_heads": 1}
SCRAMBLED = Message(
    "A reshape alone mixes the tokens with the heads. Their two axes must be swapped, with transpose(1, 2)."
)
NO_BIAS = Message("These layers have no bias: pass bias=False.")

WEIGHTS = Message(
    "The weights must have the names and the shapes that the statement gives, and there must be no others."
)


def _ids(rng: random.Random, rows: int, length: int) -> Tensor:
    return torch.tensor([rng.choices(range(3), k=length) for _ in range(rows)])


def try_layer(Layer: Function, sizes: list, x: Tensor) -> Observations:
    layer = Layer(*sizes)
    yield "weights", weight_shapes(layer)
    yield "all ones at first", [name for name, weight in layer.named_parameters() if (weight == 1).all()]
    output = with_test_weights(layer)(x.requires_grad_())
    yield "output", output
    yield "gradient", torch.autograd.grad(output.sum(), x)


step = exercise(
    lambda rng, size: ([3], random_tensor(rng, 1 + size // 4, size, 3)),
    trial=try_layer,
    ready_made=["rms_norm"],
    cases_of_each_size=5,
)(gpt.RMSNorm)
step.hints["weights"] = WEIGHTS
step.slip("A plain tensor is neither trained nor saved. Wrap it in nn.Parameter.", "nn.Parameter(", "(")
step.slip(
    "You pooled all the tokens, so each would learn of the later ones. Use dim=-1, keepdim=True.",
    "dim=-1, keepdim=True",
    "",
)
step.slip("Divide by the root of the mean of the squares, and not of their sum.", ".mean(", ".sum(")
step.edge_case("A vector of zeros gives 0 / 0. Add 1e-6 inside the square root.", [2], torch.zeros(1, 1, 2))

step = exercise(lambda rng, size: ([2, 3], random_tensor(rng, 1, size, 2)), trial=try_layer, cases_of_each_size=5)(
    gpt.GatedMLP
)
step.hints["weights"] = WEIGHTS
step.slip(NO_BIAS, ", bias=False", "")
step.slip(
    "SiLU applies to the gate alone, before the product.", "self.gate(x)) * self.up(x)", "self.gate(x) * self.up(x))"
)
step.slip(
    "It is `gate` that goes through SiLU, and not `up`.", "self.gate(x)) * self.up(x)", "self.up(x)) * self.gate(x)"
)

step = exercise(lambda rng, size: (random_tensor(rng, 1 + size // 4, size + 1, 4), 2), differentiable=True)(
    gpt.split_heads
)
step.slip(SCRAMBLED, "time, heads, width // heads).transpose(1, 2)", "heads, time, width // heads)")
step.slip(SCRAMBLED, ".transpose(1, 2)", "")

step = exercise(lambda rng, size: (random_tensor(rng, 1 + size // 4, 2, size + 1, 2),), differentiable=True)(
    gpt.join_heads
)
step.slip(SCRAMBLED, ".transpose(1, 2)", "")
step.slip(
    "After a transpose, view refuses, as the numbers are no longer in order in memory. reshape copies them.",
    ".reshape(",
    ".view(",
)

step = exercise(
    lambda rng, size: (random_tensor(rng, 1 + size // 2, 4), rng.randint(0, 3)), batched=True, differentiable=True
)(gpt.rotate)
step.slip(
    "Your positions start at 0. With a cache, the first token of x is at the position `start`.",
    "start, start + time",
    "time",
)
step.slip(
    "The exponent is 2i / width, where i numbers the pairs. You have half of that.",
    "/ head_width)",
    "/ head_width / 2)",
)
step.slip(
    "You turn clockwise. The minus sign belongs in the first coordinate.", "positions[:, None]", "-positions[:, None]"
)


def _padding_and_new(rng: random.Random, size: int) -> Arguments:
    total = 2 + size // 2
    padding = rng.randrange(total) if size > 2 else 0
    rows = [[0] * padding + [1] * (total - padding), [1] * total]
    return torch.tensor(rows[: 1 + size // 4]), total if size == 1 else rng.randint(1, total)


step = exercise(_padding_and_new)(gpt.allowed_places)
step.slip(
    "The queries are the last `new` tokens, and not the first. This mask is right only with an empty cache.",
    "total - new :",
    ":new",
)
step.slip(
    "A token of padding is left with nothing to look at, and its softmax would be NaN. Let each token see itself.",
    " | (keys == queries)",
    "",
)
step.slip("The padding is visible. No other token may look where attention_mask is 0.", "== 1", ">= 0")


def _heads(rng: random.Random, size: int) -> Arguments:
    heads, shared = [(1, 1), (2, 1), (4, 2)][(size - 1) // 2]
    new = rng.randint(1, 2)
    keys, values = random_tensor(rng, 2, 1, shared, 2, 2)
    return random_tensor(rng, 1, heads, new, 2), keys, values, gpt.allowed_places(torch.ones(1, 2), new)


step = exercise(_heads, differentiable=True, ready_made=["scaled_dot_product_attention"])(gpt.grouped_attention)
step.slip(
    "Neighbouring heads share their keys: 0, 0, 1, 1. `repeat` gives 0, 1, 0, 1, and repeat_interleave "
    "the right order.",
    "repeat_interleave(group, dim=1)",
    "repeat(1, group, 1, 1)",
)
step.slip("Divide by the square root of the vectors' width, queries.shape[-1].", " / math.sqrt(queries.shape[-1])", "")
step.slip("A score of 0 still gets a weight, since exp(0) = 1. A hidden score must be -math.inf.", "-math.inf", "0")


def try_cache(KeyValueCache: Function, pieces: list) -> Observations:
    cache = KeyValueCache()
    for number, keys in enumerate(pieces, 1):
        yield f"length before {number}", cache.get_seq_length()
        yield f"layer 0, update {number}", cache.update(keys, -keys, 0)
        yield f"layer 1, update {number}", cache.update(2 * keys, keys, 1)
    yield "length of another cache", KeyValueCache().get_seq_length()


def _pieces(rng: random.Random, size: int) -> Arguments:
    return ([random_tensor(rng, 1, 1, rng.randint(1, 3), 1) for _ in range(2 + size // 3)],)


step = exercise(_pieces, trial=try_cache, cases_of_each_size=5)(gpt.KeyValueCache)
step.slip("The tensors are (batch, heads, time, head_width), so they grow along dim=2.", "dim=2", "dim=1")
step.slip("The new keys come after the old ones.", "[old_keys, keys]", "[keys, old_keys]")
step.slip(
    "Each layer has its own keys and values. Keep them apart.",
    "        if layer in",
    "        layer = 0\n        if layer in",
)


def try_part(Part: Function, sizes: dict, x: Tensor) -> Observations:
    part = Part(SimpleNamespace(**sizes), 1)
    yield "weights", weight_shapes(part)
    time = x.shape[1]
    allowed = torch.ones(1, 1, time, time).tril().bool()
    output = with_test_weights(part)(x.requires_grad_(), 0, allowed, None)
    yield "no cache", output
    yield "gradient", torch.autograd.grad(output.sum(), x)
    cache = DynamicCache()
    part(x[:, :-1], 0, allowed[:, :, :-1, :-1], cache)
    yield "tokens cached for the layers 0 and 1", [cache.get_seq_length(layer) for layer in range(2)]
    yield "last token, with a cache", part(x[:, -1:], time - 1, allowed[:, :, -1:], cache)
    yield "cached keys", cache.layers[1].keys


def _vectors(rng: random.Random, size: int) -> Arguments:
    return SIZES, random_tensor(rng, 1 + size // 5, 2 + size // 3, 4) + 0.25


step = exercise(_vectors, trial=try_part, cases_of_each_size=2)(gpt.SelfAttention)
step.slip(NO_BIAS, ", bias=False", "")
step.slip(
    "RoPE turns the queries and the keys, but not the values.",
    "split_heads(self.value(x), self.shared_heads)",
    "rotate(split_heads(self.value(x), self.shared_heads), start)",
)
step.slip("With a cache, the new tokens are not at position 0. Pass `start` on to rotate.", ", start)", ", 0)")
step.slip(
    "cache.update returns all the keys and values, old and new. Attend to those.",
    "keys, values = cache.update",
    "cache.update",
)
step.slip(
    "An empty cache counts as false, so it is never filled. Test `cache is not None`.", "cache is not None", "cache"
)
step.slip(
    "Each layer has its own place in the cache. Pass this one's number to cache.update.",
    "values, self.layer",
    "values, 0",
)
step.hints["weights"] = WEIGHTS
step.hints["last token, with a cache"] = Message(
    "It is right with no cache. Turn the new keys first, from `start`, and only then add them to the cache."
)
step.slip("The heads are joined, but the layer `output` must still mix them.", "return self.output(", "return (")

step = exercise(_vectors, trial=try_part, cases_of_each_size=2)(gpt.DecoderBlock)
step.slip("The residual connections are missing: each layer's output is added to x.", "x + self", "self")
step.slip("Each half of the block has a norm of its own.", "self.mlp(self.mlp_norm", "self.mlp(self.attention_norm")
step.slip("Pass the block's number on to the attention.", "(config, layer)", "(config, 0)")
step.hints["weights"] = WEIGHTS
step.slip("Pass the cache on to the attention.", "allowed, cache)", "allowed, None)")


def _logits_and_labels(rng: random.Random, size: int) -> Arguments:
    labels = _ids(rng, 1 + size // 3, 2 + size // 2)
    if size > 3:
        labels[0, -1] = -100
    return random_tensor(rng, *labels.shape, 3), labels


step = exercise(_logits_and_labels, differentiable=True)(gpt.shifted_loss)
step.slip("The logits at a position predict the next label, and not their own.", "labels[:, 1:]", "labels[:, :-1]")
step.slip(
    "Nothing is shifted. Drop the last logits and the first label, so that each position predicts the next.",
    "(predictions, targets,",
    "(logits.flatten(0, 1), labels.flatten(),",
)
step.slip("cross_entropy takes logits, and does the softmax itself.", "(predictions, t", "(predictions.softmax(-1), t")
step.slip(
    "The mean is over the labels that count. Those of -100 are not among them.",
    "ignore_index=-100)",
    'reduction="none").mean()',
)


def try_config(MyGPTConfig: Any, sizes: dict) -> Observations:
    config = MyGPTConfig(**sizes, eos_token_id=3)
    again = MyGPTConfig.from_dict(config.to_dict())
    yield "sizes", {name: getattr(again, name, None) for name in sizes}
    yield "eos_token_id", getattr(again, "eos_token_id", None)


def _sizes(rng: random.Random, size: int) -> Arguments:
    names = [*SIZES, "vocab_size", "num_hidden_layers", "max_position_embeddings"]
    return (dict(zip(names, rng.sample(range(1, 20), k=len(names)), strict=True)),)


step = exercise(_sizes, trial=try_config, cases_of_each_size=1)(gpt.MyGPTConfig)
step.slip(
    "The other settings, such as eos_token_id, are lost. Pass **kwargs on to super().__init__.",
    "__init__(**kwargs)",
    "__init__()",
)
step.slip(
    "Each size must become an attribute of the same name.",
    "self.max_position_embeddings = max_position_embeddings",
    "pass",
)


def try_gpt(MyGPTForCausalLM: Any, sizes: dict, ids: Tensor) -> Observations:
    model = MyGPTForCausalLM(MyGPTForCausalLM.config_class(**sizes, vocab_size=3, num_hidden_layers=2))
    yield (
        "weights outside the blocks",
        {name: shape for name, shape in weight_shapes(model).items() if name[:7] != "blocks."},
    )
    yield "blocks that hold weights", sorted({name[:8] for name in weight_shapes(model) if name[:7] == "blocks."})
    yield "small first weights", bool(model.embed_tokens.weight.abs().max() < 0.2)
    yield "logits", with_test_weights(model)(ids).logits
    yield "loss", model(ids, labels=ids).loss
    yield "padded", model(ids, attention_mask=torch.ones_like(ids).index_fill(1, torch.tensor(0), 0)).logits[:, -1]
    cache = model(ids[:, :-2], use_cache=True)[cache_name()]
    yield "cache length", cache.get_seq_length()
    yield "two more tokens, with a cache", model(ids[:, -2:], use_cache=True, **{cache_name(): cache}).logits


step = exercise(
    lambda rng, size: (SIZES, _ids(rng, 1 + size // 4, 3 + size // 2)), trial=try_gpt, cases_of_each_size=1
)(gpt.MyGPTForCausalLM)
step.slip("End __init__ with self.post_init(), which draws the first weights.", "self.post_init()", "pass")
step.slip(
    "A cache that is given must be kept. Make a new one only if there is none.",
    "cache is None and use_cache",
    "use_cache",
)
step.slip("The mask that you make must cover the cached tokens too: start + new of them.", "start + new", "new")
step.hints["weights outside the blocks"] = WEIGHTS
step.hints["blocks that hold weights"] = Message(
    "PyTorch does not see the modules in a plain list. Put them in an nn.ModuleList."
)
step.slip("The last norm is missing, between the blocks and lm_head.", "self.norm(x)", "x")
step.slip("The attention_mask that was given is not used.", "if attention_mask is None", "if True")
step.slip(
    "Each block needs its own number, or they all write in one place of the cache.",
    "DecoderBlock(config, layer)",
    "DecoderBlock(config, 0)",
)
step.slip(
    "Read the cache's length once, before the blocks. It grows as soon as the first has run.",
    "block(x, start,",
    "block(x, 0 if cache is None else cache.get_seq_length(),",
)


def try_greedy(greedy_with_cache: Function, table: Tensor, prompt: list, count: int) -> Observations:
    model = CachingModel(table)
    yield "result", greedy_with_cache(model, prompt, count)
    yield "calls", model.calls[:count]


def _table_and_prompt(rng: random.Random, size: int) -> Arguments:
    return torch.eye(3)[rng.sample(range(3), k=3)], rng.choices(range(3), k=2), size + 1


step = exercise(_table_and_prompt, trial=try_greedy, cases_of_each_size=5)(gpt.greedy_with_cache)
step.slip(
    "The cache holds the earlier tokens already. After the prompt, give the model only the new one.",
    "unread = [token]",
    "unread = prompt + written",
)
step.slip("Return only the new ids, without the prompt.", "return written", "return prompt + written")
step.slip("Make the cache once, before the loop.", "cache_name(): cache}", "cache_name(): KeyValueCache()}")
step.slip(
    "Without torch.no_grad(), every step is kept in memory for a gradient that nobody will ask for.",
    "no_grad",
    "enable_grad",
)


def _documents(rng: random.Random, size: int) -> Arguments:
    return [rng.choices(range(9), k=rng.randint(2, 4)) for _ in range(size + 1)], rng.randint(2, 4)


step = exercise(_documents)(gpt.pack_rows)
step.slip(
    "The last row would be too short. Leave out the ids that do not fill one.", "stream[: rows * length]", "stream"
)
step.slip(
    "Ids are whole numbers. torch.Tensor(...) makes floats: write torch.tensor(...).", "torch.tensor", "torch.Tensor"
)
step.slip("Rows and columns are swapped: each row has `length` ids.", "(rows, length)", "(length, rows)")


def try_groups(decay_groups: Function, weight_decay: float) -> Observations:
    model = nn.Sequential(nn.Embedding(3, 2), nn.LayerNorm(2), nn.Linear(2, 3))
    names = {weight: name for name, weight in model.named_parameters()}
    groups = torch.optim.AdamW(decay_groups(model, weight_decay)).param_groups
    yield "decay", {names[weight]: float(group["weight_decay"]) for group in groups for weight in group["params"]}


step = exercise(lambda rng, size: (size / 10,), trial=try_groups, cases_of_each_size=1)(gpt.decay_groups)
step.slip(
    "AdamW decays by 0.01 unless it is told otherwise. Give the second group a weight_decay of 0.",
    ', "weight_decay": 0.0',
    "",
)
step.slip("The vectors are in no group, so they would never be trained.", '"params": vectors', '"params": []')


def try_training(train_gpt: Function, table: Tensor, batches: list[Tensor]) -> Observations:
    accelerator = NotingAccelerator()
    model = TableModel(table)
    model.table.register_hook(lambda gradient: 5 * gradient)
    model.gain = nn.Parameter(torch.ones(1))  # a vector, which is for the second group
    losses = train_gpt(model, batches, 0.3, accelerator)
    yield "losses", losses
    yield "losses are tensors", any(isinstance(loss, Tensor) for loss in losses)
    yield "calls of accelerator.backward", accelerator.backward_calls
    optimizers = [each for each in accelerator.prepared if isinstance(each, torch.optim.Optimizer)]
    yield "model and optimiser prepared", model in accelerator.prepared and len(optimizers) == 1
    yield "decays", sorted(float(group["weight_decay"]) for group in optimizers[0].param_groups)
    yield "model.training", model.training


def _table_and_batches(rng: random.Random, size: int) -> Arguments:
    return random_tensor(rng, 3, 3), [_ids(rng, 1, 3) for _ in range([3, 4, 5, 6, 10, 20][size - 1])]


step = exercise(_table_and_batches, trial=try_training, cases_of_each_size=1)(gpt.train_gpt)
step.hints["losses"] = Message(
    "Print the rate at each step, and compare it with the formula. Step the optimiser first, and then the schedule."
)
step.slip("A loss that stays a tensor keeps its whole graph in memory. Keep loss.item().", "loss.item()", "loss")
step.slip(
    "LambdaLR multiplies the optimiser's rate by your function, so `peak` counts twice.",
    "return min(",
    "return peak * min(",
)
step.slip("The first step would have a rate of 0. The warm-up has s + 1.", "(step + 1)", "step")
step.slip("Every step trains on the first batch.", "batch.to(", "batches[0].to(")
step.slip("Pass the model and the optimiser through accelerator.prepare.", "accelerator.prepare(", "(")
step.slip(
    "Give AdamW your two groups, so that the vectors do not decay.",
    "decay_groups(model, 0.1)",
    "model.parameters(), weight_decay=0.1",
)
step.slip("The gradients pile up from step to step. Call optimizer.zero_grad().", "optimizer.zero_grad()", "pass")
step.slip("The rate never changes. Call the schedule's step() after the optimiser's.", "schedule.step()", "pass")
step.slip(
    "The gradient is not clipped. Do that between the backward pass and the step.",
    "parameters(), 1.0",
    "parameters(), math.inf",
)
step.slip(
    "Call accelerator.backward(loss), which also handles mixed precision and several processes.",
    "accelerator.backward(loss)",
    "loss.backward()",
)
step.slip("Leave the model in eval mode, ready to be used.", "model.eval()", "pass")
