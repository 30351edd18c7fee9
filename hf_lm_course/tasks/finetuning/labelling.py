"""Tasks that choose among labels: one for each word, or one for the whole text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, NamedTuple

from transformers import PreTrainedConfig

from ...common.errors import UserError
from ...common.json_values import Json
from ...formats.conllu import Tagged, read_conllu
from ...inference.loading import LanguageModel
from ...language import Message
from ...models.losses import IGNORE
from ...tables import Role, read_columns, text_role
from ...tables.lookalikes import note_lookalikes
from ...tokenization.ids import plain_backend
from ...training.examples import Example, logits_of
from .settings import Tuning
from .task import Finetuning, Record

NEW_HEAD_RATE = 2.0  # a new head has all to learn
Labelled = tuple[str, str]  # a text and its label
Sentence = list[Tagged]
Span = tuple[int, int]


def accuracy(predictions: list[str], references: list[str]) -> float:
    from ...evaluation.metrics import Accuracy  # importing `evaluate` takes a while

    return Accuracy().compute(predictions=predictions, references=references)["accuracy"]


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

    def read(self, path: Path) -> Iterator[Labelled]:
        chosen = None if self.options.label_column == "label" else self.options.label_column
        label_role = Role("label", "--label-column", chosen, synonyms=("étiquette", "classe", "catégorie"))
        for row in read_columns(path, [text_role(self.options.column), label_role], self.options.encoding):
            text = row.text("text")
            label = row.label("label")
            if text.strip() and label:
                yield text, label
            else:
                self.notes[Message("skipped, with an empty text or label")] += 1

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
            ids = ids[: self.context - 1] + ids[-1:]  # the last token may be the one that closes a text
        yield Example(ids, self.target(label))

    def metrics(self, loaded: LanguageModel, training: list[Labelled], test: list[Labelled]) -> Json:
        references = [label for _, label in test]
        guesses = [""] * len(test)
        for row, logits in logits_of(loaded, self.all_examples(test)):
            guesses[row] = self.labels[logits.argmax()]
        baseline = commonest(label for _, label in training)
        return {
            "accuracy": accuracy(guesses, references),
            "commonest_label_accuracy": accuracy([baseline] * len(test), references),
        }


class Aligned(NamedTuple):
    example: Example
    first_pieces: list[int]  # for each token of the sentence, the position of the first piece that it is cut into


class Tag(Labelling[Sentence]):
    """The model reads the sentence as it was written, as it will in a pipeline.

    Each piece of a token learns its tag.
    """

    name = "tag"
    needs = Message("a Transformer or an RNN")
    tuning = Tuning(muon_rate=0.005, head_rate=NEW_HEAD_RATE, small_model_epochs=10)
    head = "AutoModelForTokenClassification"

    def read(self, path: Path) -> Iterator[Sentence]:
        return read_conllu(path, self.options.encoding)

    def texts(self, record: Sentence) -> list[str]:
        return [_as_written(record)[0]]

    def prepare(self, training: list[Sentence]) -> None:
        self.labels = sorted({token.tag for sentence in training for token in sentence})

    def examples(self, record: Sentence) -> Iterator[Example]:
        for aligned in self._align(record):
            yield aligned.example

    def _pieces(self, text: str, spans: list[Span]) -> tuple[list[int], list[Span]]:
        """Their ids and their places. A piece has one tag, so the text is cut wherever one would join two tokens."""
        backend = plain_backend(self.tokenizer)
        encoding = backend.encode(text)
        unspaced = [start for (_, end), (start, _) in pairwise(spans) if start == end]
        if not any(left < border < right for border in unspaced for left, right in encoding.offsets):
            return encoding.ids, encoding.offsets
        starts = [0, *unspaced]
        parts = [text[start:end] for start, end in pairwise([*starts, len(text)])]
        encoding = backend.encode(parts, is_pretokenized=True)
        shifts = [0 if part is None else starts[part] for part in encoding.word_ids]
        places = zip(shifts, encoding.offsets, strict=True)
        return encoding.ids, [(shift + left, shift + right) for shift, (left, right) in places]

    def _align(self, sentence: Sentence) -> Iterator[Aligned]:
        """A sentence that is too long goes in halves."""
        text, spans = _as_written(sentence)
        ids, offsets = self._pieces(text, spans)
        if len(ids) > self.context and len(sentence) > 1:
            self.notes[Message("split in two, being over the model's {context} tokens", context=self.context)] += 1
            middle = len(sentence) // 2
            yield from self._align(sentence[:middle])
            yield from self._align(sentence[middle:])
            return

        ids = ids[: self.context]
        offsets = offsets[: self.context]
        targets = [IGNORE] * len(ids)
        first_pieces = []
        for token, (start, end) in zip(sentence, spans, strict=True):
            pieces = [index for index, (left, right) in enumerate(offsets) if left < end and right > start]
            first_pieces.append(pieces[0] if pieces else 0)
            tag = self.target(token.tag)
            for piece in pieces:
                targets[piece] = tag
        yield Aligned(Example(ids, targets), first_pieces)

    def metrics(self, loaded: LanguageModel, training: list[Sentence], test: list[Sentence]) -> Json:
        """The baseline gives each token the tag that it had most often in training."""
        parts = [aligned for sentence in test for aligned in self._align(sentence)]
        best_tags = {}
        for row, logits in logits_of(loaded, [part.example for part in parts]):
            best_tags[row] = logits.argmax(-1).tolist()
        guesses = []
        for row, part in enumerate(parts):
            guesses += [self.labels[best_tags[row][piece]] for piece in part.first_pieces]

        tokens = [token for sentence in test for token in sentence]
        return {
            "accuracy": _word_accuracy(guesses, tokens),
            "commonest_tag_accuracy": _word_accuracy(_commonest_tags(training, tokens), tokens),
        }


def _as_written(sentence: Sentence) -> tuple[str, list[Span]]:
    """The sentence's text, and the span of each token in it."""
    text = ""
    spans = []
    for token in sentence:
        spans.append((len(text), len(text) + len(token.form)))
        text += token.form
        if token.space_after:
            text += " "
    return text.rstrip(), spans


def _commonest_tags(training: list[Sentence], tokens: list[Tagged]) -> list[str]:
    tags_of: defaultdict[str, list[str]] = defaultdict(list)
    for sentence in training:
        for token in sentence:
            tags_of[token.form].append(token.tag)
    known = {form: commonest(tags) for form, tags in tags_of.items()}
    for_new_words = commonest(token.tag for sentence in training for token in sentence)
    return [known.get(token.form, for_new_words) for token in tokens]


def _word_accuracy(guesses: list[str], tokens: list[Tagged]) -> float:
    """Accuracy is over words, so `du`, whose tag is ADP+DET, counts twice."""
    predictions = []
    references = []
    for guess, token in zip(guesses, tokens, strict=True):
        guessed_tags = guess.split("+")
        for index, tag in enumerate(token.tag.split("+")):
            predictions.append(guessed_tags[index] if index < len(guessed_tags) else "")
            references.append(tag)
    return accuracy(predictions, references)
