"""Tasks whose answer is text. The model reads the question, and learns from the answer only."""

import copy
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from transformers import PreTrainedConfig, PreTrainedModel

from ...common.errors import UserError
from ...common.json_values import Json
from ...corpus.parallel import without_blanks
from ...corpus.parallel_readers import Pair, PairReader
from ...evaluation.prompt_files import messages_in
from ...evaluation.translation import translation_scores
from ...inference.decoding import continue_ids
from ...inference.language_model import LanguageModel
from ...inference.pair_ids import decoder_opening, direction_of, reads_sources, remember_pairs, source_ids, target_ids
from ...inference.translation import translate_texts
from ...language import Message
from ...models.losses import IGNORE
from ...options import DecodingOptions, TranslationOptions
from ...tables import Role, read_columns
from ...tokenization.conversations import PLAIN_TEMPLATE, ChatMessage, chat_prompt_ids, conversation_ids, reply_frame
from ...tokenization.ids import frame_as_source
from ...training.examples import Example, logits_of
from ...training.pairs import pair_example
from .settings import Tuning
from .task import Finetuning, Record

Dialogue = list[ChatMessage]

LONGEST_ANSWER = 256
MOST_SAMPLED_REPLIES = 50
LONGEST_SAMPLED_REPLY = 60


def next_token_example(ids: list[int], learnt: list[bool]) -> Example:
    """Each token's target is the next one, if that one is to be learnt."""
    targets = [token if is_learnt else IGNORE for token, is_learnt in zip(ids, learnt, strict=True)]
    return Example(ids[:-1], targets[1:])


def answer_loss(loaded: LanguageModel, examples: list[Example]) -> float:
    """Nats for each token of the answers."""
    total = 0.0
    count = 0
    for row, logits in logits_of(loaded, examples):
        targets = torch.tensor(examples[row].targets)
        total += float(F.cross_entropy(logits[: len(targets)], targets, reduction="sum"))
        count += int((targets != IGNORE).sum())
    return total / count


class Answering(Finetuning[Record]):
    head = "AutoModelForCausalLM"

    def inherit(self, model: PreTrainedModel, base: PreTrainedModel) -> None:
        model.generation_config = copy.deepcopy(base.generation_config)


class Complete(Answering[Pair]):
    """A causal model reads BOS source EOS target EOS. An encoder-decoder reads each side with a network of its own."""

    name = "complete"
    needs = Message("a causal model or an encoder-decoder")
    tuning = Tuning(muon_rate=0.01, dropout=None)
    baseline = ("chrf", "copy_chrf")
    sources: list[str]

    @cached_property
    def reader(self) -> PairReader:
        return PairReader(self.options, direction_of(self.base))

    def require_a_suitable_base(self) -> None:
        if self.base.is_encoder_decoder:
            self.head = "AutoModelForSeq2SeqLM"
        else:
            self.base.require("causal", to=Message("learn --task {task}", task=self.name))

    def read(self, path: Path) -> Iterator[Pair]:
        return without_blanks(self.reader.read(path), self.notes)

    def read_aligned(self, path: Path, target: Path) -> Iterator[Pair]:
        return without_blanks(self.reader.read(path, target), self.notes)

    def texts(self, record: Pair) -> list[str]:
        return list(record)

    def prepare(self, training: list[Pair]) -> None:
        self.sources = [source for source, _ in training]
        if not self.base.is_encoder_decoder:
            frame_as_source(self.tokenizer)

    def configure(self, config: PreTrainedConfig) -> None:
        remember_pairs(config, self.sources, self.reader.columns.direction)

    def examples(self, record: Pair) -> Iterator[Example]:
        [source] = source_ids(self.base, record[:1])
        [target] = target_ids(self.base, record[1:])
        if self.base.is_encoder_decoder:
            start, *forced = decoder_opening(self.base)
            example = pair_example(source, forced + target, start)
        else:
            example = pair_example(source, target, None)
        if example.length <= self.context:
            yield example
        else:
            self.notes[Message("skipped, being over the model's {context} tokens", context=self.context)] += 1

    def metrics(self, loaded: LanguageModel, training: list[Pair], test: list[Pair]) -> Json:
        """chrF and BLEU cover every pair, those too long for the loss included. Copying the source is the baseline."""
        from ...evaluation.metrics import Chrf  # importing `evaluate` takes a while

        sources = [source for source, _ in test]
        targets = [target for _, target in test]
        greedy = TranslationOptions(max_new_tokens=min(self.context, LONGEST_ANSWER))
        answers = translate_texts(loaded, sources, greedy).texts
        examples = self.all_examples(test)
        return {
            "chrf": Chrf().compute(predictions=answers, references=targets)["chrf"],
            "copy_chrf": Chrf().compute(predictions=sources, references=targets)["chrf"],
            "bleu": translation_scores(answers, targets).bleu,
            "loss": answer_loss(loaded, examples) if examples else None,
        }


