"""From sources to their translations, in batches. No result depends on what else is in its batch."""

import copy
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from transformers import GenerationConfig

from ..common.errors import UserError
from ..common.terminal import progress_bar
from ..language import Message
from ..machine.memory import keep_freed_memory, require_memory
from ..machine.threads import using_threads
from ..models.base import CourseModel
from ..models.beam_search import BeamSearch
from ..options import TranslationOptions
from ..tokenization.sentences import sentences_of
from .compiled import CompiledModel, can_compile
from .compiled_writing import side_by_side, translate_batch
from .decoding import stop_tokens
from .language_model import LanguageModel, evaluating, require_known
from .pair_ids import (
    OPEN_CONTEXT,
    decoder_opening,
    opening_settings,
    padded,
    reads_single_sentences,
    source_ids,
    split_task,
    target_texts,
    with_prefix,
)

SPLIT_NOTE = Message("too long for the model, and translated in parts")
UNFINISHED_NOTE = Message("stopped at the limit on new tokens, before the model had finished")
LENGTH_STEP = 16  # sources whose lengths round up to the same multiple share a limit, and so may share a batch
MOST_BATCH_TOKENS = 32_768  # sources x beams x tokens
BREAKS = (re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])(?=.)"), re.compile(r"(?<=[,;:])\s+"), re.compile(r"\s+"))


@dataclass
class Translated:
    texts: list[str]  # one for each source, with no line end in it
    notes: dict[str, list[int]] = field(default_factory=dict)  # what went amiss, and in which sources, from 1


def translate_texts(loaded: LanguageModel, sources: Sequence[str], options: TranslationOptions) -> Translated:
    """A blank source has a blank translation. One that is too long, or has more sentences than the model has learnt
    to read, is translated in parts, which are joined.
    """
    notes: defaultdict[str, list[int]] = defaultdict(list)
    owners: list[int] = []  # for each part, the source that it comes from
    parts: list[list[int]] = []
    for index, source in enumerate(sources):
        prefix, text = split_task(loaded, options.prefix, source.strip())
        units = sentences_of(text) if reads_single_sentences(loaded, prefix) else [text]
        own_parts = [part for unit in units for part in _parts_that_fit(loaded, unit, prefix)]
        owners += [index] * len(own_parts)
        parts += own_parts
        if len(own_parts) > len(units):
            notes[SPLIT_NOTE].append(index + 1)

    written = translate_ids(loaded, parts, options)
    stops = stop_tokens(loaded)
    lines: list[list[str]] = [[] for _ in sources]
    for index, ids, text in zip(owners, written, target_texts(loaded, written), strict=True):
        lines[index] += [line.strip() for line in text.splitlines() if line.strip()]
        if ids[-1] not in stops and index + 1 not in notes[UNFINISHED_NOTE][-1:]:
            notes[UNFINISHED_NOTE].append(index + 1)
    return Translated([" ".join(own_lines) for own_lines in lines], dict(notes))


def longest_source(loaded: LanguageModel) -> int:
    """In tokens. A causal model keeps a part of its context for the target."""
    if not loaded.context:
        return OPEN_CONTEXT
    return loaded.context if loaded.is_encoder_decoder else loaded.context * 2 // 3


def _parts_that_fit(loaded: LanguageModel, text: str, prefix: str) -> Iterator[list[int]]:
    if not text:
        return
    [ids] = source_ids(loaded, [with_prefix(prefix, text)])
    if len(ids) <= longest_source(loaded):
        yield ids
        return
    if len(text) == 1:
        raise UserError(
            "{model} reads {longest_source} tokens of a source at most. Shorten --prefix.",
            model=loaded.name,
            longest_source=longest_source(loaded),
        )
    for half in _halves(text):
        yield from _parts_that_fit(loaded, half, prefix)


def _halves(text: str) -> tuple[str, str]:
    """Cut near the middle: between sentences if there are several, else between clauses, else between words."""
    middle = len(text) // 2
    for pattern in BREAKS:
        gap = min(pattern.finditer(text), key=lambda match: abs(match.start() - middle), default=None)
        if gap:
            return text[: gap.start()], text[gap.end() :]
    return text[:middle], text[middle:]


def translate_ids(loaded: LanguageModel, sources: Sequence[list[int]], options: TranslationOptions) -> list[list[int]]:
    """The tokens written for each source. The last is EOS, unless the limit on new tokens came first."""
    require_known(loaded, max(map(max, sources), default=0))
    written: dict[int, list[int]] = {}
    keep_freed_memory()
    with (
        evaluating(loaded.model),
        torch.inference_mode(),
        progress_bar(Message("Translating")) as update,
    ):
        batches = list(_batches(loaded, sources, options))
        jobs = [([sources[row] for row in rows], limit) for rows, limit in batches]
        for (rows, _), found in zip(batches, _search_each(loaded, jobs, options), strict=True):
            written.update(zip(rows, found, strict=True))
            update(len(written) / len(sources), "")
    return [written[row] for row in range(len(sources))]


