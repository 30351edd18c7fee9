"""Every command that takes a model, over tiny stock models. The expected values come from transformers itself."""

import functools
import json
import math
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.applications.correction.costs import MASKED_SHARE, SLIP_COSTS
from hf_lm_course.applications.correction.slips import Slip
from tests.support.helpers import SENTENCES, write
from tests.support.stock_models import CAUSAL, CONTEXT, MASKED, STOCK, save_pair, stock_pair

GOOD = "Les vaches mangent de l'herbe."
BAD = "Les vaches mange de l'herbe."
every_model = pytest.mark.parametrize("name", STOCK)
causal_models = pytest.mark.parametrize("name", CAUSAL)
masked_models = pytest.mark.parametrize("name", MASKED)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """stock(name) has a model's `folder`, what we `loaded` from it, and transformers' own `model` and `tokenizer`."""

    @functools.cache
    def build(name):
        model, tokenizer = stock_pair(name)
        folder = save_pair(model, tokenizer, tmp_path_factory.mktemp(name))
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        loaded = hf_lm_course.load(folder)
        return SimpleNamespace(name=name, folder=folder, loaded=loaded, model=model, tokenizer=tokenizer)

    return build


def end_of(case):
    return case.tokenizer.sep_token_id if case.tokenizer.eos_token_id is None else case.tokenizer.eos_token_id


def prompt_of(case, text):
    """BOS or CLS if the tokenizer adds one, else EOS. SmolLM's BOS opens a turn of chat, and no text."""
    ids = case.tokenizer(text, add_special_tokens=False).input_ids
    if case.name == "smollm":
        return ids
    added = case.tokenizer("").input_ids
    return [added[0] if added else end_of(case), *ids]


@torch.no_grad()
def log_probs_of(case, ids):
    return case.model(torch.tensor([ids])).logits[0].log_softmax(-1)


def expected_log_prob(case, text, eos=True):
    ids = [*prompt_of(case, text), end_of(case)]
    if case.name in MASKED:
        return pseudo_log_likelihood(case, ids)
    if not eos:
        ids.pop()
    total = log_probs_of(case, ids)[range(len(ids) - 1), ids[1:]].sum().item()
    if case.name == "smollm":
        total += log_probs_of(case, [end_of(case)])[0, ids[0]].item()
    return total


def pseudo_log_likelihood(case, ids):
    """Each token is hidden along with the later pieces of its word."""
    written = [case.tokenizer.decode(ids[1:end]) for end in range(1, len(ids))]
    joins = [before[-1:].isalpha() and after[len(before) :][:1].isalpha() for before, after in pairwise(written)]
    joins = [False, *joins, False]
    total = 0.0
    for place in range(1, len(ids) - 1):
        end = joins.index(False, place + 1)
        hidden = [*ids[:place], *[case.tokenizer.mask_token_id] * (end - place), *ids[end:]]
        total += log_probs_of(case, hidden)[place, ids[place]].item()
    return total


def stock_continuation(case, ids, stops=(), **options):
    found = case.model.generate(
        torch.tensor([ids]),
        attention_mask=torch.ones(1, len(ids), dtype=torch.long),
        do_sample=False,
        eos_token_id=[end_of(case), *stops],
        pad_token_id=end_of(case),
        **options,
    )
    return found[0].tolist()


@every_model
def test_score_and_eval(stock, name):
    case = stock(name)
    texts = [GOOD, "Le roi", "The well-known cat didn't sleep."]
    expected = [expected_log_prob(case, text) for text in texts]
    results = hf_lm_course.score(case.loaded, texts)
    assert [result.log_prob for result in results] == pytest.approx(expected, abs=1e-3)
    assert [[word.text for word in result.words] for result in results] == [text.split() for text in texts]
    assert all(word.log_prob < 0 for result in results for word in result.words)
    evaluation = hf_lm_course.evaluate(case.loaded, texts)
    assert (evaluation.loss or evaluation.pseudo_loss) * evaluation.tokens == pytest.approx(-sum(expected), abs=1e-3)


