"""From token ids to the text that follows them, greedily, by sampling or with a beam search."""

import copy
import functools
import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, PreTrainedModel

from ..common.arrays import Indices
from ..common.errors import UserError
from ..common.results import Result
from ..language import Message
from ..machine.memory import require_memory
from ..models.heads import latest_tokens
from ..options import DecodingOptions
from ..tokenization.conversations import ReplyFrame
from ..tokenization.ids import boundaries
from ..tokenization.words import Speller
from .compiled import CompiledTexts, can_compile
from .compiled_writing import draw_tokens, load_kernels, sample_texts, sampling_of
from .language_model import LanguageModel, evaluating, require_known, require_room
from .pair_ids import decoder_opening, opening_settings
from .prompts import forbid
from .sampling import draw, has_filters, next_token_distribution, require_sampler, seeded, throw_darts
from .stepping import Stepper

Stream = Callable[[str], object]  # receives the new text, piece by piece
# As in transformers: (input_ids, logits) -> logits, of shapes (texts, time) and (texts, vocabulary).
LogitsProcessor = Callable[[Tensor, Tensor], Tensor]
NO_FRAME = ReplyFrame(opening="", closing="", end_token=None)
SAMPLES_AT_ONCE = 128


@dataclass
class Generation(Result):
    text: str  # the prompt and what follows it
    completion: str
    new_tokens: int  # EOS included, if the model chose to stop
    seconds: float
    finished: bool  # whether it did


class Writer:
    """Gathers the new text and streams it, without what a frame puts before and after it."""

    def __init__(self, frame: ReplyFrame, stream: Stream | None) -> None:
        self.frame = frame
        self.stream = stream
        self.opening = frame.opening  # what has yet to be skipped of it
        self.held = ""  # the end of the text, while it may turn out to be the closing
        self.pieces: list[str] = []
        self.closed = False

    def write(self, piece: str) -> None:
        while piece and self.opening and piece[0] == self.opening[0]:
            piece = piece[1:]
            self.opening = self.opening[1:]
        if not piece or self.closed:
            return
        self.opening = ""
        text = self.held + piece
        closing = self.frame.closing
        # With no token to end a reply, its closing does: a blank line and "User:", for instance.
        if self.frame.end_token is None and closing.strip() and closing in text:
            self.closed = True
            ready = text.index(closing)
        else:
            ready = next(place for place in range(len(text) + 1) if closing.startswith(text[place:]))
        self._emit(text[:ready])
        self.held = text[ready:]

    def finish(self) -> str:
        """The whole text."""
        if not self.closed and self.held.strip() and self.held != self.frame.closing:
            self._emit(self.held)
        return "".join(self.pieces)

    def _emit(self, piece: str) -> None:
        self.pieces.append(piece)
        if self.stream and piece:
            self.stream(piece)


def spelt_after(loaded: LanguageModel, prompt: list[int], ids: list[int], frame: ReplyFrame = NO_FRAME) -> str:
    speller = Speller(loaded.tokenizer, prompt)
    writer = Writer(frame, None)
    writer.write("".join(map(speller.add, ids)) + speller.flush())
    return writer.finish()


def stop_tokens(loaded: LanguageModel, end_token: int | None = None) -> list[int]:
    """EOS, those that the model's generation config names, and the one that ends a reply."""
    declared = loaded.model.generation_config.eos_token_id
    tokens = {boundaries(loaded.tokenizer)[1], end_token}
    tokens.update(declared if isinstance(declared, list | tuple) else [declared])
    size = loaded.model.config.get_text_config().vocab_size
    return sorted(token for token in tokens if token is not None and token < size)


