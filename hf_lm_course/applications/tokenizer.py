"""`tokenizer`: train one, show a text in its tokens, replay its merges."""

import os
from pathlib import Path

from transformers import PreTrainedTokenizerBase

from ..common.errors import UserError
from ..common.json_values import read_json
from ..common.locations import Location
from ..corpus import Source, read_corpus
from ..explain.tokens import Merges, Tokens, covering_tokens, replay
from ..inference.loading import load_tokenizer
from ..inference.notices import note_unknown_words
from ..options import Count, TokenizerOptions, coerce, takes_options
from ..storage.outputs import output_folder
from ..storage.ownership import NETWORK_FILES, RUN_RECORD, TOKENIZER_FILES, own_files
from ..tasks.pretraining.recipe import reuse_tokenizer
from ..tokenization.build import KINDS
from ..tokenization.folding import choose_folds
from ..tokenization.learn import learn_tokenizer


@takes_options
def train_tokenizer(
    corpus: Source,
    *,
    out: Location | None = None,
    overwrite: bool = False,
    trust_remote_code: bool = False,
    options: TokenizerOptions,
) -> PreTrainedTokenizerBase:
    """Learn a tokenizer, and save it if there is an `out`."""
    if out is None:
        return _make_tokenizer(corpus, options, trust_remote_code)
    reused = None if options.tokenizer in KINDS else options.tokenizer
    names = [*TOKENIZER_FILES, "tokenizer.py"]
    _refuse_a_models_folder(Path(out))
    with output_folder(out, inputs=[corpus, reused], overwrite=overwrite, names=names) as scratch:
        tokenizer = _make_tokenizer(corpus, options, trust_remote_code)
        tokenizer.save_pretrained(scratch)
    return tokenizer


def _refuse_a_models_folder(folder: Path) -> None:
    if "model_type" in read_json(folder / "config.json") or own_files(folder) & {*NETWORK_FILES, RUN_RECORD}:
        raise UserError(
            "{folder} holds a model, which would not work with another tokenizer. Choose another --out.", folder=folder
        )


def _make_tokenizer(
    corpus: Source, options: TokenizerOptions, trust_remote_code: bool = False
) -> PreTrainedTokenizerBase:
    kind = options.tokenizer or "bpe"
    if kind not in KINDS:
        return reuse_tokenizer(options, trust_remote_code)
    documents = read_corpus(corpus, options)
    return learn_tokenizer(documents, kind, options.vocab_size, choose_folds(documents, kind, options.normalize))


def tokenize(tokenizer: PreTrainedTokenizerBase | Location, text: str, *, trust_remote_code: bool = False) -> Tokens:
    """A text's tokens, with their ids and the text that each covers. `tokenizer` may be a folder or a Hub id."""
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = load_tokenizer(tokenizer, trust_remote_code)
    note_unknown_words(tokenizer, [text])
    return covering_tokens(tokenizer, text)


@takes_options
def replay_merges(corpus: Source, *, merges: int = 10, options: TokenizerOptions) -> Merges:
    """BPE's first merges on a corpus, with the pair counts."""
    count = coerce("merges", merges, Count)
    documents = read_corpus(corpus, options)
    return replay(_make_tokenizer(documents, options), documents, count)
