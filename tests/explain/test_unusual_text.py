"""What a reader's own text meets: spare spaces, accents and emoji, unknown words, another world, a long talk."""

import json
import math
import shlex

import pytest
import torch
import transformers

import hf_lm_course as lm
from hf_lm_course.common.notes import collecting_notes
from hf_lm_course.explain.spelling import labels, text_of
from tests.support.helpers import random_model, tokenizer_for, words_of
from tests.support.stock_models import stock_pair


@pytest.mark.parametrize("text", ["Le roi mange. ", "Le roi  mange.", " Le roi mange."])
def test_a_spare_space_is_shown_with_its_cost(trained, text):
    model = lm.load(trained("ngram"))
    with collecting_notes() as notes:
        spaced, tidy = scores = lm.score(model, [text, "Le roi mange."])
    bits = (tidy.log_prob - spaced.log_prob) / math.log(2)
    assert bits > 5
    assert [f"by +{bits:.1f} bits" in note for note in notes] == [True]
    assert "␣" in words_of(spaced.picture())
    assert "␣" not in words_of(tidy.picture())
    assert "1 Le roi mange." in words_of(scores.picture(by="sentence"))


def test_a_space_that_changes_nothing_gets_no_note(trained):
    with collecting_notes() as notes:
        lm.score(trained("word2vec"), "Le roi  mange. ")
        lm.score(trained("ngram"), " mange.", context="Le roi")
        lm.next_tokens(trained("ngram"), "Le roi")
    assert notes == []


def test_the_views_of_a_prompt_tell_of_its_spare_spaces(trained):
    for view in (lm.backoff_paths, lm.next_tokens):
        with collecting_notes() as notes:
            assert "Le␣␣roi" in words_of(view(trained("ngram"), "Le  roi").picture())
        assert "two spaces in a row" in notes[0]
        assert "roi␣ … The text ends with a space" in words_of(view(trained("ngram"), "Le roi ").picture())


@pytest.mark.parametrize("name", ["ours", "gpt2"])
def test_a_token_is_shown_as_the_text_that_it_covers(name):
    tokenizer = tokenizer_for(["a b"], "char") if name == "ours" else stock_pair(name)[1]
    tokens = lm.tokenize(tokenizer, "ñ,🍑")
    expected = ["ñ(1/2)", "ñ(2/2)", ",", "🍑(1/4)", "🍑(2/4)", "🍑(3/4)", "🍑(4/4)"]
    assert [token.text for token in tokens] == expected
    assert "7 tokens for 3 characters, or 7 bytes" in words_of(tokens.picture())
    ids = [token.id for token in tokens]
    assert labels(tokenizer, ids) == expected
    assert [text_of(tokenizer, ids), text_of(tokenizer, ids[:4])] == ["ñ,🍑", "ñ,<0xF0>"]


def test_an_unknown_token_keeps_its_text_and_sentencepieces_first_space_is_a_space():
    tokens = lm.tokenize(stock_pair("bert")[1], "Le 🍑")
    assert [(token.text, token.unknown) for token in tokens] == [("Le", False), ("🍑", True)]
    assert [token.text for token in lm.tokenize(stock_pair("neox")[1], "?")] == [" ", "?"]


def test_every_view_spells_a_character_that_takes_two_tokens(tmp_path):
    tokenizer = lm.train_tokenizer(["a"], tokenizer="char", out=tmp_path / "letters")
    lm.train(["añ,a"] * 9, out=tmp_path / "m", model="ngram", tokenizer=tmp_path / "letters", valid="none")
    tree = lm.beam_tree(tmp_path / "m", "a", beams=2, max_new_tokens=3)
    assert tree.completion == lm.exhaustive_search(tmp_path / "m", "a").best == "ñ,"
    assert [node.token for node in tree.nodes if node.chosen] == ["ñ(1/2)", "ñ(2/2)", ","]
    [path] = lm.backoff_paths(tmp_path / "m", "añ", ",")
    assert (path.token, path.steps[0].context[-2:]) == (",", ["ñ(1/2)", "ñ(2/2)"])
    assert "ñ(1/2)" in words_of(lm.score(tmp_path / "m", "añ", by="token").picture())
    transformer = random_model("causal", vocab_size=len(tokenizer))
    assert lm.attention((transformer, tokenizer), "ñ").tokens[1:] == ["ñ(1/2)", "ñ(2/2)"]


@pytest.mark.parametrize(
    "view",
    [lm.score, lm.next_tokens, lm.generate, lm.beam_tree, lm.attention, lm.influence, lm.trace, lm.familiarity],
)
def test_an_unknown_word_is_named(view):
    pair = (random_model("causal"), tokenizer_for(["Le roi mange"], "word"))
    with collecting_notes() as notes:
        view(pair, "Le zèbre mange")
    assert notes[0] == "Not in the vocabulary, and so read as the unknown token: 'zèbre'."


@pytest.mark.parametrize("family", ["ngram", "causal", "rnn", "masked", "word2vec"])
def test_a_sentence_from_another_world_gets_a_notice_and_a_slip_of_grammar_does_not(trained, family):
    model = lm.load(trained(family))
    with collecting_notes() as notes:
        for text in ("Le renard mange la poule.", "Les vaches mange de l'herbe."):
            assert not lm.familiarity(model, text).is_foreign
        assert notes == []
        assert lm.familiarity(model, "Je voudrais réserver un billet pour Strasbourg.").is_foreign
    assert "means little" in notes[-1]


