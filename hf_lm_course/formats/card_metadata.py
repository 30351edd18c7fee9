"""The YAML at the top of a model's card, by which the Hub shows and filters it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from huggingface_hub import EvalResult, ModelCardData, metadata_load
from transformers.utils import cached_file
from yaml import YAMLError

from ..common.json_values import Json
from ..common.locations import is_packaged, model_folder
from ..inference.language_model import LanguageModel

LICENCE_FIELDS = ("license", "license_name", "license_link")
METRICS = {"accuracy", "bits_per_byte", "bleu", "chrf", "loss", "perplexity", "pseudo_perplexity"}


@dataclass
class Metadata:
    languages: list[str] = field(default_factory=list)  # of the text that it learnt
    base: LanguageModel | None = None  # the model that it was made from
    dataset: str = ""  # on which it has these `results`
    results: Mapping[str, object] = field(default_factory=dict)


def _inherited(base: LanguageModel) -> Json:
    """What the base's own card says. The Hub takes only one of its ids as `base_model`, and never a folder."""
    location = os.fspath(model_folder(base.name)) if is_packaged(base.name) else base.model.name_or_path
    if not location:  # it was made in memory
        return {}
    try:
        card = metadata_load(cached_file(location, "README.md")) or {}
    except (OSError, TypeError, ValueError, YAMLError):  # it has no card, or none that can be read
        card = {}
    inherited = {name: card[name] for name in (*LICENCE_FIELDS, "language", "base_model") if name in card}
    if not os.path.isabs(location) and not os.path.exists(location):
        inherited["base_model"] = location
    return inherited


def front_matter(metadata: Metadata, task: str, title: str) -> str:
    """A new model's licence is its author's to choose, so it is `unknown` until she edits the card."""
    fields: Json = {"license": "unknown"} | (_inherited(metadata.base) if metadata.base else {})
    if metadata.languages:
        fields["language"] = metadata.languages
    dataset = " ".join(metadata.dataset.split())
    results = [
        EvalResult(task, "custom", dataset, metric, round(value, 4))
        for metric, value in metadata.results.items()
        if metric in METRICS and isinstance(value, float) and math.isfinite(value)
    ]
    if results:
        fields |= {"eval_results": results, "model_name": title}
    return ModelCardData(library_name="transformers", pipeline_tag=task, tags=["hf_lm_course"], **fields).to_yaml()
