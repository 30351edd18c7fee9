"""One run of pretraining, once its data and its recipe are settled: fit the model, measure it and save it."""

import time
from dataclasses import asdict, dataclass, replace

import torch
from transformers import PreTrainedModel

from ..common.devices import seeded
from ..common.errors import UserError
from ..common.files import Json
from ..common.options import TrainOptions, assignments
from ..common.terminal import log, process_count
from ..corpus import Corpus, ParallelCorpus
from ..evaluation.figures import Evaluation
from ..evaluation.likelihood import evaluate, excerpt
from ..families import CountedFamily, Family, NeuralFamily, Recipe
from ..families.record import Counts
from ..families.size import size_of
from ..formats.folder import save_folder
from ..inference.loading import LanguageModel
from ..tokenization.ids import TokenStream, boundaries, plain_backend, unknown_id
from ..training.budget import Budget, choose_budget
from ..training.identity import tokenizer_identity
from ..training.loop import Loop
from ..training.pairs import PairStream
from ..training.run import Run
from ..training.runtime import Tensors, start_runtime
from ..training.settings import FREE_ON_RESUME, Values
from .card_samples import card_samples
from .continuing import Continuation
from .earlier_runs import defaults_of
from .preset_choice import has_only_minutes
from .recipe import DEFAULT_SEQUENCE_LENGTH
from .report import TrainResult, conclude
from .training_data import (
    Documents,
    count_words,
    pairs_that_fit,
    tokenize_documents,
)
from .watching import Callback, Watcher, tracked_pairs

PSEUDO_LIKELIHOOD_BYTES = 10_000  # it takes a pass for each token, so only an excerpt is scored
MOST_BYTES_FOR_SAMPLES = 50_000_000
MOST_BYTES_FOR_COUNTED_SAMPLES = 5_000_000


@dataclass
class Trained:
    model: PreTrainedModel
    result: TrainResult
    interrupted: bool = False
    counts: Counts | None = None  # if the model was counted, these hold its weights, and `model` has none


