"""Which languages a text is in, told by their commonest words. A model's card names them."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

# By ISO 639-1 code. Each word is frequent in its language, and rare in the others.
COMMON_WORDS = {
    "fr": "et les des une est dans pour qui pas je elle vous au avec sur nous mais était",
    "en": "the and of to is that with it was for you his her this are not",
    "es": "el los las y por pero como más del fue muy",
    "de": "der die das und ist nicht ein eine ich mit zu sie auf den",
    "it": "che di per della è gli sono più anche nel questo",
    "pt": "não uma com os em ao são mas foi você",
}
LEAST_SHARE = 0.04  # of a text's words
TEXTS_READ = 500
CHARACTERS_READ = 5000  # of each


def languages_of(texts: Iterable[str]) -> list[str]:
    """It is empty for any other language."""
    sample = " ".join(text[:CHARACTERS_READ] for text in islice(texts, TEXTS_READ))
    return languages_among(Counter(re.findall(r"\w+", sample.lower())))


def languages_among(words: Counter[str]) -> list[str]:
    counts = {code: sum(words[word] for word in common.split()) for code, common in COMMON_WORDS.items()}
    return [code for code, count in counts.items() if count > LEAST_SHARE * words.total()]


# A single sentence holds few of the words above, so it is judged on more, greetings among them.
_FRENCH_SIGNS = re.compile(
    r"\b(?:le|la|les|une?|des?|du|au|aux|et|est|je|tu|il|elle|nous|vous|ils|que|qui|quoi|quel(?:le)?s?|dans|ce|cette|"
    r"pour|pourquoi|pas|sur|avec|mon|mes|moi|toi|suis|sont|bonjour|bonsoir|salut|merci|oui|combien|va)\b"
    r"|\b(?:[cdjlmn]|qu)['’]\w|\w*[àâçèéêîôùûœ]\w*"
)
_ENGLISH_SIGNS = re.compile(
    r"\b(?:the|an?|of|and|is|are|was|i|you|he|she|we|they|what|where|who|how|why|that|this|in|to|it|my|do|does|hello)\b"
)


def looks_french(text: str) -> bool:
    """Rather than English."""
    lower = text[:CHARACTERS_READ].lower()
    return len(_FRENCH_SIGNS.findall(lower)) > len(_ENGLISH_SIGNS.findall(lower))
