"""The recurrent network, which learns the next token while carrying its state along the text."""

from transformers import PreTrainedConfig

from ..models import RNNConfig
from ..models.cells import CELLS
from ..training.objectives import TruncatedBackpropagation
from .fitting import Appetite
from .record import QUICK_STEPS, NeuralFamily, Preset


class RNN(NeuralFamily):
    config_class = RNNConfig
    objective = TruncatedBackpropagation
    appetite = Appetite(most_steps=3000, dropout=0.25, dropout_from=5, restrains_embeddings=False)
    optional_settings = {"zero_init", "bptt_windows", "softmax_samples"}
    width_dependents = ("embedding_size",)
    batches_depend_on_processes = True  # each process carries the state of its own rows
    presets = {
        "tiny": Preset(
            model={"num_hidden_layers": 1, "hidden_size": 96, "embedding_size": 96},
            training={
                "batch_size": 32,
                "sequence_length": 32,
                "learning_rate": 0.02,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=1024,
            steps=400,
            adamw_rate=0.015,
            worth_it_from=0,
        ),
        "mini": Preset(
            model={"num_hidden_layers": 1, "hidden_size": 192, "embedding_size": 192},
            training={
                **QUICK_STEPS,
                "softmax_samples": 256,
                "batch_size": 24,
                "sequence_length": 64,
                "bptt_windows": 2,
                "learning_rate": 0.02,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
                "evaluations": 4,
                "eval_batches": 4,
            },
            bpe_size=2048,
            bpe_size_for_a_long_text=8192,
            steps=1500,
            adamw_rate=0.015,
            worth_it_from=2e12,
            needs_bytes=1e5,
        ),
        "small": Preset(
            model={"num_hidden_layers": 1, "hidden_size": 320, "embedding_size": 192},
            training={
                **QUICK_STEPS,
                "batch_size": 24,
                "sequence_length": 64,
                "bptt_windows": 3,
                "learning_rate": 0.02,
                "head_rate": 0.6,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
            },
            bpe_size_for_a_long_text=8192,
            steps=2000,
            adamw_rate=0.015,
            worth_it_from=2e13,
            needs_bytes=5e5,
        ),
        "base": Preset(
            model={"num_hidden_layers": 2, "hidden_size": 512, "embedding_size": 256},
            training={
                "batch_size": 64,
                "sequence_length": 32,
                "learning_rate": 0.02,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
            },
            bpe_size=8192,
            steps=5000,
            adamw_rate=0.015,
            worth_it_from=3e14,
            needs_bytes=5e6,
        ),
        "large": Preset(
            model={"num_hidden_layers": 2, "hidden_size": 1024, "embedding_size": 512, "dropout": 0.1},
            training={
                "batch_size": 128,
                "sequence_length": 32,
                "learning_rate": 0.02,
                "head_rate": 1.0,
                "weight_decay": 0.02,
                "max_grad_norm": 1.0,
            },
            bpe_size=16_384,
            steps=10_000,
            adamw_rate=0.015,
            worth_it_from=5e15,
            needs_bytes=3e7,
        ),
    }

    def flops_per_token(self, config: PreTrainedConfig, inner_weights: int, context: int) -> int:
        """The context does not count: the state sums it up."""
        return 2 * (inner_weights + config.vocab_size * config.embedding_size)

    def activations_per_token(self, config: PreTrainedConfig) -> int:
        return recurrent_activations(config)


def recurrent_activations(config: PreTrainedConfig) -> int:
    """For each token, each layer keeps its gates and three more vectors."""
    gates = getattr(CELLS.get(config.cell), "gates", 4)  # of a user's cell, assume that it is like an LSTM
    return config.num_hidden_layers * config.hidden_size * (gates + 3) + 3 * config.embedding_size
