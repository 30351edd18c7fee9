"""`train --from`: going on with the pretraining of a model that exists, ours or a stock one."""

import copy
import math

from transformers import PreTrainedConfig, PreTrainedModel

from ..common.errors import UserError
from ..common.files import Json, public_name
from ..common.options import TrainOptions, assignments
from ..common.terminal import process_count
from ..families import FAMILIES, NeuralFamily, Recipe, family_of, fitting
from ..inference.loading import LanguageModel, ModelSource, load
from ..inference.pair_ids import reads_sources
from ..tokenization.ids import TokenStream
from ..training.batches import Batch
from ..training.budget import Budget
from ..training.identity import model_identity
from ..training.objectives import MaskedToken, Objective
from ..training.settings import OPTIMIZER_DEFAULTS, USUAL_PATIENCE, Values, make_settings, typed
from .finetuning.settings import is_large
from .preset_choice import DEFAULT_PRESET
from .recipe import refuse_what_cannot_train
from .training_data import Documents

# A model that knows something already takes smaller steps than a new one, and a large one smaller still.
SHARE_OF_THE_PRESETS_RATE = 0.3
LARGE_MODEL_RATES = {"adamw": 5e-5, "muon": 2e-4}
WARMUP_STEPS = 20
MOST_DEFAULT_TOKENS = 2_000_000  # so that a run with no budget takes minutes
STOCK_ROWS = 8
STOCK_SEQUENCE_LENGTH = 256  # its logits are kept whole, and its vocabulary is large
BERTS_MASK_PROBABILITY = 0.15


class StockMaskedToken(MaskedToken):
    def share(self, batch: Batch, index: int, count: int) -> Batch:
        """A stock model computes the logits of every place, so it is not told where the targets are."""
        return Objective.share(self, batch, index, count)


