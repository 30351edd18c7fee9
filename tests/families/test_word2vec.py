import json
import math
import struct

import numpy as np
import pytest
import torch
import transformers
from gensim.models import KeyedVectors

import hf_lm_course
from hf_lm_course import UserError, analogies, export_model, import_model, train, word_ratings, word_vectors
from hf_lm_course.models.word2vec import Word2VecConfig, Word2VecModel
from hf_lm_course.training import word2vec_kernel
from hf_lm_course.training.word2vec_kernel import compile_kernel
from tests.support.helpers import SENTENCES, shared_data, write

COMPASS = "5 3\nhomme 1 0 0\nfemme 1 1 0\nroi 1 0 1\nreine 1 1 1\ngrand-père -1 0 0.5\n"
# As little-endian floats, these hold the bytes of a newline and of a space.
AWKWARD = {"été": struct.unpack("<2f", b"\n\n \x3f \n\x20\x40"), "b": (1.0, -2.0)}


def binary(after):
    return b"2 2\n" + b"".join(
        word.encode() + b" " + struct.pack("<2f", *vector) + after for word, vector in AWKWARD.items()
    )


@pytest.fixture
def compass(tmp_path):
    return import_model(write(tmp_path, "compass.vec", COMPASS), out=tmp_path / "compass").path


@pytest.mark.parametrize("cbow", [True, False])
def test_the_kernel_follows_the_plain_models_gradients(cbow):
    """The first word sees the next three; their own windows are empty.

    One noise word is the true word, and one repeats.
    """
    torch.manual_seed(0)
    model = Word2VecModel(Word2VecConfig(vocab_size=9, hidden_size=16))
    sources = [4, 6, 8]
    guesses = [5, 1, 5, 2, 3, 3]
    before = [torch.nn.init.normal_(weight, std=0.5) for weight in model.parameters()]
    inputs = torch.tensor([sources]) if cbow else torch.tensor(sources)[:, None]
    targets = torch.tensor([guesses] * len(inputs))
    loss = model.example_loss(inputs, torch.ones(inputs.shape), targets[:, 0], targets[:, 1:])
    loss.backward()

    after = [weight.detach().numpy().copy() for weight in before]
    words = np.int32([5, *sources])
    texts = np.zeros_like(words)
    reaches = np.int32([3, 0, 0, 0])
    rows = np.uint32([guesses] * (4 if cbow else 8))
    kernel_loss, examples = compile_kernel(16, 6)(*after, words, texts, reaches, rows, cbow, 0.1)
    assert kernel_loss == pytest.approx(loss.item())
    assert examples == len(inputs)
    torch.testing.assert_close(torch.tensor(after[0]), before[0] - 0.1 * inputs.shape[1] * before[0].grad)
    torch.testing.assert_close(torch.tensor(after[1]), before[1] - 0.1 * before[1].grad)


@pytest.mark.parametrize(("objective", "is_long", "is_shared"), [("cbow", 1, 1), ("cbow", 0, 0), ("skipgram", 1, 0)])
def test_only_cbow_on_a_long_text_shares_noise_words(monkeypatch, tmp_path, objective, is_long, is_shared):
    if is_long:
        monkeypatch.setattr(word2vec_kernel, "FEWEST_TOKENS_TO_SHARE_NOISE", 0)
    drawn = []

    def kernel(inputs, outputs, words, texts, reaches, candidates, cbow, rate):
        drawn.append(candidates[:, 1:])
        return 1.0, len(words)

    monkeypatch.setattr(word2vec_kernel, "compile_kernel", lambda *_: kernel)
    settings = {"objective": objective, "subsample": 0, "threads": 1}
    train(SENTENCES, out=tmp_path / "model", model="word2vec", steps=1, valid="none", set=settings)
    noise = drawn[0]
    assert np.array_equal(noise[:64], noise[64:128]) == is_shared
    assert len(np.unique(noise[:64], axis=0)) > 60


@pytest.mark.parametrize(("cbow", "examples"), [(True, 3), (False, 5)])
def test_windows_shrink_and_stop_at_the_end_of_a_text(cbow, examples):
    words, texts, reaches = np.int32([[0, 1, 2, 3], [0, 0, 0, 1], [2, 1, 1, 2]])
    matrices = np.zeros((2, 5, 16), np.float32)
    loss, found = compile_kernel(16, 6)(
        *matrices, words, texts, reaches, np.full((4 if cbow else 8, 6), 4, np.uint32), cbow, 0.0
    )
    assert (found, loss) == (examples, pytest.approx(examples * 6 * math.log(2)))


