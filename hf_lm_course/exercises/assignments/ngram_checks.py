"""The first assignment's steps, and their usual mistakes."""

import random
from itertools import product
from types import SimpleNamespace

from ..exercise import Arguments, Function, Observations, exercise
from . import ngram
from .ngram import BOS, EOS

PIECES = ["le", " le", " blé", "é", " 12", ",", " !?", " ", "l'", "\n"]


def _text(rng: random.Random, size: int) -> str:
    return "".join(rng.choices(PIECES, k=size + 1))


def _texts(rng: random.Random, size: int) -> list[str]:
    return [_text(rng, size) for _ in range(1 + size // 2)]


def _word(rng: random.Random, length: int) -> tuple[int, ...]:
    return tuple(rng.choices([1, 1, 2, 3], k=length))


def _documents(rng: random.Random, size: int) -> list[list[int]]:
    return [rng.choices(range(3), k=rng.randint(1, 2 * size)) for _ in range(size)]


step = exercise(lambda rng, size: (_text(rng, size),))(ngram.pretokenize)
step.slip("Some white space is lost. The pieces, put end to end, must give back the text.", r"|\s" + '"', '"')
step.slip("[a-zA-Z] misses the accented letters. A letter of any alphabet is [^\\W\\d_].", r"[^\W\d_]", "[a-zA-Z]")
step.slip("\\w takes the digits too, and they must stay apart from the letters.", r"[^\W\d_]", r"\w")
step.slip("A space joins the piece that follows it.", " ?", "")
step.edge_case(
    "An underscore is neither a letter nor a digit, though \\w takes it. It goes with the punctuation.", "a_b _!"
)

step = exercise(lambda rng, size: (_texts(rng, size),))(ngram.count_words)
step.slip(
    "ord gives a character's number, and not its bytes: é is (195, 169).", 'word.encode("utf-8")', "map(ord, word)"
)
step.slip(
    "A word is a tuple of numbers. tuple(...) makes one from bytes.",
    'tuple(word.encode("utf-8"))',
    'word.encode("utf-8")',
)
step.slip(
    "Do not join the texts: a word would run from the end of one into the next.",
    "for text in texts",
    'for text in ["".join(texts)]',
)

step = exercise(lambda rng, size: (_word(rng, size + 1), rng.choice([(1, 1), (1, 2)]), 256))(ngram.replace_pair)
step.slip(
    "The pair's second token is used twice. After a merge, move on by two tokens.", "position += 2", "position += 1"
)
step.slip(
    "The last token is lost when it is in no merge. Your loop stops one token too soon.",
    "< len(word)",
    "< len(word) - 1",
)


def try_index(PairIndex: Function, words: dict) -> Observations:
    index = PairIndex(words)
    for new_id in (4, 5, 6):
        pairs = list(product(range(1, new_id), repeat=2))
        yield f"counts before {new_id}", {pair: index.count(pair) for pair in pairs if index.count(pair)}
        yield f"best() before {new_id}", index.best()
        if index.best() is not None:
            index.merge(index.best(), new_id)


def _counted_words(rng: random.Random, size: int) -> Arguments:
    return ({_word(rng, rng.randint(2, size + 1)): rng.randint(1, 3) for _ in range(size)},)


step = exercise(_counted_words, trial=try_index)(ngram.PairIndex)
step.slip(
    "You counted each word once. A word that occurs 5 times adds 5 to each of its pairs.",
    "list(words.values())",
    "[1] * len(words)",
)
step.slip(
    "After a merge, the pairs that the word has lost must be taken off the counts.",
    "in pairwise(before)",
    "in [pair] * list(pairwise(before)).count(pair)",
)
step.slip(
    "The new pairs are counted, but you have not noted which words hold them, so they cannot be merged.",
    "self.holders[new_pair].add(place)",
    "pass",
)
step.slip(
    "The merged word is not stored, so the next merge starts again from its old spelling.",
    "self.words[place] = after",
    "pass",
)
step.slip(
    "A pair whose count is 0 is no longer in any word. When there is no other, best() returns None.",
    "if difference and self.counts[changed]",
    "if difference",
)

step = exercise(lambda rng, size: (_texts(rng, size), 256 + rng.randint(1, 2 * size)))(ngram.learn_bpe)
step.slip(
    "The 256 bytes are in the vocabulary already, which leaves vocab_size - 256 merges.",
    "range(256, vocab_size)",
    "range(256, 256 + vocab_size)",
)
step.slip(
    "The first merge makes the id 256, as the bytes go from 0 to 255.",
    "index.merge(pair, new_id)",
    "index.merge(pair, new_id + 1)",
)
step.slip("Stop once no pair is left.", "break", "pass")


def try_tokenizer(ByteTokenizer: Function, merges: list, text: str) -> Observations:
    tokenizer = ByteTokenizer(merges)
    yield "encode", tokenizer.encode(text)
    yield "encode again", tokenizer.encode(text)
    yield "decode", tokenizer.decode(tokenizer.encode(text))
    yield "decode([97, 195])", tokenizer.decode([97, 195])


def _merges_and_text(rng: random.Random, size: int) -> Arguments:
    return ngram.learn_bpe([_text(rng, 10)], 257 + size), _text(rng, size)


step = exercise(_merges_and_text, trial=try_tokenizer)(ngram.ByteTokenizer)
step.slip(
    "You merge the leftmost pair first. Take the one that was learnt first.",
    "min(candidates, key=lambda pair: self.merged_ids[pair])",
    "candidates[0]",
)
step.slip('A model may stop in the middle of a character. Decode with errors="replace".', ', errors="replace"', "")
step.slip(
    "You decode each token alone, but a character may lie across two. Join the bytes first.",
    "self.spellings[token] for",
    'self.spellings[token].decode(errors="replace").encode() for',
)

step = exercise(lambda rng, size: (_documents(rng, size), rng.randint(1, 3)))(ngram.ngram_counts)
step.slip("BOS is never predicted, so it is not counted as a unigram.", "del counts[(BOS,)]", "pass")
step.slip("You lose the last n-gram of each document, the one that ends with EOS.", "- n + 1", "- n")
step.slip("A document opens with a single BOS, whatever n is.", "(BOS, *document", "(*[BOS] * (n - 1), *document")


def _two_tables(rng: random.Random, size: int) -> Arguments:
    documents = _documents(rng, size)
    n = rng.randint(1, 2)
    return dict(ngram.ngram_counts(documents, n)), dict(ngram.ngram_counts(documents, n + 1))


step = exercise(_two_tables)(ngram.adjust_counts)
step.slip(
    "Nothing comes before BOS, so an n-gram that starts with it keeps its true count.", "ngram[0] == BOS", "False"
)
step.slip(
    "Each longer n-gram adds 1, however often it occurs.", "in longer_counts)", "in Counter(longer_counts).elements())"
)
step.slip(
    "You counted the words that come after it. Kneser-Ney counts those that come before.", "longer[1:]", "longer[:-1]"
)

step = exercise(lambda rng, size: (rng.choices([1, 2, 3, 4, 7], [8, 4, 3, 2, 1], k=4 * size),))(ngram.find_discounts)
step.slip(
    "On so few counts, the formula divides by 0. Fall back on 0.5, 1 and 1.5.", "if t[1] and t[2] and t[3]", "if True"
)
step.slip(
    "A discount that is not positive would free nothing. Fall back in that case too.", "min(discounts) > 0", "True"
)
step.slip(
    "t[3] is the number of counts that are exactly 3, and t[4] of those that are exactly 4.",
    "Counter(counts)",
    "Counter(min(count, 4) for count in counts)",
)


def _counts_and_discounts(rng: random.Random, size: int) -> Arguments:
    return {(rng.randrange(2), rng.randrange(3)): rng.randint(1, 5) for _ in range(size)}, [0.5, 0.75, 1.5]


step = exercise(_counts_and_discounts)(ngram.discount_counts)
step.slip("A count of 2 takes the second discount, and a higher one the third.", "min(count, 3) - 1", "0")
step.slip(
    "A context frees the sum of its n-grams' discounts. You keep only the last.",
    "backoffs[context] +=",
    "backoffs[context] =",
)
step.slip(
    "Divide by the total of this n-gram's context, and not by that of the whole table.",
    "totals[context]",
    "sum(counts.values())",
)


def try_model(KneserNeyModel: Function, documents: list, order: int, history: list) -> Observations:
    model = KneserNeyModel(documents, order, vocab_size=4)
    yield "vocab_size", model.vocab_size
    yield "0, 1, 2, 3, EOS", [model.probability(token, history) for token in (0, 1, 2, 3, EOS)]


def _corpus_and_history(rng: random.Random, size: int) -> Arguments:
    history = [BOS, *rng.choices(range(4), [3, 3, 3, 1], k=rng.randint(0, 3))]
    return _documents(rng, size), rng.randint(1, 1 + size // 2), history


step = exercise(_corpus_and_history, trial=try_model)(ngram.KneserNeyModel)
step.slip(
    "EOS can be predicted too, so the uniform distribution is over vocab_size + 1 tokens.",
    "(self.vocab_size + 1)",
    "self.vocab_size",
)
step.slip(
    "A context that was never seen leaves all to the shorter one: its weight is 1, and not 0.",
    "get(context, 1)",
    "get(context, 0)",
)
step.slip(
    "You use the true counts at every order. All but the highest take the adjusted ones.",
    "[*adjusted, tables[-1]]",
    "tables",
)
step.slip("history[-0:] is the whole history, and not the empty context.", "len(history) - length :", "-length:")
step.slip(
    "The history may be shorter than order - 1. Each context must be used only once.",
    "min(self.order - 1, len(history))",
    "self.order - 1",
)


def try_scoring(held_out_bits: Function, texts: list) -> Observations:
    def probability(token: int, history: list) -> float:
        return 1 / (2 + len(history) + (history[:1] == [BOS]) + (token == EOS) + (history[-1:] == [token]))

    tokenizer = SimpleNamespace(encode=lambda text: [ord(character) for character in text])
    yield "result", held_out_bits(SimpleNamespace(probability=probability), tokenizer, texts)


step = exercise(lambda rng, size: (_texts(rng, size),), trial=try_scoring)(ngram.held_out_bits)
step.slip(
    "The end of each text is predicted too: score EOS after its last token.",
    "[*tokenizer.encode(text), EOS]",
    "tokenizer.encode(text)",
)
step.slip("The history of each text starts with BOS.", "history = [BOS]", "history = []")
step.slip(
    'You counted characters, not bytes: é takes two. Use len(text.encode("utf-8")).', 'text.encode("utf-8")', "text"
)
step.slip("You used the natural logarithm, which gives nats. Bits take math.log2.", "math.log2", "math.log")


def try_drawing(draw_tokens: Function, prompt: list, draws: list) -> Observations:
    after = {BOS: {0: 0.5, 1: 0.5, EOS: 0}, 0: {0: 0.2, 1: 0.6, EOS: 0.2}, 1: {0: 0.6, 1: 0.2, EOS: 0.2}}
    model = SimpleNamespace(vocab_size=2, probability=lambda token, history: after[history[-1]][token])
    yield "result", draw_tokens(model, prompt, draws)


def _prompt_and_draws(rng: random.Random, size: int) -> Arguments:
    return rng.choices([0, 1], k=rng.randint(0, 1)), rng.choices([0.1, 0.3, 0.55, 0.7, 0.9], k=size)


step = exercise(_prompt_and_draws, trial=try_drawing)(ngram.draw_tokens)
step.slip("Leave BOS out of the result: the tokenizer cannot decode it.", "history[1:]", "history")
step.slip(
    "A draw that is past every token is EOS. The text ends there, and the other draws are not used.",
    "else:\n            break",
    "else:\n            pass",
)
step.slip("Compare the draw with the running total, and not with each probability alone.", "total +=", "total =")
