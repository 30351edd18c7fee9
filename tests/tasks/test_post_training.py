"""DPO and GRPO: their losses, their framing, their refusals, and resuming them."""

import copy
import json

import numpy as np
import pytest
import torch

import hf_lm_course
from hf_lm_course import UserError, finetune
from hf_lm_course.common.errors import Interrupted
from hf_lm_course.inference.answers import sample_answers
from hf_lm_course.inference.decoding import NO_FRAME
from hf_lm_course.inference.framing import framing_of
from hf_lm_course.machine.devices import CPU
from hf_lm_course.textbook import dpo, grpo
from hf_lm_course.training import loop
from hf_lm_course.training.answer_scores import Reference
from hf_lm_course.training.batches import to_tensors
from hf_lm_course.training.engine import accelerating
from hf_lm_course.training.pairs import pair_example
from hf_lm_course.training.preferences import Preferences, Rivals
from hf_lm_course.training.rewards import Problem, Rewards, Sampling
from tests.support.helpers import SENTENCES, assert_same_weights, random_model, write
from tests.support.stock_models import stock_pair

OPENINGS = list(dict.fromkeys(" ".join(text.split()[:2]) for text in SENTENCES))[:40]
PAIRS = [dpo.Pair([2, 9, 8], [7, 6, 3], [5, 3]), dpo.Pair([2, 11], [12, 3], [13, 14, 15, 3])]


