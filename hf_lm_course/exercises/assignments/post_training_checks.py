"""The fourth assignment's steps, and their usual mistakes."""

import random

import torch
from torch import Tensor

from ...language import Message
from ..exercise import Arguments, Function, Observations, exercise, random_tensor
from . import post_training
from .given import TableModel

MOVING_REFERENCE = Message(
    "The reference moves with the model, so nothing holds it back. Make one frozen copy, before the first step."
)


def _ids(rng: random.Random, longest: int) -> list[int]:
    return rng.choices(range(3), k=rng.randint(1, longest))


def _texts(rng: random.Random, size: int) -> list[list[int]]:
    return [_ids(rng, 1 + size // 2) for _ in range(1 + size // 2)]


def _table(rng: random.Random) -> Tensor:
    """Its numbers all differ, so that no gradient is 0 but for rounding, which Adam would blow up."""
    return torch.tensor(rng.sample(range(-20, 20), k=9)).reshape(3, 3) / 8


step = exercise(lambda rng, size: (_ids(rng, size), _ids(rng, size)))(post_training.frame_example)
step.slip("The model would learn to write the prompts too. Their labels are -100.", "[-100] * len(prompt)", "prompt")
step.slip(
    "Do not shift the labels here: each stands under its own token. The loss will shift them.",
    "len(prompt) + answer",
    "(len(prompt) - 1) + answer + [-100]",
)


def _examples(rng: random.Random, size: int) -> Arguments:
    return [post_training.frame_example(_ids(rng, 2), _ids(rng, size)) for _ in range(2)], rng.randrange(3)


step = exercise(_examples)(post_training.collate)
step.slip("The model would learn to write padding. The labels are padded with -100.", "[-100]", "[pad_id]")
step.slip(
    "A real token may have the padding's id, as GPT-2's end of text does. Make the mask from the lengths.",
    "[1] * length",
    '[int(token != pad_id) for token in example["input_ids"]]',
)


def try_scores(function: Function, table: Tensor, prompts: list, answers: list) -> Observations:
    model = TableModel(table)
    result = function(model, prompts, answers)
    yield "result", result
    scores = result[0] if isinstance(result, tuple) else result
    yield "gradient", torch.autograd.grad(scores.sum(), model.table)


def _scored(rng: random.Random, size: int) -> Arguments:
    return _table(rng), _texts(rng, size), _texts(rng, size)


step = exercise(_scored, trial=try_scores, cases_of_each_size=5)(post_training.token_log_probs)
step.slip("The logits at a position predict the next label, and not their own.", "logits[:, :-1]", "logits[:, 1:]")
step.slip("Those are logits. log_softmax makes them log-probabilities.", ".log_softmax(dim=-1)", "")
step.slip("gather cannot take the index -100. Put any valid id there first, with clamp(min=0).", ".clamp(min=0)", "")
step.slip("The places of the prompt and of the padding must be 0.", "of_targets * counted", "of_targets")

step = exercise(_scored, trial=try_scores, cases_of_each_size=5)(post_training.sft_loss)
step.slip(
    "Divide by the number of the answers' tokens. The prompts and the padding do not count.",
    "counted.sum()",
    "counted.numel()",
)
step.slip(
    "That is the mean of each answer's mean, which favours short answers. Take one mean over all the tokens.",
    "log_probs.sum() / counted.sum()",
    "(log_probs.sum(1) / counted.sum(1)).mean()",
)


def try_batches(in_batches: Function, records: list, batch_size: int) -> Observations:
    yield "result", list(in_batches(records, batch_size))


step = exercise(lambda rng, size: (list(enumerate("abcdefg"[: size + 1])), rng.randint(2, 3)), trial=try_batches)(
    post_training.in_batches
)
step.slip(
    "The last batch is lost when it is not full.",
    "len(records), batch_size)",
    "len(records) - batch_size + 1, batch_size)",
)
step.slip(
    "A batch is a list of columns, and not of records. zip(*batch) turns one into the other.",
    "zip(*batch, strict=True)",
    "batch",
)


def try_optimise(optimise: Function, table: Tensor, goals: list) -> Observations:
    model = TableModel(table)
    yield "losses", optimise(model, lambda goal: ((model.table - goal) ** 2).sum(), iter(goals), 0.5)
    yield "table", model.table.detach()


def _table_and_goals(rng: random.Random, size: int) -> Arguments:
    return random_tensor(rng, 1, 2) + 0.25, rng.choices([-9, 1, 3], k=size + 1)


step = exercise(_table_and_goals, trial=try_optimise, cases_of_each_size=3)(post_training.optimise)
step.slip("The gradients pile up from step to step. Call optimizer.zero_grad().", "optimizer.zero_grad()", "pass")
step.slip(
    "The gradient is not clipped. Do that between the backward pass and the step.",
    "parameters(), 1.0",
    "parameters(), math.inf",
)
step.slip("AdamW decays by 0.01 unless it is told otherwise. Pass weight_decay=0.", ", weight_decay=0", "")


def try_sampling(sample_answers: Function, prompt: list, limit: int) -> Observations:
    # EOS = 0.  0 -> 1,  1 -> 0 (90%) | 2 (10%),  2 -> 3,  3 -> 0
    table = torch.tensor([[0, 1, 0, 0], [0.9, 0, 0.1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]).log()
    answers = sample_answers(TableModel(table), prompt, 1000, limit, 0)
    yield "count", len(answers)
    yield "different answers", sorted(set(map(tuple, answers)))
    yield "share with a 2", round(sum(2 in answer for answer in answers) / 1000, 1)


step = exercise(lambda rng, size: ([0, 1][size % 2 :], 1 + size // 2), trial=try_sampling, cases_of_each_size=1)(
    post_training.sample_answers
)
step.slip(
    "Keep EOS at the end of an answer, or the model could not learn when to stop.", "index(eos_id) + 1", "index(eos_id)"
)
step.slip(
    "A row goes on until the others have finished. Cut each answer after its first EOS.",
    "if eos_id in answer",
    "if False",
)
step.slip("You stop all the rows as soon as one has finished.", "finished.all()", "finished.any()")
step.slip(
    "That is greedy decoding, so all the answers are the same. Draw with torch.multinomial.",
    "torch.multinomial(probabilities, 1)",
    "probabilities.argmax(-1, keepdim=True)",
)
step.slip("An answer does not hold its prompt.", "rows[:, len(prompt) :]", "rows")


def try_copy(frozen_copy: Function, table: Tensor) -> Observations:
    model = TableModel(table)
    reference = frozen_copy(model)
    model.table.data += 1
    yield "the copy's table", reference.table.detach()
    yield "requires_grad: model, copy", [model.table.requires_grad, reference.table.requires_grad]
    yield "training: model, copy", [model.training, reference.training]


step = exercise(lambda rng, size: (random_tensor(rng, 1, size),), trial=try_copy, cases_of_each_size=1)(
    post_training.frozen_copy
)
step.slip("The two share their weights. Use copy.deepcopy.", "deepcopy", "copy")
step.slip("The copy must be in eval mode, or dropout would change its scores at each call.", ".eval()", "")


def try_gains(answer_gains: Function, table: Tensor, prompts: list, answers: list) -> Observations:
    model = TableModel(table)
    gains = answer_gains(model, TableModel(table.T).requires_grad_(False), prompts, answers)
    yield "result", gains
    yield "gradient", torch.autograd.grad(gains.sum(), model.table)


step = exercise(_scored, trial=try_gains, cases_of_each_size=5)(post_training.answer_gains)
step.slip(
    "An answer's log-probability is the sum over its tokens, and not their mean.",
    ".sum(dim=1)",
    ".sum(dim=1) / _.sum(dim=1)",
)
step.slip("The sign is reversed: a gain is the model's score less the reference's.", "now - at_first", "at_first - now")

step = exercise(lambda rng, size: (*random_tensor(rng, 2, size), rng.choice([0.1, 0.5])), differentiable=True)(
    post_training.preference_loss
)
step.slip(
    "This loss falls when the rejected answer gains. The margin is the chosen less the rejected.",
    "chosen_gains - rejected_gains",
    "rejected_gains - chosen_gains",
)
step.slip("Take each pair's loss, and then their mean.", "(margins).mean()", "(margins.mean())")
step.edge_case(
    "On a large negative margin, the sigmoid rounds to 0. nn.functional.logsigmoid does not.",
    torch.tensor([-300.0]),
    torch.tensor([300.0]),
    0.5,
)


def try_dpo(train_dpo: Function, table: Tensor, triples: list) -> Observations:
    yield "losses", train_dpo(TableModel(table), triples, 1, 0.5, 0.1)


def _preferences(rng: random.Random, size: int) -> Arguments:
    """Each answer is one token, and the two differ."""
    pairs = [rng.sample(range(3), k=2) for _ in range(size + 1)]
    return _table(rng), [([0], [chosen], [rejected]) for chosen, rejected in pairs]


step = exercise(_preferences, trial=try_dpo, cases_of_each_size=2)(post_training.train_dpo)
step.slip(MOVING_REFERENCE, "frozen_copy(model)", "model")
step.slip("Pass on the beta that you are given.", "rejected_gains, beta)", "rejected_gains, 0.1)")


def try_wins(win_rate: Function, table: Tensor, triples: list) -> Observations:
    yield "against a uniform model", win_rate(TableModel(table), TableModel(0 * table), triples)
    yield "against itself", win_rate(TableModel(table), TableModel(table), triples)


step = exercise(_preferences, trial=try_wins, cases_of_each_size=5)(post_training.win_rate)
step.slip("A tie counts for a half. A model that has learnt nothing must get 50%.", ".sum()) / 2", ".sum()) * 0")
step.slip("A tie counts for a half. A model that has learnt nothing must get 50%.", ".sum()) / 2", ".sum())")

step = exercise(lambda rng, size: (random_tensor(rng, 1 + size // 2, 3),))(post_training.group_advantages)
step.slip(
    "An answer is compared with its own group, and not with the other prompts'. Use dim=1, keepdim=True.",
    "dim=1, keepdim=True",
    "",
)
step.slip("Divide each gap by the standard deviation.", "(deviation + 1e-4)", "1")
step.edge_case("When all the rewards are equal, their deviation is 0. Add 1e-4 to it.", torch.ones(1, 3))

step = exercise(lambda rng, size: tuple(-random_tensor(rng, 2, size).abs()), batched=True, differentiable=True)(
    post_training.kl_estimate
)
step.slip(
    "The ratio is the reference's probability over the model's, and not the reverse.",
    "reference_log_probs - log_probs",
    "log_probs - reference_log_probs",
)
step.slip(
    "That estimate has the right mean, but it can be negative, and it does not pull the model back. Add r - 1.",
    "log_ratios.exp() - log_ratios - 1",
    "-log_ratios",
)


def _tokens_and_advantages(rng: random.Random, size: int) -> Arguments:
    length = 2 + size // 3
    counted = torch.arange(length) < torch.tensor([[rng.randint(1, length)], [length]])
    log_probs, drifts = random_tensor(rng, 2, 2, length).abs()
    return -log_probs, drifts, counted, random_tensor(rng, 2), rng.choice([0.0, 0.5])


step = exercise(_tokens_and_advantages, differentiable=True)(post_training.policy_loss)
step.slip(
    "A loss is minimised, so a good answer's log-probability comes with a minus sign.", "- advantages", "+ advantages"
)
step.slip(
    "An advantage belongs to a row. advantages[:, None] spreads it along that row.", "advantages[:, None]", "advantages"
)
step.slip(
    "Divide by the number of the answers' tokens. The prompts and the padding do not count.",
    "/ counted.sum()",
    "/ counted.numel()",
)


def try_grpo_loss(grpo_loss: Function, table: Tensor, groups: list) -> Observations:
    model = TableModel(table)
    loss = grpo_loss(model, TableModel(table / 2).requires_grad_(False), groups, 0.5)
    yield "loss", loss
    yield "gradient", torch.autograd.grad(loss, model.table)


def _groups(rng: random.Random, size: int) -> Arguments:
    groups = []
    for _ in range(1 + size // 2):
        answers = [_ids(rng, 2) for _ in range(3)]
        groups.append({"prompt": _ids(rng, 2), "answers": answers, "rewards": rng.choices([0, 1, 2], k=3)})
    return _table(rng), groups


step = exercise(_groups, trial=try_grpo_loss, cases_of_each_size=3)(post_training.grpo_loss)
step.slip(
    "The raw rewards would make every answer likelier. Turn them into advantages.",
    "group_advantages(rewards)",
    "rewards",
)
step.slip(
    "The drift takes the model's log-probabilities first, and then the reference's.",
    "kl_estimate(log_probs, reference_log_probs)",
    "kl_estimate(reference_log_probs, log_probs)",
)
step.slip(
    "A reward may be a whole number, of which torch takes no mean. Pass dtype=torch.float32.",
    ", dtype=torch.float32",
    "",
)


def try_grpo(train_grpo: Function, table: Tensor, steps: int) -> Observations:
    drawn_from = []

    def draw(model: TableModel, prompt: list) -> list:
        drawn_from.append(round(float(model.table.detach()[0].softmax(0)[1]), 3))
        return [[0], [1], [1, 2]]

    model = TableModel(table)
    yield "mean rewards", train_grpo(model, [[0]], draw, lambda prompt, answer: float(sum(answer)), steps, 2.0, 0.3)
    yield "P(1 | 0) at each draw", drawn_from


step = exercise(lambda rng, size: (_table(rng), size + 1), trial=try_grpo, cases_of_each_size=1)(
    post_training.train_grpo
)
step.slip(MOVING_REFERENCE, "frozen_copy(model)", "model")
step.slip(
    "All your answers come from the starting model. Each step must draw from the model as it then is.",
    "draw(model,",
    "draw(reference,",
)


def _sentence(rng: random.Random, size: int) -> Arguments:
    return (" ".join(rng.choices(["Un", "un", "chat", "le", "blé,", "dort", "?"], k=size + 2)),)


step = exercise(_sentence)(post_training.lipogram_reward)
step.slip("é, è, ê and ë are e too. The model would find that loophole.", "eéèêë", "e")
step.slip(
    "A word counts once, or the model would only repeat one.", "len(clean)", "sum(word in clean for word in words)"
)
step.slip("Divide by 5 at least, or a single word would be a perfect answer.", "max(len(words), 5)", "len(words)")

step = exercise(lambda rng, size: _groups(rng, size)[1:])(post_training.best_and_worst)
step.slip(
    "A group whose rewards are all equal shows no preference. Leave it out.", "max(rewards) > min(rewards)", "True"
)
step.slip("The best answer comes before the worst.", "best, worst", "worst, best")

step = exercise(lambda rng, size: (_texts(rng, size + 2), rng.randint(1, 2)))(post_training.distinct_share)
step.slip("No n-gram runs from one answer into the next.", "in answers:", "in [sum(answers, [])]:")
step.slip("You lose the last n-gram of a text: there are len(words) - n + 1 of them.", " - n + 1", " - n")
step.edge_case("With no n-gram at all, the share is 0.", [[1]], 2)


def _samples(rng: random.Random, size: int) -> Arguments:
    return 2 * size + 1, rng.randint(0, size), rng.randint(1, size + 1)


step = exercise(_samples)(post_training.pass_at_k)
step.slip(
    "That draws with replacement, and gives too little. Count the ways to choose k, with math.comb.",
    "math.comb(samples - right, k) / math.comb(samples, k)",
    "(1 - right / samples) ** k",
)
step.slip("That is the chance that all k are wrong.", "1 - all_wrong", "all_wrong")