def sample_tokens(
    loaded: LanguageModel,
    prompt: list[int],
    options: DecodingOptions,
    processors: Sequence[LogitsProcessor] = (),
    stops: Collection[int] = (),
    forgets: bool = False,
) -> Iterator[int]:
    """One token after another, each the likeliest or drawn by chance.

    Past its context, a model reads a whole window again for each token. With `forgets`, it drops the older half of a
    full context instead, which is many times quicker.
    """
    source = prompt if loaded.is_encoder_decoder else None
    ids = list(prompt) if source is None else decoder_opening(loaded)
    stops = stops or stop_tokens(loaded)
    stop_ids = np.array(list(stops), np.int64)
    temperature = 0 if options.greedy else options.temperature
    is_usual_sampling = not processors and options.sampler is None
    generator = seeded(options.seed)
    stepper = Stepper(loaded, len(ids) + options.max_new_tokens, source)
    remembered = list(ids)

    @torch.inference_mode()
    def choose(forbidden: Indices) -> int:
        logits = stepper.next_logits(remembered)
        if len(forbidden):
            logits = forbid(logits.float(), torch.from_numpy(forbidden))
        for process in processors:
            logits = process(torch.tensor([ids], device=logits.device), logits[None].float())[0]
        if temperature == 0:
            return int(logits.argmax())
        return draw(next_token_distribution(logits, options), generator)

    def choose_quickly(text: CompiledTexts, forbidden: Indices) -> int:
        logits = stepper.compiled_logits(text, remembered)
        return int(draw_tokens(text.model, logits, forbidden, sampling_of(options), throw_darts(generator))[0])

    for count in range(options.max_new_tokens):
        forbidden = stop_ids if count < options.min_new_tokens else stop_ids[:0]
        if forgets and loaded.context and stepper.is_past_context(remembered):
            remembered = ids[-math.ceil(loaded.context / 2) :]
            stepper = Stepper(loaded, loaded.context)
        if is_usual_sampling and stepper.compiled and not stepper.is_past_context(remembered):
            token = choose_quickly(stepper.compiled, forbidden)
        else:
            token = choose(forbidden)
        ids.append(token)
        remembered.append(token)
        yield token
        if token in stops:
            return


def _require_memory_for_beams(loaded: LanguageModel, beams: int, length: int) -> None:
    config = loaded.model.config.get_text_config()
    width = loaded.shape.layers * loaded.shape.width
    keys_and_values = 2 * width * min(length, loaded.context or 1)
    # Each beam has a few rows of scores and two copies of its cache, in floats of 4 bytes, and copies of its ids.
    bytes_per_beam = 4 * (6 * config.vocab_size + 2 * keys_and_values) + 64 * length
    require_memory(
        beams * bytes_per_beam,
        Message("A search with {beams:,} beams", beams=beams),
        Message("Lower --beams."),
        str(loaded.model.device),
    )


def _keep_to_context(model: PreTrainedModel, context: int) -> None:
    """Make the model's `generate` go on past its context, from the latest tokens."""
    prepare = model.prepare_inputs_for_generation

    @functools.wraps(prepare)
    def prepare_window(input_ids: Tensor, logits_to_keep: int | None = None, **inputs: object) -> dict:
        if input_ids.shape[1] > context:
            return latest_tokens(context, input_ids, None, logits_to_keep)
        if logits_to_keep is not None:
            inputs["logits_to_keep"] = logits_to_keep
        return prepare(input_ids, **inputs)

    model.prepare_inputs_for_generation = prepare_window


def beam_search(
    loaded: LanguageModel,
    prompt: list[int],
    options: DecodingOptions,
    processors: Sequence[LogitsProcessor] = (),
    stops: Collection[int] = (),
) -> list[int]:
    """The stock beam search, ranking texts by their probability alone, as the lecture does."""
    _require_memory_for_beams(loaded, options.beams, len(prompt) + options.max_new_tokens)
    stop_ids = list(stops or stop_tokens(loaded))
    model = copy.copy(loaded.model)  # shares the weights, and leaves the caller's model as it is
    model.generation_config = GenerationConfig(eos_token_id=stop_ids, pad_token_id=stop_ids[0])
    max_new_tokens = options.max_new_tokens
    if loaded.is_encoder_decoder:
        model.generation_config.update(**opening_settings(loaded))
        max_new_tokens += len(decoder_opening(loaded)) - 1  # `generate` counts a forced token as new
        max_new_tokens = min(max_new_tokens, loaded.context or max_new_tokens)
    elif loaded.context:
        _keep_to_context(model, loaded.context)
    ids = torch.tensor([prompt], device=model.device)
    found = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        num_beams=options.beams,
        length_penalty=0.0 if options.beams > 1 else None,
        max_new_tokens=max_new_tokens,
        min_new_tokens=options.min_new_tokens,
        logits_processor=LogitsProcessorList(processors),
    )
    already_read = len(decoder_opening(loaded)) if loaded.is_encoder_decoder else len(prompt)
    return found[0, already_read:].tolist()


