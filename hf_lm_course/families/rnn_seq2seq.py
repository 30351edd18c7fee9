"""The recurrent encoder-decoder, which learns to write a target for a source."""

from transformers import PreTrainedConfig

from ..models import RNNSeq2SeqConfig
from ..models.alignment import ALIGNMENTS
from .encoder_decoder import EncoderDecoderFamily
from .fitting import Appetite
from .record import Preset
from .rnn import recurrent_activations


class RNNSeq2Seq(EncoderDecoderFamily):
    config_class = RNNSeq2SeqConfig
    appetite = Appetite(dropout=0.25, dropout_from=5, restrains_embeddings=False)
    optional_settings = {"label_smoothing", "mask_probability"}
    width_dependents = ("embedding_size",)
    usual_variations = {"attention": list(ALIGNMENTS)}
    presets = {
        "tiny": Preset(
            model={
                "num_hidden_layers": 1,
                "hidden_size": 96,
                "embedding_size": 64,
                "max_position_embeddings": 128,
                "tie_word_embeddings": True,
            },
            training={
                "batch_size": 64,
                "learning_rate": 0.02,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=1024,
            steps=400,
            adamw_rate=0.01,
            worth_it_from=0,
        ),
        "mini": Preset(
            model={
                "num_hidden_layers": 1,
                "hidden_size": 192,
                "embedding_size": 96,
                "max_position_embeddings": 128,
                "tie_word_embeddings": True,
            },
            training={
                "batch_size": 64,
                "learning_rate": 0.015,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=2048,
            steps=1500,
            adamw_rate=0.007,
            worth_it_from=2e12,
            needs_bytes=1e5,
        ),
        "small": Preset(
            model={
                "num_hidden_layers": 1,
                "hidden_size": 256,
                "embedding_size": 128,
                "max_position_embeddings": 128,
                "tie_word_embeddings": True,
                "dropout": 0.1,
            },
            training={
                "batch_size": 96,
                "learning_rate": 0.015,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
            },
            steps=2000,
            adamw_rate=0.005,
            worth_it_from=2e13,
            needs_bytes=5e5,
        ),
        "base": Preset(
            model={
                "num_hidden_layers": 2,
                "hidden_size": 512,
                "embedding_size": 256,
                "max_position_embeddings": 256,
                "tie_word_embeddings": True,
                "dropout": 0.2,
            },
            training={
                "batch_size": 128,
                "learning_rate": 0.01,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
            },
            bpe_size=8192,
            steps=5000,
            worth_it_from=3e14,
            needs_bytes=5e6,
        ),
        "large": Preset(
            model={
                "num_hidden_layers": 2,
                "hidden_size": 1024,
                "embedding_size": 512,
                "max_position_embeddings": 256,
                "tie_word_embeddings": True,
                "dropout": 0.2,
            },
            training={
                "batch_size": 128,
                "learning_rate": 0.01,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
            },
            bpe_size=16_384,
            steps=20_000,
            worth_it_from=5e15,
            needs_bytes=3e7,
        ),
    }

    def flops_per_token(self, config: PreTrainedConfig, inner_weights: int, context: int) -> int:
        """For a source and a target of `context` tokens each. A token meets the weights of only one side."""
        attention = 0 if config.attention == "none" else 4 * config.hidden_size * context
        return (2 * (inner_weights + config.vocab_size * config.embedding_size) + attention) // 2

    def activations_per_token(self, config: PreTrainedConfig) -> int:
        """For a token of the source and one of the target. Additive attention keeps a vector for each pair of them."""
        in_attention = 2 * config.embedding_size if config.attention == "additive" else 2
        return 2 * recurrent_activations(config) + in_attention * config.max_position_embeddings
