"""The fourth assignment's solution: supervised fine-tuning, DPO and GRPO, for any causal model."""

import copy
import math
import re
from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor, nn


def frame_example(prompt: list[int], answer: list[int]) -> dict[str, list[int]]:
    return {"input_ids": prompt + answer, "labels": [-100] * len(prompt) + answer}


def collate(examples: list[dict], pad_id: int) -> dict[str, Tensor]:
    longest = max(len(example["input_ids"]) for example in examples)
    rows: dict[str, list] = {"input_ids": [], "attention_mask": [], "labels": []}
    for example in examples:
        length = len(example["input_ids"])
        missing = longest - length
        rows["input_ids"].append(example["input_ids"] + [pad_id] * missing)
        rows["attention_mask"].append([1] * length + [0] * missing)
        rows["labels"].append(example["labels"] + [-100] * missing)
    return {name: torch.tensor(values) for name, values in rows.items()}


def token_log_probs(model: nn.Module, prompts: list[list[int]], answers: list[list[int]]) -> tuple[Tensor, Tensor]:
    examples = [frame_example(prompt, answer) for prompt, answer in zip(prompts, answers, strict=True)]
    batch = collate(examples, pad_id=0)
    logits = model(batch["input_ids"], attention_mask=batch["attention_mask"]).logits
    targets = batch["labels"][:, 1:]
    counted = targets != -100
    log_probs = logits[:, :-1].log_softmax(dim=-1)
    of_targets = log_probs.gather(-1, targets.clamp(min=0)[:, :, None])[:, :, 0]
    return of_targets * counted, counted


def sft_loss(model: nn.Module, prompts: list[list[int]], answers: list[list[int]]) -> Tensor:
    log_probs, counted = token_log_probs(model, prompts, answers)
    return -log_probs.sum() / counted.sum()


def in_batches(records: list[tuple], batch_size: int) -> Iterator[list[list]]:
    for start in range(0, len(records), batch_size):
        batch = records[start : start + batch_size]
        yield [list(column) for column in zip(*batch, strict=True)]


