"""The masked Transformer, which learns to predict hidden tokens from all the others."""

from ..models import MaskedConfig
from ..training.objectives import MaskedToken
from .fitting import Appetite
from .record import Preset
from .transformer import TransformerFamily


class Masked(TransformerFamily):
    config_class = MaskedConfig
    head = "AutoModelForMaskedLM"
    objective = MaskedToken
    sees_both_sides = True
    appetite = Appetite(most_steps=3000, passes_to_a_reading=3)
    optional_settings = TransformerFamily.optional_settings | {"mask_probability", "whole_word_masking"}
    presets = {
        # Hiding 40% of the tokens, as all of these do, learns far sooner than BERT's 15%.
        "tiny": Preset(
            model={
                "num_hidden_layers": 2,
                "hidden_size": 64,
                "num_attention_heads": 2,
                "max_position_embeddings": 64,
                "rope_theta": 100,
            },
            training={
                "batch_size": 16,
                "mask_probability": 0.4,
                "learning_rate": 0.04,
                "embedding_rate": 3,
                "head_rate": 0.25,
                "momentum": 0.85,
                "cooldown": 0.45,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=1024,
            steps=400,
            worth_it_from=0,
        ),
        "mini": Preset(
            model={
                "num_hidden_layers": 2,
                "hidden_size": 128,
                "num_attention_heads": 2,
                "max_position_embeddings": 64,
                "rope_theta": 100,
            },
            training={
                "batch_size": 16,
                "mask_probability": 0.4,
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
            training={"batch_size": 16, "mask_probability": 0.4, "weight_decay": 0.03},
            steps=2000,
            worth_it_from=2e13,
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
                "mask_probability": 0.4,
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
                "mask_probability": 0.4,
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
                "mask_probability": 0.4,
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
    }