def _exchanges(messages: Dialogue) -> Iterator[Dialogue]:
    """The messages, cut after each reply. Any that follow the last reply teach nothing."""
    start = 0
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            yield messages[start : index + 1]
            start = index + 1


def _has_reply_to_learn(messages: Dialogue) -> bool:
    return any(message["role"] == "assistant" and message.get("weight") != 0 for message in messages)


class Chat(Answering[Dialogue]):
    name = "chat"
    needs = Message("a causal Transformer or an RNN")
    tuning = Tuning(muon_rate=0.002)
    measures_before = True

    def require_a_suitable_base(self) -> None:
        self.base.require("causal", to=Message("learn --task {task}", task=self.name))
        if reads_sources(self.base):
            raise UserError(
                "{model} reads one source at a time. To chat, start from the model that it came from.",
                model=self.base.name,
            )

    def read(self, path: Path) -> Iterator[Dialogue]:
        for row in read_columns(path, [Role("messages")], self.options.encoding):
            messages = messages_in(row, "messages")
            if _has_reply_to_learn(messages) and all(message["content"].strip() for message in messages):
                yield messages
            else:
                self.notes[Message("skipped, with an empty message or no answer")] += 1

    def texts(self, record: Dialogue) -> list[str]:
        questions = [message["content"] for message in record if message["role"] == "user"]
        return ["\n".join(questions), *(message["content"] for message in record if message["role"] != "user")]

    def prepare(self, training: list[Dialogue]) -> None:
        self.tokenizer.chat_template = self.tokenizer.chat_template or PLAIN_TEMPLATE

    def inherit(self, model: PreTrainedModel, base: PreTrainedModel) -> None:
        """The token with which the template ends a reply need not be EOS, and a stock pipeline must stop there too."""
        super().inherit(model, base)
        end_of_reply = reply_frame(self.tokenizer).end_token
        stops = model.generation_config.eos_token_id
        if not isinstance(stops, list):
            stops = [] if stops is None else [stops]
        if end_of_reply is not None and end_of_reply not in stops:
            model.generation_config.eos_token_id = [*stops, end_of_reply]

    def examples(self, record: Dialogue) -> Iterator[Example]:
        for part in self._parts_that_fit(record):
            if _has_reply_to_learn(part):
                yield self._example(part)

    def _example(self, messages: Dialogue) -> Example:
        ids, learnt = conversation_ids(self.tokenizer, messages, False)
        return next_token_example(ids, learnt)

    def _fits(self, messages: Dialogue) -> bool:
        return len(self._example(messages).ids) <= self.context

    def _parts_that_fit(self, messages: Dialogue) -> Iterator[Dialogue]:
        """A long conversation is cut after a reply, into as few parts as fit. Each keeps the system message."""
        system = messages[:1] if messages[0]["role"] == "system" else []
        part: Dialogue = []
        for exchange in _exchanges(messages[len(system) :]):
            if self._fits(system + part + exchange):
                part = part + exchange
                continue
            if part:
                yield system + part
            if self._fits(system + exchange):
                part = exchange
            else:
                part = []
                note = Message("exchanges skipped, being over the model's {context} tokens", context=self.context)
                self.notes[note] += 1
        if part:
            yield system + part

    def metrics(self, loaded: LanguageModel, training: list[Dialogue], test: list[Dialogue]) -> Json:
        """`stop_rate` is the share of sampled replies that come to an end by themselves."""
        examples = self.all_examples(test)
        if not examples:
            raise UserError("No held-out example fits in the model's {context} tokens.", context=self.context)
        questions = [message for messages in test for message in messages if message["role"] == "user"]
        around_reply = reply_frame(self.tokenizer)
        stopped = []
        for seed, question in enumerate(questions[:MOST_SAMPLED_REPLIES]):
            prompt = chat_prompt_ids(self.tokenizer, [question])
            sampling = DecodingOptions(max_new_tokens=LONGEST_SAMPLED_REPLY, seed=seed)
            stopped.append(continue_ids(loaded, prompt, sampling, frame=around_reply).finished)
        return {
            "loss": answer_loss(loaded, examples),
            "stop_rate": sum(stopped) / len(stopped) if stopped else None,
        }
