"""The chat. Her browser keeps her messages, a line each. The answers are greedy, so they can be replayed."""

from collections.abc import Iterator
from functools import partial

import gradio as gr

import hf_lm_course

from ...common.notes import warn
from ...drawing import draw
from ...inference.chat import Conversation
from ...inference.language_model import LanguageModel
from ...language import Message, say
from .. import limits
from ..needs import CHATTER
from ..page import Page
from ..visit import Visit, streamed

SEND = r"(said, message) => [[said, message.replace(/\s+/g, ' ').trim()].filter(Boolean).join('\n'), '']"


def _said(conversation: Conversation) -> list[str]:
    return [message["content"] for message in conversation.messages if message["role"] == "user"]


def _conversation_so_far(visit: Visit, loaded: LanguageModel, messages: list[str]) -> Conversation:
    """The one that she had, if these messages only add to it."""
    earlier = visit.visitor.conversation
    if earlier and earlier.loaded is loaded and _said(earlier) == messages[: len(_said(earlier))]:
        return earlier
    return hf_lm_course.chat(loaded, greedy=True, max_new_tokens=limits.NEW_TOKENS // limits.CHAT_TURNS)


def _with_answer(shown: str, answer: str) -> str:
    return shown + draw.bubble(say("Model"), answer or "…", is_users=False)


def chatting(visit: Visit, said: str, name: str) -> Iterator[str]:
    messages = said.splitlines()
    most = limits.CHAT_TURNS
    if len(messages) > most:
        warn("Only your last {most} messages are kept: the model does not see the earlier ones.", most=most)
    messages = [message[: limits.TEXT_CHARACTERS] for message in messages[-most:]]
    loaded = visit.model(CHATTER, name, *messages[-1:])
    conversation = _conversation_so_far(visit, loaded, messages)
    for message in messages[len(_said(conversation)) :]:
        earlier = conversation.picture() if conversation.messages else ""
        shown = earlier + draw.bubble(say("You"), message, is_users=True)
        yield from streamed(visit, partial(conversation.reply, message), partial(_with_answer, shown))
    visit.visitor.conversation = conversation
    yield conversation.picture()


def build(page: Page) -> None:
    def message_box() -> None:
        with gr.Row(elem_classes="composer"):
            message = page.make(
                gr.Textbox, label=Message("Your message"), max_length=limits.TEXT_CHARACTERS, max_lines=1
            )
            send = page.make(gr.Button, value=Message("Send"), variant="primary", scale=0, min_width=110)
        page.remember(message, "chatting.draft")
        gr.on([message.submit, send.click], None, [said, message], [said, message], js=SEND)

    with page.tab(
        Message("Chat"),
        Message("A conversation"),
        Message("It still only guesses the next token. Special tokens mark whose turn it is."),
        "18-post-training",
    ):
        said = gr.Textbox("What is the capital of France?", label="", lines=2, elem_classes="unseen")
        page.panel(chatting, [said, page.picker(CHATTER)], pace="chat", under=message_box)
        page.make(gr.Button, value=Message("New conversation")).click(None, outputs=said, js="() => ''")