@dataclass
class Pretraining:
    family: Family
    recipe: Recipe
    training: Documents
    held_out: Documents | None
    options: TrainOptions
    run: Run
    callbacks: list[Callback]

    def fit(self) -> Trained:
        if isinstance(self.family, CountedFamily):
            return self.count(self.family)
        assert isinstance(self.family, NeuralFamily)
        return self.optimise(self.family)

    def count(self, family: CountedFamily) -> Trained:
        if self.options.keep_every or self.callbacks or tracked_pairs(self.options):
            raise UserError(f"A {family.name} model is counted in one pass, so it has no steps to keep or to track.")
        tokenizer = self.recipe.tokenizer
        stream, _ = tokenize_documents(self.training, self.recipe)
        _, eos = boundaries(tokenizer)
        unpredictable = set(tokenizer.all_special_ids) - {eos, unknown_id(tokenizer)}
        self.begin()
        began = time.perf_counter()
        counts = family.count(self.recipe.config, stream, sorted(unpredictable), self.options.memory_cap())
        seconds = time.perf_counter() - began
        with torch.device("meta"):
            model = family.build(self.recipe.config)
        result = TrainResult(str(self.run.out), seconds, tokens=len(stream), parameters=model.num_parameters())
        result.kept_tokens = result.tokens
        return Trained(model, result, counts=counts)

    def optimise(self, family: NeuralFamily) -> Trained:
        recipe = self.recipe
        stream, notes = tokenize_documents(self.training, recipe)
        valid = tokenize_documents(self.held_out, recipe)[0] if self.held_out else None
        trackers = [name for name in self.options.track if name not in tracked_pairs(self.options)]
        runtime = start_runtime(
            replace(self.options, track=tuple(trackers)), recipe.settings, recipe.config, str(self.run.out)
        )
        with seeded(recipe.seed):
            model = family.initial_model(recipe, stream)
        learner = family.make_learner(recipe, runtime, model, stream, valid)
        budget = self.budget(family, stream, learner.steps_per_epoch)
        watcher = Watcher(self.run, self.options, self.callbacks, self.with_weights, self.origin())
        watcher.rehearse(learner.weights)

        self.begin(budget=asdict(budget))
        if self.run.writes:
            shape = f"preset {recipe.preset}, {model.num_parameters():,} parameters"
            place = f"on {len(stream):,} tokens, on the {runtime.device.type}"
            log.info("Training a %s model (%s) %s.", family.name, shape, place)
        observer = watcher if watcher.is_needed else None
        outcome = Loop(learner, runtime, self.run, budget, recipe.settings, self.options.save_every, observer).fit()

        result = conclude(self.run, model, outcome)
        result.notes = notes
        result.flops = self.flops(family, stream, result.tokens)
        result.metrics = watcher.conclude(outcome.kept_step)
        return Trained(self.with_weights(outcome.weights).model, result, outcome.interrupted)

    def budget(self, family: NeuralFamily, stream: TokenStream, steps_per_epoch: int) -> Budget:
        budget = choose_budget(self.options, self.run, family.default_budget(self.recipe, stream, steps_per_epoch))
        if has_only_minutes(self.options) and "useful_passes" in self.recipe.values:
            budget.steps = family.enough_steps(self.recipe, steps_per_epoch)
        if budget.words:
            budget.words_per_token = count_words(self.training) / len(stream)
        return budget

    def flops(self, family: NeuralFamily, stream: TokenStream, tokens: int) -> float | None:
        """The backward pass costs twice as much as the forward one."""
        if isinstance(family, Continuation):
            return None
        context = self.recipe.settings.sequence_length or DEFAULT_SEQUENCE_LENGTH
        if isinstance(stream, PairStream):  # its rows are as long as its pairs, or as one side of them
            context = len(stream) // len(stream.source_lengths) // (2 if self.recipe.config.is_encoder_decoder else 1)
        return 3.0 * tokens * size_of(family, self.recipe.config, 1, context).flops_per_token[context]

    def with_weights(self, weights: Tensors) -> LanguageModel:
        """A fresh model, neither compiled nor shared among processes."""
        with seeded(self.recipe.seed):
            model = self.family.build(self.recipe.config)
        model.load_state_dict(weights)
        return LanguageModel(model.eval(), self.recipe.tokenizer)

    def origin(self) -> str:
        return self.family.origin(self.training.name)

    def chosen_settings(self) -> Values:
        config = {name: getattr(self.recipe.config, name) for name in ("vocab_size", *self.family.config_fields())}
        return config | {name: getattr(self.recipe.settings, name) for name in self.family.training_fields()}

    def identity(self) -> Json:
        """All that must be the same for the run to resume."""
        identity = {
            "model": self.family.name,
            "preset": self.recipe.preset,
            "seed": self.options.seed,
            "normalize": self.options.normalize,
            "corpus": self.training.description,
            "validation": self.held_out.description if self.held_out else None,
            **tokenizer_identity(self.recipe.tokenizer),
            **_fixed_on_resume(self.chosen_settings()),
            **self.family.identity(),
            "--set": sorted(_fixed_on_resume(assignments(self.options.set))),
        }
        if isinstance(self.family, NeuralFamily) and self.family.batches_depend_on_processes:
            identity["processes"] = process_count()
        for part, digest in (getattr(self.recipe.config, "user_parts", None) or {}).items():
            identity[f"the hash of the source of {part}"] = digest
        return identity

    def begin(self, **facts: object) -> None:
        values = _fixed_on_resume(self.recipe.values | self.chosen_settings())
        facts |= {"preset": self.recipe.preset, "defaults": defaults_of(self.run.record)}
        self.run.begin(self.identity(), values=dict(sorted(values.items())), **facts)

    def save(self, trained: Trained) -> None:
        """Measure the model on the held-out documents, and write it with its card."""
        loaded = LanguageModel(trained.model.eval(), self.recipe.tokenizer)
        result = trained.result
        of_the_kept_weights = {
            "parameters": result.parameters,
            "steps": result.kept_step or None,
            "tokens": result.kept_tokens,
            "train_loss": result.train_loss,
        }
        sections: dict[str, Json] = {
            "Data": {
                "corpus": self.training.name,
                "documents": len(self.training),
                "bytes": self.training.bytes,
                "tokenizer": getattr(self.recipe.tokenizer, "kind", "reused"),
                "folds Unicode variants": plain_backend(self.recipe.tokenizer).normalizer is not None,
            },
            "Training": of_the_kept_weights | {"seconds of the run": result.train_seconds, "seed": self.options.seed},
        }
        if not trained.interrupted and (judged_on := self.judged_on(loaded)):
            result.valid = self.measure(trained, judged_on)
            sections["Results on held-out text"] = {"corpus": judged_on.name} | _figures(result.valid)
        if not trained.interrupted and loaded.is_causal and isinstance(self.training, Corpus):
            sections |= self.samples(trained, self.training)
        sections["Settings"] = self.chosen_settings()
        write_weights = trained.counts.write_weights if trained.counts else None
        save_folder(loaded, self.run.folder, self.origin(), sections, result.steps > 0, write_weights)

    def measure(self, trained: Trained, documents: Documents) -> Evaluation:
        model = trained.model
        if trained.counts:
            model = trained.counts.model_for(tokenize_documents(documents, self.recipe)[0])
        return evaluate(LanguageModel(model.to(self.options.device), self.recipe.tokenizer), documents)

    def samples(self, trained: Trained, corpus: Corpus) -> dict[str, Json]:
        """There are none where the search for copies, or a whole n-gram in memory, would weigh on the run."""
        if corpus.bytes > (MOST_BYTES_FOR_COUNTED_SAMPLES if trained.counts else MOST_BYTES_FOR_SAMPLES):
            return {}
        model = trained.model
        if trained.counts:
            model = trained.counts.model_for(tokenize_documents(corpus, self.recipe)[0])
        return card_samples(LanguageModel(model, self.recipe.tokenizer), corpus)

    def judged_on(self, loaded: LanguageModel) -> Documents | None:
        """The held-out text to which this model gives a probability, if there is any."""
        if isinstance(self.held_out, ParallelCorpus):
            return pairs_that_fit(self.held_out, self.recipe)
        if loaded.is_causal:
            return self.held_out
        if loaded.is_masked and isinstance(self.held_out, Corpus):
            return excerpt(self.held_out, PSEUDO_LIKELIHOOD_BYTES)
        return None


def _figures(evaluation: Evaluation) -> Json:
    return {name: value for name, value in vars(evaluation).items() if not isinstance(value, list)}


def _fixed_on_resume(values: Values) -> Values:
    return {name: value for name, value in values.items() if name not in FREE_ON_RESUME}
