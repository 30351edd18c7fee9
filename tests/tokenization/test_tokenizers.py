import json
import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from transformers import AutoTokenizer

import hf_lm_course
from hf_lm_course.corpus import read_corpus
from hf_lm_course.tokenization import chunks
from hf_lm_course.tokenization import ids as ids_module
from hf_lm_course.tokenization.build import KINDS, SPECIAL_TOKENS
from hf_lm_course.tokenization.ids import encode, is_lossy, tokenize_corpus
from hf_lm_course.tokenization.words import Speller
from tests.support.helpers import SENTENCES, tokenizer_for, write
from tests.support.stock_models import STOCK

LECTURE = ["hug"] * 10 + ["pug"] * 5 + ["pun"] * 12 + ["bun"] * 4 + ["hugs"] * 5
TYPOGRAPHY = "Y a-t-il quelqu'un\u00a0? L’œuf\u202f: «\tvrai  » ! "


def documents_of(texts, tokenizer):
    stream = tokenize_corpus(read_corpus(texts), tokenizer)
    return np.split(stream.ids, stream.offsets[1:-1])


@pytest.fixture(scope="module", params=["char", "bpe"])
def lossless(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    hf_lm_course.train_tokenizer(
        [*SENTENCES, "[MASK] <0x41> " * 50], out=folder, tokenizer=request.param, normalize=False
    )
    return AutoTokenizer.from_pretrained(folder)


def test_the_lectures_bpe_example(cli, tmp_path):
    merges = json.loads(
        cli("tokenizer", "replay", write(tmp_path, "a.txt", "\n".join(LECTURE)), "--merges", 3, "--json")
    )
    assert [(merge["left"], merge["right"], merge["count"]) for merge in merges] == [
        ("u", "g", 20),
        ("u", "n", 16),
        ("h", "ug", 15),
    ]
    assert merges[0]["rivals"][0] == ["p", "u", 17]
    assert [["h", "ug", "s"], 5] in merges[0]["words"]


@given(text=st.text())
@example(text=TYPOGRAPHY)
@example(text="<0x41> [MASK] <|end_of_text|>\r\n▁œ🙂")
def test_any_string_round_trips_after_a_reload(lossless, text):
    ids = lossless(text, add_special_tokens=False, split_special_tokens=True).input_ids
    assert lossless.decode(ids) == text
    assert not set(ids) & set(lossless.all_special_ids)


@pytest.mark.parametrize("kind", KINDS)
def test_special_tokens_in_a_corpus_are_plain_text(kind):
    texts = [" ".join(SPECIAL_TOKENS), "a[MASK]b"]
    tokenizer = tokenizer_for(texts, kind)
    for document in documents_of(texts, tokenizer):
        assert (document[0], document[-1]) == (tokenizer.bos_token_id, tokenizer.eos_token_id)
        assert not set(document[1:-1]) & set(tokenizer.all_special_ids)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("La vache mange l'herbe aujourd'hui.", "La vache mange l' herbe aujourd'hui ."),
        ("Y a-t-il quelqu'un, dit-elle, jusqu’ici", "Y a -t-il quelqu'un , dit -elle , jusqu’ ici"),
        ("Donne-le-moi peut-être (arc-en-ciel)...", "Donne -le -moi peut-être ( arc-en-ciel ) ..."),
        ("C'est 3,14 qu'il don't", "C' est 3,14 qu' il don't"),
    ],
)
def test_word_splits_french_as_a_reader_would(text, words):
    tokenizer = tokenizer_for([text], "word")
    found = hf_lm_course.tokenize(tokenizer, text)
    assert [token.token for token in found] == [text[token.start : token.end] for token in found] == words.split()
    assert tokenizer.decode([token.id for token in found]) == text


def test_whitespace_keeps_every_word():
    text = "l' auteur @-@ 1,5\u00a0km <unk>"
    assert tokenizer_for([text], "whitespace").tokenize(text) == text.split(" ")


@pytest.mark.parametrize("kind", KINDS)
def test_normalising_joins_variants_and_no_more(kind):
    texts = ["été l'eau a à", "e\u0301te\u0301 l’eau"]
    plain, tokenizer = (tokenizer_for(texts, kind, normalize=normalize) for normalize in (False, True))
    composed, decomposed, a, accented = encode(tokenizer, ["été l'eau", "e\u0301te\u0301 l’eau", "a", "à"])
    assert composed == decomposed
    assert a != accented
    assert len({tuple(ids) for ids in encode(plain, ["l'eau", "l’eau"])}) == 2
    assert is_lossy(tokenizer, texts)
    assert is_lossy(tokenizer, texts[:1]) == is_lossy(plain, texts) == (kind in ("word", "whitespace"))


@pytest.mark.parametrize("kind", KINDS)
def test_the_cached_stream_is_the_plain_encoding_even_of_documents_cut_in_pieces(kind, monkeypatch):
    monkeypatch.setattr(ids_module, "PIECE_CHARACTERS", 40)
    texts = [*SENTENCES[:20], "  " + "\n".join(SENTENCES[20:60]) + " ", TYPOGRAPHY, "\u00a0a\x0bb\x1cc\u2028d"]
    tokenizer = tokenizer_for(SENTENCES[:30], kind)
    found = [document[1:-1].tolist() for document in documents_of(texts, tokenizer)]
    assert found == encode(tokenizer, texts)