@every_model
def test_a_text_longer_than_the_context(stock, name):
    case = stock(name)
    assert case.loaded.context == CONTEXT
    text = " ".join(SENTENCES[:14])
    tokens = len(case.tokenizer(text, add_special_tokens=False).input_ids)
    assert tokens > CONTEXT
    assert hf_lm_course.evaluate(case.loaded, [text]).tokens == (tokens if name in MASKED else tokens + 1)


@causal_models
@pytest.mark.parametrize(
    ("context", "separator", "text"), [("Le renard", " ", "mange"), ("Le renard ", "", "mange"), ("Le roi", "", ".")]
)
def test_a_continuation_gains_no_space(stock, name, context, separator, text):
    case = stock(name)
    (before,) = hf_lm_course.score(case.loaded, context.rstrip(), no_eos=True)
    (after,) = hf_lm_course.score(case.loaded, text, context=context, separator=separator)
    whole = expected_log_prob(case, context + separator + text)
    assert before.log_prob + after.log_prob == pytest.approx(whole, abs=1e-3)


@pytest.mark.parametrize("name", ["llama", "neox", "gpt2"])
def test_the_rest_of_a_token_gains_no_space(stock, name):
    case = stock(name)
    (found,) = hf_lm_course.score(case.loaded, "d", context="Le renar", separator="", no_eos=True)
    expected = log_probs_of(case, prompt_of(case, "Le renar"))[-1, case.tokenizer.convert_tokens_to_ids("d")]
    assert found.log_prob == pytest.approx(expected.item(), abs=1e-4)


@causal_models
@pytest.mark.parametrize("beams", [1, 3])
def test_generate(stock, name, beams):
    case = stock(name)
    search = {"num_beams": beams, "length_penalty": 0.0} if beams > 1 else {}
    ids = stock_continuation(case, prompt_of(case, "Le renard"), max_new_tokens=8, **search)
    found = hf_lm_course.generate(case.loaded, "Le renard", greedy=True, beams=beams, max_new_tokens=8)
    assert found.text == case.tokenizer.decode(ids, skip_special_tokens=True)


@causal_models
def test_after_a_prompt_that_ends_in_a_space_comes_the_likeliest_word(stock, name):
    case = stock(name)
    ids = prompt_of(case, "Le renard")
    ranked = log_probs_of(case, ids)[-1].argsort(descending=True).tolist()
    texts = (case.tokenizer.decode([*ids, token], skip_special_tokens=True) for token in ranked)
    expected = next(text for text in texts if text.startswith("Le renard "))
    assert hf_lm_course.generate(case.loaded, "Le renard ", greedy=True, max_new_tokens=1).text == expected


@pytest.mark.parametrize("name", ["gpt2", "opt", "smollm", "llama"])
def test_chat(stock, name):
    case = stock(name)
    messages = [{"role": "user", "content": "Hello there."}]
    prompt = case.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    ids = stock_continuation(case, prompt, max_new_tokens=6)
    conversation = hf_lm_course.chat(case.loaded, greedy=True, max_new_tokens=6)
    assert conversation.prompt(messages) == prompt
    expected = case.tokenizer.decode(ids[len(prompt) :], skip_special_tokens=True)
    assert conversation.reply("Hello there.").text.strip() == expected.strip()


@causal_models
def test_the_views_of_a_causal_model(stock, name):
    case = stock(name)
    ids = prompt_of(case, "Le renard")
    log_probs = log_probs_of(case, ids)[-1]
    candidates = hf_lm_course.next_tokens(case.loaded, "Le renard", count=3)
    assert [each.before for each in candidates] == pytest.approx(log_probs.exp().topk(3).values.tolist(), abs=1e-5)
    tree = hf_lm_course.beam_tree(case.loaded, "Le renard", beams=2, max_new_tokens=2)
    assert tree.nodes[0].log_prob == pytest.approx(log_probs.max().item(), abs=1e-4)
    search = hf_lm_course.exhaustive_search(case.loaded, "Le renard", max_new_tokens=1)
    assert search.best_log_prob == pytest.approx(log_probs.max().item(), abs=1e-4)
    lost = log_probs.max() - log_probs_of(case, ids[:-1])[-1, log_probs.argmax()]
    assert hf_lm_course.influence(case.loaded, "Le renard").sways[-1][1] == pytest.approx(lost.item(), abs=1e-4)
    leanings = hf_lm_course.probe_bias(case.loaded, "Le roi", "Le roi")
    assert {leaning.log2_ratio for leaning in leanings} == {0}
    with pytest.raises(UserError, match="takes a masked"):
        hf_lm_course.sample_masked(case.loaded, "Le")


