"""Two corpora that need no download: Python's language reference, and generated French sentences."""

import random
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

Tagged = list[tuple[str, str]]  # words with their Universal Dependencies parts of speech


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


def _adjective(noun: Noun, plural: bool, draw: random.Random) -> tuple[str, str]:
    word = draw.choice(noun.adjectives.split())
    return word + "e" * (noun.feminine and not word.endswith("e")) + "s" * plural, "ADJ"


def _verb(singular: str, plural: bool) -> tuple[str, str]:
    return singular + "nt" * plural, "VERB"


def _noun_phrase(noun: Noun, plural: bool, draw: random.Random) -> Tagged:
    definite = "l'" if noun.singular[0] == "h" else "la" if noun.feminine else "le"
    indefinite = definite if noun.singular == "herbe" else "une" if noun.feminine else "un"
    determiner = draw.choice(["les", "les", "des"] if plural else [definite, definite, indefinite])
    words = [(determiner, "DET"), (noun.singular + "s" * plural, "NOUN")]
    return [*words, _adjective(noun, plural, draw)] if draw.random() < 0.3 else words


def _predicate(noun: Noun, plural: bool, draw: random.Random) -> Tagged:
    kind = draw.random()
    if kind < 0.4:
        food = NOUNS[draw.choice(noun.eats.split())]
        if food.singular == "herbe" and draw.random() < 0.5:
            return [_verb("mange", plural), ("de", "ADP"), ("l'", "DET"), ("herbe", "NOUN")]
        return [_verb("mange", plural), *_noun_phrase(food, food.singular != "herbe" and draw.random() < 0.3, draw)]
    if kind < 0.6:
        other = _noun_phrase(draw.choice(ANIMATE), draw.random() < 0.4, draw)
        return [_verb(draw.choice(["regarde", "cherche", "aime"]), plural), *other]
    if kind < 0.8:
        place = _noun_phrase(NOUNS[noun.home], False, draw)
        return [_verb(draw.choice(["habite", "marche", "reste"]), plural), ("dans", "ADP"), *place]
    return [("sont" if plural else "est", "AUX"), _adjective(noun, plural, draw)]


def tagged_sentences(count: int = 12_000, seed: int = 0) -> Iterator[Tagged]:
    """Sentences from a small grammar, which agree in number and gender, also across a relative clause."""
    draw = random.Random(seed)
    for _ in range(count):
        noun, plural = draw.choice(ANIMATE), draw.random() < 0.4
        words = _noun_phrase(noun, plural, draw)
        if draw.random() < 0.2:
            words += [("qui", "PRON"), *_predicate(noun, plural, draw)]
        words += _predicate(noun, plural, draw)
        if draw.random() < 0.2:
            pronoun = ("elle" if noun.feminine else "il") + "s" * plural
            words += [("et", "CCONJ"), (pronoun, "PRON"), *_predicate(noun, plural, draw)]
        yield [(words[0][0].capitalize(), words[0][1]), *words[1:], (".", "PUNCT")]


def generated_french() -> Iterator[str]:
    for sentence in tagged_sentences():
        yield " ".join(word for word, _ in sentence).replace("' ", "'").replace(" .", ".")


def python_reference() -> Iterator[str]:
    """The paragraphs behind help("topics"), unwrapped, each once. Its tables are left out."""
    from pydoc_data.topics import topics

    paragraphs = (part for topic in topics.values() for part in re.split(r"\n\s*\n", topic))
    unwrapped = (re.sub(r"\n[*=~-]{3,}$", "", part.strip()) for part in paragraphs if "+--" not in part)
    yield from filter(None, dict.fromkeys(" ".join(part.split()) for part in unwrapped))


SAMPLES: dict[str, Callable[[], Iterator[str]]] = {
    "sample:python": python_reference,
    "sample:generated-french": generated_french,
}
