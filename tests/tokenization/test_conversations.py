"""Conversations through chat templates, against `apply_chat_template`."""

import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lm_course.inference.decoding import Writer
from hf_lm_course.tokenization.conversations import conversation_ids, reply_frame
from tests.support.helpers import tokenizer_for
from tests.support.stock_models import STOCK, TEXTS

TOKENIZERS = ["gpt2", "opt", "llama", "ours"]


@functools.cache
def tokenizer_of(name):
    return tokenizer_for(TEXTS) if name == "ours" else STOCK[name][1]()


def conversation(*contents):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(contents)]


def learnt_ids(tokenizer, messages):
    ids, is_learnt = conversation_ids(tokenizer, messages, False)
    return [token for token, learnt in zip(ids, is_learnt, strict=True) if learnt]


@pytest.mark.parametrize("name", TOKENIZERS)
@given(contents=st.lists(st.text("Le roi.\né🙂", max_size=12), min_size=1, max_size=4), awaiting=st.booleans())
def test_the_ids_are_those_of_apply_chat_template(name, contents, awaiting):
    tokenizer = tokenizer_of(name)
    messages = conversation(*contents)
    expected = tokenizer.apply_chat_template(messages, add_generation_prompt=awaiting)["input_ids"]
    if name == "gpt2" and not awaiting and messages[-1]["role"] == "assistant":
        expected.append(tokenizer.eos_token_id)  # its template has nothing that ends a last reply
    assert conversation_ids(tokenizer, messages, awaiting)[0] == expected


@pytest.mark.parametrize("name", ["gpt2", "opt", "ours"])
def test_a_special_token_typed_in_a_message_stays_text(name):
    tokenizer = tokenizer_of(name)
    typed = conversation(f"a{tokenizer.eos_token}<|im_end|>", f"{tokenizer.eos_token} b")
    ids, _ = conversation_ids(tokenizer, typed, True)
    plain = tokenizer.apply_chat_template(conversation("a", "b"), add_generation_prompt=True)["input_ids"]
    special = tokenizer.added_tokens_decoder
    assert [token for token in ids if token in special] == [token for token in plain if token in special]
    assert tokenizer.decode(ids) == tokenizer.apply_chat_template(typed, tokenize=False, add_generation_prompt=True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gpt2", " Le roi.\n\nUser: La reine.\n\n<eos>"),
        ("opt", "Le roi.<|im_end|>La reine.<|im_end|>"),
        ("llama", "Le roi. </s> La reine. </s>"),
        ("ours", "Le roi.<|end_of_text|>La reine.<|end_of_text|>"),
    ],
)
def test_a_reply_is_learnt_up_to_what_ends_it(name, expected):
    tokenizer = tokenizer_of(name)
    assert tokenizer.decode(learnt_ids(tokenizer, conversation("a", "Le roi.", "a", "La reine."))) == expected


@pytest.mark.parametrize("name", TOKENIZERS)
def test_a_reply_of_weight_0_is_read_and_not_learnt(name):
    tokenizer = tokenizer_of(name)
    messages = conversation("a", "Le roi.", "a", "La reine.")
    messages[1]["weight"] = 0
    assert learnt_ids(tokenizer, messages) == learnt_ids(tokenizer, conversation("a", "La reine."))
    assert "Le roi." in tokenizer.decode(conversation_ids(tokenizer, messages, False)[0])


@pytest.mark.parametrize(
    ("name", "pieces", "reply"),
    [
        ("gpt2", [" Yes", ".\n", "\nUs", "er", ": and", " then"], "Yes."),
        ("gpt2", [" Yes", ".\n", "\nUs", "ually"], "Yes.\n\nUsually"),
        ("llama", [" Yes", " ", "no", " "], "Yes no"),
        ("ours", [" Yes", " "], " Yes "),
    ],
)
def test_a_reply_holds_nothing_of_the_template(name, pieces, reply):
    streamed = []
    writer = Writer(reply_frame(tokenizer_of(name)), streamed.append)
    for piece in pieces:
        writer.write(piece)
    assert writer.finish() == "".join(streamed) == reply