class Continuation(NeuralFamily):
    """A family of one. Its shape, its tokenizer and its first weights are those of `base`.

    It learns as the family `like` does: its own, or for a stock model the one of ours with the same objective.
    """

    appetite = fitting.Appetite(least_steps=2 * WARMUP_STEPS)

    def __init__(self, source: ModelSource, options: TrainOptions) -> None:
        self.base = load(source, device="cpu", trust_remote_code=options.trust_remote_code)
        self.like = _family_like(self.base)
        shaping = {
            "--model": options.model not in (TrainOptions.model, self.like.name),
            "--preset": options.preset,
            "--tokenizer": options.tokenizer,
            "--vocab-size": options.vocab_size,
            "--normalize": options.normalize,
        }
        if given := [flag for flag, value in shaping.items() if value]:
            raise UserError(f"--from keeps the shape and the tokenizer of {self.base.name}: leave out {given[0]}.")

    @property
    def name(self) -> str:
        return f"continued {self.like.name}"

    @property
    def batches_depend_on_processes(self) -> bool:  # type: ignore[override]
        return self.like.batches_depend_on_processes

    def origin(self, corpus_name: str) -> str:
        return f"{public_name(self.base.name)}, whose licence applies, trained further on {corpus_name}"

    def identity(self) -> Json:
        return model_identity(self.base)

    def config_fields(self) -> dict[str, object]:
        """Only dropout can change in a model that is trained."""
        fields = self.like.config_fields() if self.base.is_ours else {}
        return {name: kind for name, kind in fields.items() if name.endswith("dropout")}

    def training_fields(self) -> dict[str, object]:
        return {name: kind for name, kind in self.like.training_fields().items() if name != "zero_init"}

    def build(self, config: PreTrainedConfig, head: str | None = None) -> PreTrainedModel:
        """A copy of the base model, which itself is never changed."""
        if not self.base.is_ours:
            return copy.deepcopy(self.base.model).float().cpu()
        model = self.like.build(copy.deepcopy(config))
        model.load_state_dict(self.base.model.state_dict())
        return model

    def make_objective(self, recipe: Recipe, model: PreTrainedModel, stream: TokenStream, training: bool) -> Objective:
        if self.base.is_masked and not self.base.is_ours:
            return StockMaskedToken(stream, recipe.tokenizer, recipe.settings, recipe.seed if training else 0, training)
        return self.like.make_objective(recipe, model, stream, training)

    def default_budget(self, recipe: Recipe, stream: TokenStream, steps_per_epoch: int) -> Budget:
        if "useful_passes" not in recipe.values:
            return Budget(epochs=1)
        most_steps = MOST_DEFAULT_TOKENS // (recipe.settings.batch_size * (recipe.settings.sequence_length or 1))
        return Budget(steps=max(1, min(most_steps, self.enough_steps(recipe, steps_per_epoch))))

    def default_values(self, changes: Values, documents: Documents) -> Values:
        preset = self.like.preset(DEFAULT_PRESET)
        large = is_large(self.base.model)
        optimizer = changes.get("optimizer", "adamw" if large or not self.base.is_ours else "muon")
        self.like.adapt({}, {"optimizer": optimizer}, alone_on_cpu=False)  # which refuses one that it cannot use
        usual_rates = {"adamw": preset.adamw_rate, "muon": make_settings(preset.training).learning_rate}
        rate = LARGE_MODEL_RATES[optimizer] if large else SHARE_OF_THE_PRESETS_RATE * usual_rates[optimizer]
        values = preset.training | OPTIMIZER_DEFAULTS[optimizer]
        values |= {"optimizer": optimizer, "learning_rate": rate, "warmup_steps": WARMUP_STEPS}
        values["softmax_samples"] = 0  # a sample would miss the few rivals that count for a trained model
        if self.base.context:
            values["sequence_length"] = self.base.context
        if large or not self.base.is_ours:
            values["sequence_length"] = min(self.base.context or STOCK_SEQUENCE_LENGTH, STOCK_SEQUENCE_LENGTH)
            values |= {"batch_size": STOCK_ROWS, "mask_probability": BERTS_MASK_PROBABILITY}
        else:
            values |= fitting.continued_values(documents.bytes, values["sequence_length"])
        return values | {"patience": USUAL_PATIENCE}

    def make_recipe(self, options: TrainOptions, documents: Documents, saved: Values | None) -> Recipe:
        changes = typed(assignments(options.set), self.settable_fields(), "--from keeps the model's shape, and so")
        values = (saved or self.default_values(changes, documents)) | changes
        settings = make_settings(values)
        context = self.base.context
        if context and (settings.sequence_length or math.inf) > context:
            raise UserError(f"sequence_length must be a number up to {context}, the context of {self.base.name}.")

        config = copy.deepcopy(self.base.model.config)
        if self.base.is_ours:
            config.update({name: values[name] for name in self.config_fields() if name in values})
            self.like.make_config(config.to_dict())  # which refuses an impossible dropout
        recipe = Recipe("none", values, self.base.tokenizer, config, settings, options.seed)
        refuse_what_cannot_train(settings, str(options.device), self.training_memory(recipe), options.memory_cap())
        return recipe

    def training_memory(self, recipe: Recipe) -> int:
        """A rough count of bytes: five copies of the weights, what the layers keep, and three of any logits."""
        config = recipe.config.get_text_config()
        settings = recipe.settings
        rows = math.ceil(settings.batch_size / settings.gradient_accumulation_steps / process_count())
        layers = 1 if settings.gradient_checkpointing else getattr(config, "num_hidden_layers", 1)
        per_token = 20 * layers * getattr(config, "hidden_size", 0)
        if not self.base.is_ours:
            per_token += 3 * config.vocab_size
        return 4 * (5 * self.base.model.num_parameters() + rows * (settings.sequence_length or 1) * per_token)


def _family_like(base: LanguageModel) -> NeuralFamily:
    base.require("causal", "masked", to="be trained further with --from")
    family = family_of(base.model.config) if base.is_ours else FAMILIES[base.objective]
    if not isinstance(family, NeuralFamily) or not family.finetunes:
        raise UserError(f"{base.name} cannot be trained further with --from: that takes a Transformer or an RNN.")
    if reads_sources(base):
        raise UserError(f"{base.name} reads one source at a time. Start from the model that it came from.")
    return family