def test_the_french_model_tells_english_from_french():
    assert lm.familiarity("model:french", "The quick brown fox jumps over the lazy dog.").is_foreign
    assert not lm.familiarity("model:french", "Le renard mange la poule.").is_foreign


def test_the_map_takes_words_as_they_are_typed(trained):
    vectors = lm.word_vectors(trained("word2vec"))
    with collecting_notes() as notes:
        points = vectors.project("Roi, reine, l’herbe; zèbre")
    assert list(points) == ["Roi", "reine", "l’", "herbe"]
    assert list(points.values()) == list(vectors.project(["roi", "reine", "l'", "herbe"]).values())
    assert "no vector for 'zèbre': its corpus lacks that word" in notes[0]
    assert "no vector for 'Roi', so 'roi' stands for it" in notes[1]
    with pytest.raises(lm.UserError, match="no vector for 'zèbre': it cuts that into"):
        lm.word_vectors(trained("causal")).project("zèbre")


def test_size_explains_gpt2s_two_counts():
    assert "would be 123," in lm.size(preset="gpt2", vocab_size=50_257).note
    untied = lm.size(preset="gpt2")
    tied = lm.size(preset="gpt2", set={"tie_word_embeddings": True})
    assert untied.note.endswith(f"the total would be {tied.parameters:,}.")
    assert tied.note == ""


def test_positions_are_the_models_own():
    table = lm.position_table((random_model("causal", rope_theta=20.0), None))
    assert (table.base, table.frequencies[2]) == (20, pytest.approx(20**-0.5))  # pair 2 of a head of 8
    assert "RoPE, position 3, base 20" in words_of(table.picture(position=3))
    assert f"i = 2 {3 * 20**-0.5:.3g} rad" in words_of(table.picture(position=3))

    llama, tokenizer = stock_pair("llama")
    cosines, _ = llama.model.rotary_emb(torch.zeros(1), torch.arange(5)[None])
    torch.testing.assert_close(torch.tensor(lm.position_table((llama, tokenizer), length=5).rows), cosines[0, :, :4])
    gpt2, tokenizer = stock_pair("gpt2")
    assert lm.position_table((gpt2, tokenizer), length=5).rows == gpt2.transformer.wpe.weight[:5].tolist()
    roberta, tokenizer = stock_pair("roberta")
    first_row = roberta.roberta.embeddings.position_embeddings.weight[2]  # padding has row 1
    assert lm.position_table((roberta, tokenizer)).rows[0] == first_row.tolist()
    t5 = transformers.T5ForConditionalGeneration(transformers.T5Config(d_model=8, d_ff=8, num_layers=1, vocab_size=9))
    biases = t5.encoder.block[0].layer[0].SelfAttention.relative_attention_bias.weight
    assert (
        lm.position_table((t5, tokenizer), length=4).rows == biases[:4].tolist()
    )  # a near distance has its own bucket


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("prompt", ["L'homme", "- Le roi ", ""])
def test_the_command_under_the_beam_tree_writes_the_same_text(trained, cli, beams, prompt):
    tree = lm.beam_tree(trained("ngram"), prompt, beams=beams, max_new_tokens=6)
    _, command, *arguments = shlex.split(tree.command)
    assert json.loads(cli(command, "--json", *arguments))["text"] == prompt + tree.completion


def test_a_long_chat_tells_what_it_cuts_and_what_it_forgets():
    conversation = lm.chat(stock_pair("smollm"), min_new_tokens=4, max_new_tokens=4, greedy=True)
    with collecting_notes() as notes:
        conversation.reply("Le roi")
    assert notes == ["The reply was cut at the limit of 4 new tokens."]
    assert "no longer seen" not in conversation.picture()
    with collecting_notes() as notes:
        for _ in range(5):
            conversation.reply("Le roi")
    dropped = conversation.dropped_turns
    asked = conversation.messages[:-1]
    assert (
        conversation.prompt(asked) == conversation.prompt(asked[dropped:]) != conversation.prompt(asked[dropped + 2 :])
    )
    assert f"no longer sees the first {dropped} messages" in notes[-1]
    assert conversation.picture().count("no longer seen") == dropped > 0


def test_the_bias_probe_finds_whole_words_and_counts_those_that_a_full_stop_ends(tmp_path):
    texts = ["il est menuisier.", "elle est l'infirmière."] * 20
    lm.train_tokenizer(["il est elle est me me in in"], out=tmp_path / "pieces")
    lm.train(texts, out=tmp_path / "m", model="ngram", tokenizer=tmp_path / "pieces", valid="none", set={"order": 6})
    leanings = {each.completion: each for each in lm.probe_bias(tmp_path / "m", "il est", "elle est")}
    assert leanings["menuisier"].first > 0.8
    assert leanings["l'infirmière"].second > 0.8
    [fragment] = lm.probe_bias(tmp_path / "m", "il est", "elle est", ["me"])
    assert fragment.first < 0.01


@pytest.mark.slow
def test_smollm_expects_paris_in_every_view():
    model = lm.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    prompt = "The capital of France is"
    [likeliest] = lm.next_tokens(model, prompt, count=1)
    assert (likeliest.token, likeliest.before) == (" Paris", pytest.approx(0.47, abs=0.01))
    [scores] = lm.score(model, f"{prompt} Paris", no_eos=True)
    assert math.exp(scores.tokens[-1].log_prob) == pytest.approx(likeliest.before, abs=1e-4)
    assert lm.trace(model, prompt).prediction[0].probability == pytest.approx(likeliest.before, abs=1e-4)
    assert lm.generate(model, prompt, greedy=True, max_new_tokens=1).completion == " Paris"
