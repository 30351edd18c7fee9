"""How a source and its target are put to an encoder-decoder, or to a causal model that was trained on pairs."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

import torch
from torch import Tensor
from transformers import PreTrainedConfig

from ..common.errors import UserError, require_unicode
from ..common.notes import warn
from ..corpus.pair_columns import Direction
from ..language import Message, either
from ..tokenization.ids import boundaries, encode, has_backend, plain_backend, unknown_id
from ..tokenization.sentences import are_single_sentences
from ..tokenization.words import special_ids
from .capabilities import history_of
from .language_model import LanguageModel

OPEN_CONTEXT = 1024  # the most tokens on one side, for a model that has no limit of its own
SAMPLED_SOURCES = 5000
SENTENCE_TRANSLATORS = ("marian", "m2m_100", "nllb-moe", "fsmt")
TASK = re.compile(r"(translate|summari[sz]e)\b[^:\n]{0,40}:\s*", re.IGNORECASE)


def reads_sources(loaded: LanguageModel) -> bool:
    """Whether it writes a target for a source."""
    return loaded.is_encoder_decoder or loaded.history.task == "complete"


def require_translator(loaded: LanguageModel, to: Message) -> LanguageModel:
    if not reads_sources(loaded):
        raise UserError(
            "{model} cannot {to}: that takes an encoder-decoder, or a causal model that has learnt pairs through "
            "`finetune --task complete`.",
            model=loaded.name,
            to=to,
        )
    if loaded.capabilities.fills_gaps and not loaded.history.task:
        warn("{model} has only learnt to fill gaps. `finetune --task complete` teaches it pairs.", model=loaded.name)
    return loaded


def with_prefix(prefix: str, source: str) -> str:
    """T5 is told its task by words before the source, such as "translate English to French: "."""
    if prefix and not prefix[-1].isspace():
        return f"{prefix} {source}"
    return prefix + source


def split_task(loaded: LanguageModel, prefix: str, source: str) -> tuple[str, str]:
    """The prefix and the rest. A source may start with its task."""
    task = TASK.match(source) if not prefix and loaded.history.prefixes else None
    return (task[0], source[task.end() :]) if task else (prefix, source)


def require_task(loaded: LanguageModel, prefix: str, sources: Iterable[str]) -> None:
    """Without one, T5 picks a task by itself, and often writes German."""
    known = loaded.history.prefixes.values()
    if known and not all(split_task(loaded, prefix, source)[0] for source in sources if source.strip()):
        tasks = either(map(repr, known))
        raise UserError(
            "{model} needs its task before each source, or as --prefix: {tasks}.", model=loaded.name, tasks=tasks
        )


def remember_pairs(config: PreTrainedConfig, sources: Iterable[str], direction: Direction | None) -> None:
    """Note what a model's later users cannot tell from its weights."""
    config.direction = list(direction) if direction else history_of(config).direction
    config.single_sentences = are_single_sentences(islice(sources, SAMPLED_SOURCES))


def direction_of(loaded: LanguageModel) -> Direction | None:
    direction = loaded.history.direction
    return (direction[0], direction[1]) if direction else None


def reads_single_sentences(loaded: LanguageModel, prefix: str) -> bool:
    """Given two sentences, such a model often writes only one."""
    if loaded.history.single_sentences is not None:
        return loaded.history.single_sentences
    return loaded.model.config.model_type in SENTENCE_TRANSLATORS or prefix.lower().startswith("translate")


def source_ids(loaded: LanguageModel, sources: Sequence[str]) -> list[list[int]]:
    """An encoder reads a source as its tokenizer frames it. A causal model reads BOS, the source, EOS."""
    tokenizer = loaded.tokenizer
    if not loaded.is_encoder_decoder:
        bos, eos = boundaries(tokenizer)
        return [[bos, *ids, eos] for ids in encode(tokenizer, sources)]
    for source in sources:
        require_unicode(source)
    if not has_backend(tokenizer):
        return [tokenizer(source, verbose=False)["input_ids"] for source in sources]
    return [encoding.ids for encoding in plain_backend(tokenizer).encode_batch_fast(sources)]


def target_ids(loaded: LanguageModel, targets: Sequence[str]) -> list[list[int]]:
    """What the model is to write: each target's tokens, then EOS."""
    tokenizer = loaded.tokenizer
    _, eos = boundaries(tokenizer)
    if has_backend(tokenizer):
        return [[*ids, eos] for ids in encode(tokenizer, targets)]
    framed = [tokenizer(text_target=target, add_special_tokens=False, verbose=False) for target in targets]
    return [[*each["input_ids"], eos] for each in framed]


def _target_frame(loaded: LanguageModel) -> tuple[list[int], list[int]]:
    """What a stock tokenizer puts before a target, and after its EOS: BOS, or the code of a language."""
    tokenizer = loaded.tokenizer
    lacks_a_language = hasattr(tokenizer, "tgt_lang") and not tokenizer.tgt_lang
    if lacks_a_language and loaded.model.generation_config.forced_bos_token_id is None:
        raise UserError(
            "{model} writes several languages, and its tokenizer names none. Set tgt_lang in its "
            "tokenizer_config.json, or on the tokenizer of a (model, tokenizer) pair.",
            model=loaded.name,
        )
    if loaded.is_ours or lacks_a_language:
        return [], []
    frame = tokenizer(text_target="")["input_ids"]
    _, eos = boundaries(tokenizer)
    end = frame.index(eos) if eos in frame else len(frame)
    return frame[:end], frame[end + 1 :]


def decoder_opening(loaded: LanguageModel) -> list[int]:
    """What a decoder reads before the first token of a target: its start token, and then any BOS or language."""
    before, after = _target_frame(loaded)
    if after:  # mBART's language ends a target, and is rotated round to its start
        return after
    generation = loaded.model.generation_config
    start = getattr(loaded.model.config, "decoder_start_token_id", None)
    if start is None:
        start = generation.decoder_start_token_id
    if start is None:
        raise UserError(
            "The config of {model} has no decoder_start_token_id, so its decoder cannot start.", model=loaded.name
        )
    if before and before != [start]:
        return [start, *before]
    return [start] if generation.forced_bos_token_id is None else [start, generation.forced_bos_token_id]


def opening_settings(loaded: LanguageModel) -> dict[str, int | None]:
    """The same, for a generation config."""
    start, *forced = decoder_opening(loaded)
    return {"decoder_start_token_id": start, "forced_bos_token_id": forced[0] if forced else None}


def target_texts(loaded: LanguageModel, rows: Sequence[Sequence[int]]) -> list[str]:
    """The text that each row of ids spells. The unknown token stays in sight."""
    tokenizer = loaded.tokenizer
    silent = special_ids(tokenizer) - {unknown_id(tokenizer)}
    if loaded.is_encoder_decoder:
        silent.update(decoder_opening(loaded))
    size = len(tokenizer)  # a model may have spare rows
    kept = [[token for token in row if token not in silent and token < size] for row in rows]
    if not has_backend(tokenizer):
        return [tokenizer.decode(row) for row in kept]
    return plain_backend(tokenizer).decode_batch(kept, skip_special_tokens=False)


def padded(loaded: LanguageModel, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """The ids, padded on the right, and the mask of the real ones: (batch, time) each, on the model's device."""
    longest = max(map(len, rows))
    pad = loaded.tokenizer.pad_token_id or 0
    ids = torch.tensor([[*row, *[pad] * (longest - len(row))] for row in rows])
    mask = torch.arange(longest) < torch.tensor([len(row) for row in rows])[:, None]
    return ids.to(loaded.model.device), mask.long().to(loaded.model.device)