@pytest.mark.parametrize("objective", ["cbow", "skipgram"])
@pytest.mark.parametrize(
    "settings", [{}, {"optimizer": "adamw", "batch_size": 2}, {"negatives": 0, "batch_size": 2}], ids=str
)
def test_it_learns_which_words_are_alike(tmp_path, objective, settings):
    result = train(
        SENTENCES,
        out=tmp_path,
        model="word2vec",
        epochs=8,
        set={"hidden_size": 16, "subsample": 0, "objective": objective, "threads": 1} | settings,
    )
    assert len(result.epoch_losses) == 8
    assert result.epoch_losses[-1] < result.epoch_losses[0] < 5
    vectors = word_vectors(tmp_path)
    assert vectors.similarity("reine", "princesse") > vectors.similarity("reine", "moutons") + 0.1
    assert len(transformers.pipeline("feature-extraction", tmp_path)("roi")[0][1]) == 16


def test_cbow_logits_are_probabilities_of_words(tmp_path):
    """Between `x` and `y` stands `a` nine times in ten. Log-odds against the noise would say about two in three."""
    train(
        (["x a y"] * 9 + ["x b y"]) * 300,
        out=tmp_path,
        model="word2vec",
        epochs=10,
        set={"hidden_size": 8, "subsample": 0, "window": 1, "threads": 1},
    )
    best = transformers.pipeline("fill-mask", tmp_path)("x [MASK] y")[0]
    assert (best["token_str"], best["score"]) == ("a", pytest.approx(0.9, abs=0.04))


def test_minimum_count_and_subsampling(tmp_path):
    train(["a " * 90 + "b " * 10 + "c"], out=tmp_path, model="word2vec", set={"subsample": 0.1})
    loaded = hf_lm_course.load(tmp_path)
    assert word_vectors(loaded).words == ["a", "b"]
    assert loaded.model.model.keep_probability()[-2:].tolist() == pytest.approx([1 / 3 + 1 / 9, 1])


def test_questions(compass, cli, tmp_path):
    assert json.loads(cli("vectors", "nearest", compass, "roi - homme + femme", "--json"))[0]["word"] == "reine"
    assert "reine" in cli("vectors", "nearest", compass, "roi", "-", "homme", "+", "femme", "--count", 1)
    assert json.loads(cli("vectors", "similarity", compass, "homme", "femme", "--json"))["cosine"] == pytest.approx(
        0.5**0.5
    )
    assert "grand-père" in cli("vectors", "odd-one-out", compass, "roi", "grand-père", "reine")
    cli("vectors", "plot", compass, "--out", tmp_path / "map.svg")
    assert "reine" in (tmp_path / "map.svg").read_text()
    questions = write(tmp_path, "q.txt", ": s\nHomme Femme Roi Reine\nhomme femme roi grand-père\na b c d\n")
    assert json.loads(cli("vectors", "analogies", compass, questions, "--json")) == {
        "accuracy": 0.5,
        "asked": 2,
        "coverage": 2 / 3,
        "sections": {"s": 0.5},
    }
    ratings = write(tmp_path, "r.csv", "A;B;Note\nroi;reine;9,5\nhomme;reine;5\nhomme;grand-pe\u0300re;0,5\na;b;1")
    columns = ["--word1-column", "A", "--word2-column", "B", "--rating-column", "Note"]
    agreement = json.loads(cli("vectors", "ratings", compass, ratings, *columns, "--json"))
    assert agreement == {"spearman": 1.0, "pairs": 3, "coverage": 0.75}
    with pytest.raises(SystemExit, match="no vector for 'riene'.*Did you mean 'reine'"):
        cli("vectors", "nearest", compass, "riene")


@pytest.mark.parametrize("family", ["causal", "rnn", "masked"])
def test_the_input_embeddings_of_any_model(trained, family):
    loaded = hf_lm_course.load(trained(family))
    rows = loaded.model.get_input_embeddings().weight[loaded.tokenizer.convert_tokens_to_ids([" roi", " reine"])]
    assert word_vectors(loaded).similarity("roi", "reine") == pytest.approx(
        torch.cosine_similarity(*rows, dim=0).item(), abs=1e-5
    )


