"""What the tasks of `train` share: they learn from documents or pairs, as a family says, and are measured alike."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from transformers import PreTrainedModel

from ...common.json_values import Json
from ...common.results import plain_fields
from ...corpus import Corpus, ParallelCorpus
from ...corpus.languages import languages_of
from ...evaluation.likelihood import evaluate_likelihood, excerpt
from ...families import Family, NeuralFamily, Recipe
from ...formats.card_metadata import Metadata
from ...formats.folder import Card
from ...inference.capabilities import history_of
from ...inference.language_model import LanguageModel
from ...machine.launch import process_count
from ...options import TrainOptions, assignments
from ...tokenization.ids import TokenStream, kind_of, plain_backend
from ...training.budget import Budget, choose_budget
from ...training.identity import tokenizer_identity
from ...training.learner import Learner
from ...training.run import Run
from ...training.settings import Values, fixed_on_resume
from ..earlier_runs import split_seed
from ..result import TrainResult
from ..task import Splits, Task, Trained
from ..watching import Callback, Watcher, tracked_pairs
from .card_samples import card_samples
from .documents import Documents, Given, count_words, pairs_that_fit, sides_of, split_documents
from .preset_choice import has_only_minutes

PSEUDO_LIKELIHOOD_BYTES = 10_000  # it takes a pass for each token, so only an excerpt is scored


@dataclass
class Request:
    """What `train` was given, beside its options."""

    corpus: Given
    valid: Given
    callbacks: list[Callback] = field(default_factory=list)
    preset: str | None = None  # a comparison chooses it, so that a family's variants have one size


class Pretraining(Task[Documents]):
    options: TrainOptions
    most_bytes_for_samples = 50_000_000  # past that, the search for copies would weigh on the run

    def __init__(self, family: Family, request: Request, options: TrainOptions, run: Run) -> None:
        super().__init__(options, run)
        self.family = family
        self.request = request
        self.trackers = tuple(name for name in options.track if name not in tracked_pairs(options))
        run.expect(model=self.name)

    @property
    def name(self) -> str:
        return self.family.name

    def read_data(self) -> Splits[Documents]:
        seed = split_seed(self.options.seed, self.run.record)
        return Splits(*split_documents(self.read_documents(), self.request.valid, self.options, seed))

    @abstractmethod
    def read_documents(self) -> Documents: ...

    def build(self, recipe: Recipe) -> PreTrainedModel:
        return self.family.build(recipe.config)

    def budget(self, default: Budget, enough_steps: int | None, documents: Documents, stream: TokenStream) -> Budget:
        """The user's, or else the default. Past `enough_steps`, more minutes would teach nothing."""
        budget = choose_budget(self.options, self.run, default)
        if enough_steps and has_only_minutes(self.options):
            budget.steps = enough_steps
        if budget.words:
            budget.words_per_token = count_words(documents) / len(stream)
        return budget

    def watcher(self, splits: Splits[Documents], recipe: Recipe, learner: Learner) -> Watcher | None:
        copy_model = partial(self.with_weights, recipe)
        watcher = Watcher(self.run, self.options, self.request.callbacks, copy_model, self.origin(splits))
        watcher.rehearse(learner.weights)
        return watcher if watcher.is_needed else None

    def config_fields(self) -> dict[str, object]:
        return self.family.config_fields()

    def training_fields(self) -> dict[str, object]:
        return self.family.training_fields()

    def settings(self, recipe: Recipe) -> Values:
        """The value of all that `--set` can reach."""
        config = {name: getattr(recipe.config, name) for name in ("vocab_size", *self.config_fields())}
        return config | {name: getattr(recipe.settings, name) for name in self.training_fields()}

    def identity(self, splits: Splits[Documents], recipe: Recipe) -> Json:
        identity = {
            "model": self.name,
            "preset": recipe.preset,
            "seed": self.options.seed,
            "normalize": self.options.normalize,
            "corpus": splits.training.description,
            "validation": splits.validation.description if splits.validation else None,
            **tokenizer_identity(recipe.tokenizer),
            **fixed_on_resume(self.settings(recipe)),
            "--set": sorted(fixed_on_resume(assignments(self.options.set))),
        }
        if isinstance(self.family, NeuralFamily) and self.family.batches_depend_on_processes:
            identity["processes"] = process_count()
        for part, digest in history_of(recipe.config).user_parts.items():
            identity[f"the hash of the source of {part}"] = digest
        return identity

    def values(self, recipe: Recipe) -> Json:
        return dict(sorted(fixed_on_resume(recipe.values | self.settings(recipe)).items()))

    def model_for(self, documents: Documents, recipe: Recipe, trained: Trained) -> LanguageModel:
        """Enough of the model to score these documents."""
        return trained.loaded

    def measure(self, splits: Splits[Documents], recipe: Recipe, trained: Trained) -> None:
        documents = _with_a_probability(splits.validation, recipe, trained.loaded)
        if documents:
            loaded = self.model_for(documents, recipe, trained)
            loaded.model.to(self.options.device)
            trained.result.valid = evaluate_likelihood(loaded, documents)

    def origin(self, splits: Splits[Documents]) -> str:
        return f"trained from scratch on {splits.training.name}"

    def card(self, splits: Splits[Documents], recipe: Recipe, trained: Trained) -> Card:
        corpus = splits.training
        result = trained.result
        sections: dict[str, Json] = {}
        sections["Data"] = {
            "corpus": corpus.name,
            "documents": len(corpus),
            "bytes": corpus.bytes,
            "tokenizer": kind_of(recipe.tokenizer) or "reused",
            "folds Unicode variants": plain_backend(recipe.tokenizer).normalizer is not None,
        }
        sections["Training"] = {
            "parameters": result.parameters,
            "steps": result.kept_step or None,
            "tokens": result.kept_tokens,
            "train_loss": result.train_loss,
            "seconds of the run": result.train_seconds,
            "seed": self.options.seed,
        }
        if result.valid and splits.validation:
            sections["Results on held-out text"] = {"corpus": splits.validation.name} | plain_fields(result.valid)
        is_worth_sampling = trained.loaded.is_causal and corpus.bytes <= self.most_bytes_for_samples
        if is_worth_sampling and isinstance(corpus, Corpus) and not trained.interrupted:
            sections |= card_samples(self.model_for(corpus, recipe, trained), corpus)
        sections["Settings"] = self.settings(recipe)
        return Card(self.origin(splits), sections, result.steps > 0, self.metadata(splits, result))

    def metadata(self, splits: Splits[Documents], result: TrainResult) -> Metadata:
        sides = sides_of(splits.training)
        metadata = Metadata(list(dict.fromkeys(code for side in sides for code in languages_of(side))))
        if result.valid and splits.validation:
            metadata.dataset = splits.validation.name
            metadata.results = plain_fields(result.valid)
        return metadata

    def all_texts(self, data: Documents) -> Iterable[str]:
        return chain(*sides_of(data))


def _with_a_probability(held_out: Documents | None, recipe: Recipe, loaded: LanguageModel) -> Documents | None:
    """The held-out text to which this model gives a probability, if there is any."""
    if isinstance(held_out, ParallelCorpus):
        return pairs_that_fit(held_out, recipe)
    if loaded.is_causal:
        return held_out
    if loaded.is_masked and isinstance(held_out, Corpus):
        return excerpt(held_out, PSEUDO_LIKELIHOOD_BYTES)
    return None
