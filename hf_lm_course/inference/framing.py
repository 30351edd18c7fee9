"""How a prompt and its answer are put to a causal model: in the way that it has learnt them."""

import re

from ..common.errors import UserError
from ..tokenization.continuations import split_continuation
from ..tokenization.conversations import ChatMessage, chat_prompt_ids, conversation_ids, reply_frame
from ..tokenization.ids import boundaries, encode
from .decoding import NO_FRAME
from .language_model import LanguageModel
from .pair_ids import reads_sources, source_ids, target_ids

Prompt = str | list[ChatMessage]
ENDS_A_WORD = re.compile(r"([^\W\d]|[.,;:!?»])\Z")


class Framing:
    """A model that has learnt neither pairs nor chat goes on from the prompt, up to the end of its document."""

    task: str | None = None  # what a config's `finetuned_for` calls it

    def __init__(self, loaded: LanguageModel) -> None:
        self.loaded = loaded
        self.tokenizer = loaded.tokenizer
        self.reply_frame = NO_FRAME

    def prompt_ids(self, prompt: Prompt) -> list[int]:
        bos, _ = boundaries(self.tokenizer)
        return [bos, *encode(self.tokenizer, [_text_of(prompt).rstrip(" ")])[0]]

    def ids(self, prompt: Prompt, answer: str) -> tuple[list[int], list[int]]:
        """Those that the model reads, and those that it is to write, with what ends them."""
        text = _text_of(prompt)
        lacks_a_space = text.endswith(" ") or (ENDS_A_WORD.search(text) and answer[:1].isalnum())
        given, written = split_continuation(self.tokenizer, text.rstrip(" "), f" {answer}" if lacks_a_space else answer)
        bos, eos = boundaries(self.tokenizer)
        return [bos, *(token.id for token in given)], [*(token.id for token in written), eos]


class PairFraming(Framing):
    task = "complete"

    def prompt_ids(self, prompt: Prompt) -> list[int]:
        return source_ids(self.loaded, [_text_of(prompt)])[0]

    def ids(self, prompt: Prompt, answer: str) -> tuple[list[int], list[int]]:
        return self.prompt_ids(prompt), target_ids(self.loaded, [answer])[0]


class ChatFraming(Framing):
    task = "chat"

    def __init__(self, loaded: LanguageModel) -> None:
        super().__init__(loaded)
        self.reply_frame = reply_frame(self.tokenizer)

    def prompt_ids(self, prompt: Prompt) -> list[int]:
        return chat_prompt_ids(self.tokenizer, _messages_of(prompt))

    def ids(self, prompt: Prompt, answer: str) -> tuple[list[int], list[int]]:
        only_read = [
            ChatMessage(role=message["role"], content=message["content"], weight=0) for message in _messages_of(prompt)
        ]
        ids, is_learnt = conversation_ids(self.tokenizer, [*only_read, {"role": "assistant", "content": answer}], False)
        places = [place for place, learnt in enumerate(is_learnt) if learnt]
        return ids[: places[0]], ids[places[0] : places[-1] + 1]


def _messages_of(prompt: Prompt) -> list[ChatMessage]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def _text_of(prompt: Prompt) -> str:
    if isinstance(prompt, str):
        return prompt
    if len(prompt) > 1:
        raise UserError("This model has learnt pairs, so a prompt is one message, and not a conversation.")
    return prompt[0]["content"]


def framing_of(loaded: LanguageModel, has_messages: bool = False) -> Framing:
    """All our tokenizers have a chat template, so only a stock model's tells that it has learnt to chat."""
    if reads_sources(loaded):
        return PairFraming(loaded)
    is_a_stock_chatter = not loaded.is_ours and loaded.tokenizer.chat_template
    if loaded.history.task == "chat" or is_a_stock_chatter or has_messages:
        return ChatFraming(loaded)
    return Framing(loaded)
