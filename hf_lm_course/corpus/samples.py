"""Corpora that need no download: the course's French prose, Python's reference, and generated French sentences."""

import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..language import Message

Tagged = list[tuple[str, str]]  # words with their Universal Dependencies parts of speech
CHAPTERS_FOLDER = Path(__file__).parents[1] / "lessons" / "chapters"
FRENCH_OF_A_CELL = re.compile(r"<!-- fr -->(.*?)(?=^```|\Z)", re.DOTALL | re.MULTILINE)
PLAIN_SENTENCES = re.compile(r"[^\W\d_][^$`|<>\[\]]*[.!?»]")


class Noun(NamedTuple):
    singular: str
    feminine: bool
    adjectives: str  # what can be said of it
    eats: str = ""
    home: str = ""


NOUNS = {
    noun.singular: noun
    for noun in (
        Noun("roi", False, "noble puissant content", "pomme poule pain", "château"),
        Noun("reine", True, "noble puissant content", "pomme poule pain", "château"),
        Noun("prince", False, "noble jeune content", "pomme poule pain", "château"),
        Noun("princesse", True, "noble jeune content", "pomme poule pain", "château"),
        Noun("homme", False, "pauvre fatigué content", "pomme pain", "village"),
        Noun("femme", True, "pauvre fatigué content", "pomme pain", "village"),
        Noun("garçon", False, "pauvre jeune content", "pomme pain", "village"),
        Noun("fille", True, "pauvre jeune content", "pomme pain", "village"),
        Noun("renard", False, "rusé affamé", "poule poule lapin", "forêt"),
        Noun("loup", False, "noir affamé", "poule lapin mouton", "forêt"),
        Noun("poule", True, "noir tranquille", "graine", "ferme"),
        Noun("lapin", False, "noir tranquille", "herbe carotte", "pré"),
        Noun("vache", True, "lent tranquille", "herbe", "pré"),
        Noun("mouton", False, "lent tranquille", "herbe", "pré"),
        Noun("herbe", True, "vert"),
        Noun("pomme", True, "vert rouge"),
        Noun("carotte", True, "cru"),
        Noun("graine", True, "doré"),
        Noun("pain", False, "doré chaud"),
        Noun("château", False, "immense"),
        Noun("village", False, "voisin"),
        Noun("ferme", True, "voisin"),
        Noun("forêt", True, "immense sombre"),
        Noun("pré", False, "vert"),
    )
}
ANIMATE = [noun for noun in NOUNS.values() if noun.eats]


def _plural_of(word: str, plural: bool) -> str:
    return word + "s" if plural else word


def _adjective(noun: Noun, plural: bool, rng: random.Random) -> tuple[str, str]:
    word = rng.choice(noun.adjectives.split())
    if noun.feminine and not word.endswith("e"):
        word += "e"
    return _plural_of(word, plural), "ADJ"


def _verb(singular: str, plural: bool) -> tuple[str, str]:
    word = singular + "nt" if plural else singular
    return word, "VERB"


def _determiners(noun: Noun, plural: bool) -> list[str]:
    """The definite one comes twice, to be twice as likely."""
    if plural:
        return ["les", "les", "des"]
    definite = "la" if noun.feminine else "le"
    indefinite = "une" if noun.feminine else "un"
    if noun.singular.startswith("h"):
        definite = "l'"
    if noun.singular == "herbe":  # which is not counted
        indefinite = definite
    return [definite, definite, indefinite]


def _noun_phrase(noun: Noun, plural: bool, rng: random.Random) -> Tagged:
    determiner = rng.choice(_determiners(noun, plural))
    words = [(determiner, "DET"), (_plural_of(noun.singular, plural), "NOUN")]
    if rng.random() < 0.3:
        words.append(_adjective(noun, plural, rng))
    return words


def _food(eater: Noun, rng: random.Random) -> Tagged:
    food = NOUNS[rng.choice(eater.eats.split())]
    if food.singular != "herbe":
        return _noun_phrase(food, rng.random() < 0.3, rng)
    if rng.random() < 0.5:
        return [("de", "ADP"), ("l'", "DET"), ("herbe", "NOUN")]
    return _noun_phrase(food, False, rng)


def _predicate(subject: Noun, plural: bool, rng: random.Random) -> Tagged:
    construction = rng.random()
    if construction < 0.4:
        return [_verb("mange", plural), *_food(subject, rng)]
    if construction < 0.6:
        other = _noun_phrase(rng.choice(ANIMATE), rng.random() < 0.4, rng)
        verb = rng.choice(["regarde", "cherche", "aime"])
        return [_verb(verb, plural), *other]
    if construction < 0.8:
        place = _noun_phrase(NOUNS[subject.home], False, rng)
        verb = rng.choice(["habite", "marche", "reste"])
        return [_verb(verb, plural), ("dans", "ADP"), *place]
    copula = "sont" if plural else "est"
    return [(copula, "AUX"), _adjective(subject, plural, rng)]


def tagged_sentences(count: int = 12_000, seed: int = 0) -> Iterator[Tagged]:
    """Sentences from a small grammar, which agree in number and gender, also across a relative clause."""
    rng = random.Random(seed)
    for _ in range(count):
        subject = rng.choice(ANIMATE)
        plural = rng.random() < 0.4
        words = _noun_phrase(subject, plural, rng)
        if rng.random() < 0.2:
            words += [("qui", "PRON"), *_predicate(subject, plural, rng)]
        words += _predicate(subject, plural, rng)
        if rng.random() < 0.2:
            pronoun = _plural_of("elle" if subject.feminine else "il", plural)
            words += [("et", "CCONJ"), (pronoun, "PRON"), *_predicate(subject, plural, rng)]
        first_word, first_tag = words[0]
        yield [(first_word.capitalize(), first_tag), *words[1:], (".", "PUNCT")]


def generated_french() -> Iterator[str]:
    for sentence in tagged_sentences():
        spaced = " ".join(word for word, _ in sentence)
        yield spaced.replace("' ", "'").replace(" .", ".")


def python_reference() -> Iterator[str]:
    """The paragraphs behind help("topics"), unwrapped, each once. Its tables are left out."""
    from pydoc_data.topics import topics

    seen = set()
    for topic in topics.values():
        for paragraph in re.split(r"\n\s*\n", topic):
            is_table = "+--" in paragraph
            without_underline = re.sub(r"\n[*=~-]{3,}$", "", paragraph.strip())
            text = " ".join(without_underline.split())
            if text and not is_table and text not in seen:
                seen.add(text)
                yield text


def course_prose() -> Iterator[str]:
    """The French paragraphs of the course that are plain sentences, with no formula, code, list or table."""
    for chapter in sorted(CHAPTERS_FOLDER.glob("*.md")):
        for french in FRENCH_OF_A_CELL.findall(chapter.read_text(encoding="utf-8")):
            for paragraph in re.split(r"\n\s*\n", french.strip()):
                text = " ".join(paragraph.replace("*", "").split())
                if PLAIN_SENTENCES.fullmatch(text) and not paragraph.startswith("* "):
                    yield text


SAMPLES: dict[str, Callable[[], Iterator[str]]] = {
    "sample:course": course_prose,
    "sample:python": python_reference,
    "sample:generated-french": generated_french,
}
SAMPLE_CONTENTS = {
    "sample:course": Message("the French prose of the course"),
    "sample:python": Message("a few pages of Python's own documentation"),
    "sample:generated-french": Message("French from a toy grammar"),
}
