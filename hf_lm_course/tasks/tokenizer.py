"""`tokenizer`: train one, show a text in its tokens, replay its merges."""

from pathlib import Path
from typing import Any

from ..corpus import Source, read_corpus
from ..errors import UserError
from ..files import Location, refuse_to_overwrite, staging
from ..inference.loading import load_tokenizer
from ..options import Count, TokenizerOptions, coerce, parse
from ..tokenization.build import KINDS
from ..tokenization.explain import Merge, Token, replay, tokens_of
from ..tokenization.learn import learn_tokenizer
from ..training.recipe import reuse_tokenizer


def train_tokenizer(corpus: Source, *, out: Location | None = None, overwrite: bool = False, **options: Any) -> Any:
    """Learn a tokenizer, and save it if there is an `out`. The options are those of `TokenizerOptions`."""
    settings = parse(TokenizerOptions, options)
    if out is not None:
        refuse_to_overwrite(Path(out), overwrite)
        if Path(out, "config.json").exists():
            raise UserError(f"{out} holds a model, which would not work with another tokenizer. Choose another --out.")
    if (kind := settings.tokenizer or "bpe") in KINDS:
        tokenizer = learn_tokenizer(read_corpus(corpus, settings), kind, settings.vocab_size, settings.normalize)
    else:
        tokenizer = reuse_tokenizer(settings)
    if out is not None:
        with staging(Path(out)) as scratch:
            tokenizer.save_pretrained(scratch)
    return tokenizer


def tokenize(tokenizer: Any, text: str, *, trust_remote_code: bool = False) -> list[Token]:
    """A text's tokens, with their ids and offsets. `tokenizer` may be a folder or a Hub id."""
    is_location = isinstance(tokenizer, str | Path)
    return tokens_of(load_tokenizer(tokenizer, trust_remote_code) if is_location else tokenizer, text)


def replay_merges(corpus: Source, *, merges: int = 10, **options: Any) -> list[Merge]:
    """BPE's first merges on a corpus, with the pair counts. The options are those of `TokenizerOptions`."""
    documents = read_corpus(corpus, parse(TokenizerOptions, options))
    return replay(train_tokenizer(documents, **options), documents, coerce("merges", merges, Count))
