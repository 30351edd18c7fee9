"""Conversations as token ids, through the tokenizer's chat template.

A prompt has the ids that `apply_chat_template` gives, except that a special token typed in a message stays text.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NotRequired, TypedDict

from tokenizers import AddedToken, Tokenizer
from transformers import PreTrainedTokenizerBase

from ..common.errors import UserError, first_line, require_unicode
from .ids import boundaries, copy_backend, per_tokenizer, plain_backend

# For a tokenizer that has no template, such as GPT-2's.
PLAIN_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}{{ message['role'] }}:\n{{ message['content'] }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}assistant:\n{% endif %}"
)
# Unicode sets these three code points aside for a program's own use, so no text holds them.
FLAG = "\ufdd0"
SOME_REPLY = "\ufdd1"
SOME_QUESTION = "\ufdd2"


class ChatMessage(TypedDict):
    role: str
    content: str
    weight: NotRequired[float]  # 0 marks a reply that the model reads, and does not learn


@dataclass
class ReplyFrame:
    """What a template writes around the words of a reply. With "Bot: Hello </s>", both texts are one space."""

    opening: str  # after the prompt that asks for a reply
    closing: str  # before `end_token`, or up to the next message if there is none
    end_token: int | None


class FlaggedTokenizer:
    """Reads FLAG + "</s>" as the special token, and a bare "</s>" as four characters."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self.backend: Tokenizer = copy_backend(tokenizer)
        self.backend.post_processor = None  # it may trim the spaces off the offsets
        added = self.backend.get_added_tokens_decoder()
        special = {index: token for index, token in added.items() if token.special}
        self.special_ids = {token.content: index for index, token in special.items()}
        self.backend.add_tokens([self._flagged(token) for token in special.values()])
        self.real_ids = {self.backend.token_to_id(FLAG + name): index for name, index in self.special_ids.items()}
        longest_first = sorted(self.special_ids, key=len, reverse=True)
        self.special_token = re.compile(f"({FLAG}?)({'|'.join(map(re.escape, longest_first))})")

    @staticmethod
    def _flagged(token: AddedToken) -> AddedToken:
        return AddedToken(
            FLAG + token.content,
            single_word=token.single_word,
            lstrip=token.lstrip,
            rstrip=token.rstrip,
            normalized=token.normalized,
        )

    def swap_flags(self, text: str) -> str:
        """Flag the special tokens that have no flag, and take the flag off the others."""
        return self.special_token.sub(lambda found: found[2] if found[1] else FLAG + found[2], text)

    def first_flagged(self, text: str) -> re.Match[str] | None:
        return next((found for found in self.special_token.finditer(text) if found[1]), None)

    def encode(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """The ids, and the span of each in the text."""
        encoding = self.backend.encode(text, add_special_tokens=False)
        return [self.real_ids.get(token, token) for token in encoding.ids], encoding.offsets


@per_tokenizer
def _flagged_tokenizer(tokenizer: PreTrainedTokenizerBase) -> FlaggedTokenizer:
    return FlaggedTokenizer(tokenizer)


def _render(tokenizer: PreTrainedTokenizerBase, messages: Sequence[ChatMessage], awaiting_answer: bool) -> str:
    """The conversation as one text, with a flag on each special token that the template wrote.

    Flags are swapped in the messages and then in the whole text, so those that were typed end up with none.
    """
    swap_flags = _flagged_tokenizer(tokenizer).swap_flags
    flagged = [{"role": message["role"], "content": swap_flags(message["content"])} for message in messages]
    try:
        text = tokenizer.apply_chat_template(
            flagged,
            chat_template=None if tokenizer.chat_template else PLAIN_TEMPLATE,
            tokenize=False,
            add_generation_prompt=awaiting_answer,
        )
    except Exception as error:  # a template may raise anything, for instance when the roles do not alternate
        raise UserError(
            "The model's chat template refuses this conversation: {reason}", reason=first_line(error)
        ) from None
    return swap_flags(text)


def _require_plain_text(messages: Sequence[ChatMessage]) -> None:
    for message in messages:
        require_unicode(message["content"])
        if FLAG in message["content"]:
            raise UserError("A message holds U+FDD0, which is not a character. Remove it.")


def _around_a_reply(tokenizer: PreTrainedTokenizerBase) -> tuple[str, str]:
    """What the template writes from its prompt to a reply, and from the reply to the next message."""
    question: ChatMessage = {"role": "user", "content": "?"}
    reply: ChatMessage = {"role": "assistant", "content": SOME_REPLY}
    next_question: ChatMessage = {"role": "user", "content": SOME_QUESTION}
    before, _, after = _render(tokenizer, [question, reply, next_question], True).partition(SOME_REPLY)
    prompt = _render(tokenizer, [question], True)
    opening = before[len(prompt) :] if before.startswith(prompt) else ""
    return opening, after.partition(SOME_QUESTION)[0]


def reply_frame(tokenizer: PreTrainedTokenizerBase) -> ReplyFrame:
    """The first special token after a reply is the one that ends it, be it EOS or not."""
    flagged = _flagged_tokenizer(tokenizer)
    opening, following = _around_a_reply(tokenizer)
    end = flagged.first_flagged(following)
    if end is None:
        return ReplyFrame(opening, following.rstrip(" "), None)
    return ReplyFrame(opening, following[: end.start()], flagged.special_ids[end[2]])


def _content_span(
    tokenizer: PreTrainedTokenizerBase, messages: Sequence[ChatMessage], index: int, text: str, awaiting_answer: bool
) -> tuple[int, int]:
    """Where a message stands in `text`. A template may trim or rewrite it, so this looks at what changes without it."""
    changed = list(messages)
    changed[index] = {"role": messages[index]["role"], "content": SOME_REPLY}
    other = _render(tokenizer, changed, awaiting_answer)
    start = len(os.path.commonprefix([text, other]))
    same_ending = os.path.commonprefix([text[start:][::-1], other[start:][::-1]])
    return start, len(text) - len(same_ending)


def _reply_spans(
    tokenizer: PreTrainedTokenizerBase, messages: Sequence[ChatMessage], text: str, awaiting_answer: bool
) -> list[tuple[int, int]]:
    """All that the model would have to write for each reply that is learnt: from the prompt to the end of the turn."""
    replies = [index for index, message in enumerate(messages) if _is_learnt(message)]
    if not replies:
        return []
    opening, following = _around_a_reply(tokenizer)
    spans = []
    for index in replies:
        start, end = _content_span(tokenizer, messages, index, text, awaiting_answer)
        if text.endswith(opening, 0, start):
            start -= len(opening)
        is_last = index == len(messages) - 1
        ending = text[end:] if is_last else text[end : end + len(following)]
        end_token = _flagged_tokenizer(tokenizer).first_flagged(ending)
        if end_token is None:
            spans.append((start, end + len(ending.rstrip(" "))))  # a last space would join the next message's word
        else:
            spans.append((start, end + end_token.end()))
    return spans


def _is_learnt(message: ChatMessage) -> bool:
    return message["role"] == "assistant" and message.get("weight", 1) != 0


def chat_prompt_ids(tokenizer: PreTrainedTokenizerBase, messages: Sequence[ChatMessage]) -> list[int]:
    """The ids after which the model is to reply."""
    _require_plain_text(messages)
    ids, _ = _flagged_tokenizer(tokenizer).encode(_render(tokenizer, messages, True))
    return ids


def conversation_ids(
    tokenizer: PreTrainedTokenizerBase, messages: Sequence[ChatMessage], awaiting_answer: bool
) -> tuple[list[int], list[bool]]:
    """The ids, and which of them are to be learnt: the assistant's words, and what ends its turn.

    If the template puts no special token after a last reply, EOS is added: the model would never learn to stop.
    """
    _require_plain_text(messages)
    text = _render(tokenizer, messages, awaiting_answer)
    ids, offsets = _flagged_tokenizer(tokenizer).encode(text)
    in_reply = [False] * len(text)
    for start, end in _reply_spans(tokenizer, messages, text, awaiting_answer):
        in_reply[start:end] = [True] * (end - start)
    is_learnt = [any(in_reply[start:end]) for start, end in offsets]

    ends_with_a_reply = not awaiting_answer and _is_learnt(messages[-1])
    learnt_ids = list(compress(ids, is_learnt))
    if ends_with_a_reply and learnt_ids and learnt_ids[-1] not in _flagged_tokenizer(tokenizer).special_ids.values():
        _, eos = boundaries(tokenizer)
        return [*ids, eos], [*is_learnt, True]
    return ids, is_learnt


def bos_opens_turns(tokenizer: PreTrainedTokenizerBase | None) -> bool:
    """Whether the token that is named BOS is really the chat template's mark for a new turn.

    SmolLM2-Instruct names <|im_start|> so. It expects a role after it, and no plain text ever began with it.
    """
    if tokenizer is None or not tokenizer.chat_template:
        return False
    bos, eos = boundaries(tokenizer)
    if bos == eos or bos in plain_backend(tokenizer).encode("a").ids:
        return False
    try:
        return chat_prompt_ids(tokenizer, [{"role": "user", "content": "?"}]).count(bos) > 1
    except UserError:  # a template that takes other inputs has no bearing on plain text
        return False
