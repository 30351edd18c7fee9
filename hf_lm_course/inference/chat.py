"""`chat`: a conversation with a causal model."""

import dataclasses

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.notes import warn
from ..common.results import Result
from ..corpus import Source, read_corpus
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..machine.threads import using_threads
from ..options import DecodingOptions, takes_options
from ..tokenization.conversations import ChatMessage, chat_prompt_ids, reply_frame
from .decoding import Generation, Stream, continue_ids
from .language_model import LanguageModel, ModelSource
from .loading import load_model
from .notices import note_french, note_unknown_words
from .retrieval import Index, Passage

DEFAULT_CONTEXT = 1024  # for a model that has no limit of its own
PASSAGES = 3


def _asking(text: str, passages: list[Passage]) -> ChatMessage:
    """The best passage stands last, nearest to the question. No instruction is added, so any language will do."""
    return {"role": "user", "content": "\n\n".join([*(passage.text for passage in reversed(passages)), text])}


class Conversation(Result):
    """`messages` keeps the whole history. The model sees the system message and the latest turns that fit."""

    def __init__(
        self, loaded: LanguageModel, options: DecodingOptions, system: str | None = None, knowledge: Index | None = None
    ) -> None:
        self.loaded = loaded.require("causal", to=Message("chat"))
        self.options = options
        self.knowledge = knowledge
        self.passages: dict[int, list[Passage]] = {}  # those that each reply was given, by its place in `messages`
        self.messages: list[ChatMessage] = [{"role": "system", "content": system}] if system else []
        self.cut_replies: set[int] = set()  # the places in `messages` of those that were stopped before their end
        self.dropped_turns = 0  # how many of the oldest messages the model did not see, for its latest reply

    def records(self) -> list[Json]:
        return [dict(message) for message in self.messages]

    def __repr__(self) -> str:
        return f"<Conversation with {self.loaded.name}: {len(self.messages)} message(s)>"

    def prompt(self, messages: list[ChatMessage]) -> list[int]:
        """The ids of the last message, after as many earlier exchanges as leave room for the reply."""
        ids, _ = self._fitted(messages)
        return ids

    def _room(self) -> int:
        """How many tokens a prompt may have, so that some are left for the reply."""
        context = self.loaded.context or DEFAULT_CONTEXT
        return context - min(self.options.max_new_tokens, context // 3)

    def _passages_that_fit(self, text: str) -> list[Passage]:
        """The best ones. If even the first is too long, it is cut."""
        system = [message for message in self.messages[:1] if message["role"] == "system"]
        found = self.knowledge.best(text, PASSAGES) if self.knowledge else []
        while found and len(chat_prompt_ids(self.loaded.tokenizer, [*system, _asking(text, found)])) > self._room():
            last = found.pop()
            words = last.text.split(" ")
            if not found and len(words) > 1:
                found = [dataclasses.replace(last, text=" ".join(words[: len(words) * 3 // 4]))]
        return found

    def _fitted(self, messages: list[ChatMessage]) -> tuple[list[int], int]:
        """Those ids, and how many messages they leave out."""
        context = self.loaded.context or DEFAULT_CONTEXT
        system = messages[:1] if messages[0]["role"] == "system" else []
        turns = messages[len(system) :]
        ids = chat_prompt_ids(self.loaded.tokenizer, system + turns[-1:])
        if len(ids) > context:
            raise UserError(
                "This message makes {count} tokens, and the model reads {context} at most. Shorten it.",
                count=len(ids),
                context=context,
            )
        dropped = len(turns) - 1
        for first in range(len(turns) - 3, -1, -2):
            longer = chat_prompt_ids(self.loaded.tokenizer, system + turns[first:])
            if len(longer) > self._room():
                break
            ids = longer
            dropped = first
        return ids, dropped

    def reply(self, text: str, stream: Stream | None = None) -> Generation:
        if not text.strip():
            raise UserError("The message is empty.")
        messages: list[ChatMessage] = [*self.messages, {"role": "user", "content": text}]
        options = self.options
        if options.seed is not None:  # each turn has its own, or the same question would get the same answer
            options = dataclasses.replace(options, seed=options.seed + len(self.messages))
        note_unknown_words(self.loaded.tokenizer, [text])
        note_french(self.loaded, text)
        passages = self._passages_that_fit(text)
        prompt, self.dropped_turns = self._fitted([*self.messages, _asking(text, passages)])
        if self.dropped_turns:
            warn(
                "The conversation has outgrown the model's context: it no longer sees the first {dropped_turns} "
                "messages.",
                dropped_turns=self.dropped_turns,
            )
        with using_threads(options.threads):
            answer = continue_ids(self.loaded, prompt, options, stream, frame=reply_frame(self.loaded.tokenizer))
        self.messages = [*messages, {"role": "assistant", "content": answer.text}]
        if self.knowledge:
            self.passages[len(messages)] = passages
        if not answer.finished:
            self.cut_replies.add(len(messages))
            warn(
                "The reply was cut at the limit of {max_new_tokens} new tokens.", max_new_tokens=options.max_new_tokens
            )
        return answer


@takes_options
@with_threads_and_plugins
def chat(
    model: ModelSource, *, system: str | None = None, knowledge: Source | Index | None = None, options: DecodingOptions
) -> Conversation:
    """Start a conversation, then call its `reply`. With `knowledge`, what `search` finds goes before each question."""
    index = knowledge if knowledge is None or isinstance(knowledge, Index) else Index(read_corpus(knowledge))
    return Conversation(load_model(model, options), options, system, index)
