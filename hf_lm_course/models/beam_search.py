"""Beam search over a batch of texts. It finds what `generate` finds, but stops working on a text once that is done."""

from typing import NamedTuple

import torch
from torch import Tensor


class Survivors(NamedTuple):
    tokens: Tensor  # the next token of each beam that goes on
    rows: Tensor  # the beam that it follows, as a row of the last logits
    texts: Tensor  # the texts that go on, counted among those of the last step


class BeamSearch:
    """A finished hypothesis scores log P / length^length_penalty. With one beam, this is greedy decoding."""

    def __init__(self, texts: int, beams: int, length_penalty: float, eos: int, device: torch.device) -> None:
        self.beams = beams
        self.tokens_weighed = 2 * beams  # so that enough are left if each beam's best token is EOS
        self.length_penalty = length_penalty
        self.eos = eos
        self.best: list[list[int]] = [[] for _ in range(texts)]

        # One row for each text that is not done yet. A text starts from a single, empty beam.
        self.numbers = torch.arange(texts, device=device)
        self.log_probs = torch.zeros(texts, 1, device=device)  # (texts, beams)
        self.sequences = torch.zeros(texts, 1, 0, dtype=torch.long, device=device)  # (texts, beams, length)
        self.finished_scores = torch.full((texts, beams), -torch.inf, device=device)  # best first

    def advance(self, top_log_probs: Tensor, top_tokens: Tensor, is_last: bool) -> Survivors:
        """Take one step, given each beam's likeliest next tokens: (texts x beams, tokens_weighed)."""
        texts, width = self.log_probs.shape
        log_probs, parents, tokens = self.candidates(top_log_probs, top_tokens)
        each_text = torch.arange(texts, device=tokens.device)[:, None]
        sequences = torch.cat([self.sequences[each_text, parents], tokens[..., None]], dim=2)
        ends = (tokens == self.eos) | is_last
        penalty = sequences.shape[2] ** self.length_penalty
        self.record(sequences, (log_probs / penalty).masked_fill(~ends, -torch.inf))

        log_probs, chosen = log_probs.masked_fill(ends, -torch.inf).topk(min(self.beams, log_probs.shape[1]))
        # A text is done once its best open beam, as it stands, is behind as many finished ones as there are beams.
        going_on = (log_probs[:, 0] / penalty > self.finished_scores[:, -1]).nonzero()[:, 0]
        self.numbers = self.numbers[going_on]
        self.log_probs = log_probs[going_on]
        self.sequences = sequences[each_text, chosen][going_on]
        self.finished_scores = self.finished_scores[going_on]
        rows = each_text * width + parents[each_text, chosen]
        return Survivors(self.sequences[:, :, -1].flatten(), rows[going_on].flatten(), going_on)

    def candidates(self, top_log_probs: Tensor, top_tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The likeliest ways on for each text: their log-probabilities, the beams that they follow, their tokens."""
        texts = len(self.log_probs)
        count = top_tokens.shape[1]
        totals = (self.log_probs.view(-1, 1) + top_log_probs).view(texts, -1)
        log_probs, places = totals.topk(min(self.tokens_weighed, totals.shape[1]))
        return log_probs, places // count, top_tokens.view(texts, -1).gather(1, places)

    def record(self, sequences: Tensor, scores: Tensor) -> None:
        """Keep the hypotheses that end here, if they are among the first candidates. The others score -inf."""
        scores = scores[:, : self.beams]
        top_scores, places = scores.max(1)
        for text in (top_scores > self.finished_scores[:, 0]).nonzero()[:, 0].tolist():
            self.best[int(self.numbers[text])] = sequences[text, places[text]].tolist()
        self.finished_scores = torch.cat([self.finished_scores, scores], dim=1).topk(self.beams).values
