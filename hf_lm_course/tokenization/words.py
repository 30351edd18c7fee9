"""Where words begin, told from token ids alone, for any tokenizer."""

from typing import Any

import numpy as np

from .ids import Ids, plain_backend


def spellings(tokenizer: Any) -> list[str]:
    """What each token adds to a text that it continues: " renard", "nard", or nothing for a special token."""
    if "_spellings" not in vars(tokenizer):
        backend = plain_backend(tokenizer)
        size = backend.get_vocab_size()
        if getattr(tokenizer, "kind", None) in ("word", "whitespace"):
            found = [f" {backend.id_to_token(token)}" for token in range(size)]
        else:
            lead = backend.encode("a", add_special_tokens=False).ids
            texts = backend.decode_batch([[*lead, token] for token in range(size)])
            found = [text.removeprefix(backend.decode(lead)) for text in texts]
        for token in tokenizer.all_special_ids:
            found[token] = ""
        vars(tokenizer)["_spellings"] = found
    return vars(tokenizer)["_spellings"]


def letter_edges(tokenizer: Any) -> tuple[Ids, Ids]:
    """For each token of the vocabulary, whether it starts inside a word, and whether it ends inside one."""
    if "_letter_edges" not in vars(tokenizer):

        def is_letter(character: str) -> bool:
            return character.isalnum() or character == "\ufffd"  # which stands for some of a character's bytes

        edges = np.array([(is_letter(text[:1]), is_letter(text[-1:])) for text in spellings(tokenizer)])
        vars(tokenizer)["_letter_edges"] = edges[:, 0], edges[:, 1]
    return vars(tokenizer)["_letter_edges"]


def continues_word(tokenizer: Any, ids: Ids) -> Ids:
    """For each token along the last axis, whether it is a later piece of the word before it."""
    starts_inside, ends_inside = letter_edges(tokenizer)
    continues = np.zeros(ids.shape, bool)
    continues[..., 1:] = starts_inside[ids[..., 1:]] & ends_inside[ids[..., :-1]]
    return continues


def shown_token(tokenizer: Any, token: int) -> str:
    """Its spelling, or its name if it is a special token or part of a character."""
    text = spellings(tokenizer)[token] if token < len(spellings(tokenizer)) else f"<{token}>"
    return text if text and "\ufffd" not in text else tokenizer.convert_ids_to_tokens(token)
