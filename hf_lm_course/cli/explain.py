from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import hf_lm_course

from ..common.errors import UserError
from ..common.terminal import printable
from ..options import DecodingOptions, LoadOptions
from ..storage.outputs import output_file
from ..storage.writing import write_text
from .early import WRITES_A_FILE
from .shared import Flat, Json, Model, Overwrite, given, print_facts, print_json, print_shaded, print_table

if TYPE_CHECKING:
    from ..explain.decoding import BeamNode

app = App(name="explain", help="Look inside a model and its decoding.")
Loading = Annotated[LoadOptions | None, Flat]
Prompt = Annotated[str, Parameter(help="The start of a text.")]


def _show(records: Sequence[object], json: bool) -> None:
    """A table with a column for each field of the records."""
    if json:
        print_json(records)
    else:
        print_table(list(vars(records[0])), [list(vars(record).values()) for record in records])


def _print_tree(nodes: Sequence["BeamNode"]) -> None:
    """Each branch under its parent."""
    children: defaultdict[int | None, list[int]] = defaultdict(list)
    for place, node in enumerate(nodes):
        children[node.parent].append(place)
    stack = children[None][::-1]
    while stack:
        place = stack.pop()
        node = nodes[place]
        indent = "    " * (node.step - 1)
        star = "*" if node.chosen else " "
        print(f"{indent}{star} {node.token!r} {node.log_prob:.2f} {node.fate}")
        stack.extend(reversed(children[place]))


@app.command(name="next")
def next_tokens(
    model: Model,
    prompt: Prompt = "",
    /,
    *,
    count: int = 10,
    options: Annotated[DecodingOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """The next-token distribution, before and after temperature, top-k, top-p, min-p and a sampler."""
    _show(hf_lm_course.next_tokens(model, prompt, count=count, **given(options)), json)


@app.command
def beams(
    model: Model,
    prompt: Prompt = "",
    /,
    *,
    beams: int = 3,
    max_new_tokens: int = 4,
    options: Loading = None,
    json: Json = False,
) -> None:
    """The beam tree, with its pruned branches. A star marks the path returned."""
    tree = hf_lm_course.beam_tree(model, prompt, beams=beams, max_new_tokens=max_new_tokens, **given(options))
    if json:
        print_json(tree)
    else:
        _print_tree(tree.nodes)


@app.command
def search(
    model: Model, prompt: Prompt = "", /, *, max_new_tokens: int = 3, options: Loading = None, json: Json = False
) -> None:
    """The likeliest continuation of all, beside the greedy one."""
    found = hf_lm_course.exhaustive_search(model, prompt, max_new_tokens=max_new_tokens, **given(options))
    if json:
        print_json(found)
    else:
        print_facts(vars(found))


@app.command
def attention(
    model: Model,
    text: str,
    /,
    *,
    target: Annotated[str | None, Parameter(help="For an encoder-decoder; by default its own translation.")] = None,
    layer: int | None = None,
    head: int | None = None,
    out: Annotated[Path | None, WRITES_A_FILE, Parameter(help="Draw it in this .svg file.")] = None,
    overwrite: Overwrite = False,
    options: Loading = None,
    json: Json = False,
) -> None:
    """What each token looks at; for an encoder-decoder, the alignment. Layers and heads count from 1.

    By default it shows the first head, or for an alignment the mean of the last layer. --json holds them all.
    """
    from ..drawing.heat import heat_map_svg

    if out and out.suffix.lower() != ".svg":
        raise UserError("The picture is written as .svg, which {out} is not.", out=out)
    found = hf_lm_course.attention(model, text, target=target, **given(options))
    weights = found.select(layer, head)
    if out:
        with output_file(out, inputs=[model], overwrite=overwrite) as scratch:
            write_text(scratch, heat_map_svg(weights, "attention weight", found.tokens, found.looked_at, largest=1))
    if json:
        print_json(found)
    elif out:
        print(f"Wrote {out}.")
    else:
        print_shaded(found.looked_at, zip(found.tokens, weights, strict=True))


def _head(flag: str) -> tuple[int, int]:
    layer, _, head = flag.partition(":")
    if not (layer.isdecimal() and head.isdecimal()):
        raise UserError("--heads-off takes LAYER:HEAD, such as 2:1, not {flag!r}.", flag=flag)
    return int(layer), int(head)


@app.command
def trace(
    model: Model,
    text: Prompt,
    /,
    *,
    heads_off: Annotated[tuple[str, ...], Parameter(help="LAYER:HEAD, from 1. It may be repeated.")] = (),
    count: int = 5,
    options: Loading = None,
    json: Json = False,
) -> None:
    """What each layer of a causal Transformer would predict (the logit lens), perhaps with some heads switched off."""
    found = hf_lm_course.trace(model, text, heads_off=list(map(_head, heads_off)), count=count, **given(options))
    if json:
        print_json(found)
        return
    final = repr(found.prediction[0].token)
    columns = ["layer", "likeliest token", "probability", f"P({final})", f"rank of {final}"]
    print_table(columns, [list(row.values()) for row in found.records()])
    print()
    _show(found.shifts or found.prediction, json=False)


@app.command
def positions(
    source: Annotated[str, Parameter(help="A model, or an encoding such as sinusoidal or rope.")],
    /,
    *,
    length: int = 8,
    width: int = 8,
    options: Loading = None,
    json: Json = False,
) -> None:
    """What each position adds to a token; for rope the cosine of its turn, and for alibi each head's bias."""
    table = hf_lm_course.position_table(source, length=length, width=width, **given(options))
    if json:
        print_json(table)
        return
    channels = range(min(width, len(table.rows[0])))
    rows = [[position, *row[:width]] for position, row in enumerate(table.rows)]
    print_table(["position", *map(str, channels)], rows)


@app.command
def influence(model: Model, prompt: Prompt, /, *, options: Loading = None, json: Json = False) -> None:
    """How much each token of the prompt sways the prediction."""
    found = hf_lm_course.influence(model, prompt, **given(options))
    if json:
        print_json(found)
        return
    print(f"The likeliest next token is {found.prediction!r}, at {found.probability:.1%}.\n")
    print_table(["without", "nats lost"], found.sways)


@app.command
def fill(model: Model, text: str, /, *, count: int = 5, options: Loading = None, json: Json = False) -> None:
    """Guesses for the [MASK] in a text, by a masked model, a causal one, or through T5's sentinels."""
    found = hf_lm_course.fill_mask(model, text, count=count, **given(options))
    if json:
        print_json(found)
    else:
        print_table(["token", "probability"], found)


@app.command
def masked(
    model: Model,
    prompt: Prompt = "",
    /,
    *,
    length: int = 12,
    seed: int | None = None,
    options: Loading = None,
    json: Json = False,
) -> None:
    """Sample text from a masked model, to see why that is a poor way to write."""
    drafts = hf_lm_course.sample_masked(model, prompt, length=length, seed=seed, **given(options))
    if json:
        print_json(drafts)
    else:
        print(printable("\n".join(drafts)))


@app.command
def bias(
    model: Model,
    first: Prompt,
    second: Prompt,
    completions: list[str] | None = None,
    /,
    *,
    options: Loading = None,
    json: Json = False,
) -> None:
    """How two prompts favour each completion; by default, the likeliest next words."""
    _show(hf_lm_course.probe_bias(model, first, second, completions or (), **given(options)), json)
