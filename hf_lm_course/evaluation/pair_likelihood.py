"""How well a model predicts targets from their sources, and how well it translates them."""

import math
from dataclasses import dataclass

from ..common.errors import UserError
from ..common.notes import warn
from ..corpus import ParallelCorpus
from ..inference.framing import framing_of
from ..inference.language_model import LanguageModel
from ..inference.notices import note_unknown_words
from ..inference.pair_ids import require_task, require_translator, source_ids, target_ids, with_prefix
from ..inference.pair_scores import fits, target_log_probs
from ..inference.translation import translate_texts
from ..language import Message
from ..options import EvalOptions, TranslationOptions
from ..tokenization.dropped import bytes_read
from ..tokenization.ids import has_backend, is_lossy, unknown_id
from .answers import exact_match, sampled_figures
from .figures import Evaluation, perplexity_of
from .translation import LengthGroup, bleu_by_length, translation_scores


@dataclass(kw_only=True)
class PairEvaluation(Evaluation):
    """`tokens` and `bytes` are those of the targets. BLEU and chrF are those of greedy translations."""

    partly_scored: int  # pairs that were too long for the model, which then saw only a part of them
    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str
    bleu_by_length: list[LengthGroup]
    exact_match: float
    samples: int | None = None  # these three are those of an `AnswerEvaluation`
    pass_at_n: float | None = None
    majority: float | None = None


def evaluate_pairs(loaded: LanguageModel, pairs: ParallelCorpus, options: EvalOptions) -> PairEvaluation:
    require_translator(loaded, to=Message("score pairs"))
    if options.window or options.stride:
        raise UserError("--window and --stride are for plain text, not for pairs.")
    source_texts = list(pairs.sources)
    references = list(pairs.targets)
    require_task(loaded, options.prefix, source_texts)
    note_unknown_words(loaded.tokenizer, source_texts + references)
    prompts = [with_prefix(options.prefix, text) for text in source_texts]
    sources = source_ids(loaded, prompts)
    targets = target_ids(loaded, references)
    too_long = sum(not fits(loaded, source, target) for source, target in zip(sources, targets, strict=True))
    if too_long:
        warn(
            "{too_long} {too_long:pair|pairs} {too_long:is|are} too long for {model}, so there are no bits per byte.",
            too_long=too_long,
            model=loaded.name,
        )

    nats = -sum(float(scores.sum()) for scores in target_log_probs(loaded, sources, targets, options.batch_size))
    tokens = sum(map(len, targets))
    unknown_token = unknown_id(loaded.tokenizer)
    unknown = 0 if unknown_token is None else sum(target.count(unknown_token) for target in targets)
    paid_for = pairs.bytes
    if has_backend(loaded.tokenizer):
        paid_for = max(1, int(bytes_read(loaded.tokenizer, pairs.targets.table["text"]).sum()))
    translations = translate_texts(loaded, source_texts, TranslationOptions(prefix=options.prefix)).texts
    result = PairEvaluation(
        documents=len(pairs),
        tokens=tokens,
        bytes=pairs.bytes,
        unknown_rate=unknown / tokens,
        lossy=is_lossy(loaded.tokenizer, references),
        loss=nats / tokens,
        perplexity=perplexity_of(nats / tokens),
        bits_per_byte=None if unknown or too_long else nats / math.log(2) / paid_for,
        partly_scored=too_long,
        **vars(translation_scores(translations, references)),
        bleu_by_length=bleu_by_length(source_texts, translations, references),
        exact_match=exact_match(translations, references),
        samples=options.samples,
    )
    if options.samples:
        result.pass_at_n, result.majority = sampled_figures(framing_of(loaded), prompts, references, options.samples)
    return result