@masked_models
def test_the_views_of_a_masked_model(stock, name):
    case = stock(name)
    ids = case.tokenizer("Le renard aime le roi.").input_ids
    ids[-3] = case.tokenizer.mask_token_id
    log_probs = log_probs_of(case, ids)[-3].index_fill(0, torch.tensor(case.tokenizer.all_special_ids), -torch.inf)
    guesses = hf_lm_course.fill_mask(case.loaded, "Le renard aime le [MASK].", count=3)
    assert [p for _, p in guesses] == pytest.approx(log_probs.softmax(0).topk(3).values.tolist(), abs=1e-5)
    drafts = hf_lm_course.sample_masked(case.loaded, "Le", length=2, seed=0)
    assert [draft.count(case.tokenizer.mask_token) for draft in drafts] == [1, 0]
    for function in ("generate", "chat", "next_tokens", "beam_tree", "exhaustive_search"):
        with pytest.raises(UserError, match="takes a causal"):
            getattr(hf_lm_course, function)(case.loaded)


@every_model
def test_attention_vectors_and_the_views_that_take_one_of_ours(stock, name):
    case = stock(name)
    ids = case.tokenizer(GOOD).input_ids if name in MASKED else prompt_of(case, GOOD)
    eager = type(case.model).from_pretrained(case.folder, attn_implementation="eager")
    expected = torch.cat(eager(torch.tensor([ids]), output_attentions=True).attentions)
    torch.testing.assert_close(torch.tensor(hf_lm_course.attention(case.loaded, GOOD).weights), expected)

    table = case.model.get_input_embeddings().weight
    king, fox = (case.tokenizer(f"Le {word}", add_special_tokens=False).input_ids[-1] for word in ("roi", "renard"))
    cosine = torch.cosine_similarity(table[king], table[fox], dim=0).item()
    assert hf_lm_course.word_vectors(case.loaded).similarity("roi", "renard") == pytest.approx(cosine, abs=1e-5)
    with pytest.raises(UserError, match="not an n-gram"):
        hf_lm_course.backoff_paths(case.loaded, "Le")
    is_rotary = name in ("smollm", "llama", "neox")
    assert hf_lm_course.position_table(case.loaded).encoding == ("rope" if is_rotary else "learned")


@every_model
def test_pairs_rescore_and_correct(stock, name, tmp_path):
    case = stock(name)
    worse, better = sorted([GOOD, BAD], key=lambda text: expected_log_prob(case, text))
    assert hf_lm_course.pairs(case.loaded, [(better, worse)]).accuracy == 1
    lists = write(tmp_path, "lists.tsv", f"id\thypothesis\tscore\n1\t{worse}\t0\n1\t{better}\t0\n")
    assert hf_lm_course.rescore(case.loaded, lists).choices == {"1": better}
    preference = expected_log_prob(case, "mante", eos=False) - expected_log_prob(case, "mange", eos=False)
    for typed, gain in [("mange", preference), ("mante", -preference)]:
        [change] = hf_lm_course.correct(case.loaded, typed, words=["mange mante"], threshold=-1000).changes
        cost = SLIP_COSTS[Slip.WRONG_KEY] * (MASKED_SHARE if case.loaded.is_masked else 1)
        assert change.margin == pytest.approx(gain - cost, abs=1e-3)


