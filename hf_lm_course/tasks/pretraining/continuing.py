"""`train --from`: going on with the pretraining of a model that exists, ours or a stock one."""

import copy
import math
from dataclasses import replace

from accelerate import Accelerator
from transformers import PreTrainedModel

from ...common.errors import UserError
from ...common.json_values import Json
from ...common.locations import public_name
from ...corpus import ParallelCorpus
from ...families import FAMILIES, NeuralFamily, Recipe, family_of, fitting
from ...formats.card_metadata import Metadata
from ...formats.provenance import Provenance
from ...inference.language_model import LanguageModel, ModelSource
from ...inference.loading import load
from ...inference.pair_ids import reads_sources
from ...language import Message
from ...machine.devices import seeded
from ...machine.launch import process_count
from ...options import TrainOptions, assignments
from ...tokenization.ids import TokenStream
from ...training.batches import Batch
from ...training.budget import Budget
from ...training.identity import model_identity
from ...training.learner import GradientLearner
from ...training.objectives import MaskedToken, Objective
from ...training.run import Run
from ...training.settings import OPTIMIZER_DEFAULTS, USUAL_PATIENCE, Values, launchers_values, make_settings, typed
from ..base_model import is_large
from ..earlier_runs import values_as_begun
from ..result import TrainResult
from ..task import Setup, Splits, Trained
from .documents import Documents, read_documents, tokenize_splits
from .preset_choice import DEFAULT_PRESET
from .recipe import refuse_what_cannot_train
from .task import Pretraining, Request

# A model that knows something already takes smaller steps than a new one, and a large one smaller still.
SHARE_OF_THE_PRESETS_RATE = 0.3
LARGE_MODEL_RATES = {"adamw": 5e-5, "muon": 2e-4}
WARMUP_STEPS = 20
LEAST_STEPS = 2 * WARMUP_STEPS
MOST_DEFAULT_TOKENS = 2_000_000  # so that a run with no budget takes minutes
STOCK_ROWS = 8
STOCK_SEQUENCE_LENGTH = 256  # its logits are kept whole, and its vocabulary is large
BERTS_MASK_PROBABILITY = 0.15


class StockMaskedToken(MaskedToken):
    def share(self, batch: Batch, index: int, count: int) -> Batch:
        """A stock model computes the logits of every place, so it is not told where the targets are."""
        return Objective.share(self, batch, index, count)