def jsonl(folder, rows):
    return write(folder, "data.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def preferences(folder):
    return jsonl(
        folder, [{"prompt": opening, "chosen": "dort.", "rejected": "mange la poule."} for opening in OPENINGS]
    )


def prompts(folder):
    return jsonl(folder, [{"prompt": opening, "word": "poule"} for opening in OPENINGS])


def has_the_word(prompt, completion, word):
    return word in completion


def turn(role, content):
    return {"role": role, "content": content}


def moved(model):
    other = copy.deepcopy(model)
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in other.parameters():
            weight += 0.02 * torch.randn_like(weight)
    return other


def as_function(model):
    return lambda ids: model(ids[None]).logits[0]


def assert_same_loss_and_gradient(model, ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    weights = list(model.parameters())
    gradients = torch.autograd.grad(ours, weights)
    assert max(gradient.abs().max() for gradient in gradients) > 1e-2
    torch.testing.assert_close(gradients, torch.autograd.grad(theirs, weights), atol=1e-4, rtol=0)


def our_dpo_loss(model, start):
    rivals = [Rivals(*(pair_example(pair.prompt, answer, None) for answer in pair[1:])) for pair in PAIRS]
    with accelerating(CPU) as accelerator:
        objective = Preferences(rivals, Reference(start, accelerator), 0.1, 0, 2, 0)
        batch = objective.batch(0)
        return objective.loss(model, to_tensors(batch, CPU), 0, 0) / objective.count_targets(batch)


def our_grpo_loss(loaded, start):
    problems = [Problem(pair.prompt, lambda text: len(text) % 3) for pair in PAIRS]
    with accelerating(CPU) as accelerator:
        objective = Rewards(
            problems, loaded, Reference(start, accelerator), accelerator, Sampling(4, 12, NO_FRAME), 0.3, 2, 0
        )
        batch = objective.batch(0)
        loss = objective.loss(loaded.model, to_tensors(batch, CPU), 0, 0) / objective.count_targets(batch)
        return loss, [grpo.Group(*group[1:]) for group in objective.groups(0)]


@pytest.mark.parametrize("family", ["causal", "rnn"])
def test_both_losses_are_the_textbooks(trained, family):
    loaded = hf_lm_course.load(trained(family), device="cpu")
    model, start = loaded.model, moved(loaded.model)
    plain = dpo.dpo_loss(as_function(model), as_function(start), PAIRS, beta=0.1)
    assert_same_loss_and_gradient(model, our_dpo_loss(model, start), plain)
    ours, groups = our_grpo_loss(loaded, start)
    assert_same_loss_and_gradient(model, ours, grpo.grpo_loss(as_function(model), as_function(start), groups, 0.3))


@pytest.mark.release
def test_both_losses_are_trls(trained, tmp_path):
    import trl
    from datasets import Dataset
    from trl.trainer.utils import pad

    loaded = hf_lm_course.load(trained("causal"), device="cpu")
    start = moved(loaded.model)
    shared = {"bf16": False, "report_to": [], "gradient_checkpointing": False}
    data = Dataset.from_list([{"prompt": "Le", "chosen": " roi", "rejected": " la"}] * 8)
    theirs = copy.deepcopy(loaded.model)

    def assert_as_theirs(ours, their_loss):
        torch.testing.assert_close(ours, their_loss, atol=1e-4, rtol=0)
        gradients = [
            torch.autograd.grad(loss, list(model.parameters()))
            for loss, model in [(ours, loaded.model), (their_loss, theirs)]
        ]
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)

    trainer = trl.DPOTrainer(
        theirs,
        copy.deepcopy(start),
        trl.DPOConfig(tmp_path, **shared),
        train_dataset=data,
        processing_class=loaded.tokenizer,
    )
    rows = [{"prompt_ids": pair.prompt, "chosen_ids": pair.chosen, "rejected_ids": pair.rejected} for pair in PAIRS]
    assert_as_theirs(our_dpo_loss(loaded.model, start), trainer.compute_loss(theirs, trainer.data_collator(rows)))

    ours, groups = our_grpo_loss(loaded, start)
    settings = trl.GRPOConfig(tmp_path, num_generations=4, **shared)
    trainer = trl.GRPOTrainer(theirs, lambda **_: [], settings, data, processing_class=loaded.tokenizer)
    trainer.beta = 0.3
    trainer.current_gradient_accumulation_steps = 1
    given = [torch.tensor(group.prompt) for group in groups for _ in group.answers]
    written = [torch.tensor(answer) for group in groups for answer in group.answers]
    at_first = [
        dpo.answer_log_probs(as_function(start), *map(torch.Tensor.tolist, ids)).detach()
        for ids in zip(given, written, strict=True)
    ]
    inputs = {
        "prompt_ids": pad(given, padding_side="left"),
        "prompt_mask": pad([torch.ones_like(ids) for ids in given], padding_side="left"),
        "completion_ids": pad(written),
        "completion_mask": pad([torch.ones_like(ids) for ids in written]),
        "advantages": torch.cat([grpo.advantages(group.rewards) for group in groups]),
        "ref_per_token_logps": pad(at_first),
        "num_items_in_batch": torch.tensor(sum(map(len, written))),
    }
    assert_as_theirs(ours, trainer.compute_loss(theirs, inputs))


@pytest.mark.parametrize("name", ["causal", "rnn", "ngram", "speedrun", "gpt2", "llama"])
def test_answers_written_together_are_those_written_alone(trained, name):
    if name in ("gpt2", "llama"):
        loaded = hf_lm_course.load(stock_pair(name))
    elif name == "speedrun":
        tokenizer = hf_lm_course.load(trained("causal")).tokenizer
        model = random_model(
            "causal", vocab_size=len(tokenizer), token_shift=True, ngram_embeddings=True, ngram_rows=64
        )
        loaded = hf_lm_course.load((model, tokenizer))
    else:
        loaded = hf_lm_course.load(trained(name))
    rows = [framing_of(loaded).prompt_ids(text) for text in ("Le", "Les vaches qui", "La reine")]
    darts = np.random.default_rng(0).random((3, 4, 10), np.float32)
    together = sample_answers(loaded, rows, darts, 1.0, NO_FRAME)
    for row, group in enumerate(together):
        for sample, answer in enumerate(group):
            assert [[answer]] == sample_answers(loaded, [rows[row]], darts[row, sample][None, None], 1.0, NO_FRAME)
    assert len({answer.text for answer in together[0]}) > 1


def test_dpo_makes_the_chosen_answer_win_on_new_prompts(trained, tmp_path):
    result = finetune(
        trained("causal"),
        preferences(tmp_path),
        task="prefer",
        steps=40,
        set={"learning_rate": 0.01},
        out=tmp_path / "out",
    )
    assert result.metrics["accuracy"] == 1
    assert result.metrics["margin"] > 0 < result.metrics["drift"]
    assert result.history[0]["loss"] == pytest.approx(np.log(2), abs=1e-4)
    assert hf_lm_course.load(result.path).history.task is None
    assert "drift" in result.picture()


def test_every_layout_of_trl_gives_the_same_model(trained, tmp_path):
    question, good, bad = turn("user", "Qui dort ?"), turn("assistant", "Le roi."), turn("assistant", "La la.")
    layouts = [
        {"prompt": [question], "chosen": [good], "rejected": [bad]},
        {"chosen": [question, good], "rejected": [question, bad]},
        {"prompt": "Qui dort ?", "chosen": [question, good], "rejected": [question, bad]},
        {"prompt": [question], "chosen": "Le roi.", "rejected": "La la."},
    ]
    for number, layout in enumerate(layouts):
        finetune(trained("causal"), jsonl(tmp_path, [layout]), task="prefer", steps=2, out=tmp_path / str(number))
        assert_same_weights(tmp_path / "0", tmp_path / str(number))
    assert hf_lm_course.load(tmp_path / "0").history.task == "chat"
    with pytest.raises(UserError, match="line 1: chosen and rejected must"):
        finetune(
            trained("causal"),
            jsonl(tmp_path, [{"chosen": [question], "rejected": "a"}]),
            task="prefer",
            out=tmp_path / "x",
        )


@pytest.mark.parametrize("lora", [False, True])
def test_grpo_earns_a_users_reward(trained, tmp_path, lora):
    settings = {"batch_size": 8, "max_new_tokens": 12, "learning_rate": 0.01}
    result = finetune(
        trained("causal"),
        prompts(tmp_path),
        task="reward",
        reward=has_the_word,
        lora=lora,
        steps=40,
        set=settings,
        out=tmp_path / "out",
    )
    first, last = (np.mean([entry["reward"] for entry in part]) for part in (result.history[:5], result.history[-5:]))
    assert last > first + 0.3
    assert result.metrics["drift"] > 1e-3 > result.history[0]["drift"]
    assert "length" in result.picture()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "failed on line 2: ZeroDivisionError"),
        ("'1'", "no finite number"),
        ("float('nan')", "no finite number"),
    ],
)
def test_a_faulty_reward_stops_the_run_with_its_prompt(trained, cli, tmp_path, body, message):
    file = write(tmp_path, "mine.py", f"def reward(prompt, completion, **columns):\n    return {body}\n")
    data = jsonl(tmp_path, [{"prompt": "Le roi"}])
    with pytest.raises(SystemExit, match=f"On the prompt 'Le roi'.*{message}"):
        cli(
            "finetune",
            trained("causal"),
            data,
            "--task",
            "reward",
            "--reward",
            f"{file}:reward",
            "--out",
            tmp_path / "out",
        )