@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary"])
def test_gensim_loads_our_files(trained, tmp_path, format):
    export_model(trained("word2vec"), format=format, out=tmp_path / "v")
    theirs = KeyedVectors.load_word2vec_format(tmp_path / "v", binary=format != "word2vec")
    loaded = hf_lm_course.load(trained("word2vec"))
    ids = loaded.tokenizer.convert_tokens_to_ids(theirs.index_to_key)
    assert np.array_equal(theirs.vectors, loaded.model.get_input_embeddings().weight[ids].detach())
    counts = loaded.model.model.counts[ids].tolist()
    assert counts == sorted(counts, reverse=True)
    assert (theirs.index_to_key[0], len(ids)) == (".", len(loaded.tokenizer) - 7)


def test_tokens_with_spaces_are_escaped(trained, tmp_path):
    export_model(trained("causal"), format="word2vec", out=tmp_path / "v")
    assert "%20renard" in KeyedVectors.load_word2vec_format(tmp_path / "v")


@pytest.mark.parametrize("name", ["word2vec.bin", "fasttext.vec", "glove.txt"])
def test_we_read_and_score_other_tools_files_as_gensim_does(tmp_path, name):
    path = shared_data(f"vectors/{name}")
    ours = word_vectors(import_model(path, out=tmp_path).path)
    theirs = KeyedVectors.load_word2vec_format(path, binary=name.endswith("bin"), no_header=name == "glove.txt")
    assert ours.words == theirs.index_to_key
    assert np.array_equal(ours.matrix, theirs.vectors)
    if name != "glove.txt":  # too few words for the benchmarks
        questions, ratings = shared_data("word_eval/questions-words.txt"), shared_data("word_eval/wordsim353.tsv")
        assert analogies(ours, questions).accuracy == pytest.approx(theirs.evaluate_word_analogies(questions)[0])
        assert word_ratings(ours, ratings).spearman == pytest.approx(
            theirs.evaluate_word_pairs(ratings)[1][0], abs=1e-3
        )


@pytest.mark.parametrize("after", [b"", b"\n"])
def test_binary_vectors_with_awkward_bytes(tmp_path, after):
    vectors = word_vectors(import_model(write(tmp_path, "v.BIN", binary(after)), out=tmp_path / "m").path)
    assert dict(zip(vectors.words, map(tuple, vectors.matrix.tolist()), strict=True)) == AWKWARD


def test_text_vectors_as_people_save_them(tmp_path, compass):
    messy = write(tmp_path, "Mes vecteurs [é].VEC", "\ufeff" + COMPASS.replace("\n", " \r\n\r\n").strip())
    vectors = word_vectors(import_model(messy, out=tmp_path / "m").path)
    clean = word_vectors(compass)
    assert vectors.words == clean.words
    assert vectors.matrix.tolist() == clean.matrix.tolist()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.bin", binary(b"")[:-3], "vector 2.*cut short"),
        ("v.bin", b"999999999999 300\na " + bytes(1200), "vector 2.*cut short"),
        ("v.bin", b"1 999999999999\na ", "line 1"),
        ("v.bin", binary(b"").replace(b"2 2", b"1 2"), "goes on after"),
        ("v.vec", COMPASS[:-8], "line 6.*cut"),
        ("v.vec", COMPASS.replace("5 3", "999999999999 3"), "promises 999999999999"),
        ("v.vec", COMPASS.replace("1 1 0", "1 x 0"), "line 3"),
        ("v.vec", COMPASS.replace("1 1 0", "1 nan 0"), "line 3.*NaN"),
        ("v.vec", "", "is empty"),
    ],
)
def test_a_bad_vector_file_is_refused_with_the_place(tmp_path, name, content, message):
    with pytest.raises(UserError, match=rf"{name}.*{message}"):
        import_model(write(tmp_path, name, content), out=tmp_path / "m")


def test_a_small_corpus_gets_more_passes(tmp_path):
    result = train(["le roi aime la reine"] * 10, out=tmp_path, model="word2vec", set={"subsample": 0})
    assert result.tokens == 100 * 10 * 7
