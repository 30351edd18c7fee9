"""`generate`: from a prompt to one text or several, each of one document or several."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..common.errors import UserError
from ..common.results import ResultList
from ..machine.effects import with_threads_and_plugins
from ..options import DecodingOptions, GenerateOptions, only, takes_options
from ..tokenization.conversations import ReplyFrame
from ..tokenization.ids import boundaries, encode
from .decoding import NO_FRAME, Generation, LogitsProcessor, Stream, continue_ids, continue_together
from .language_model import LanguageModel, ModelSource
from .loading import load_model
from .notices import note_unknown_words
from .pair_ids import reads_sources
from .prompts import open_prompt

TOKENS_IN_A_PARAGRAPH = 1000  # at most, by default
BETWEEN_PARAGRAPHS = "\n\n"
BETWEEN_SAMPLES = "\n\n---\n\n"


class Generations(ResultList[Generation]):
    """Several texts from one prompt."""


@takes_options
@with_threads_and_plugins
def generate(
    model: ModelSource,
    prompt: str = "",
    *,
    stream: Stream | None = None,
    logits_processor: LogitsProcessor | Iterable[LogitsProcessor] | None = None,
    options: GenerateOptions,
) -> Generation | Generations:
    """Continue a prompt with any causal model. An encoder-decoder takes it as its source.

    With `samples` above 1, the result is a list. `stream` receives the new text piece by piece, and before each later
    sample a rule and the prompt. `logits_processor` is one of transformers' logits processors, a function
    (input_ids, scores) -> scores, or a list of them. They act before the temperature.
    """
    processors = [] if logits_processor is None else _as_list(logits_processor)
    if options.samples > 1 and (options.greedy or options.beams > 1 or options.temperature == 0):
        raise UserError("A search always finds the same text. Leave out --samples, or else sample.")
    loaded = load_model(model, options)
    if options.paragraphs and reads_sources(loaded):
        raise UserError("{model} writes one target for a source. Leave out --paragraphs.", model=loaded.name)
    note_unknown_words(loaded.tokenizer, [prompt])

    write = stream or (lambda piece: None)
    start = open_prompt(loaded, prompt)
    ready = {}
    if options.samples > 1 and not (options.paragraphs or processors or start.owes_a_space or reads_sources(loaded)):
        decodings = [_decoding(options, sample, 0) for sample in range(options.samples)]
        ready = continue_together(loaded, start.ids, decodings)

    samples = Generations()
    for sample in range(options.samples):
        if sample > 0:
            write(BETWEEN_SAMPLES + prompt)
        if sample in ready:
            write(ready[sample].completion)
            samples.append(replace(ready[sample], text=prompt + ready[sample].completion))
            continue
        result = _first_document(loaded, prompt, _decoding(options, sample, 0), write, processors, options)
        documents = [result.text]
        for paragraph in range(1, options.paragraphs or 1):
            write(BETWEEN_PARAGRAPHS)
            more = _next_document(loaded, documents, _decoding(options, sample, paragraph), write, processors)
            documents.append(more.text)
            result = _joined(result, more)
        samples.append(result)
    return samples if options.samples > 1 else samples[0]


def _as_list(logits_processor: LogitsProcessor | Iterable[LogitsProcessor]) -> list[LogitsProcessor]:
    processors = list(logits_processor) if isinstance(logits_processor, Iterable) else [logits_processor]
    if not all(callable(processor) for processor in processors):
        raise UserError("logits_processor takes a function (input_ids, scores) -> scores, or a list of them.")
    return processors


def _decoding(options: GenerateOptions, sample: int, paragraph: int) -> DecodingOptions:
    """Each document has random numbers of its own. The very first takes the seed as it is."""
    usual_length = TOKENS_IN_A_PARAGRAPH if options.paragraphs else DecodingOptions.max_new_tokens
    decoding = DecodingOptions(**only(DecodingOptions, options))  # type: ignore[arg-type]
    decoding.max_new_tokens = options.max_new_tokens or usual_length
    if options.seed is not None and (sample or paragraph):
        decoding.seed = int(np.random.SeedSequence([options.seed, sample, paragraph]).generate_state(1)[0])
    return decoding


def _first_document(
    loaded: LanguageModel,
    prompt: str,
    decoding: DecodingOptions,
    write: Stream,
    processors: list[LogitsProcessor],
    options: GenerateOptions,
) -> Generation:
    start = open_prompt(loaded, prompt)
    frame = NO_FRAME
    if start.owes_a_space:
        processors = [start.constrain, *processors]
        frame = ReplyFrame(opening=" ", closing="", end_token=None)  # the prompt has written it already
    separator = "\n" if reads_sources(loaded) else ""
    if separator:
        write(separator)
    forgets = options.paragraphs is not None
    result = continue_ids(loaded, start.ids, decoding, write, processors=processors, frame=frame, forgets=forgets)
    result.text = prompt + separator + result.completion
    return result


def _next_document(
    loaded: LanguageModel,
    earlier: list[str],
    decoding: DecodingOptions,
    write: Stream,
    processors: list[LogitsProcessor],
) -> Generation:
    """The model reads the documents so far as it did in training: end to end, each between BOS and EOS."""
    bos, eos = boundaries(loaded.tokenizer)
    between = [eos] if bos == eos else [eos, bos]
    ids = [bos]
    for document in encode(loaded.tokenizer, earlier):
        ids += document + between
    never_empty = replace(decoding, min_new_tokens=max(1, decoding.min_new_tokens))
    return continue_ids(loaded, ids, never_empty, write, processors=processors, forgets=True)


def _joined(first: Generation, second: Generation) -> Generation:
    return Generation(
        text=first.text + BETWEEN_PARAGRAPHS + second.text,
        completion=first.completion + BETWEEN_PARAGRAPHS + second.text,
        new_tokens=first.new_tokens + second.new_tokens,
        seconds=first.seconds + second.seconds,
        finished=first.finished and second.finished,
    )
