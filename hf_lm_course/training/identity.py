"""Telling an input by its content, since a name may come to stand for something else before a run resumes."""

import hashlib
import json

from transformers import PreTrainedTokenizerBase

from ..common.json_values import Json
from ..inference.integrity import WEIGHTS_HASH, weights_fingerprint
from ..inference.language_model import LanguageModel
from ..tokenization.ids import copy_backend, kind_of, plain_backend

# Where a model was kept, and by which version of a library, changes nothing in what it computes.
INCIDENTAL_FIELDS = ("_name_or_path", "transformers_version", "auto_map", "architectures", "dtype")


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def tokenizer_fingerprint(tokenizer: PreTrainedTokenizerBase) -> str:
    """Two tokenizers with one vocabulary may still differ in their merges, their normalising or their templates."""
    described = {
        "rules": json.loads(copy_backend(tokenizer).to_str()),
        "special tokens": tokenizer.special_tokens_map,
        "chat template": tokenizer.chat_template,
    }
    return fingerprint(json.dumps(described, sort_keys=True, default=str))


def tokenizer_identity(tokenizer: PreTrainedTokenizerBase) -> Json:
    """The vocabulary has an entry of its own, as some stored runs hold only that."""
    vocabulary_hash = fingerprint(repr(sorted(plain_backend(tokenizer).get_vocab().items())))
    kind = kind_of(tokenizer) or "reused"
    return {
        "tokenizer": f"{kind} with hash {vocabulary_hash}",
        "the hash of the tokenizer's rules": tokenizer_fingerprint(tokenizer),
    }


def model_identity(loaded: LanguageModel) -> Json:
    """It is taken from the model in memory, so a folder, a Hub id and a loaded pair are all known in one way."""
    config = json.loads(loaded.model.config.to_json_string(use_diff=False))
    return {
        WEIGHTS_HASH: weights_fingerprint(loaded.model),
        "the hash of the base model's tokenizer": tokenizer_fingerprint(loaded.tokenizer),
        "base model's config": {name: value for name, value in config.items() if name not in INCIDENTAL_FIELDS},
    }
