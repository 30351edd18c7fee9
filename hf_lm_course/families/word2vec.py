"""Word2Vec. One process on a CPU trains it with a compiled kernel, `optimizer=sgd`, and anything else with AdamW."""

import torch
from accelerate import Accelerator
from transformers import PreTrainedConfig, PreTrainedModel

from ..common.errors import UserError
from ..machine.launch import process_count
from ..models import Word2VecConfig
from ..tokenization.ids import TokenStream
from ..training.budget import Budget
from ..training.learner import Learner
from ..training.objectives import ContextWords, Objective
from ..training.settings import Values
from .fitting import Appetite, word2vec_passes
from .record import NeuralFamily, Preset, Recipe


def preset_of_width(width: int) -> Preset:
    return Preset(
        model={"hidden_size": width},
        training={"optimizer": "sgd", "cooldown": 1.0, "evaluations": 0},
        epochs=5,
        adamw_rate=0.02,
    )


def suits_the_kernel(changes: Values) -> bool:
    return changes.get("optimizer", "sgd") == "sgd" and changes.get("negatives") != 0


class Word2Vec(NeuralFamily):
    config_class = Word2VecConfig
    default_tokenizer = "word"
    most_words = None
    appetite = Appetite(least_pair_count=0)  # it is meant for whole words
    sees_both_sides = True
    presets = {
        "tiny": preset_of_width(32),
        "mini": preset_of_width(64),
        "small": preset_of_width(100),
        "base": preset_of_width(200),
        "large": preset_of_width(300),
    }

    def head_for(self, config: PreTrainedConfig) -> str:
        """Only CBOW predicts a word from its context."""
        return "AutoModelForMaskedLM" if config.objective == "cbow" else "AutoModel"

    def best_device(self, changes: Values) -> str | None:
        return "cpu" if suits_the_kernel(changes) and process_count() == 1 else None

    def adapt(self, values: Values, changes: Values, alone_on_cpu: bool) -> Values:
        if changes.get("objective", "") is None:
            raise UserError("objective cannot be None. Use cbow or skipgram.")
        if alone_on_cpu and suits_the_kernel(changes):
            return values
        if changes.get("optimizer") == "sgd":
            raise UserError(
                "optimizer=sgd is Word2Vec's kernel: one process on a CPU, with negative sampling. Use adamw."
            )
        return values | {"optimizer": "adamw"}

    def initial_model(self, recipe: Recipe, stream: TokenStream) -> PreTrainedModel:
        config = recipe.config
        counts = stream.counts(config.vocab_size)
        counts[recipe.tokenizer.all_special_ids] = 0
        counts[counts < config.min_count] = 0
        if not counts.any():
            raise UserError(
                "No token occurs {min_count} times. Use more text, or --set min_count=1.", min_count=config.min_count
            )
        model = self.build(config)
        model.token_counts().copy_(torch.from_numpy(counts))
        return model

    def make_objective(self, recipe: Recipe, model: PreTrainedModel, stream: TokenStream, training: bool) -> Objective:
        seed = recipe.seed if training else 0
        return ContextWords(model.base_model, stream, recipe.tokenizer, recipe.settings, seed, training)

    def make_learner(
        self,
        recipe: Recipe,
        accelerator: Accelerator,
        model: PreTrainedModel,
        stream: TokenStream,
        valid: TokenStream | None,
    ) -> Learner:
        if recipe.settings.optimizer != "sgd":
            return super().make_learner(recipe, accelerator, model, stream, valid)
        from ..training.word2vec_kernel import KernelLearner  # importing Numba takes a while

        return KernelLearner(model, stream, recipe.settings, recipe.seed)

    def default_budget(self, recipe: Recipe, stream: TokenStream, steps_per_epoch: int) -> Budget:
        epochs = recipe.values["epochs"]
        if recipe.settings.optimizer == "sgd":
            epochs = max(epochs, word2vec_passes(len(stream)))
        return Budget(epochs=epochs)

    def flops_per_token(self, config: PreTrainedConfig, inner_weights: int, context: int) -> int:
        """One dot product for the word, and one for each rival: a few noise words, or the whole vocabulary."""
        candidates = config.negatives + 1 if config.negatives else config.vocab_size
        return 2 * config.hidden_size * candidates

    def activations_per_token(self, config: PreTrainedConfig) -> int:
        for_each_neighbour = config.hidden_size * (config.negatives + 2)
        if not config.negatives:
            for_each_neighbour += config.vocab_size
        return 2 * config.window * for_each_neighbour
