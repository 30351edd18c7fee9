"""Tables of prompts, which are texts or conversations, in the layouts of TRL."""

from ..common.errors import UserError
from ..inference.framing import Prompt
from ..tables import Role, Row
from ..tokenization.conversations import ChatMessage

PROMPT_NAMES = ("question", "instruction", "input", "source", "consigne", "entrée")
ANSWER_NAMES = ("réponse", "target", "completion", "response", "output", "solution", "cible")


def prompt_role(chosen: str | None, required: bool = True) -> Role:
    return Role("prompt", "--source-column", chosen, PROMPT_NAMES, required)


def answer_role(chosen: str | None, required: bool = True) -> Role:
    return Role("answer", "--target-column", chosen, ANSWER_NAMES, required)


def text_or_messages(row: Row, role: str) -> Prompt:
    return messages_in(row, role) if isinstance(row.get(role), list) else row.text(role)


def answer_in(row: Row) -> str:
    """A spreadsheet may hold the number 46 as 46.0."""
    value = row.get("answer")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else row.text("answer").strip()


def is_blank(prompt: Prompt) -> bool:
    return not text_of(prompt).strip()


def text_of(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n".join(message["content"] for message in prompt)


def messages_in(row: Row, role: str) -> list[ChatMessage]:
    messages = row.get(role)
    if not isinstance(messages, list) or not all(map(_is_message, messages)):
        raise UserError(
            "{place}: messages must be a list of objects with a content, and a role: system, user or assistant.",
            place=row.place,
        )
    for message in messages:
        if message.get("weight") not in (None, 0, 1):
            raise UserError(
                "{place}: a weight is 1, for a reply to learn, or 0, for one that is only read. It cannot be "
                "{weight!r}.",
                place=row.place,
                weight=message["weight"],
            )
    return messages


def _is_message(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("role") in ("system", "user", "assistant") and isinstance(value.get("content"), str)
