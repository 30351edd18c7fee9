"""`push`, `demo` and `space`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..options import DemoOptions
from .early import READS_A_MODEL, READS_TEXT, WRITES_A_FOLDER
from .shared import Flat, Json, Out, Overwrite, Private, Public, given, print_json

Models = Annotated[
    list[str] | None, READS_A_MODEL, Parameter(help="Folders or Hub ids, to offer beside the starter models.")
]
Words = Annotated[
    list[Path] | None, READS_TEXT, Parameter(help="The corpus from which correction takes its words, if not --corpus.")
]
Trust = Annotated[bool, Parameter(help="Run the code that comes with a model, such as a part that you wrote.")]


def push(
    model: Annotated[Path, READS_A_MODEL, Parameter(help="A model's folder.")],
    repo: Annotated[str, Parameter(help="The repository, as owner/name.")],
    /,
    *,
    public: Public = False,
    private: Private = False,
    overwrite: Annotated[bool, Parameter(help="Replace a model and a card that hf_lm_course did not write.")] = False,
    trust_remote_code: Trust = False,
    json: Json = False,
) -> None:
    """Publish a model on the Hugging Face Hub."""
    result = hf_lm_course.push(
        model, repo, public=public, private=private, overwrite=overwrite, trust_remote_code=trust_remote_code
    )
    if json:
        print_json(result)
    else:
        print(f"Published at {result.url}")


def demo(
    models: Models = None,
    /,
    *,
    corpus: Annotated[
        list[Path] | None, READS_TEXT, Parameter(help="Train more starter models on this text, once.")
    ] = None,
    words: Words = None,
    port: Annotated[int | None, Parameter(help="By default 7860, or the next that is free.")] = None,
    options: Annotated[DemoOptions | None, Flat] = None,
) -> None:
    """Show the whole lecture in a browser, on your own models."""
    hf_lm_course.launch_demo(models or (), corpus=corpus, words=words, port=port, **given(options))


def space(
    models: Models = None,
    /,
    *,
    out: Annotated[Out, WRITES_A_FOLDER],
    corpus: Annotated[
        str | None,
        READS_TEXT,
        Parameter(help="A corpus: name or a Hub dataset, on which to train more starter models."),
    ] = None,
    pretrained: Annotated[
        bool, Parameter(help="Offer SmolLM2, T5 and a multilingual BERT, from the Hub.", negative="--no-pretrained")
    ] = True,
    no_starters: Annotated[bool, Parameter(help="Leave out model:french and the starter models.")] = False,
    words: Words = None,
    push: Annotated[str | None, Parameter(help="Publish it as this Space: owner/name.")] = None,
    public: Public = False,
    private: Private = False,
    zero_gpu: Annotated[bool, Parameter(help="Create the Space on ZeroGPU, which a free account needs.")] = False,
    trust_remote_code: Trust = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Assemble the demo as a Hugging Face Space, and publish it."""
    result = hf_lm_course.make_space(
        models or (),
        out=out,
        corpus=corpus,
        pretrained=pretrained,
        no_starters=no_starters,
        words=words,
        push=push,
        public=public,
        private=private,
        zero_gpu=zero_gpu,
        trust_remote_code=trust_remote_code,
        overwrite=overwrite,
    )
    if json:
        print_json(result)
    elif result.url:
        print(f"Published at {result.url}")
    else:
        print(f"Wrote {result.path}.")
