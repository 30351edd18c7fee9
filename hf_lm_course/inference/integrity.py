"""Whether the parts of a saved model belong together: its config, its weights and its tokenizer.

Transformers loads most mismatches with a warning at best, and the model then gives plausible, wrong figures.
"""

import hashlib
import json
import re
from collections.abc import Collection, Mapping

import torch
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from ..common.errors import UserError
from ..common.notes import warn
from ..language import Message
from ..models import CourseConfig, CourseTokenizer

# Models often have more rows than tokens, to make their matrices a round size. A large model has more to spare.
SPARE_ROWS = 128
SPARE_SHARE = 0.03
WEIGHTS_HASH = "the hash of the base model's weights"  # as records call it
WEIGHT_OF_A_LAYER = re.compile(r"\.\d+\..*weight")


def check_weights(name: str, config: PreTrainedConfig, report: Mapping[str, Collection]) -> None:
    """`report` is what `from_pretrained` says of the weights that it looked for and those that it found."""
    if report["missing_keys"]:
        raise UserError(
            "{name} lacks some of its weights, such as {missing_keys}.",
            name=name,
            missing_keys=min(report["missing_keys"]),
        )
    if report["mismatched_keys"]:
        weight, saved_shape, shape = min(report["mismatched_keys"])
        raise UserError(
            "The config.json of {name} does not fit its weights: {weight} has the shape {saved_shape}, where the "
            "config asks for {shape}. Put back the config that was saved with them.",
            name=name,
            weight=weight,
            saved_shape=tuple(saved_shape),
            shape=tuple(shape),
        )
    unused = list(report["unexpected_keys"])
    if not isinstance(config, CourseConfig):  # a published model often holds a head that its class does not use
        unused = [weight for weight in unused if WEIGHT_OF_A_LAYER.search(weight)]
    if unused:
        raise UserError(
            "The config.json of {name} describes fewer layers or parts than its weights hold: {unused} would go "
            "unused. Put back the config that was saved with them.",
            name=name,
            unused=min(unused),
        )


def weights_fingerprint(model: PreTrainedModel) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(model.state_dict().items()):
        digest.update(f"{name} {tuple(tensor.shape)}".encode())
        if tensor.numel():
            digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:12]


def has_two_tables(model: PreTrainedModel) -> bool:
    """Whether its head differs from its embeddings, though its config ties them."""
    head = model.get_output_embeddings() if getattr(model.config, "tie_word_embeddings", False) else None
    return head is not None and not torch.equal(head.weight, model.get_input_embeddings().weight)


def declare_untied(model: PreTrainedModel) -> None:
    """Or else any model that is built from its config would keep only one of the two tables."""
    if has_two_tables(model):
        model.config.tie_word_embeddings = False


def _vocabulary_hash(tokenizer: PreTrainedTokenizerBase, size: int) -> str:
    tokens = tokenizer.convert_ids_to_tokens(list(range(size)))
    return hashlib.sha256(json.dumps(tokens).encode()).hexdigest()[:24]


def record_vocabulary(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> None:
    """Note in the config which token each id stands for. Tokens that are added later do not spoil the note."""
    config.vocabulary = {"size": len(tokenizer), "sha256": _vocabulary_hash(tokenizer, len(tokenizer))}


def _size_mismatch(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> str | None:
    spare_rows = config.vocab_size - len(tokenizer)
    if isinstance(config, CourseConfig) and isinstance(tokenizer, CourseTokenizer):
        fits = spare_rows == 0
    else:  # an added token, such as one for padding, may have no row: texts do not hold it
        most_spare_rows = max(SPARE_ROWS, SPARE_SHARE * config.vocab_size)
        fits = tokenizer.vocab_size <= config.vocab_size and spare_rows <= most_spare_rows
    return (
        None
        if fits
        else Message(
            "it has {count:,} tokens, and the model has {vocab_size:,}",
            count=len(tokenizer),
            vocab_size=config.vocab_size,
        )
    )


def _special_token_mismatch(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> str | None:
    for field in ("bos_token_id", "eos_token_id"):
        token = getattr(config, field, None)
        if not isinstance(token, int) or token == getattr(type(config), field, None):  # a default says nothing
            continue
        if 0 <= token < len(tokenizer) and token not in tokenizer.added_tokens_decoder:
            spelling = tokenizer.convert_ids_to_tokens(token)
            return Message(
                "the model's {field} is {token}, which it reads as the ordinary token {spelling!r}",
                field=field,
                token=token,
                spelling=spelling,
            )
    return None


def check_tokenizer(name: str, config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> None:
    """A model that this package saved knows its vocabulary. Of the others, only sizes and special ids are known."""
    recorded = getattr(config, "vocabulary", None)
    if isinstance(recorded, dict) and isinstance(recorded.get("size"), int):
        size = min(max(recorded["size"], 0), len(tokenizer))
        if _vocabulary_hash(tokenizer, size) != recorded.get("sha256"):
            raise UserError(
                "The tokenizer in {name} is not the one that its model was saved with. Put that one back or, if you "
                'trained the model again with this one, delete "vocabulary" from config.json.',
                name=name,
            )
        return
    config = config.get_text_config()
    if not hasattr(config, "vocab_size"):
        raise UserError("{name} is not a language model: its config has no vocabulary.", name=name)
    mismatch = _size_mismatch(config, tokenizer) or _special_token_mismatch(config, tokenizer)
    if mismatch:
        raise UserError(
            "The tokenizer in {name} is not its model's: {mismatch}. Put the right one back.",
            name=name,
            mismatch=mismatch,
        )
    if config.vocab_size > len(tokenizer) and config.vocab_size % 8:
        warn(
            "The tokenizer in {name} has {count} tokens, and the model {vocab_size}. Check that they belong together.",
            name=name,
            count=len(tokenizer),
            vocab_size=config.vocab_size,
        )