def test_framing_and_the_chat_template():
    causal, masked = (tokenizer_for(["a b"], "word", masked=masked) for masked in (False, True))
    assert causal.convert_ids_to_tokens(causal("a").input_ids) == ["<|begin_of_text|>", "a"]
    assert masked.convert_ids_to_tokens(masked("a [MASK]").input_ids) == [
        "<|begin_of_text|>",
        "a",
        "[MASK]",
        "<|end_of_text|>",
    ]
    assert causal.apply_chat_template(
        [{"role": "user", "content": "a"}], tokenize=False, add_generation_prompt=True
    ) == (
        "<|begin_of_text|><|start_header_id|>user<|end_header_id|>a<|end_of_text|><|start_header_id|>assistant<|end_header_id|>"
    )


def test_the_vocabulary_keeps_to_its_size():
    assert len(tokenizer_for(SENTENCES, "bpe", vocab_size=330)) == 330
    assert len(tokenizer_for(SENTENCES, "bpe", vocab_size=270)) == 270
    assert len(tokenizer_for(SENTENCES, "word", vocab_size=20)) == 20
    with pytest.raises(hf_lm_course.UserError, match="must be above 263"):
        tokenizer_for(SENTENCES, "bpe", vocab_size=100)


def test_train_then_show(cli, corpus, tmp_path):
    cli("tokenizer", "train", corpus, "--out", tmp_path / "t")
    assert cli("tokenizer", "show", tmp_path / "t", "Le renard [b]").startswith("Le ␣renard ␣ [ b ]\n6 tokens")


@pytest.mark.parametrize("kind", KINDS)
def test_words_given_as_a_list_keep_their_spaces(kind):
    tokenizer = tokenizer_for(SENTENCES[:100], kind)
    words = ["Le", "renard", "mange"]
    expected = tokenizer("Le renard mange").input_ids
    assert tokenizer.encode(words, is_split_into_words=True) == expected
    assert tokenizer(["Le", " renard", " mange"], is_split_into_words=True).input_ids == expected
    pair = tokenizer(words, words[:2], is_split_into_words=True)
    assert pair.input_ids == tokenizer("Le renard mange", "Le renard").input_ids

    batch = tokenizer(
        [["Le"], words], is_split_into_words=True, return_offsets_mapping=True, padding=True, return_tensors="pt"
    )
    assert batch.input_ids[1].tolist() == expected
    spelt = ["", "", ""]
    for word, (start, end) in zip(batch.word_ids(1)[1:], batch.offset_mapping[1, 1:], strict=True):
        spelt[word] += words[word][start:end]
    assert spelt == words


def test_bpe_learns_from_a_text_with_no_space_in_words_of_bounded_length():
    genome = "".join(random.Random(0).choices("ACGT", k=20_000))
    tokenizer = tokenizer_for([genome, "N" * 4096], vocab_size=600)
    assert tokenizer.decode(encode(tokenizer, [genome])[0]) == genome
    assert 256 <= max(map(len, tokenizer.get_vocab())) <= 500


@pytest.mark.parametrize("name", ["ours", "gpt2"])
def test_the_speller_survives_stray_bytes_and_then_spells_whole_characters(name):
    tokenizer = tokenizer_for(["x y"]) if name == "ours" else STOCK[name][1]()
    rng = random.Random(0)
    for _ in range(200):
        prompt, *noise = rng.choices(range(len(tokenizer) + 2), k=12)
        speller = Speller(tokenizer, [prompt])
        pieces = [speller.add(token) for token in [*noise, *encode(tokenizer, [" a🙂語é"])[0]]]
        assert "".join([*pieces, speller.flush()]).endswith(" a🙂語é")


def test_long_chunks_with_one_key_get_two_numbers():
    """Thue and Morse's word and its opposite, whose keys are equal modulo 2^64 in any odd base."""
    word = "".join("ab"[place.bit_count() % 2] for place in range(1024))
    opposite = word.translate(str.maketrans("ab", "ba"))
    found = chunks.ChunkNumbering().split(pa.array([f"{word} {opposite} {word}"], pa.large_string()))
    assert found.occurrences.tolist() == [0, 1, 0]


@given(batches=st.lists(st.lists(st.text("abé😀\0 \t\n\u00a0", max_size=12), max_size=5), max_size=12))
def test_chunks_are_numbered_alike_across_batches_even_when_the_table_starts_afresh(batches):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "MOST_KNOWN_CHUNKS", 6)
        numbering = chunks.ChunkNumbering()
        known = []
        for texts in batches:
            found = numbering.split(pa.array(texts, pa.large_string()))
            known[found.first_new :] = found.new
            assert len(set(known)) == len(known)
            for text, start, stop in zip(texts, found.text_offsets[:-1], found.text_offsets[1:], strict=True):
                expected = [chunk.decode() for chunk in text.encode().split()]
                assert [known[number] for number in found.occurrences[start:stop]] == expected
