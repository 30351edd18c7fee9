from itertools import cycle
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import hf_lm_course

from ..common.terminal import printable
from ..options import TokenizerOptions
from .early import WRITES_A_FOLDER
from .shared import Corpora, Flat, Json, Model, Out, Overwrite, given, print_json, print_styled, print_table

if TYPE_CHECKING:
    from ..explain.tokens import Merge

app = App(name="tokenizer", help="Train a tokenizer, show a text in tokens, or replay BPE's merges.")
Trust = Annotated[bool, Parameter(help="Run the code that comes with the tokenizer.")]
COLOURS = ("#cfe8ff", "#ffe3b3", "#d4f5d0", "#ffd6e0", "#e4d9ff")


def visible(token: str) -> str:
    return printable(token).replace(" ", "␣").replace("\n", "\\n").replace("\t", "\\t")


@app.command
def train(
    corpus: Corpora,
    /,
    *,
    out: Annotated[Out, WRITES_A_FOLDER],
    options: Annotated[TokenizerOptions | None, Flat] = None,
    overwrite: Overwrite = False,
    trust_remote_code: Trust = False,
    json: Json = False,
) -> None:
    """Learn a tokenizer from a corpus."""
    tokenizer = hf_lm_course.train_tokenizer(
        corpus, out=out, overwrite=overwrite, trust_remote_code=trust_remote_code, **given(options)
    )
    if json:
        print_json({"path": out, "vocab_size": len(tokenizer)})
    else:
        print(f"Saved {out}, with {len(tokenizer):,} tokens.")


@app.command
def show(
    model: Model,
    text: Annotated[str, Parameter(help="The text to cut into tokens.")],
    /,
    *,
    trust_remote_code: Trust = False,
    json: Json = False,
) -> None:
    """Show a text in coloured tokens."""
    from rich.text import Text

    tokens = hf_lm_course.tokenize(model, text, trust_remote_code=trust_remote_code)
    if json:
        return print_json(tokens)
    coloured = [Text(visible(token.text), f"black on {colour}") for token, colour in zip(tokens, cycle(COLOURS))]
    print_styled(Text(" ").join(coloured))
    print(f"{len(tokens)} tokens: {' '.join(str(token.id) for token in tokens)}")


@app.command
def replay(
    corpus: Corpora,
    /,
    *,
    merges: Annotated[int, Parameter(help="How many merges to show.")] = 10,
    options: Annotated[TokenizerOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Replay BPE merge by merge, with the pair counts."""
    steps = hf_lm_course.replay_merges(corpus, merges=merges, **given(options))
    if json:
        return print_json(steps)
    rows = [_merge_row(number, merge) for number, merge in enumerate(steps, 1)]
    print_table(["step", "merge", "count", "next best", "frequent words after it"], rows)


def _merge_row(number: int, merge: "Merge") -> list[object]:
    rivals = ", ".join(f"{visible(left)}+{visible(right)} {count}" for left, right, count in merge.rivals)
    words = "  ".join("·".join(map(visible, pieces)) for pieces, _ in merge.words)
    return [number, f"{visible(merge.left)}+{visible(merge.right)}", merge.count, rivals, words]
