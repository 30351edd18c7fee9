"""The causal Transformer, which learns to predict each token from those before it."""

from dataclasses import replace

from ..formats.architectures import ARCHITECTURES
from ..models import CausalConfig
from ..training.objectives import NextToken
from .fitting import Appetite
from .record import QUICK_STEPS, Preset
from .speedrun import speedrun_presets
from .transformer import TransformerFamily


class Causal(TransformerFamily):
    config_class = CausalConfig
    objective = NextToken
    appetite = Appetite(most_steps=3000)
    optional_settings = TransformerFamily.optional_settings | {"label_smoothing", "softmax_samples", "table_rate"}
    pair_values = {"max_position_embeddings": 256, "batch_size": 64, "label_smoothing": 0.1}
    presets = {
        # In a run of seconds, a narrow gated MLP and one key-value head for all queries learn the most for their
        # cost, and more validations would take a fair part of the time.
        "tiny": Preset(
            model={
                "num_hidden_layers": 2,
                "hidden_size": 64,
                "num_attention_heads": 2,
                "num_key_value_heads": 1,
                "max_position_embeddings": 64,
                "intermediate_size": 96,
                "hidden_act": "silu",
                "gated_mlp": True,
                "rope_theta": 20,
            },
            training={
                "batch_size": 16,
                "learning_rate": 0.055,
                "embedding_rate": 3,
                "head_rate": 0.4,
                "momentum": 0.85,
                "adam_beta1": 0.7,
                "cooldown": 0.45,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=1024,
            steps=250,
            worth_it_from=0,
        ),
        "mini": Preset(
            model={
                "num_hidden_layers": 3,
                "hidden_size": 128,
                "num_attention_heads": 4,
                "num_key_value_heads": 1,
                "max_position_embeddings": 64,
                "intermediate_size": 192,
                "hidden_act": "silu",
                "gated_mlp": True,
                "rope_theta": 100,
            },
            training={
                "batch_size": 16,
                "learning_rate": 0.03,
                "weight_decay": 0.03,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=2048,
            steps=1500,
            worth_it_from=2e12,
            needs_bytes=1e5,
        ),
        "small": Preset(
            model={
                "num_hidden_layers": 3,
                "hidden_size": 128,
                "num_attention_heads": 2,
                "max_position_embeddings": 128,
                "rope_theta": 1000,
            },
            training={**QUICK_STEPS, "batch_size": 16, "weight_decay": 0.03},
            bpe_size_for_a_long_text=8192,
            steps=2000,
            worth_it_from=6e12,
            needs_bytes=5e5,
        ),
        "base": Preset(
            model={
                "num_hidden_layers": 4,
                "hidden_size": 256,
                "num_attention_heads": 4,
                "max_position_embeddings": 256,
            },
            training={
                "batch_size": 16,
                "learning_rate": 0.015,
                "momentum": 0.95,
                "weight_decay": 0.05,
                "max_grad_norm": 1.0,
                "warmup_steps": 50,
            },
            bpe_size=8192,
            steps=5000,
            worth_it_from=3e14,
            needs_bytes=5e6,
        ),
        "large": Preset(
            model={
                "num_hidden_layers": 6,
                "hidden_size": 384,
                "num_attention_heads": 6,
                "max_position_embeddings": 256,
            },
            training={
                "batch_size": 64,
                "learning_rate": 0.015,
                "momentum": 0.95,
                "weight_decay": 0.05,
                "max_grad_norm": 1.0,
                "warmup_steps": 50,
            },
            bpe_size=16_384,
            steps=5000,
            worth_it_from=5e15,
            needs_bytes=3e7,
        ),
        "gpt2": Preset(
            model={
                "num_hidden_layers": 12,
                "hidden_size": 768,
                "num_attention_heads": 12,
                "max_position_embeddings": 1024,
            },
            training={
                "batch_size": 64,
                "learning_rate": 0.015,
                "momentum": 0.95,
                "weight_decay": 0.05,
                "max_grad_norm": 1.0,
                "warmup_steps": 50,
            },
            bpe_size=50_304,
            steps=20_000,
            worth_it_from=2e17,
            needs_bytes=5e8,
        ),
        # "small", with the settings that export to Llama.
        "llama": Preset(
            model={
                "num_hidden_layers": 3,
                "hidden_size": 128,
                "num_attention_heads": 2,
                "max_position_embeddings": 128,
                "intermediate_size": 352,
                "hidden_act": "silu",
                "gated_mlp": True,
                "qk_norm": False,
                "rope_theta": 1000,
            },
            training={**QUICK_STEPS, "batch_size": 16, "weight_decay": 0.03},
            steps=2000,
        ),
    }
    # "gpt2" has the width and the depth of GPT-2, with our parts: 162 million parameters. This is GPT-2 itself.
    presets["gpt2-124m"] = replace(
        presets["gpt2"],
        model=presets["gpt2"].model
        | ARCHITECTURES["gpt2"].fixed
        | {"hidden_act": "gelu_new", "tie_word_embeddings": True},
        bpe_size=50_257,
        worth_it_from=None,
    )
    presets |= speedrun_presets(presets)
