"""A run resumes with the reading and the split that it began with, though the defaults have changed since.

Its settings are in its record. What is not there is told by the record's `defaults`, which is 1 where it is missing.
"""

import json
import random
from dataclasses import replace
from typing import TypeVar

from ..common.errors import UserError
from ..common.json_values import Json, read_json
from ..common.locations import public_name
from ..common.notes import warn
from ..inference.language_model import LanguageModel
from ..options import RecipeOptions
from ..tokenization.ids import copy_backend
from ..training.identity import model_identity
from ..training.run import Run

DEFAULTS = 2
SPLIT_SEED = 0
Options = TypeVar("Options", bound=RecipeOptions)


def defaults_of(record: Json) -> int:
    """`record` is empty for a new run."""
    return record.get("defaults", 1) if record else DEFAULTS


def as_begun(options: Options, record: Json) -> Options:
    """Under defaults 1, each line was a document, and no Unicode variant was folded unless that was asked for."""
    if defaults_of(record) > 1:
        return options
    return replace(options, sample_by=options.sample_by or "line", normalize=bool(options.normalize))


def split_seed(seed: int, record: Json) -> int:
    """Under defaults 1, the held-out text moved with the run's seed."""
    return SPLIT_SEED if defaults_of(record) > 1 else seed


def values_as_begun(record: Json) -> Json | None:
    """Under defaults 1, a joiner cut a word, and --normalize folded one apostrophe and no space."""
    if defaults_of(record) > 1:
        return record.get("values")
    values = record.get("values", {}) | {"joiners": ""}
    return values | {"folds": {"’": "'"}} if record["identity"].get("normalize") else values


def rows_held_out_as_begun(rows: int, seed: int) -> set[int]:
    """Under defaults 1, a fine-tuning held out rows, whatever their texts."""
    return set(random.Random(seed).sample(range(rows), min(500, rows // 10)))


def learnt_whole(new_weights: set[str], record: Json) -> set[str]:
    """Under defaults 1, LoRA learnt only the last layer whole."""
    if defaults_of(record) > 1:
        return new_weights
    return {name for name in new_weights if name.startswith(("classifier.", "score."))}


def base_identity(base: LanguageModel, run: Run) -> Json:
    """What must be the same in the base model for `run` to resume."""
    identity = model_identity(base)
    saved = run.record.get("identity", {})
    if "model" not in saved:
        return identity

    # Some stored runs know only the base model's name. If such a run saved a model, its vocabulary can be checked too.
    identity["model"] = public_name(base.name)
    saved_tokenizer = read_json(run.folder / "tokenizer.json")
    if not saved_tokenizer:
        warn("This run knows its base model by name only. Be sure that {model} has not changed since.", model=base.name)
    elif saved_tokenizer["model"]["vocab"] != json.loads(copy_backend(base.tokenizer).to_str())["model"]["vocab"]:
        raise UserError(
            "Cannot resume {out}: {model} has another tokenizer than it had. Use another --out.",
            out=run.out,
            model=base.name,
        )
    return identity
