"""What a family's record holds. A family is counted from its corpus, or else learns by gradient descent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol

import torch
import transformers
from accelerate import Accelerator
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from ..common.errors import UserError, did_you_mean, first_line
from ..inference.capabilities import shape_of
from ..language import Message
from ..models.base import CourseConfig
from ..options import field_types
from ..tokenization.build import DEFAULT_BPE_SIZE
from ..tokenization.ids import TokenStream
from ..training.budget import Budget
from ..training.learner import GradientLearner, Learner
from ..training.objectives import NextToken, Objective, PackedRows
from ..training.pairs import PairStream, Translation
from ..training.settings import OPTIONAL_SETTINGS, TrainingSettings, Values
from .fitting import Appetite

# The fields of a config that follow from the tokenizer or from training, and that `--set` cannot reach.
DERIVED = {*field_types(CourseConfig), "trained_positions", "decoder_start_token_id", "is_encoder_decoder"}
DERIVED |= {"ngram_counts", "discounts"}
MOST_EPOCHS_OF_A_PRESET = 10
# A sampled softmax and a rougher orthogonalisation save a third of a small model's step, and cost it little.
QUICK_STEPS = {"softmax_samples": 512, "newton_schulz_steps": 3, "embedding_rate": 10, "adam_beta2": 0.99}


@dataclass(frozen=True, kw_only=True)
class Preset:
    """One dial for size: the changes to the defaults of the config, and to those of `TrainingSettings`."""

    model: Values = field(default_factory=dict)
    training: Values = field(default_factory=dict)
    bpe_size: int = DEFAULT_BPE_SIZE
    # Longer tokens read more text in a step, and a sampled softmax makes them free. But each needs its examples.
    bpe_size_for_a_long_text: int | None = None
    steps: int | None = None  # the budget, if the user gives none
    epochs: float | None = None
    useful_passes: float | None = None  # if it learns no more after so many, which then end a budget in minutes
    adamw_rate: float = 3e-3  # the learning rate, if the user changes the optimiser to AdamW
    # `--minutes` may choose this preset once there is time for so many floating-point operations, and a corpus of so
    # many bytes. A model with far more weights than its corpus has bytes would learn it by heart.
    worth_it_from: float | None = None
    needs_bytes: float = 0
    series: str | None = None  # if it has one, `--minutes` chooses it only when `--preset` names that series

    def values(self) -> Values:
        """As one flat dictionary, which is how a run saves them."""
        others = {name: getattr(self, name) for name in ("bpe_size", "steps", "epochs", "useful_passes", "adamw_rate")}
        return self.model | self.training | {name: value for name, value in others.items() if value is not None}


@dataclass
class Recipe:
    """All that a run has decided before it starts."""

    preset: str
    values: Values  # the preset's, with the user's changes
    tokenizer: PreTrainedTokenizerBase
    config: PreTrainedConfig
    settings: TrainingSettings
    seed: int


class Family:
    config_class: ClassVar[type[CourseConfig]]
    presets: ClassVar[dict[str, Preset]]  # "small" is the default, unless the text is too short for it
    head: ClassVar[str] = "AutoModelForCausalLM"  # the Auto class of the model that pretraining makes

    appetite: ClassVar[Appetite] = Appetite()
    default_tokenizer: ClassVar[str] = "bpe"
    most_words: ClassVar[int | None] = 20_000  # of a `word` tokenizer by default: a softmax pays for each one
    sees_both_sides: ClassVar[bool] = False  # if so, its tokenizer closes each text with EOS

    compared_by_default: ClassVar[bool] = True  # on plain text
    usual_variations: ClassVar[dict[str, list[str]]] = {}  # what `compare` tries, if it is told nothing
    pair_values: ClassVar[Values | None] = None  # changes to a preset, to learn from pairs; None if it cannot

    @property
    def name(self) -> str:
        return self.config_class.family

    def preset(self, name: str) -> Preset:
        if name not in self.presets:
            hint = did_you_mean(name, self.presets) or Message(
                " Choose among {presets}.", presets=", ".join(self.presets)
            )
            raise UserError(
                "There is no preset {name!r} for --model {family}.{hint}",
                name=name,
                family=self.name,
                hint=hint,
            )
        return self.presets[name]

    def config_fields(self) -> dict[str, object]:
        return {name: kind for name, kind in field_types(self.config_class).items() if name not in DERIVED}

    def training_fields(self) -> dict[str, object]:
        return {}

    def settable_fields(self) -> dict[str, object]:
        """What `--set` can change, with the type of each."""
        return self.config_fields() | self.training_fields()

    def needs_pairs(self, values: Values) -> bool:
        """Whether, with these settings, it learns from sources and targets only."""
        return False

    def fills_gaps(self, values: Values) -> bool:
        """Whether, with these settings, its tokenizer needs sentinels to mark gaps."""
        return False

    def least_pair_count(self, values: Values, text_bytes: int) -> int:
        """How often the text must hold a pair of tokens for BPE to join them, when the defaults are fitted to it."""
        return self.appetite.least_pair_count

    def best_device(self, changes: Values) -> str | None:
        """Where it trains unless told otherwise. None is the best device present."""
        return "cpu" if self.config_class().capabilities().prefers_cpu else None

    def adapt(self, values: Values, changes: Values, alone_on_cpu: bool) -> Values:
        """A preset's values, fitted to the user's changes and to the machine. It refuses what cannot be trained."""
        return values

    def make_config(self, values: Mapping[str, object], **derived: object) -> PreTrainedConfig:
        chosen = {name: values[name] for name in self.config_fields() if name in values}
        try:
            return self.config_class(**chosen, **derived)
        except ValueError as error:
            raise UserError("These settings are impossible: {reason}.", reason=first_line(error)) from None

    def head_for(self, config: PreTrainedConfig) -> str:
        return self.head

    def build(self, config: PreTrainedConfig, head: str | None = None) -> PreTrainedModel:
        """A model with random weights; by default the one that pretraining makes."""
        auto_class = getattr(transformers, head or self.head_for(config))
        try:
            return auto_class.from_config(config, trust_remote_code=False)
        except (ValueError, RuntimeError) as error:
            raise UserError("This shape is impossible: {reason}.", reason=first_line(error)) from None


class Counts(Protocol):
    """A counted model. It may be larger than memory."""

    def write_weights(self, path: Path) -> None:
        """As a safetensors file."""

    def model_for(self, stream: TokenStream) -> PreTrainedModel:
        """Enough of the model to score this text."""


class CountedFamily(Family):
    """Its model follows from one pass over the corpus, with no budget and no chance."""

    def count(
        self, config: PreTrainedConfig, stream: TokenStream, unpredictable: list[int], memory: int | None = None
    ) -> Counts:
        """`unpredictable` are the tokens that get no probability, such as BOS. `memory` is a cap, in bytes."""
        raise NotImplementedError


class NeuralFamily(Family):
    objective: ClassVar[type[PackedRows]] = NextToken
    optional_settings: ClassVar[set[str]] = set()  # those of OPTIONAL_SETTINGS that it reads
    width_dependents: ClassVar[tuple[str, ...]] = ()  # the settings that a preset fits to its own hidden_size
    batches_depend_on_processes: ClassVar[bool] = False  # if so, a run resumes only on as many as it began with

    def training_fields(self) -> dict[str, object]:
        unread = OPTIONAL_SETTINGS - self.optional_settings
        return {name: kind for name, kind in field_types(TrainingSettings).items() if name not in unread}

    def adapt(self, values: Values, changes: Values, alone_on_cpu: bool) -> Values:
        if changes.get("optimizer") == "sgd":
            raise UserError("optimizer=sgd is Word2Vec's kernel. Use muon or adamw.")
        if changes.get("hidden_size", values.get("hidden_size")) == values.get("hidden_size"):
            return values
        return {name: value for name, value in values.items() if name not in self.width_dependents}

    def initial_model(self, recipe: Recipe, stream: TokenStream) -> PreTrainedModel:
        model = self.build(recipe.config)
        if "zero_init" in self.optional_settings and recipe.settings.zero_init:
            zero_outputs(model)
        return model

    def make_objective(self, recipe: Recipe, model: PreTrainedModel, stream: TokenStream, training: bool) -> Objective:
        seed = recipe.seed if training else 0  # all runs validate on the same batches
        if isinstance(stream, PairStream):
            decoder_start = recipe.config.decoder_start_token_id if recipe.config.is_encoder_decoder else None
            pad = recipe.tokenizer.pad_token_id or 0
            return Translation(stream, decoder_start, pad, recipe.settings.batch_size, seed)
        return self.objective(stream, recipe.tokenizer, recipe.settings, seed, training)

    def make_learner(
        self,
        recipe: Recipe,
        accelerator: Accelerator,
        model: PreTrainedModel,
        stream: TokenStream,
        valid: TokenStream | None,
    ) -> Learner:
        objective = self.make_objective(recipe, model, stream, training=True)
        validation = None if valid is None else self.make_objective(recipe, model, valid, training=False)
        return GradientLearner(accelerator, model, objective, validation, recipe.settings, recipe.seed)

    def default_budget(self, recipe: Recipe, stream: TokenStream, steps_per_epoch: int) -> Budget:
        """The preset's, but not so many steps that a small corpus would be learnt by heart."""
        steps = recipe.values.get("steps")
        if steps is None:
            return Budget(epochs=recipe.values.get("epochs", 1))
        return Budget(steps=min(steps, self.enough_steps(recipe, steps_per_epoch)), epochs=recipe.values.get("epochs"))

    def enough_steps(self, recipe: Recipe, steps_per_epoch: int) -> int:
        passes = recipe.values.get("useful_passes", MOST_EPOCHS_OF_A_PRESET)
        return max(self.appetite.least_steps, round(passes * steps_per_epoch))

    def flops_per_token(self, config: PreTrainedConfig, inner_weights: int, context: int) -> int:
        """Of a forward pass: two operations for each weight that a token meets, inside the network and in the head."""
        return 2 * (inner_weights + config.vocab_size * config.hidden_size)

    def activations_per_token(self, config: PreTrainedConfig) -> int:
        """An estimate of how many numbers the backward pass keeps."""
        return 8 * config.hidden_size * (shape_of(config).layers or 1)


def zero_outputs(model: PreTrainedModel) -> None:
    """Have each block start by changing nothing, and the head by guessing evenly. A user's part is left as it is."""
    for name, module in model.named_modules():
        is_output = name.endswith(".output") and not getattr(module, "initializes_itself", False)
        is_own_head = name == "lm_head" and not model.config.tie_word_embeddings
        if is_output or is_own_head:
            torch.nn.init.zeros_(module.weight)