@every_model
def test_size_import_and_export(stock, name, tmp_path):
    case = stock(name)
    architecture = case.model.config.model_type
    if name not in ("gpt2", "llama", "smollm", "bert"):
        with pytest.raises(UserError, match="no counterpart|cannot express"):
            hf_lm_course.size(str(case.folder))
        with pytest.raises(UserError, match="no counterpart|cannot express|importing takes"):
            hf_lm_course.import_model(case.folder, out=tmp_path / "ours")
        return
    assert hf_lm_course.size(str(case.folder)).parameters == case.model.num_parameters()
    hf_lm_course.import_model(case.folder, out=tmp_path / "ours")
    hf_lm_course.export_model(tmp_path / "ours", format=architecture, out=tmp_path / "back")
    for folder in ("ours", "back"):
        (found,) = hf_lm_course.score(tmp_path / folder, GOOD)
        assert found.log_prob == pytest.approx(expected_log_prob(case, GOOD), abs=1e-3)


@pytest.mark.parametrize("name", ["gpt2", "llama", "bert", "roberta"])
def test_finetune_to_classify(stock, name, tmp_path):
    texts = [*SENTENCES[:7], " ".join(SENTENCES[:20])]
    labels = ["a", "b"] * 4
    rows = [json.dumps({"text": text, "label": label}) for text, label in zip(texts, labels, strict=True)]
    data = write(tmp_path, "data.jsonl", "\n".join(rows))
    test = write(tmp_path, "test.jsonl", "\n".join(rows[:7]))
    result = hf_lm_course.finetune(stock(name).folder, data, task="classify", out=tmp_path / "m", test=test, steps=2)
    guesses = transformers.pipeline("text-classification", str(tmp_path / "m"))(texts[:7])
    right = sum(guess["label"] == label for guess, label in zip(guesses, labels[:7], strict=True))
    assert result.metrics["accuracy"] == pytest.approx(right / 7)


@pytest.mark.parametrize("name", ["gpt2", "opt", "llama", "neox"])
def test_finetune_to_chat_then_stop_after_the_reply(stock, name, tmp_path):
    messages = [{"role": "user", "content": "Hello there."}, {"role": "assistant", "content": "Le roi."}]
    data = write(tmp_path, "data.jsonl", json.dumps({"messages": messages}))
    settings = {"optimizer": "adamw", "learning_rate": 0.03, "batch_size": 1}
    hf_lm_course.finetune(stock(name).folder, data, task="chat", out=tmp_path / "m", steps=60, set=settings)
    reply = hf_lm_course.chat(tmp_path / "m", greedy=True).reply("Hello there.")
    assert (reply.text, reply.finished) == ("Le roi.", True)


def test_compare(stock, tmp_path):
    cases = [stock(name) for name in ("gpt2", "smollm", "llama", "roberta")]
    models = [str(case.folder) for case in cases]
    test = write(tmp_path, "test.txt", GOOD)
    rows = hf_lm_course.compare(SENTENCES[:50], out=tmp_path / "out", models=models, test=test)
    expected = sorted(-expected_log_prob(case, GOOD) / math.log(2) / len(GOOD.encode()) for case in cases[:3])
    assert [row.bits_per_byte for row in rows] == [*(pytest.approx(bits, abs=1e-3) for bits in expected), None]


@causal_models
def test_filter_and_entropy(stock, name):
    case = stock(name)
    cost = -expected_log_prob(case, GOOD) / math.log(2) / len(GOOD.encode())
    for limit, kept in [(cost + 0.001, [GOOD]), (cost - 0.001, [])]:
        assert list(hf_lm_course.filter_lines(case.loaded, [GOOD], max_bits_per_byte=limit)) == kept
    distribution = torch.distributions.Categorical(logits=log_probs_of(case, prompt_of(case, GOOD))[-1])
    end = hf_lm_course.score(case.loaded, GOOD)[0].tokens[-1]
    assert end.entropy == pytest.approx(distribution.entropy().item() / math.log(2), abs=1e-3)


@every_model
def test_train_from_and_translate(stock, name, tmp_path):
    case = stock(name)
    hf_lm_course.train([GOOD] * 30, from_=case.folder, out=tmp_path, steps=8, valid="none")
    assert hf_lm_course.score(tmp_path, GOOD)[0].log_prob > expected_log_prob(case, GOOD)
    with pytest.raises(UserError, match="cannot translate"):
        hf_lm_course.translate(case.loaded, GOOD)
