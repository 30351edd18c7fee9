"""Tasks that choose among labels: one for each word, or one for the whole text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

from transformers import PreTrainedConfig

from ...common.errors import UserError
from ...common.json_values import Json
from ...corpus.conllu import Tagged, read_conllu
from ...evaluation.labelling import (
    Labelled,
    Sentence,
    as_written,
    compare_labels,
    compare_tags,
    evaluate_tagger,
    labelled_roles,
    labelled_texts,
)
from ...inference.labels import align, classify, cut_to
from ...inference.language_model import LanguageModel
from ...language import Message
from ...models.losses import IGNORE
from ...tables import read_columns
from ...tables.lookalikes import note_lookalikes
from ...tokenization.ids import plain_backend
from ...training.examples import Example
from .settings import Tuning
from .task import Finetuning, Record

NEW_HEAD_RATE = 2.0  # a new head has all to learn


def commonest(labels: Iterable[str]) -> str:
    label, _ = Counter(labels).most_common(1)[0]
    return label


class Labelling(Finetuning[Record]):
    """The model gets a new head, with one output for each label of the training data."""

    problem_type: ClassVar[str | None] = None  # from which transformers chooses the loss, and a pipeline its softmax
    labels: list[str]

    def require_a_suitable_base(self) -> None:
        if self.base.is_encoder_decoder:
            raise UserError("{model} is an encoder-decoder, which learns only --task complete.", model=self.base.name)

    def configure(self, config: PreTrainedConfig) -> None:
        """The base may have had a head of its own, such as one for several labels at once. None of it must remain."""
        config.id2label = dict(enumerate(self.labels))
        config.label2id = {label: index for index, label in enumerate(self.labels)}
        config.problem_type = self.problem_type

    def target(self, label: str) -> int:
        if label in self.labels:
            return self.labels.index(label)
        self.notes[Message("counted as wrong, as training never saw the label {label!r}", label=label)] += 1
        return IGNORE


class Classify(Labelling[Labelled]):
    name = "classify"
    needs = Message("a Transformer or an RNN")
    tuning = Tuning(muon_rate=0.003, head_rate=NEW_HEAD_RATE)
    head = "AutoModelForSequenceClassification"
    problem_type = "single_label_classification"
    baseline = ("accuracy", "commonest_label_accuracy")

    def read(self, path: Path) -> Iterator[Labelled]:
        roles = labelled_roles(self.options.column, self.options.label_column)
        return labelled_texts(read_columns(path, roles, self.options.encoding), self.notes)

    def texts(self, record: Labelled) -> list[str]:
        return [record[0]]

    def prepare(self, training: list[Labelled]) -> None:
        self.labels = sorted({label for _, label in training})
        if len(self.labels) < 2:
            raise UserError(
                "Classifying takes two labels or more, and the training data has only {labels!r}.",
                labels=self.labels[0],
            )
        note_lookalikes(self.labels, Message("labels"), Message("The training data"))

    def examples(self, record: Labelled) -> Iterator[Example]:
        text, label = record
        ids = plain_backend(self.tokenizer).encode(text).ids
        if len(ids) > self.context:
            self.notes[Message("cut to the model's {context} tokens", context=self.context)] += 1
        yield Example(cut_to(self.context, ids), self.target(label))

    def metrics(self, loaded: LanguageModel, training: list[Labelled], test: list[Labelled]) -> Json:
        references = [label for _, label in test]
        guesses, _ = classify(loaded, [text for text, _ in test])
        baseline = commonest(label for _, label in training)
        return {
            "accuracy": compare_labels([guess.label for guess in guesses], references).accuracy,
            "commonest_label_accuracy": compare_labels([baseline] * len(test), references).accuracy,
        }


class Tag(Labelling[Sentence]):
    """The model reads the sentence as it was written, as it will in `predict`.

    Each piece of a token learns its tag.
    """

    name = "tag"
    needs = Message("a Transformer or an RNN")
    tuning = Tuning(muon_rate=0.005, head_rate=NEW_HEAD_RATE, small_model_epochs=10)
    head = "AutoModelForTokenClassification"
    baseline = ("accuracy", "commonest_tag_accuracy")

    def read(self, path: Path) -> Iterator[Sentence]:
        return read_conllu(path, self.options.encoding)

    def texts(self, record: Sentence) -> list[str]:
        return [as_written(record).text]

    def prepare(self, training: list[Sentence]) -> None:
        self.labels = sorted({token.tag for sentence in training for token in sentence})

    def examples(self, record: Sentence) -> Iterator[Example]:
        parts = list(align(self.tokenizer, as_written(record), self.context))
        if splits := len(parts) - 1:
            self.notes[Message("split in two, being over the model's {context} tokens", context=self.context)] += splits
        tags = iter([self.target(token.tag) for token in record])
        for aligned in parts:
            targets = [IGNORE] * len(aligned.ids)
            for pieces, tag in zip(aligned.pieces, tags, strict=False):
                for piece in pieces:
                    targets[piece] = tag
            yield Example(aligned.ids, targets)

    def metrics(self, loaded: LanguageModel, training: list[Sentence], test: list[Sentence]) -> Json:
        """The baseline gives each token the tag that it had most often in training."""
        tokens = [token for sentence in test for token in sentence]
        return {
            "accuracy": evaluate_tagger(loaded, test).accuracy,
            "commonest_tag_accuracy": compare_tags(_commonest_tags(training, tokens), tokens).accuracy,
        }


def _commonest_tags(training: list[Sentence], tokens: list[Tagged]) -> list[str]:
    tags_of: defaultdict[str, list[str]] = defaultdict(list)
    for sentence in training:
        for token in sentence:
            tags_of[token.form].append(token.tag)
    known = {form: commonest(tags) for form, tags in tags_of.items()}
    for_new_words = commonest(token.tag for sentence in training for token in sentence)
    return [known.get(token.form, for_new_words) for token in tokens]
