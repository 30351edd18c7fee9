import functools
import math
import re

import numpy as np
import pytest
import torch
from torch import tensor

import hf_lm_course
from hf_lm_course.exercises import EXERCISES, check, solved
from hf_lm_course.exercises.checking import judge
from hf_lm_course.exercises.results import same
from hf_lm_course.language import speaking
from hf_lm_course.lessons.sources import CHAPTERS

LN2 = math.log(2)
ZERO = tensor([0.0])
QUARTERS = tensor([0.25, 0.5, 0.125, 0.125])
# For each exercise, some inputs and their result, worked out without its solution.
KNOWN = {
    "split_words": (["Oui,  le rat !"], ["Oui", ",", "le", "rat", "!"]),
    "build_vocabulary": ([["a", "b", "b", "c", "c", "c"], 3], ["[UNK]", "c", "b"]),
    "encode": ([["b", "z"], ["[UNK]", "a", "b"]], [2, 0]),
    "surprisal": ([0.125], 3.0),
    "perplexity": ([[1 / 2, 1 / 8, 1 / 8, 1 / 8]], 5.6569),
    "bits_per_byte": ([[2**-10], "été"], 2.0),
    "bigram_probability": ([["a", "b", "a", "c", "a"], "a", "b"], 0.5),
    "add_k_probability": ([0, 3, 7, 1], 0.1),
    "continuation_count": ([["x", "a", "x", "a", "x", "b", "x"], "x"], 2),
    "softmax": ([tensor([0.0, LN2, 0.0])], tensor([0.25, 0.5, 0.25])),
    "loss_gradient": ([tensor([0.25, 0.75]), 0], tensor([-0.75, 0.75])),
    "descent_step": ([tensor([1.0]), tensor([4.0]), 0.5], tensor([-1.0])),
    "one_hot": ([[2, 0], 3], tensor([[0.0, 0, 1], [1, 0, 0]])),
    "neighbours": ([list("abcde"), 1, 2], ["a", "c", "d"]),
    "cosine": ([tensor([3.0, 4.0]), tensor([2.0, 0.0])], 0.6),
    "count_pairs": ([{("h", "u", "g"): 10, ("u", "g"): 5}], {("h", "u"): 10, ("u", "g"): 15}),
    "merge_pair": ([("a", "a", "a"), ("a", "a")], ("aa", "a")),
    "elman_step": ([tensor([1.0]), tensor([2.0]), tensor([[0.5]]), tensor([[0.25]])], tensor([0.7616])),
    "lstm_step": ([ZERO, ZERO, ZERO, ZERO, tensor([2.0])], (tensor([0.3808]), tensor([1.0]))),
    "attention_scores": ([torch.ones(1, 4), tensor([[2.0, 2, 0, 0], [0, 0, 0, 1]])], tensor([[2.0, 0.5]])),
    "causal_mask": ([2], tensor([[True, False], [True, True]])),
    "attend": ([torch.zeros(2, 2), tensor([[2.0], [4.0]]), torch.ones(2, 2).tril().bool()], tensor([[2.0], [3.0]])),
    "sinusoid": ([1, 4, 100], [0.84147, 0.54030, 0.099833, 0.99500]),
    "rope": ([tensor([1.0]), tensor([2.0]), tensor([math.pi / 2])], (tensor([-2.0]), tensor([1.0]))),
    "layer_norm": ([tensor([[1.0, 3.0], [0.0, 10.0]])], tensor([[-1.0, 1.0], [-1.0, 1.0]])),
    "pre_norm_block": ([tensor([2.0]), lambda x: 3 * x, lambda x: x + 1, lambda x: x / 2], tensor([8.5])),
    "count_parameters": ([50_257, 768, 12], 123_532_032),
    "training_gigabytes": ([10**9, 4], 16.0),
    "next_token_example": ([[5, 6, 7]], ([5, 6], [6, 7])),
    "masked_example": ([[5, 6, 7], [1], 0], ([5, 0, 7], [-100, 6, -100])),
    "beam_step": ([[(["a"], 0.6), (["b"], 0.4)], {"a": {"x": 0.5, "y": 0.5}, "b": {"z": 1.0}}, 1], [(["b", "z"], 0.4)]),
    "with_temperature": ([tensor([0.8, 0.2]), 0.5], tensor([0.9412, 0.0588])),
    "top_k": ([QUARTERS, 2], tensor([1 / 3, 2 / 3, 0, 0])),
    "top_p": ([QUARTERS, 0.6], tensor([1 / 3, 2 / 3, 0, 0])),
    "visible_context": ([[5, 6, 7, 8], 3, 2], [6, 7]),
    "leaning": ([0.04, 0.01], 2.0),
    "standard_error": ([[1.0, 3.0]], 1.0),
    "mixture_bits": ([[0.5, 0.0], [0.0, 0.5], 0.5], 4.0),
    "pad_right": ([[[7, 0], [5]], 0], ([[7, 0], [5, 0]], [[1, 1], [1, 0]])),
    "last_logits": ([tensor([[[1.0], [2.0]], [[3.0], [4.0]]]), tensor([[1, 0], [1, 1]])], tensor([[1.0], [4.0]])),
    "align_tags": ([[None, 0, 1, 1, 2], [7, 8, 9]], [-100, 7, 8, -100, 9]),
    "mean_pool": ([tensor([[[1.0], [3.0], [9.0]]]), tensor([[1, 1, 0]])], tensor([[2.0]])),
    "lora_layer": ([tensor([[1.0, 2]]), torch.eye(2), tensor([[1.0, 1]]), tensor([[1.0], [0]])], tensor([[4.0, 2]])),
    "pair_loss": ([2.0, -3.0, 0.2], 0.31326),
    "advantages": ([[1.0, 0.0, 0.0, 0.0]], [1.4997, -0.4999, -0.4999, -0.4999]),
    "majority_vote": ([["a #### 7", "b #### 8", " 8"]], "8"),
    "match_scores": ([["le", "rat"], [["le", "rat"], ["le"]]], [LN2, 0.0]),
    "clipped_precision": ([["le", "le", "le"], ["le", "chat", "voit", "le", "rat"], 1], 2 / 3),
    "leaked_share": ([list("abcab"), list("zab"), 2], 0.5),
}