def optimise(model: nn.Module, loss_of: Callable, batches: Iterable, rate: float) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate, weight_decay=0)
    losses = []
    for batch in batches:
        loss = loss_of(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def sample_answers(model: nn.Module, prompt: list[int], count: int, limit: int, eos_id: int) -> list[list[int]]:
    rows = torch.tensor([prompt] * count)
    finished = torch.zeros(count, dtype=torch.bool)
    with torch.no_grad():
        for _ in range(limit):
            probabilities = model(rows).logits[:, -1].softmax(dim=-1)
            tokens = torch.multinomial(probabilities, 1)
            rows = torch.cat([rows, tokens], dim=1)
            finished |= tokens[:, 0] == eos_id
            if finished.all():
                break
    answers = []
    for answer in rows[:, len(prompt) :].tolist():
        if eos_id in answer:
            answer = answer[: answer.index(eos_id) + 1]
        answers.append(answer)
    return answers


def frozen_copy(model: nn.Module) -> nn.Module:
    reference = copy.deepcopy(model)
    reference.requires_grad_(False)
    return reference.eval()


def answer_gains(model: nn.Module, reference: nn.Module, prompts: list, answers: list) -> Tensor:
    now, _ = token_log_probs(model, prompts, answers)
    with torch.no_grad():
        at_first, _ = token_log_probs(reference, prompts, answers)
    return (now - at_first).sum(dim=1)


def preference_loss(chosen_gains: Tensor, rejected_gains: Tensor, beta: float) -> Tensor:
    margins = beta * (chosen_gains - rejected_gains)
    return -nn.functional.logsigmoid(margins).mean()


def train_dpo(model: nn.Module, triples: list[tuple], batch_size: int, beta: float, rate: float) -> list[float]:
    reference = frozen_copy(model)

    def loss_of(batch: list[list]) -> Tensor:
        prompts, chosen, rejected = batch
        chosen_gains = answer_gains(model, reference, prompts, chosen)
        rejected_gains = answer_gains(model, reference, prompts, rejected)
        return preference_loss(chosen_gains, rejected_gains, beta)

    return optimise(model, loss_of, in_batches(triples, batch_size), rate)


def win_rate(model: nn.Module, reference: nn.Module, triples: list[tuple]) -> float:
    points = 0.0
    with torch.no_grad():
        for prompts, chosen, rejected in in_batches(triples, 32):
            chosen_gains = answer_gains(model, reference, prompts, chosen)
            rejected_gains = answer_gains(model, reference, prompts, rejected)
            points += float((chosen_gains > rejected_gains).sum())
            points += float((chosen_gains == rejected_gains).sum()) / 2
    return points / len(triples)


def group_advantages(rewards: Tensor) -> Tensor:
    mean = rewards.mean(dim=1, keepdim=True)
    deviation = rewards.std(dim=1, keepdim=True)
    return (rewards - mean) / (deviation + 1e-4)


def kl_estimate(log_probs: Tensor, reference_log_probs: Tensor) -> Tensor:
    log_ratios = reference_log_probs - log_probs
    return log_ratios.exp() - log_ratios - 1


def policy_loss(log_probs: Tensor, drifts: Tensor, counted: Tensor, advantages: Tensor, kl_weight: float) -> Tensor:
    losses = kl_weight * drifts - advantages[:, None] * log_probs
    return (losses * counted).sum() / counted.sum()


def grpo_loss(model: nn.Module, reference: nn.Module, groups: list[dict], kl_weight: float) -> Tensor:
    prompts = [group["prompt"] for group in groups for _ in group["answers"]]
    answers = [answer for group in groups for answer in group["answers"]]
    rewards = torch.tensor([group["rewards"] for group in groups], dtype=torch.float32)
    log_probs, counted = token_log_probs(model, prompts, answers)
    with torch.no_grad():
        reference_log_probs, _ = token_log_probs(reference, prompts, answers)
    drifts = kl_estimate(log_probs, reference_log_probs)
    return policy_loss(log_probs, drifts, counted, group_advantages(rewards).flatten(), kl_weight)


def train_grpo(
    model: nn.Module, prompts: list, draw: Callable, reward: Callable, steps: int, kl_weight: float, rate: float
) -> list[float]:
    reference = frozen_copy(model)
    mean_rewards = []

    def fresh_groups() -> Iterator[list[dict]]:
        for _ in range(steps):
            groups = []
            for prompt in prompts:
                answers = draw(model, prompt)
                rewards = [reward(prompt, answer) for answer in answers]
                groups.append({"prompt": prompt, "answers": answers, "rewards": rewards})
            all_rewards = [earned for group in groups for earned in group["rewards"]]
            mean_rewards.append(sum(all_rewards) / len(all_rewards))
            yield groups

    optimise(model, lambda groups: grpo_loss(model, reference, groups, kl_weight), fresh_groups(), rate)
    return mean_rewards


def lipogram_reward(text: str) -> float:
    words = re.findall(r"[^\W\d_]+", text.lower())
    if not words:
        return 0.0
    clean = {word for word in words if not set(word) & set("eéèêë")}
    return len(clean) / max(len(words), 5)


def best_and_worst(groups: list[dict]) -> list[tuple]:
    triples = []
    for group in groups:
        rewards = group["rewards"]
        if max(rewards) > min(rewards):
            best = group["answers"][rewards.index(max(rewards))]
            worst = group["answers"][rewards.index(min(rewards))]
            triples.append((group["prompt"], best, worst))
    return triples


def distinct_share(answers: list[list[int]], n: int) -> float:
    ngrams = []
    for answer in answers:
        for start in range(len(answer) - n + 1):
            ngrams.append(tuple(answer[start : start + n]))
    if not ngrams:
        return 0.0
    return len(set(ngrams)) / len(ngrams)


def pass_at_k(samples: int, right: int, k: int) -> float:
    all_wrong = math.comb(samples - right, k) / math.comb(samples, k)
    return 1 - all_wrong
