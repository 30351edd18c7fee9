"""Learning from preferences and rewards, finding a passage, and judging an answer."""

import math
import random
from collections import Counter

from .exercise import Arguments, exercise, random_words


def _gains(rng: random.Random, size: int) -> Arguments:
    return float(rng.randint(-size, size)), float(rng.randint(-size, size)), rng.choice([0.1, 0.5])


@exercise(_gains)
def pair_loss(chosen_gain: float, rejected_gain: float, beta: float) -> float:
    margin = beta * (chosen_gain - rejected_gain)
    return math.log(1 + math.exp(-margin))


@pair_loss.mistake("This loss falls when the rejected answer gains. The margin is the chosen less the rejected.")
def _(chosen_gain: float, rejected_gain: float, beta: float) -> float:
    return pair_loss.solution(rejected_gain, chosen_gain, beta)


@pair_loss.mistake("That is the probability that the chosen answer wins. The loss is minus its logarithm.")
def _(chosen_gain: float, rejected_gain: float, beta: float) -> float:
    return math.exp(-pair_loss.solution(chosen_gain, rejected_gain, beta))


@pair_loss.mistake("Multiply the margin by beta, inside the sigmoid.")
def _(chosen_gain: float, rejected_gain: float, beta: float) -> float:
    return pair_loss.solution(chosen_gain, rejected_gain, 1)


@exercise(lambda rng, size: ([0.0, 1.0, *rng.choices([0.0, 0.5, 1.0], k=size - 1)],))
def advantages(rewards: list[float]) -> list[float]:
    mean = sum(rewards) / len(rewards)
    variance = sum((reward - mean) ** 2 for reward in rewards) / (len(rewards) - 1)
    return [(reward - mean) / (math.sqrt(variance) + 1e-4) for reward in rewards]


advantages.slip("Divide each gap by the standard deviation.", "(math.sqrt(variance) + 1e-4)", "1")
advantages.slip("As in chapter 15, the variance divides by n - 1.", "(len(rewards) - 1)", "len(rewards)")
advantages.edge_case("When all the rewards are equal, their deviation is 0. Add 1e-4 to it.", [1.0, 1.0])


def _drawn_answers(rng: random.Random, size: int) -> Arguments:
    """One result is the commonest, but each answer has steps of its own."""
    winner, *others = rng.sample(range(10, 20), k=size + 1)
    results = [winner, winner, *others]
    rng.shuffle(results)
    return ([f"{number}+1 #### {result}" for number, result in enumerate(results)],)


@exercise(_drawn_answers)
def majority_vote(answers: list[str]) -> str:
    results = [answer.split("####")[-1].strip() for answer in answers]
    [(commonest, count)] = Counter(results).most_common(1)
    return commonest


majority_vote.slip(
    "Different steps may lead to the same result. Count only what follows ####.", '.split("####")[-1]', ""
)
majority_vote.slip("Take off the spaces around each result, with strip().", ".strip()", "")
majority_vote.edge_case(
    "An answer with no #### is a result as a whole. split(...)[-1] covers both cases.", ["12", "1+1 #### 12", "13"]
)


def _question_and_passages(rng: random.Random, size: int) -> Arguments:
    passages = [random_words(rng, rng.randint(1, 3)) for _ in range(size + 1)]
    return rng.sample(["le", "chat", "voit", "rat"], k=2), passages


@exercise(_question_and_passages)
def match_scores(question: list[str], passages: list[list[str]]) -> list[float]:
    scores = [0.0] * len(passages)
    for word in set(question):
        holders = [number for number, passage in enumerate(passages) if word in passage]
        for number in holders:
            scores[number] += math.log(len(passages) / len(holders))
    return scores


match_scores.slip(
    "Every shared word counts for 1 here. A rare word must count for more.",
    "math.log(len(passages) / len(holders))",
    "1",
)
match_scores.slip(
    "A word's rarity comes from the number of passages that hold it, not from its occurrences.",
    "/ len(holders)",
    "/ sum(passage.count(word) for passage in passages)",
)
match_scores.edge_case("A word counts once, even if the question has it twice.", ["le", "le"], [["le"], ["rat"]])


def _translation_and_reference(rng: random.Random, size: int) -> Arguments:
    return random_words(rng, size + 1), random_words(rng, size + 2), rng.randint(1, 2)


@exercise(_translation_and_reference)
def clipped_precision(translation: list[str], reference: list[str], n: int) -> float:
    written = Counter(tuple(translation[start : start + n]) for start in range(len(translation) - n + 1))
    allowed = Counter(tuple(reference[start : start + n]) for start in range(len(reference) - n + 1))
    matches = sum(min(count, allowed[ngram]) for ngram, count in written.items())
    return matches / written.total()


clipped_precision.slip(
    "An n-gram counts no more often than the reference has it, or `le le le` would be perfect.",
    "min(count, allowed[ngram])",
    "count * (ngram in allowed)",
)
clipped_precision.slip(
    "That is the recall. A precision divides by the n-grams of the translation.", "written.total()", "allowed.total()"
)
clipped_precision.slip(
    "Divide by all the n-grams of the translation, repeats included.", "written.total()", "len(written)"
)


@exercise(lambda rng, size: (random_words(rng, size + 2), random_words(rng, 2 * size + 2), rng.randint(2, 3)))
def leaked_share(test: list[str], training: list[str], n: int) -> float:
    known = {tuple(training[start : start + n]) for start in range(len(training) - n + 1)}
    asked = [tuple(test[start : start + n]) for start in range(len(test) - n + 1)]
    return sum(ngram in known for ngram in asked) / len(asked)


leaked_share.slip("You lose the last n-gram of a text: there are len(words) - n + 1 of them.", " - n + 1)", " - n)")
leaked_share.slip(
    "An n-gram that the test has twice counts twice. Only the training text goes into a set.",
    "sum(ngram in known for ngram in asked) / len(asked)",
    "len(known & set(asked)) / len(set(asked))",
)