@functools.cache
def cells_of(chapter, solutions):
    return [cell.source for cell in CHAPTERS[chapter].notebook("en", solutions).cells if cell.cell_type == "code"]


def in_notebook(name, solutions):
    """The function as its chapter's cell defines it, with no other names at hand than the first cell's imports."""
    setup, *cells = cells_of(next(title for title, chapter in CHAPTERS.items() if name in chapter.exercises), solutions)
    names = {"__name__": __name__}
    exec(setup.partition("\nstart(")[0], names)
    for cell in cells:
        if cell.startswith(("def ", "class ")) and "\ncheck(" in cell:
            exec(cell.partition("\ncheck(")[0], names)
    return names[name]


def test_every_exercise_is_in_one_chapter_and_every_chapter_has_two():
    assert sorted(name for chapter in CHAPTERS.values() for name in chapter.exercises) == sorted(EXERCISES)
    assert min(len(chapter.exercises) for chapter in CHAPTERS.values()) >= 2
    assert len(EXERCISES) >= 30


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_is_right_and_passes_and_the_stub_fails(name):
    solution = in_notebook(name, solutions=True)
    if ".assignments." not in EXERCISES[name].solution.__module__:  # those meet their peers in test_assignments.py
        arguments, result = KNOWN[name]
        assert same(solution(*arguments), result)
    assert check(solution, seed=0).passed

    verdict = check(in_notebook(name, solutions=False), seed=0)
    assert not verdict.passed
    assert re.search("not written yet|does not pass its own check", verdict.message)


@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_each_usual_mistake_fails_and_is_named(exercise):
    assert len(exercise.mistakes) >= 2
    for seed, mistake in enumerate(exercise.mistakes):
        language = ["en", "fr"][seed % 2]
        with speaking(language):
            verdict = judge(exercise, mistake.build(), seed)
        assert not verdict.passed
        assert verdict.message.partition("\n")[0].endswith(mistake.advice.translated(language))


def test_the_smallest_failing_case_is_shown():
    def causal_mask(length):
        return torch.ones(length, length).tril().bool() if length < 4 else None

    message = check(causal_mask, seed=0).message
    assert "length=4," in message
    assert "is a `return` missing?" in message


def test_a_students_own_wording_of_a_mistake_is_recognised():
    def with_temperature(p, t):
        weights = torch.exp(p / t)
        return weights / weights.sum()

    assert "You divided the probabilities, not the logits" in check(with_temperature).message


def test_an_operation_that_torch_lacks_is_an_error_and_no_blank_answer():
    def with_temperature(probabilities, temperature):
        return (probabilities.log() / temperature).long().softmax(dim=0)

    message = check(with_temperature, seed=0).message
    assert "Your function raised an error" in message
    assert "not implemented for" in message


def test_top_p_must_stop_at_exactly_p():
    def top_p(probabilities, p):
        ranked, tokens = probabilities.sort(descending=True)
        kept = probabilities.index_fill(0, tokens[ranked.cumsum(0) - ranked > p], 0)
        return kept / kept.sum()

    assert "compare with >=" in check(top_p, seed=0).message


def test_a_function_prints_for_its_failing_case_alone(capsys):
    def surprisal(probability):
        print("here")

    assert not check(surprisal)
    assert capsys.readouterr().out == "here\n"