def _most_new_tokens(loaded: LanguageModel, source_length: int, options: TranslationOptions) -> int:
    rounded_length = math.ceil(source_length / LENGTH_STEP) * LENGTH_STEP
    limit = options.max_new_tokens or 2 * rounded_length + 32
    if not loaded.context:
        return limit
    already_read = len(decoder_opening(loaded)) if loaded.is_encoder_decoder else source_length
    return min(limit, loaded.context - already_read + 1)  # the last token is written, and never read


def _batches(
    loaded: LanguageModel, sources: Sequence[list[int]], options: TranslationOptions
) -> Iterator[tuple[list[int], int]]:
    """Rows of like length, longest first, with their limit on new tokens.

    A causal model's rows have exactly the same length, since it would have to go on from its padding.
    """
    groups: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for row in sorted(range(len(sources)), key=lambda row: -len(sources[row])):
        length = len(sources[row])
        limit = _most_new_tokens(loaded, length, options)
        groups[limit, 0 if loaded.is_encoder_decoder else length].append(row)
    for (limit, _), rows in groups.items():
        tokens_per_source = options.beams * len(sources[rows[0]])
        size = max(1, min(options.batch_size, MOST_BATCH_TOKENS // tokens_per_source))
        for start in range(0, len(rows), size):
            yield rows[start : start + size], limit


def _require_memory(loaded: LanguageModel, beams: int, tokens: int) -> None:
    """Each beam has a few rows of scores, and two copies of its keys and values, in floats of 4 bytes."""
    config = loaded.model.config.get_text_config()
    width = loaded.shape.layers * loaded.shape.width
    needed = beams * 4 * (6 * config.vocab_size + 4 * width * tokens)
    remedy = Message("Lower --beams, --batch-size or --max-new-tokens.")
    require_memory(
        needed, Message("A search with {beams:,} beams in all", beams=beams), remedy, str(loaded.model.device)
    )


def _search_each(
    loaded: LanguageModel, batches: list[tuple[list[list[int]], int]], options: TranslationOptions
) -> Iterator[list[list[int]]]:
    """Each batch has its sources, and its limit on new tokens."""
    model = loaded.model
    eos = model.config.eos_token_id if loaded.is_ours else None
    if not (batches and loaded.is_encoder_decoder and isinstance(eos, int) and can_compile(model)):
        yield from (_search(loaded, sources, limit, options) for sources, limit in batches)
        return
    compiled = CompiledModel(model, max(limit for _, limit in batches))
    stops = stop_tokens(loaded)

    def search_quickly(batch: tuple[list[list[int]], int]) -> list[list[int]]:
        sources, limit = batch
        input_ids, attention_mask = padded(loaded, sources)
        _require_memory(loaded, len(sources) * options.beams, input_ids.shape[1] + limit)
        search = BeamSearch(len(sources), options.beams, options.length_penalty, eos, input_ids.device)
        found = translate_batch(model, compiled, input_ids, attention_mask, search, limit)
        return [_up_to_stop(row, stops) for row in found]

    threads = torch.get_num_threads()
    with using_threads(1 if len(batches) > 1 else None):  # each thread runs the encoder on its own batch
        yield from side_by_side(search_quickly, batches, threads)


def _search(
    loaded: LanguageModel, sources: list[list[int]], limit: int, options: TranslationOptions
) -> list[list[int]]:
    input_ids, attention_mask = padded(loaded, sources)
    _require_memory(loaded, len(sources) * options.beams, input_ids.shape[1] + limit)
    stops = stop_tokens(loaded)
    if isinstance(loaded.model, CourseModel) and loaded.is_encoder_decoder:
        found = loaded.model.quick_translate(
            input_ids, attention_mask, beams=options.beams, length_penalty=options.length_penalty, max_new_tokens=limit
        )
        if found is not None:
            return [_up_to_stop(row, stops) for row in found]

    model = copy.copy(loaded.model)  # shares the weights, and leaves the caller's model as it is
    model.generation_config = _generation_config(loaded, stops)
    search = {"num_beams": options.beams, "length_penalty": options.length_penalty} if options.beams > 1 else {}
    rows = model.generate(input_ids=input_ids, attention_mask=attention_mask, max_new_tokens=limit, **search)
    already_read = 1 if loaded.is_encoder_decoder else input_ids.shape[1]
    return [_up_to_stop(row, stops) for row in rows[:, already_read:].tolist()]


def _generation_config(loaded: LanguageModel, stops: list[int]) -> GenerationConfig:
    """A plain search. Of the model's own settings it keeps only those that say which tokens may stand where."""
    own = loaded.model.generation_config
    config = GenerationConfig(eos_token_id=stops, pad_token_id=stops[0])
    if loaded.is_encoder_decoder:
        config.update(**opening_settings(loaded))
        config.bad_words_ids = own.bad_words_ids
        config.suppress_tokens = own.suppress_tokens
    return config


def _up_to_stop(ids: list[int], stops: list[int]) -> list[int]:
    """A row that ends before the others of its batch is padded."""
    end = next((place for place, token in enumerate(ids) if token in stops), len(ids))
    return ids[: end + 1]
