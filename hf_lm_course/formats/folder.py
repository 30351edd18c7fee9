"""Saving a model as a plain Hugging Face folder, with its model card."""

import html
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from transformers.utils import SAFE_WEIGHTS_NAME

from ..common.terminal import without_weight_bars
from ..corpus.named import mentioned_in
from ..inference.integrity import record_vocabulary
from ..inference.language_model import LanguageModel
from .card_metadata import Metadata, front_matter

Sections = Mapping[str, Mapping[str, object]]  # the tables of a card, by their titles
WriteWeights = Callable[[Path], None]  # writes the safetensors file of a model whose weights are not in memory

# By the end of a model's class name: its pipeline, and the arguments of a call to it.
PIPELINES = {
    "ForCausalLM": ("text-generation", '"Le renard", max_new_tokens=30'),
    "LMHeadModel": ("text-generation", '"Le renard", max_new_tokens=30'),
    "ForConditionalGeneration": ("translation", ""),
    "MTModel": ("translation", ""),
    "ForMaskedLM": ("fill-mask", 'f"Le renard mange la {pipe.tokenizer.mask_token}."'),
    "ForSequenceClassification": ("text-classification", '"Le renard mange la poule."'),
    "ForTokenClassification": ("token-classification", ""),
}
PIPELINE_WITH_NO_HEAD = ("feature-extraction", '"renard"')
LOCATION = "path/to/this/model"

CARD_OPENING = """---
{metadata}
---

# {title}

Made with hf_lm_course: {origin}.

```python
{example}
```
"""
PIPELINE_EXAMPLE = """from transformers import pipeline

pipe = pipeline("{task}", "{location}"{trust})
print(pipe({arguments}))"""
# Transformers has no pipeline for an encoder-decoder.
TRANSLATION_EXAMPLE = """from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

location = "{location}"
tokenizer = AutoTokenizer.from_pretrained(location{trust})
model = AutoModelForSeq2SeqLM.from_pretrained(location{trust})
ids = model.generate(**tokenizer("The fox eats the hen.", return_tensors="pt"), num_beams=4, max_new_tokens=30)
print(tokenizer.decode(ids[0], skip_special_tokens=True))"""
# A pipeline would tag the pieces of words, and stop at the end of the model's context.
TAGGING_EXAMPLE = """import hf_lm_course

[tagged] = hf_lm_course.predict("{location}", "Le renard mange la poule.")
print([(word.text, word.tag) for word in tagged.words])"""
LIMITS = (
    "## Limits\n\nThis model imitates the text that it learnt from, errors and biases included, and may repeat "
    "parts of it. It checks no facts. Any figure above holds only for text like the one it was measured on.\n"
)


@dataclass
class Card:
    """What a model's card says, beside what the model itself shows."""

    origin: str  # it ends the sentence "Made with hf_lm_course: ..."
    sections: Sections = field(default_factory=dict)
    has_curve: bool = False  # whether loss.png lies beside it
    metadata: Metadata = field(default_factory=Metadata)


def literal(value: object) -> str:
    """A value as Markdown that shows it and does nothing else."""
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    return html.escape(re.sub(r"([\\`*_\[\]|!#~$:@])", r"\\\1", text), quote=False)


def _pipeline(loaded: LanguageModel) -> tuple[str, str]:
    for ending, pipeline in PIPELINES.items():
        if type(loaded.model).__name__.endswith(ending):
            return pipeline
    return PIPELINE_WITH_NO_HEAD


def _example(loaded: LanguageModel) -> str:
    if loaded.is_encoder_decoder:
        return TRANSLATION_EXAMPLE
    return TAGGING_EXAMPLE if loaded.is_tagger else PIPELINE_EXAMPLE


def model_card(loaded: LanguageModel, card: Card) -> str:
    task, arguments = _pipeline(loaded)
    trust = ", trust_remote_code=True" if loaded.is_ours else ""
    title = loaded.model.config.title if loaded.is_ours else "A model"
    opening = CARD_OPENING.format(
        metadata=front_matter(card.metadata, task, title),
        title=title,
        origin=literal(card.origin),
        example=_example(loaded).format(task=task, location=LOCATION, trust=trust, arguments=arguments),
    )
    paragraphs = [opening]
    if loaded.is_ours and not type(loaded.model).__module__.startswith("hf_lm_course."):
        paragraphs.append(
            "Its family is its author's own, so it needs hf_lm_course. With `hf-lm`, give its file as `--plugin`.\n"
        )
    elif loaded.is_ours:
        paragraphs.append("After `import hf_lm_course`, it loads without `trust_remote_code`.\n")
    for heading, facts in card.sections.items():
        rows = [f"| `{key}` | {literal(value)} |\n" for key, value in facts.items() if value is not None]
        if rows:
            paragraphs.append(f"## {heading}\n\n| | |\n|---|---|\n{''.join(rows)}")
    if card.has_curve:
        paragraphs.append("![The loss during training](loss.png)\n")
    for corpus in mentioned_in(f"{card.origin} {card.sections}"):
        paragraphs.append(f"Data: {literal(corpus.credit)}. Licence: {literal(corpus.licence)}.\n")
    paragraphs.append(LIMITS)
    return "\n".join(paragraphs)


def write_model(loaded: LanguageModel, scratch: Path, card: Card, write_weights: WriteWeights | None = None) -> None:
    """Write the model, its tokenizer and its card in an empty folder."""
    record_vocabulary(loaded.model.config, loaded.tokenizer)
    with without_weight_bars():
        loaded.model.save_pretrained(scratch, state_dict={} if write_weights else None)
    if write_weights:
        write_weights(scratch / SAFE_WEIGHTS_NAME)
    loaded.tokenizer.save_pretrained(scratch)
    (scratch / "README.md").write_text(model_card(loaded, card), encoding="utf-8")
