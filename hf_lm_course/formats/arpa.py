"""ARPA, the n-gram format of KenLM, SRILM and the CMU toolkit, to and from the tree of models/ngram.py.

In that tree an n-gram is a node, whose key is (parent + 1) * vocab_size + its last token.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Indices
from ..common.errors import UserError
from ..common.notes import warn
from ..inference.language_model import LanguageModel
from ..models.ngram import NgramConfig, NgramForCausalLM
from ..storage.writing import writing
from ..tokenization.build import SPECIAL_TOKENS, assemble, wrap
from ..tokenization.ids import boundaries, unknown_id
from .arpa_parsing import DATA, END, LN10, MARKERS, ArpaParser, Section
from .escaping import escaped

NEVER = -99.0  # the customary log10 of zero
NO_UNK = -100.0  # what KenLM gives an unknown word if the file does not say
LINES_AT_ONCE = 100_000


@dataclass
class Tree:
    """One entry for each node, order after order. The nodes of the highest order have no back-off weight."""

    keys: Indices
    log_probs: Floats
    backoffs: Floats
    sizes: list[int]  # how many nodes each order has


def _refuse_repeats(path: Path, section: Section, places: Indices) -> None:
    times_listed = np.bincount(places, minlength=1)[places]
    repeated = np.flatnonzero(times_listed > 1)
    if len(repeated):
        raise UserError(
            "{path}, line {lines}: this {order}-gram is listed twice.",
            path=path,
            lines=section.lines[repeated[-1]],
            order=section.order,
        )


def _build_tree(path: Path, sections: list[Section], vocab_size: int) -> Tree:
    """Build the tree one depth at a time: every n-gram of the file moves down by one of its words."""
    ngrams = [np.array(section.ids, np.int32).reshape(-1, section.order) for section in sections]
    # For the n-grams of each order, the node of the words that were followed so far. The root is -1.
    parents = [np.full(len(rows), -1, np.int64) for rows in ngrams]
    keys: list[Indices] = []
    log_probs: list[Floats] = []
    backoffs: list[Floats] = []
    for depth, section in enumerate(sections):
        # A pruned file may hold `a b c` without `a b`. So the longer n-grams ask for nodes too, and those that
        # are only contexts get NaN for a probability.
        wanted = [
            (parent + 1) * vocab_size + rows[:, depth]
            for parent, rows in zip(parents[depth:], ngrams[depth:], strict=True)
        ]
        if depth == 0:
            level = np.arange(vocab_size)
            unlisted = NO_UNK * LN10
        else:
            level = np.unique(np.concatenate(wanted))
            unlisted = np.nan
        places = [np.searchsorted(level, wanted_keys) for wanted_keys in wanted]
        first_node = sum(map(len, keys))
        parents[depth:] = [first_node + place for place in places]

        listed = places[0]  # the n-grams that end at this depth
        _refuse_repeats(path, section, listed)
        keys.append(level)
        log_probs.append(np.full(len(level), unlisted, np.float32))
        log_probs[depth][listed] = section.log_probs
        backoffs.append(np.zeros(len(level), np.float32))
        backoffs[depth][listed] = section.backoffs

    sizes = [len(level) for level in keys]
    contexts = sum(sizes[:-1])
    return Tree(np.concatenate(keys), np.concatenate(log_probs), np.concatenate(backoffs)[:contexts], sizes)


def read_arpa(path: Path, encoding: str | None = None) -> LanguageModel:
    parser = ArpaParser(path)
    parser.parse(encoding)
    tokenizer = wrap(assemble("whitespace", parser.words), "whitespace")
    if tokenizer.eos_token_id not in parser.sections[0].ids:
        warn(
            "{path} has no 1-gram </s>, so the end of a text gets a log10 probability of {no_unk}.",
            path=path,
            no_unk=NO_UNK,
        )
    vocab_size = len(SPECIAL_TOKENS) + len(parser.words)
    tree = _build_tree(path, parser.sections, vocab_size)
    tree.log_probs[tokenizer.bos_token_id] = NEVER * LN10  # lmplz writes 0 here, meaning that it is given
    config = NgramConfig(
        vocab_size=vocab_size,
        order=len(tree.sizes),
        smoothing=None,
        ngram_counts=tree.sizes,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    model = NgramForCausalLM.from_arrays(
        config, keys=tree.keys, log_probs=tree.log_probs, backoffs=tree.backoffs, counts=np.zeros(0, np.int32)
    )
    return LanguageModel(model, tokenizer, str(path))


def _markers(loaded: LanguageModel) -> dict[int, str]:
    """The special tokens for which ARPA has a name."""
    bos, eos = boundaries(loaded.tokenizer)
    if bos == eos:
        raise UserError(
            "ARPA needs <s> and </s> apart, and the tokenizer of {model} has one token for both.", model=loaded.name
        )
    markers = {bos: "<s>", eos: "</s>"}
    unknown = unknown_id(loaded.tokenizer)
    if unknown is not None:
        markers[unknown] = "<unk>"
    return markers


def _listed_nodes(tree: Tree, left_out: list[int]) -> list[Indices]:
    """For each order, the nodes that get a line: those that have a probability, less the 1-grams `left_out`."""
    listed = ~np.isnan(tree.log_probs)
    listed[left_out] = False
    levels = []
    start = 0
    for size in tree.sizes:
        levels.append(start + np.flatnonzero(listed[start : start + size]))
        start += size
    return levels


def _base_ten(logs: Floats) -> list[float]:
    return np.nan_to_num(logs.astype(float) / LN10, neginf=NEVER).tolist()


def _lines(tree: Tree, words: NDArray[np.object_], nodes: Indices, order: int) -> Iterator[str]:
    # Climbing from a node to the root meets its words from last to first.
    columns: list[NDArray[np.object_]] = []
    ancestors = nodes
    for _ in range(order):
        keys = tree.keys[ancestors]
        columns.insert(0, words[keys % len(words)])
        ancestors = keys // len(words) - 1
    log_probs = _base_ten(tree.log_probs[nodes])
    backoffs = _base_ten(tree.backoffs[nodes]) if order < len(tree.sizes) else [0.0] * len(nodes)
    for log_prob, backoff, *ngram in zip(log_probs, backoffs, *columns, strict=True):
        line = f"{min(log_prob, 0):.7g}\t{' '.join(ngram)}"  # rounding may have left a certainty just above 0
        if backoff:
            line += f"\t{backoff:.7g}"
        yield line + "\n"


def write_arpa(loaded: LanguageModel, path: Path) -> None:
    """The file is compressed if its name asks for it."""
    model = loaded.model
    if not isinstance(model, NgramForCausalLM):
        raise UserError("Only an n-gram model can be written as ARPA, and {model} is not one.", model=loaded.name)
    markers = _markers(loaded)
    tokens = loaded.tokenizer.convert_ids_to_tokens(list(range(model.config.vocab_size)))
    words = np.array(escaped(tokens, reserved=MARKERS), object)
    for token, marker in markers.items():
        words[token] = marker
    tree = Tree(
        keys=model.keys.cpu().numpy(),
        log_probs=model.log_probs.cpu().numpy(),
        backoffs=model.backoffs.cpu().numpy(),
        sizes=model.config.ngram_counts or [],
    )
    levels = _listed_nodes(tree, left_out=[token for token in loaded.tokenizer.all_special_ids if token not in markers])

    with writing(path) as file:
        file.write(f"{DATA}\n".encode())
        for order, nodes in enumerate(levels, 1):
            file.write(f"ngram {order}={len(nodes)}\n".encode())
        for order, nodes in enumerate(levels, 1):
            file.write(f"\n\\{order}-grams:\n".encode())
            for start in range(0, len(nodes), LINES_AT_ONCE):
                lines = _lines(tree, words, nodes[start : start + LINES_AT_ONCE], order)
                file.write("".join(lines).encode())
        file.write(f"\n{END}\n".encode())