class Continuing(Pretraining):
    """The shape, the tokenizer and the first weights are those of `base`.

    It learns as its own family does. A stock model learns as the family of ours that has the same objective.
    """

    family: NeuralFamily

    def __init__(self, source: ModelSource, request: Request, options: TrainOptions, run: Run) -> None:
        self.base = load(source, device="cpu", trust_remote_code=options.trust_remote_code)
        family = _family_like(self.base)
        shaping = {
            "--model": options.model not in (TrainOptions.model, family.name),
            "--preset": options.preset,
            "--tokenizer": options.tokenizer,
            "--vocab-size": options.vocab_size,
            "--normalize": options.normalize,
        }
        if given := [flag for flag, value in shaping.items() if value]:
            raise UserError(
                "--from keeps the shape and the tokenizer of {model}: leave out {given}.",
                model=self.base.name,
                given=given[0],
            )
        super().__init__(family, request, options, run)

    @property
    def name(self) -> str:
        return f"continued {self.family.name}"

    def read_documents(self) -> Documents:
        documents = read_documents(self.request.corpus, self.options, needs_pairs=False, takes_pairs=False)
        if isinstance(documents, ParallelCorpus):
            raise UserError("With --from, a model cannot be trained on pairs. Use `finetune --task complete`.")
        return documents

    def config_fields(self) -> dict[str, object]:
        """Only dropout can change in a model that is trained."""
        fields = self.family.config_fields() if self.base.is_ours else {}
        return {name: kind for name, kind in fields.items() if name.endswith("dropout")}

    def training_fields(self) -> dict[str, object]:
        return {name: kind for name, kind in self.family.training_fields().items() if name != "zero_init"}

    def default_values(self, changes: Values, documents: Documents) -> Values:
        preset = self.family.preset(DEFAULT_PRESET)
        large = is_large(self.base.model)
        optimizer = changes.get("optimizer", "adamw" if large or not self.base.is_ours else "muon")
        self.family.adapt({}, {"optimizer": optimizer}, alone_on_cpu=False)  # which refuses one that it cannot use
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

    def make_recipe(self, splits: Splits[Documents]) -> Recipe:
        options = self.options
        settable = self.config_fields() | self.training_fields()
        changes = typed(assignments(options.set), settable, Message("--from keeps the model's shape, and so"))
        saved = values_as_begun(self.run.record) or {}
        defaults = {} if saved else self.default_values(changes, splits.training)
        values = defaults | launchers_values(settable) | saved | changes
        settings = make_settings(values)
        context = self.base.context
        if context and (settings.sequence_length or math.inf) > context:
            raise UserError(
                "sequence_length must be a number up to {context}, the context of {model}.",
                context=context,
                model=self.base.name,
            )

        config = copy.deepcopy(self.base.model.config)
        if self.base.is_ours:
            config.update({name: values[name] for name in self.config_fields() if name in values})
            self.family.make_config(config.to_dict())  # which refuses an impossible dropout
        recipe = Recipe("none", values, self.base.tokenizer, config, settings, options.seed)
        refuse_what_cannot_train(settings, str(options.device), self.training_memory(recipe), options.memory_cap())
        return recipe

    def training_memory(self, recipe: Recipe) -> int:
        """A rough count of bytes: five copies of the weights, what the layers keep, and three of any logits."""
        config = recipe.config.get_text_config()
        settings = recipe.settings
        rows = math.ceil(settings.batch_size / settings.gradient_accumulation_steps / process_count())
        layers = 1 if settings.gradient_checkpointing else self.base.shape.layers or 1
        per_token = 20 * layers * self.base.shape.width
        if not self.base.is_ours:
            per_token += 3 * config.vocab_size
        return 4 * (5 * self.base.model.num_parameters() + rows * (settings.sequence_length or 1) * per_token)

    def build(self, recipe: Recipe) -> PreTrainedModel:
        """A copy of the base model, which itself is never changed."""
        if not self.base.is_ours:
            return copy.deepcopy(self.base.model).float().cpu()
        model = self.family.build(copy.deepcopy(recipe.config))
        model.load_state_dict(self.base.model.state_dict())
        return model

    def objective(self, recipe: Recipe, model: PreTrainedModel, stream: TokenStream, training: bool) -> Objective:
        if self.base.is_masked and not self.base.is_ours:
            return StockMaskedToken(stream, recipe.tokenizer, recipe.settings, recipe.seed if training else 0, training)
        return self.family.make_objective(recipe, model, stream, training)

    def set_up(self, splits: Splits[Documents], recipe: Recipe, accelerator: Accelerator) -> Setup:
        stream, valid, notes = tokenize_splits(splits, recipe)
        with seeded(recipe.seed):
            model = self.build(recipe)
        objective = self.objective(recipe, model, stream, training=True)
        validation = None if valid is None else self.objective(recipe, model, valid, training=False)
        learner = GradientLearner(accelerator, model, objective, validation, recipe.settings, recipe.seed)

        default = Budget(epochs=1)
        enough_steps = None
        if "useful_passes" in recipe.values:
            enough_steps = max(LEAST_STEPS, round(recipe.values["useful_passes"] * learner.steps_per_epoch))
            most_steps = MOST_DEFAULT_TOKENS // (recipe.settings.batch_size * (recipe.settings.sequence_length or 1))
            default = Budget(steps=max(1, min(most_steps, enough_steps)))
        budget = self.budget(default, enough_steps, splits.training, stream)
        return Setup(model, learner, budget, notes, watcher=self.watcher(splits, recipe, learner))

    def identity(self, splits: Splits[Documents], recipe: Recipe) -> Json:
        return super().identity(splits, recipe) | model_identity(self.base)

    def origin(self, splits: Splits[Documents]) -> str:
        return f"{public_name(self.base.name)}, whose licence applies, trained further on {splits.training.name}"

    def metadata(self, splits: Splits[Documents], result: TrainResult) -> Metadata:
        return replace(super().metadata(splits, result), base=self.base)

    def provenance(self, splits: Splits[Documents], trained: Trained) -> Provenance:
        return super().provenance(splits, trained).with_those_of([self.base.name])


def _family_like(base: LanguageModel) -> NeuralFamily:
    base.require("causal", "masked", to=Message("be trained further with --from"))
    family = family_of(base.model.config) if base.is_ours else FAMILIES[base.objective]
    if not isinstance(family, NeuralFamily) or not base.capabilities.can_learn_more:
        raise UserError(
            "{model} cannot be trained further with --from: that takes a Transformer or an RNN.", model=base.name
        )
    if reads_sources(base):
        raise UserError("{model} reads one source at a time. Start from the model that it came from.", model=base.name)
    return family
