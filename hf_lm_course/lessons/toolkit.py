"""What the notebooks need besides the public functions: their texts, a way to show a source, and budgets.

With HF_LM_COURSE_QUICK=1, nothing is downloaded and each training takes a few steps. That shows that the notebooks run.
"""

import inspect
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import ModuleType

import matplotlib
import torch
import transformers
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .. import load, train
from ..common.errors import UserError
from ..common.locations import is_packaged
from ..corpus.named import corpus_file
from ..corpus.samples import generated_french, python_reference
from ..exercises.checking import failing
from ..inference.language_model import LanguageModel
from ..language import Language, Message, say
from ..models.part_source import standalone_source
from ..options.language import set_language

QUICK_STEPS = 4
QUICK_TEXTS = 1500
HELD_OUT_BYTES = 60_000


def is_quick() -> bool:
    return os.environ.get("HF_LM_COURSE_QUICK") == "1"


def start(language: Language) -> None:
    """Set the language of the results and of the checks, the seed, and the size of the plots."""
    set_language(language)
    torch.manual_seed(0)
    matplotlib.rcParams.update({"figure.figsize": (7, 3.5), "figure.constrained_layout.use": True})
    # The libraries' own advice would bury the results.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def steps(count: int) -> int:
    """That many training steps, unless this is a quick run."""
    return min(count, QUICK_STEPS) if is_quick() else count


@dataclass(repr=False)
class Listing:
    code: str

    def __repr__(self) -> str:
        return self.code

    def _repr_markdown_(self) -> str:
        return f"```python\n{self.code}\n```"


def read(*definitions: ModuleType | Callable[..., object], after: Iterable[Callable] = ()) -> Listing | None:
    """Show the source of some files, classes or functions, once the exercises that it would give away have passed."""
    if waiting := failing(after):
        print(say("This cell shows the answers. Come back to it once these pass their checks: {names}.", names=waiting))
        return None
    return Listing("\n\n".join(map(inspect.getsource, definitions)).rstrip())


def novels(megabytes: float = 2) -> tuple[list[str], list[str]]:
    """Paragraphs of French novels: about this much to train on, and a few by other authors to hold out."""
    training = _lines("corpus:french@train")
    held_out = training and _lines("corpus:french@valid")
    if not held_out:
        _announce_stand_in(Message("sentences from a toy grammar"))
        return _split(_toy_sentences())
    return _spread(training, megabytes * 1e6), _spread(held_out, HELD_OUT_BYTES)


def captions() -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """English captions of photographs, with their French translations: some to train on, and some to hold out."""
    rows = map(json.loads, _lines("corpus:multi30k-en-fr"))
    pairs = [(row["source"], row["target"]) for row in rows]
    if not pairs:
        _announce_stand_in(Message("sentences to write backwards"))
        pairs = [(text, " ".join(reversed(text.split()))) for text in _toy_sentences()]
    return _split(pairs)


def treebank(split: str) -> Path:
    """A file of French sentences in which each word has a tag, and each sentence's id starts with its source."""
    if _lines(f"corpus:sequoia@{split}"):
        return corpus_file(f"corpus:sequoia@{split}")
    _announce_stand_in(Message("sentences from a toy grammar"))
    rows = []
    for number, text in enumerate(_toy_sentences()[:200]):
        rows += [f"# sent_id = {'short' if len(text) < 30 else 'long'}_{number}", f"# text = {text}"]
        for place, word in enumerate(text.split(), 1):
            rows.append("\t".join([str(place), word, "_", "X" if len(word) < 4 else "NOUN", *"______"]))
        rows.append("")
    path = Path(f"stand-in-{split}.conllu")
    path.write_text("\n".join(rows) + "\n", encoding="utf-8")
    return path


def questions() -> list[tuple[str, str]]:
    """Questions in French, each with the paragraph of Wikipedia that answers it."""
    rows = list(map(json.loads, _lines("corpus:piaf-questions")))
    if not rows:
        _announce_stand_in(Message("sentences from a toy grammar"))
        return [(text.partition(" ")[2], text) for text in _toy_sentences()[:200]]
    return [(row["question"], row["passage"]) for row in rows]


def save_with_code(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: str) -> None:
    """A folder that loads anywhere: `modeling.py` gets the source of the model's class, and of all that it uses."""
    location = f"modeling.{type(model).__name__}"
    model.config.auto_map = {
        "AutoConfig": f"modeling.{type(model.config).__name__}",
        "AutoModel": location,
        "AutoModelForCausalLM": location,
    }
    try:
        source = standalone_source(type(model))
    except ValueError as reason:
        raise UserError("The model's code cannot be saved: {reason}.", reason=reason) from None
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    Path(folder, "modeling.py").write_text(source, encoding="utf-8")


def pretrained(name: str, family: str = "causal") -> LanguageModel:
    """A model from the Hub. If it is out of reach, a tiny one of the same `family` is trained in its place."""
    if is_packaged(name) or not is_quick():
        try:
            return load(name)
        except UserError as error:
            print(error)
    _announce_stand_in(Message("a tiny model of Python's manual"))
    texts = list(islice(python_reference(), QUICK_TEXTS if is_quick() else None))
    folder = f"models/stand-in-{family}"
    train(texts, out=folder, model=family, preset="tiny", steps=steps(400), overwrite=True)
    return load(folder)


def _lines(corpus: str) -> list[str]:
    """There are none if the corpus is out of reach."""
    if is_quick():
        return []
    try:
        return corpus_file(corpus).read_text(encoding="utf-8").rstrip("\n").split("\n")
    except UserError as error:
        print(error)
        return []


def _toy_sentences() -> list[str]:
    return list(islice(generated_french(), QUICK_TEXTS if is_quick() else None))


def _split(texts: list) -> tuple[list, list]:
    held_out = min(200, len(texts) // 10)
    return texts[held_out:], texts[:held_out]


def _spread(paragraphs: list[str], size: float) -> list[str]:
    """Every so many paragraphs, so that all the books have their share."""
    stride = round(sum(len(paragraph.encode()) for paragraph in paragraphs) / size)
    return paragraphs[:: max(1, stride)]


def _announce_stand_in(stand_in: str) -> None:
    print(
        say(
            "Offline: using {stand_in} instead. The cells will run, but their results will not match the text.",
            stand_in=stand_in,
        )
    )
