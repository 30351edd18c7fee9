"""The toy grammar's sentences with their tags, and with their English, for a tagger and a translator to learn."""

from ..corpus.samples import Tagged, generated_french, tagged_sentences

SENTENCES = 3000
ENGLISH = {
    "DET": "le:the la:the l':the les:the un:a une:a des:some",
    "NOUN": "roi:king reine:queen prince:prince princesse:princess homme:man femme:woman garçon:boy fille:girl "
    "renard:fox loup:wolf poule:hen lapin:rabbit vache:cow mouton:sheep herbe:grass pomme:apple carotte:carrot "
    "graine:seed pain:loaf château:castle village:village ferme:farm forêt:forest pré:meadow",
    "ADJ": "noble:noble puissant:powerful content:happy jeune:young pauvre:poor fatigué:tired rusé:cunning "
    "affamé:hungry noir:black tranquille:quiet lent:slow vert:green rouge:red cru:raw doré:golden chaud:warm "
    "immense:huge voisin:nearby sombre:dark",
    "VERB": "mange:eats mangent:eat regarde:watches regardent:watch cherche:seeks cherchent:seek "
    "aime:loves aiment:love habite:lives habitent:live marche:walks marchent:walk reste:stays restent:stay",
    "OTHER": "est:is sont:are qui:who et:and dans:in il:he elle:she ils:they elles:they de: .:.",
}
WORD_FOR_WORD = dict(pair.split(":") for pairs in ENGLISH.values() for pair in pairs.split())
PLURALS = {"man": "men", "woman": "women", "fox": "foxes", "wolf": "wolves", "sheep": "sheep", "loaf": "loaves"}
PLURALS |= {"princess": "princesses"}


def treebank() -> str:
    """As CoNLL-U."""
    lines = []
    for sentence in tagged_sentences(SENTENCES):
        for number, (word, tag) in enumerate(sentence, 1):
            before_full_stop = number == len(sentence) - 1
            spacing = "SpaceAfter=No" if word.endswith("'") or before_full_stop else "_"
            lines.append(f"{number}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t{spacing}")
    return "\n".join(lines)


def _english_word(word: str, tag: str) -> str:
    if word in WORD_FOR_WORD:
        return WORD_FOR_WORD[word]
    singular = word.removesuffix("s")
    english = WORD_FOR_WORD.get(singular) or WORD_FOR_WORD[singular.removesuffix("e")]
    return PLURALS.get(english, f"{english}s") if tag == "NOUN" else english


def _english(sentence: Tagged) -> str:
    """An adjective moves before its noun, so that the alignment has a crossing to show."""
    words: list[str] = []
    previous_tag = ""
    for word, tag in sentence:
        place = len(words) - 1 if (previous_tag, tag) == ("NOUN", "ADJ") else len(words)
        words.insert(place, _english_word(word.lower(), tag))
        previous_tag = tag
    return " ".join(filter(None, words)).replace(" .", ".").replace("a apple", "an apple").capitalize()


def translations() -> list[tuple[str, str]]:
    """From English to French."""
    return list(zip(map(_english, tagged_sentences(SENTENCES)), generated_french(), strict=False))