def _check_options(options: DecodingOptions) -> None:
    require_sampler(options.sampler)
    if options.min_new_tokens > options.max_new_tokens:
        raise UserError(
            "--min-new-tokens is above --max-new-tokens ({max_new_tokens}). Raise the latter.",
            max_new_tokens=options.max_new_tokens,
        )
    if options.beams > 1 and (has_filters(options) or options.temperature not in (0, 1)):
        raise UserError(
            "Beam search does not sample: use either --beams, or --temperature, --top-k, --top-p, --min-p and "
            "--sampler."
        )


def continue_together(
    loaded: LanguageModel, prompt: list[int], samples: list[DecodingOptions]
) -> dict[int, Generation]:
    """By their number, those of the samples that the compiled route can write all at once. They differ only by seed."""
    options = samples[0]
    _check_options(options)
    is_usual = options.sampler is None and loaded.is_causal and can_compile(loaded.model)
    room = min(options.max_new_tokens, (loaded.context or 0) + 1 - len(prompt))
    if not is_usual or room < 1:
        return {}
    require_known(loaded, max(prompt))
    load_kernels()
    stops = stop_tokens(loaded)
    found = {}
    for first in range(0, len(samples), SAMPLES_AT_ONCE):
        began = time.perf_counter()
        darts = np.stack([throw_darts(seeded(each.seed), room) for each in samples[first : first + SAMPLES_AT_ONCE]])
        rows = sample_texts(loaded.model, [prompt], darts[None], options, stops)
        texts = [spelt_after(loaded, prompt, ids) for ids in rows]
        seconds = (time.perf_counter() - began) / len(rows)
        for number, (ids, text) in enumerate(zip(rows, texts, strict=True), first):
            if ids[-1] in stops or len(ids) == options.max_new_tokens:  # any other goes on past the context
                found[number] = Generation(text, text, len(ids), seconds, finished=ids[-1] in stops)
    return found


def continue_ids(
    loaded: LanguageModel,
    prompt: list[int],
    options: DecodingOptions,
    stream: Stream | None = None,
    *,
    processors: Sequence[LogitsProcessor] = (),
    frame: ReplyFrame = NO_FRAME,
    forgets: bool = False,
) -> Generation:
    """Decode after these ids. The result holds only the new text, without the `frame` around it.

    For an encoder-decoder, they are the source.
    """
    if loaded.is_encoder_decoder:
        require_room(loaded, prompt)
    else:
        loaded.require("causal", to=Message("generate text"))
    require_known(loaded, max(prompt))
    _check_options(options)
    if options.beams == 1 and loaded.is_causal and can_compile(loaded.model):
        load_kernels()  # a part of loading the model, and so not timed
    began = time.perf_counter()
    stops = stop_tokens(loaded, frame.end_token)
    speller = Speller(loaded.tokenizer, decoder_opening(loaded) if loaded.is_encoder_decoder else prompt)
    writer = Writer(frame, stream)
    decode = beam_search if options.beams > 1 else functools.partial(sample_tokens, forgets=forgets)
    new_tokens = []
    with evaluating(loaded.model):
        for token in decode(loaded, prompt, options, processors, stops):
            new_tokens.append(token)
            writer.write(speller.add(token))
            if writer.closed:
                break
    writer.write(speller.flush())
    completion = writer.finish()
    finished = writer.closed or new_tokens[-1] in stops
    return Generation(completion, completion, len(new_tokens), time.perf_counter() - began, finished)
