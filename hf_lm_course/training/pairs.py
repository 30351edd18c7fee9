"""Learning to write a target for a source."""

from dataclasses import dataclass

import numpy as np
from transformers import PreTrainedTokenizerBase

from ..common.arrays import Flags, Indices
from ..corpus import ParallelCorpus
from ..models.losses import IGNORE
from ..tokenization.ids import TokenStream, tokenize_corpus
from .examples import Example, LengthBatches


@dataclass
class PairStream(TokenStream):
    """Each document is BOS, a source, EOS, its target, EOS. `source_lengths` count up to the first EOS included."""

    source_lengths: Indices

    @property
    def target_lengths(self) -> Indices:
        return np.diff(self.offsets) - self.source_lengths

    def pair(self, index: int) -> tuple[list[int], list[int]]:
        ids = self.ids[self.offsets[index] : self.offsets[index + 1]].tolist()
        return ids[: self.source_lengths[index]], ids[self.source_lengths[index] :]

    def fits(self, context: int, has_encoder: bool) -> Flags:
        """An encoder and a decoder each have the whole context. A causal model shares it between the two sides."""
        if has_encoder:
            return np.maximum(self.source_lengths, self.target_lengths) <= context
        return self.source_lengths + self.target_lengths - 1 <= context

    def keeping(self, kept: Flags) -> "PairStream":
        lengths = np.diff(self.offsets)
        offsets = np.concatenate([[0], lengths[kept].cumsum()])
        return PairStream(self.ids[kept.repeat(lengths)], offsets, self.source_lengths[kept])


def tokenize_pairs(corpus: ParallelCorpus, tokenizer: PreTrainedTokenizerBase) -> PairStream:
    sources = tokenize_corpus(corpus.sources, tokenizer)
    targets = tokenize_corpus(corpus.targets, tokenizer)
    source_lengths = np.diff(sources.offsets)
    target_lengths = np.diff(targets.offsets) - 1  # a target has no BOS of its own

    stretches = np.column_stack([source_lengths, target_lengths]).ravel()
    in_a_source = np.tile([True, False], len(corpus)).repeat(stretches)
    ids = np.empty(len(in_a_source), np.int32)
    ids[in_a_source] = sources.ids
    ids[~in_a_source] = np.delete(targets.ids, targets.offsets[:-1])
    offsets = np.concatenate([[0], (source_lengths + target_lengths).cumsum()])
    return PairStream(ids, offsets, source_lengths)


def pair_example(source: list[int], target: list[int], decoder_start: int | None) -> Example:
    """Teacher forcing: the model reads the right target, one token late. `target` ends with EOS.

    With no `decoder_start`, the model is causal. It reads the source first, and learns nothing from that part.
    """
    if decoder_start is None:
        return Example(ids=source + target[:-1], targets=[IGNORE] * (len(source) - 1) + target)
    return Example(ids=[decoder_start, *target[:-1]], targets=target, source=source)


class Translation(LengthBatches):
    """Predict each token of a target from the source, and from the target's tokens before it."""

    def __init__(self, stream: PairStream, decoder_start: int | None, pad: int, batch_size: int, seed: int) -> None:
        self.stream = stream
        self.decoder_start = decoder_start
        if decoder_start is None:
            lengths = stream.source_lengths + stream.target_lengths - 1
        else:
            lengths = np.maximum(stream.source_lengths, stream.target_lengths)
        super().__init__(lengths, pad, batch_size, seed)

    def make_groups(self, rng: np.random.Generator) -> list[Indices]:
        """Each batch has about as many tokens, so one of short pairs has more of them."""
        blurred_lengths = self.lengths + rng.uniform(0, 2, len(self.lengths))
        return groups_of_like_size(blurred_lengths.argsort(), self.lengths, self.steps_per_epoch)

    def examples(self, group: Indices, step: int) -> list[Example]:
        return [pair_example(*self.stream.pair(index), self.decoder_start) for index in group]


def groups_of_like_size(order: Indices, lengths: Indices, count: int) -> list[Indices]:
    """Cut `order`, which goes from short examples to long ones, into `count` groups of about as many tokens."""
    totals = lengths[order].cumsum()
    numbers = np.arange(1, count)
    cuts = np.searchsorted(totals, numbers * totals[-1] / count, "right")
    # No group may be empty, though one long example can outweigh several groups.
    spare_examples = np.maximum.accumulate((cuts - numbers).clip(0, len(order) - count))
    return np.split(order, numbers + spare_examples)
