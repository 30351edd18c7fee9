import math

import pytest
import torch
from torch import tensor

import hf_lm_course
from hf_lm_course.exercises import EXERCISES, check, solved
from hf_lm_course.exercises.checking import judge, same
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
}


def in_notebook(name, solutions):
    """The function as its chapter's cell defines it, with no other names at hand than the first cell's imports."""
    chapter = next(chapter for chapter in CHAPTERS.values() if name in chapter.exercises)
    setup, *cells = [cell.source for cell in chapter.notebook("en", solutions).cells if cell.cell_type == "code"]
    names = {}
    exec(setup.partition("\nstart(")[0], names)
    exec(next(cell for cell in cells if cell.startswith(f"def {name}(")).partition("\ncheck(")[0], names)
    return names[name]


def test_every_exercise_is_in_one_chapter_and_every_chapter_has_two():
    assert sorted(name for chapter in CHAPTERS.values() for name in chapter.exercises) == sorted(EXERCISES)
    assert min(len(chapter.exercises) for chapter in CHAPTERS.values()) >= 2
    assert len(EXERCISES) >= 30


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_is_right_and_passes_and_the_stub_fails(name):
    solution = in_notebook(name, solutions=True)
    arguments, result = KNOWN[name]
    assert same(solution(*arguments), result)
    assert check(solution, seed=0).passed

    verdict = check(in_notebook(name, solutions=False), seed=0)
    assert not verdict.passed
    assert "not written yet" in verdict.message


@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_each_usual_mistake_fails_and_is_named(exercise):
    assert len(exercise.mistakes) >= 2
    for mistake in exercise.mistakes:
        for seed, language in enumerate(["en", "fr"]):
            with speaking(language):
                verdict = judge(exercise, mistake.function, seed)
            assert not verdict.passed
            assert verdict.message.endswith(mistake.advice.translated(language))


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
        return torch.cosine_similarity(first, second, dim=0)  # a tensor, not a float

    def descent_step(weights, gradient, rate):
        weights -= rate * gradient  # in place
        return weights

    def merge_pair(word, pair):
        return list(EXERCISES["merge_pair"].solution(word, pair))

    assert solved(cosine, descent_step, merge_pair)


@pytest.mark.parametrize("result", [math.nan, "3", [3.0], torch.ones(2), {}])
def test_a_result_of_another_kind_fails_without_a_crash(result):
    for exercise in EXERCISES.values():
        assert not judge(exercise, lambda *_: result, seed=0).passed


def test_what_a_function_returns_stays_text():
    def surprisal(probability):
        return "<img src=x>"

    assert "<img" not in check(surprisal)._repr_html_()


def test_a_renamed_function_is_told_its_name():
    def softmaxx(logits): ...

    with pytest.raises(hf_lm_course.UserError, match="Did you mean 'softmax'"):
        check(softmaxx)
