"""`train`, for a new model: a network that takes steps, or a table that is counted."""

import time

import torch
from accelerate import Accelerator

from ...common.errors import UserError
from ...common.notes import inform
from ...contract.check import refuse_faulty_parts
from ...corpus import ParallelCorpus
from ...families import CountedFamily, NeuralFamily, Recipe
from ...families.size import size_of
from ...families.values import DEFAULT_SEQUENCE_LENGTH, changed_values
from ...inference.language_model import LanguageModel
from ...machine.devices import seeded
from ...tokenization.ids import TokenStream, boundaries, unknown_id
from ...training.pairs import PairStream
from ..earlier_runs import values_as_begun
from ..result import TrainResult
from ..task import Setup, Splits, Trained
from ..watching import tracked_pairs
from .documents import Documents, read_documents, require_to_learn_pairs, tokenize_documents, tokenize_splits
from .fitted_values import advise_on_a_short_text, fitted_values
from .preset_choice import agreed_preset
from .recipe import make_recipe
from .task import Pretraining


class FromScratch(Pretraining):
    def read_documents(self) -> Documents:
        family = self.family
        values = self.run.record.get("values", {}) | changed_values(family, self.options.set)
        takes_pairs = family.pair_values is not None and not family.fills_gaps(values)
        documents = read_documents(self.request.corpus, self.options, family.needs_pairs(values), takes_pairs)
        if isinstance(documents, ParallelCorpus):
            require_to_learn_pairs(family, values)
        return documents

    def make_recipe(self, splits: Splits[Documents]) -> Recipe:
        corpus = splits.training
        record = self.run.record
        preset = self.request.preset or agreed_preset(self.options, corpus.bytes, record.get("preset"))
        is_fitted = self.options.preset is None and not self.run.resuming
        fitted = fitted_values(self.family, preset, corpus, self.options) if is_fitted else None
        recipe = make_recipe(self.family, corpus, self.options, preset, values_as_begun(record), fitted)
        refuse_faulty_parts(self.family, recipe.config)
        if self.run.writes and not self.request.preset:
            advise_on_a_short_text(corpus)
        return recipe

    def set_up(self, splits: Splits[Documents], recipe: Recipe, accelerator: Accelerator) -> Setup:
        family = self.family
        assert isinstance(family, NeuralFamily)
        stream, valid, notes = tokenize_splits(splits, recipe)
        with seeded(recipe.seed):
            model = family.initial_model(recipe, stream)
        learner = family.make_learner(recipe, accelerator, model, stream, valid)

        default = family.default_budget(recipe, stream, learner.steps_per_epoch)
        can_have_enough = "useful_passes" in recipe.values
        enough_steps = family.enough_steps(recipe, learner.steps_per_epoch) if can_have_enough else None
        budget = self.budget(default, enough_steps, splits.training, stream)
        if self.run.writes:
            inform(
                "A {family} model, of the preset {preset}, has {tokens:,} tokens to learn from.",
                family=family.name,
                preset=recipe.preset,
                tokens=len(stream),
            )
        flops = _flops_per_token(family, recipe, stream)
        return Setup(model, learner, budget, notes, flops, self.watcher(splits, recipe, learner))


def _flops_per_token(family: NeuralFamily, recipe: Recipe, stream: TokenStream) -> float:
    """The backward pass costs twice as much as the forward one."""
    context = recipe.settings.sequence_length or DEFAULT_SEQUENCE_LENGTH
    if isinstance(stream, PairStream):  # its rows are as long as its pairs, or as one side of them
        context = len(stream) // len(stream.source_lengths) // (2 if recipe.config.is_encoder_decoder else 1)
    return 3.0 * size_of(family, recipe.config, 1, context).flops_per_token[context]


class Counting(FromScratch):
    family: CountedFamily
    is_counted = True
    most_bytes_for_samples = 5_000_000  # sampling needs the whole model in memory

    def read_documents(self) -> Documents:
        if self.options.keep_every or self.request.callbacks or tracked_pairs(self.options):
            raise UserError(
                "A {family} model is counted in one pass, so it has no steps to keep or to track.", family=self.name
            )
        return super().read_documents()

    def count(self, splits: Splits[Documents], recipe: Recipe) -> Trained:
        tokenizer = recipe.tokenizer
        stream, _ = tokenize_documents(splits.training, recipe)
        _, eos = boundaries(tokenizer)
        unpredictable = set(tokenizer.all_special_ids) - {eos, unknown_id(tokenizer)}

        began = time.perf_counter()
        counts = self.family.count(recipe.config, stream, sorted(unpredictable), self.options.memory_cap())
        seconds = time.perf_counter() - began

        with torch.device("meta"):
            model = self.build(recipe).eval()
        result = TrainResult(str(self.run.out), seconds, tokens=len(stream), parameters=model.num_parameters())
        result.kept_tokens = result.tokens
        return Trained(LanguageModel(model, tokenizer), result, counts=counts)

    def model_for(self, documents: Documents, recipe: Recipe, trained: Trained) -> LanguageModel:
        assert trained.counts is not None
        stream, _ = tokenize_documents(documents, recipe)
        return LanguageModel(trained.counts.model_for(stream), recipe.tokenizer)
