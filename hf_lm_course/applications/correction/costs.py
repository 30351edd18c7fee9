"""How much likelier a model must find a reading for it to be preferred to what was typed: -log P(typed | meant).

They are in nats. They were chosen with model:french on the training sentences of corpus:sequoia and on the paragraphs
of corpus:piaf, as they are and with seeded slips, so that about one sentence in 25 of that edited text is changed.
"""

from .language import Rewritings
from .lexicon import Lexicon
from .slips import Reading, Slip

SLIP_COSTS = {
    Slip.HOMOPHONE: 7.0,
    Slip.INFLECTION: 8.0,
    Slip.ACCENT: 9.0,
    Slip.SPACE: 10.5,
    Slip.WRONG_KEY: 12.0,
    # A word that does not exist, and that an accent would mend, is nearly always a slip.
    Slip.MISSING_ACCENT: -3.0,
    Slip.APOSTROPHE: 2.0,
    Slip.SOUND: 2.0,
    Slip.MISSING_CAPITAL: 3.0,
    # Any model dislikes a rare or a foreign word, so it must dislike this one far more.
    Slip.TYPO: 12.0,
    Slip.TWO_TYPOS: 22.0,
}
# A change of ending costs this much less if the previous word calls for it, and this much more if for its reverse.
STRONG_CUE = 7.0
WEAK_CUE = 4.0
# A masked model errs by fewer nats, since it scores only the words in question. This was chosen with XLM-R.
MASKED_SHARE = 0.6


def cost_of(reading: Reading, typed: str, previous: str, lexicon: Lexicon) -> float:
    """`typed` is the first of the words that it replaces, and `previous` the word just before, if any."""
    cost = SLIP_COSTS[reading.slip]
    meant = reading.text.split()[0]
    if not lexicon.are_one_word(typed, meant):
        return cost
    changes, strength = _called_for(previous, typed, lexicon)
    if meant in lexicon.inflect(typed, changes):
        return cost - strength
    if typed in lexicon.inflect(meant, changes):
        return cost + strength
    return cost


def _called_for(previous: str, word: str, lexicon: Lexicon) -> tuple[Rewritings, float]:
    """The changes of ending that the previous word calls for, and how strongly."""
    language = lexicon.language
    for cue in language.cues:
        if previous in cue["after"]:
            may_be_its_object = previous in language.object_pronouns and lexicon.may_be_a_verb(word)
            return cue["changes"], WEAK_CUE if may_be_its_object else STRONG_CUE
    has_the_mark = previous.endswith(tuple(language.plural_marks))
    is_plural = has_the_mark and previous not in language.invariable and lexicon.inflect(previous, language.to_singular)
    return language.to_plural, WEAK_CUE if is_plural else 0.0
