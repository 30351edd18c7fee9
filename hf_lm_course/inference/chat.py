"""`chat`: a conversation with a causal model."""

import dataclasses

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.notes import warn
from ..common.results import Result
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..machine.threads import using_threads
from ..options import DecodingOptions, takes_options
from ..tokenization.conversations import ChatMessage, chat_prompt_ids, reply_frame
from .decoding import Generation, Stream, continue_ids
from .loading import LanguageModel, ModelSource, load_model
from .notices import note_unknown_words

DEFAULT_CONTEXT = 1024  # for a model that has no limit of its own


class Conversation(Result):
    """`messages` keeps the whole history. The model sees the system message and the latest turns that fit."""

    def __init__(self, loaded: LanguageModel, options: DecodingOptions, system: str | None = None) -> None:
        self.loaded = loaded.require("causal", to=Message("chat"))
        self.options = options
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

    def _fitted(self, messages: list[ChatMessage]) -> tuple[list[int], int]:
        """Those ids, and how many messages they leave out."""
        context = self.loaded.context or DEFAULT_CONTEXT
        room = context - min(self.options.max_new_tokens, context // 3)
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
            if len(longer) > room:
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
        prompt, self.dropped_turns = self._fitted(messages)
        if self.dropped_turns:
            warn(
                "The conversation has outgrown the model's context: it no longer sees the first {dropped_turns} "
                "messages.",
                dropped_turns=self.dropped_turns,
            )
        with using_threads(options.threads):
            answer = continue_ids(self.loaded, prompt, options, stream, frame=reply_frame(self.loaded.tokenizer))
        self.messages = [*messages, {"role": "assistant", "content": answer.text}]
        if not answer.finished:
            self.cut_replies.add(len(messages))
            warn(
                "The reply was cut at the limit of {max_new_tokens} new tokens.", max_new_tokens=options.max_new_tokens
            )
        return answer


@takes_options
@with_threads_and_plugins
def chat(model: ModelSource, *, system: str | None = None, options: DecodingOptions) -> Conversation:
    """Start a conversation, then call its `reply`."""
    return Conversation(load_model(model, options), options, system)
