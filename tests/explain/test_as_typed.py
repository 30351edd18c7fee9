"""Text as phones and word processors write it, and answers that a reader can check."""

import math
import shlex
from collections import Counter

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

import hf_lm_course as lm
from hf_lm_course.common.notes import collecting_notes
from hf_lm_course.corpus.languages import looks_french
from hf_lm_course.tokenization.folding import fold_unknown_forms
from tests.support.helpers import SENTENCES


def test_a_phones_capital_does_not_spoil_a_sum(trained):
    vectors = lm.word_vectors(trained("word2vec"))
    with collecting_notes() as notes:
        assert vectors.nearest("Une - un + le") == vectors.nearest("une - un + le")
        assert vectors.nearest("Une") != vectors.nearest("une")
    assert ["usual form" in note for note in notes] == [True, True]


def test_an_elision_before_a_gap_is_read_as_one(trained, tmp_path):
    [(best, _)] = lm.fill_mask(trained("word2vec"), "La vache mange de l'[MASK] verte.", count=1)
    assert best.strip() == "herbe"
    lm.train(SENTENCES, out=tmp_path, model="ngram", tokenizer="word", valid="none")
    assert lm.next_tokens(tmp_path, "La vache mange de l'")[0].token.strip() == "herbe"


def test_a_typeset_form_that_a_tokenizer_lacks_is_read_as_it_was_typed():
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0, "l": 1, "'": 2, "—": 3, "-": 4}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    fold_unknown_forms(tokenizer, unknown=0)
    assert tokenizer.encode("L’— –").ids == [1, 2, 3, 4]


def test_a_causal_model_fills_a_mask_by_bayes_rule():
    model = lm.load("model:french")
    guesses = lm.fill_mask(model, "Il ouvrit la [MASK] de sa chambre", count=2)
    first, second = lm.score(model, [f"Il ouvrit la{word} de sa chambre" for word, _ in guesses], no_eos=True)
    assert guesses[0][0] == " porte"
    assert math.log(guesses[0][1] / guesses[1][1]) == pytest.approx(first.log_prob - second.log_prob, abs=0.05)
    assert lm.fill_mask(model, "Il boit de l’[MASK] fraîche.")[0][0] == "eau"


@pytest.mark.parametrize("text", ["Bonjour, comment ça va ?", "Salut", "J'aime Paris", "quelle heure est-il"])
def test_a_short_text_is_told_to_be_french(text):
    assert looks_french(text)
    assert not any(map(looks_french, ["Hello!", "Is the café in Paris?", "A son on a ton of chat", "12 + 3"]))


@pytest.mark.parametrize("prompt", ["L'homme est", "-5 $HOME `x`"])
def test_a_beam_trees_command_writes_its_text_or_is_not_shown(trained, cli, prompt):
    tree = lm.beam_tree(trained("causal"), prompt, beams=2)
    assert cli(*shlex.split(tree.command)[1:]).strip() == prompt + tree.completion
    loaded = lm.load(trained("causal"))
    assert lm.beam_tree((loaded.model, loaded.tokenizer), prompt).command == ""
    loaded.name = "causal"
    assert "hf-lm" not in lm.beam_tree(loaded, prompt).picture()


def test_kneser_neys_counts_explain_its_probability(tmp_path):
    """After a context that it never met, it counts the different words before `la poule`, and not its occurrences."""
    lm.train(SENTENCES, out=tmp_path, model="ngram", tokenizer="whitespace", valid="none", set={"order": 3})
    texts = [["<s>", *sentence.split(), "</s>"] for sentence in SENTENCES]
    trigrams = {tuple(words[start : start + 3]) for words in texts for start in range(len(words) - 2)}
    preceded = Counter(last for _, middle, last in trigrams if middle == "la")
    [path] = lm.backoff_paths(tmp_path, "la la", "poule")
    step = path.steps[-1]
    assert (step.adjusted_count, step.adjusted_context_count) == (preceded["poule"], preceded.total())
    assert step.count > step.adjusted_count
    assert 0 < step.probability - (step.adjusted_count - step.discount) / step.adjusted_context_count < 0.05
    assert f"({step.adjusted_count} − " in lm.backoff_paths(tmp_path, "la la", "poule").picture()