def test_groups_of_equal_rewards_are_pointed_out(trained, tmp_path, caplog):
    data = write(tmp_path, "a.csv", "Question;Réponse\nLe roi;introuvable\n")
    result = finetune(trained("causal"), data, task="reward", steps=2, out=tmp_path / "out")
    assert result.metrics["tied_groups"] == 1
    assert "teaches nothing" in caplog.text


@pytest.mark.parametrize("task", ["prefer", "reward"])
def test_an_interrupted_run_resumes_to_the_same_weights(trained, tmp_path, monkeypatch, task):
    data, more = (preferences(tmp_path), {}) if task == "prefer" else (prompts(tmp_path), {"reward": has_the_word})
    base = trained("causal")

    def run(name, **options):
        return finetune(base, data, task=task, steps=6, set={"batch_size": 4}, out=tmp_path / name, **more | options)

    whole = run("whole")
    monkeypatch.setattr(loop.Loop, "agree", lambda self, seconds, stop: (seconds, self.progress.step == 3))
    with pytest.raises(Interrupted):
        run("cut")
    if more:
        with pytest.raises(UserError, match="reward"):
            run("cut", resume=True, reward=lambda *_, **__: 1)
    assert run("cut", resume=True).metrics == whole.metrics
    assert_same_weights(tmp_path / "whole", tmp_path / "cut")


def test_a_stock_chat_model_and_a_model_of_pairs_keep_their_framing(tmp_path):
    hf_lm_course.train("sample:sums@valid", steps=2, valid="none", out=tmp_path / "sums")
    finetune(tmp_path / "sums", "sample:sums@test", task="reward", steps=1, valid="none", out=tmp_path / "rewarded")
    assert hf_lm_course.load(tmp_path / "rewarded").history.task == "complete"

    loaded = hf_lm_course.load(stock_pair("smollm"))
    prompt, answer = framing_of(loaded).ids("Qui ?", "Le roi.")
    assert prompt == hf_lm_course.chat(loaded).prompt([turn("user", "Qui ?")])
    assert loaded.tokenizer.decode(answer) == "Le roi.<|im_end|>"
    data = jsonl(tmp_path, [{"prompt": "Qui ?", "chosen": "Le roi.", "rejected": "Non."}])
    result = finetune(loaded, data, test=data, task="prefer", steps=5, out=tmp_path / "preferred")
    assert result.metrics["accuracy"] == 1