def test_other_right_answers_pass():
    def cosine(first, second):
        return (first * second).sum() / ((first @ first) * (second @ second)).sqrt()  # a tensor, not a float

    def descent_step(weights, gradient, rate):
        weights -= rate * gradient  # in place
        return weights

    def merge_pair(word, pair):
        return list(EXERCISES["merge_pair"].solution(word, pair))

    assert solved(cosine, descent_step, merge_pair)


@pytest.mark.parametrize("result", [math.nan, "3", [3.0], torch.ones(2), {}])
def test_a_result_of_another_kind_fails_without_a_crash(result):
    for name in KNOWN:
        assert not judge(EXERCISES[name], lambda *_: result, seed=0).passed


def test_what_a_function_returns_stays_text():
    def surprisal(probability):
        return "<img src=x>"

    assert "<img" not in check(surprisal)._repr_html_()


def test_a_renamed_function_is_told_its_name():
    def softmaxx(logits): ...

    with pytest.raises(hf_lm_course.UserError, match="Did you mean 'softmax'"):
        check(softmaxx)


def lstm_by_the_number(f, i, o, g, c):
    right = EXERCISES["lstm_step"].solution
    pairs = [[float(x) for x in right(*numbers)] for numbers in zip(f, i, o, g, c, strict=True)]
    return tuple(torch.tensor(pairs).T)


def lstm_in_place(f, i, o, g, c):
    c *= f.sigmoid()
    c += i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def lstm_in_numpy(f, i, o, g, c):
    c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
    return np.tanh(c) / (1 + np.exp(-o)), c


def masked_by_index(ids, hidden, mask_id):
    inputs = [mask_id if ids.index(token) in hidden else token for token in ids]
    return inputs, [token if ids.index(token) in hidden else -100 for token in ids]


def top_k_in_place(probabilities, k):
    probabilities[probabilities.argsort(descending=True)[k:]] = 0
    return probabilities / probabilities.sum()


@pytest.mark.filterwarnings("ignore:__array_wrap__")
@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("lstm_step", lstm_by_the_number, "not for a batch"),
        ("lstm_step", lstm_in_place, "has changed `c`"),
        ("lstm_step", lambda *x: EXERCISES["lstm_step"].solution(*x[:4], x[4].detach()), "its gradient is not"),
        ("lstm_step", lstm_in_numpy, "goes through NumPy"),
        ("lstm_step", lambda *x: lstm_in_numpy(*(each.numpy() for each in x)), "not in NumPy arrays"),
        ("masked_example", masked_by_index, "ids.index finds only the first"),
        ("softmax", lambda z: (z.double().exp() / z.double().exp().sum()).float(), "exp overflows"),
        ("softmax", lambda z: torch.softmax(z, 0), "a library's `softmax`"),
        ("softmax", lambda z: torch.nn.LogSoftmax(0)(z).exp(), "a library's `log_softmax`"),
        ("layer_norm", lambda x: torch.nn.functional.layer_norm(x, x.shape[-1:]), "a library's `layer_norm`"),
        ("elman_step", lambda x, h, W, U: torch.tanh(x @ W + h @ U), "The order matters"),
        ("perplexity", lambda p: math.prod(p) ** (-1 / len(p)), "rounds to 0"),
        ("top_k", top_k_in_place, "has changed `probabilities`"),
    ],
)
def test_an_answer_that_is_right_only_in_the_easy_cases_fails_with_its_real_cause(name, answer, cause):
    verdict = judge(EXERCISES[name], answer, seed=0)
    assert not verdict.passed
    assert cause in verdict.message


def test_the_statement_asks_for_all_that_the_check_does():
    cells = CHAPTERS["07-rnns"].notebook("en").cells
    place = next(place for place, cell in enumerate(cells) if cell.source.startswith("def lstm_step"))
    assert re.search("batch.*gradient.*unchanged", cells[place - 1].source)


def test_a_step_that_fails_because_of_an_earlier_one_names_that_one():
    names = in_notebook("learn_bpe", solutions=True).__globals__
    names["replace_pair"] = lambda word, pair, new_id: word
    names["PairIndex"].merge = lambda self, pair, new_id: None
    assert "rests on PairIndex" in check(names["learn_bpe"], seed=0).message


def test_the_trial_that_is_shown_runs_as_it_is_pasted():
    wrong = EXERCISES["SelfAttention"].mistakes[1].build()
    message = judge(EXERCISES["SelfAttention"], wrong, seed=0).message
    code = message.partition("fails:\n")[2].partition("\nExpected")[0].replace("\ndict(", "\nseen = dict(")
    names = {"SelfAttention": wrong}
    exec(code, names)
    assert f"Got: [no cache] {names['seen']['no cache']!r}" in message
