"""How right a classifier or a tagger is on labelled data."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.notes import inform, warn
from ..common.results import Result
from ..corpus.conllu import Tagged
from ..inference.labels import classify, context_of, note_cut_texts, tag
from ..inference.language_model import LanguageModel
from ..language import Message
from ..tables import Role, Row, text_role
from ..tables.rows import listed
from ..tokenization.reading_words import Words

Labelled = tuple[str, str]  # a text and its label
Sentence = list[Tagged]
MOST_LABELS_NAMED = 8


@dataclass
class LabelFigures:
    precision: float  # of the examples that were given this label, the share that have it
    recall: float  # of those that have it, the share that were given it
    f1: float
    support: int  # how many have it


@dataclass(repr=False)
class LabelEvaluation(Result):
    examples: int  # texts, or words for a tagger
    accuracy: float
    macro_f1: float  # the mean over the data's labels, however rare
    labels: dict[str, LabelFigures]
    confusion: dict[str, dict[str, int]]  # the true label -> the model's -> how often

    def records(self) -> list[Json]:
        return [{"label": label} | vars(figures) for label, figures in self.labels.items()]


def compare_labels(guesses: Sequence[str], truths: Sequence[str]) -> LabelEvaluation:
    pairs = Counter(zip(truths, guesses, strict=True))
    given = Counter(guesses)
    support = Counter(truths)
    names = sorted(given.keys() | support.keys())
    labels = {}
    for name in names:
        right = pairs[name, name]
        labels[name] = LabelFigures(
            precision=right / max(given[name], 1),
            recall=right / max(support[name], 1),
            f1=2 * right / (given[name] + support[name]),
            support=support[name],
        )
    return LabelEvaluation(
        examples=len(truths),
        accuracy=sum(pairs[name, name] for name in names) / len(truths),
        macro_f1=sum(labels[name].f1 for name in support) / len(support),
        labels=labels,
        confusion={truth: {guess: pairs[truth, guess] for guess in names} for truth in names},
    )


def labelled_roles(column: str, label_column: str) -> list[Role]:
    chosen = None if label_column == "label" else label_column
    return [text_role(column), Role("label", "--label-column", chosen, synonyms=("étiquette", "classe", "catégorie"))]


def labelled_texts(rows: Iterable[Row], notes: Counter[str]) -> Iterator[Labelled]:
    for row in rows:
        text = row.text("text")
        label = row.label("label")
        if text.strip() and label:
            yield text, label
        else:
            notes[Message("skipped, with an empty text or label")] += 1


def in_the_models_words(loaded: LanguageModel, truths: list[str]) -> list[str]:
    """A file may spell the model's labels in another case, or give their numbers."""
    names = loaded.model.config.id2label
    spellings = {name.casefold(): name for name in names.values()} | {name: name for name in names.values()}
    if not any(truth.casefold() in spellings for truth in truths):
        if any(name.isdigit() for name in names.values()) or not set(truths) <= set(map(str, names)):
            raise UserError(
                "{model} knows none of these labels. It has {its}, and the data has {theirs}.",
                model=loaded.name,
                its=", ".join(list(names.values())[:MOST_LABELS_NAMED]),
                theirs=", ".join(sorted(set(truths))[:MOST_LABELS_NAMED]),
            )
        spellings = {str(number): name for number, name in names.items()}
        inform("The labels are read as the model's numbers: {labels}.", labels=str(spellings))
    return [spellings.get(truth, spellings.get(truth.casefold(), truth)) for truth in truths]


def evaluate_classifier(loaded: LanguageModel, examples: list[Labelled], batch_size: int) -> LabelEvaluation:
    truths = in_the_models_words(loaded, [label for _, label in examples])
    if unknown := sorted(set(truths) - set(loaded.model.config.id2label.values())):
        warn(
            "The model has no such label, so these count as wrong: {labels}.",
            labels=listed(unknown[:MOST_LABELS_NAMED]),
        )
    guesses, cut = classify(loaded, [text for text, _ in examples], batch_size)
    note_cut_texts(cut, context_of(loaded))
    return compare_labels([guess.label for guess in guesses], truths)


def as_written(sentence: Sentence) -> Words:
    text = ""
    spans = []
    for token in sentence:
        spans.append((len(text), len(text) + len(token.form)))
        text += token.form
        if token.space_after:
            text += " "
    return Words(text.rstrip(), spans)


def compare_tags(guesses: Iterable[str], tokens: Iterable[Tagged]) -> LabelEvaluation:
    """The figures are over words, so `du`, whose tag is ADP+DET, counts twice."""
    predictions = []
    references = []
    for guess, token in zip(guesses, tokens, strict=True):
        for truth, guessed in zip(token.tag.split("+"), chain(guess.split("+"), repeat("_")), strict=False):
            predictions.append(guessed)
            references.append(truth)
    return compare_labels(predictions, references)


def evaluate_tagger(loaded: LanguageModel, sentences: list[Sentence], batch_size: int = 32) -> LabelEvaluation:
    tagged = tag(loaded, [as_written(sentence) for sentence in sentences], batch_size)
    return compare_tags((guess.label for guess in chain(*tagged)), chain(*sentences))
