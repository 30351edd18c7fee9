"""Record what a release promises: python tests/record_release.py interface RELEASE | format

`interface` lists the public names of a release, all of which later ones must keep. `format` saves the fixtures of the
current format version. Neither touches what is already recorded.
"""

import inspect
import json
import shutil
import sys
from pathlib import Path

import torch

import hf_lm_course
from hf_lm_course.cli import app
from hf_lm_course.common import options
from hf_lm_course.models.base import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
CORPUS = ["Le renard mange la poule.", "La vache mange l'herbe.", "Le roi aime la reine."] * 3
PROBE = "La poule mange l’œuf [MASK]."
_TRANSFORMER = {
    "hidden_size": 4,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 32,
    "dropout": 0.1,
}
# Between them, the five families and the four tokenizers. All that a run depends on is spelt out.
RUNS = {
    "ngram": {"tokenizer": "bpe", "vocab_size": 290, "normalize": True, "set": {"order": 3}},
    "word2vec": {"tokenizer": "whitespace", "set": {"hidden_size": 4, "min_count": 1, "subsample": 0, "threads": 1}},
    "rnn": {"tokenizer": "char", "set": {"hidden_size": 4}},
    "causal": {"tokenizer": "word", "set": _TRANSFORMER},
    "masked": {"tokenizer": "word", "set": _TRANSFORMER | {"norm_type": "batch", "position_encoding": "learned"}},
}


def run(family, folder, **more):
    return hf_lm_course.train(CORPUS, out=folder, model=family, preset="tiny", **{"steps": 4} | RUNS[family] | more)


def outputs(folder):
    loaded = hf_lm_course.load(folder, device="cpu")
    ids = loaded.tokenizer(PROBE).input_ids
    return {
        "ids": ids,
        "text": loaded.tokenizer.decode(ids),
        "logits": loaded.model(torch.tensor([ids])).logits[0, -2, -12:].tolist(),
    }


def interface():
    """One line for each argument, option, result field, method and flag."""
    lines = set()

    def describe(name, function):
        signature = inspect.signature(function)
        if hasattr(function, "__wrapped__"):  # it takes the fields of an options class
            lines.add(f"{name}(options)")
        for place, parameter in enumerate(signature.parameters.values()):
            where = "" if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD) else f" at {place}"
            lines.add(f"{name}({parameter.name}{where}{'' if parameter.default is parameter.empty else ', optional'})")
        result = signature.return_annotation
        while getattr(result, "__args__", None):  # such as a list of results, or else a table
            result = result.__args__[0]
        if inspect.isclass(result) and issubclass(result, list):  # a list that draws itself promises its items too
            [result] = result.__orig_bases__[0].__args__
        if getattr(result, "__module__", "").startswith("hf_lm_course"):
            members(result)

    def members(cls):
        for kind in getattr(cls, "__mro__", ()):  # a result may have given way to a subclass of itself
            lines.update(f"{kind.__name__}.{field}" for field in getattr(kind, "__dataclass_fields__", ()))
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            if name[0] != "_" and name != "prompt" and f"{cls.__name__}.{name}" not in lines:
                lines.add(f"{cls.__name__}.{name}")
                describe(f"{cls.__name__}.{name}", method)

    def flags(path, command):
        if command.default_command:
            lines.update(
                f"{path} {name}"
                for argument in command.assemble_argument_collection()
                for name in argument.names
                if name != "*"
            )
        for name in command:
            if not name.startswith("-"):
                flags(f"{path} {name}", command[name])

    for name in hf_lm_course.__all__:
        lines.add(name)
        if name != "UserError":
            describe(name, getattr(hf_lm_course, name))
    for name, cls in vars(options).items():
        if name.endswith("Options") and inspect.isclass(cls):
            members(cls)
    flags("hf-lm", app)
    return sorted(lines)


if __name__ == "__main__" and sys.argv[1] == "interface":
    with (FIXTURES / f"interface-{sys.argv[2]}.txt").open("x") as file:
        file.write("\n".join(interface()) + "\n")
elif __name__ == "__main__":
    (root := FIXTURES / f"format-{FORMAT_VERSION}").mkdir()
    for family in RUNS:
        run(family, root / family)
        # The copied code is left out: the fixtures are to be read by the package's own.
        for file in (root / family).iterdir():
            if file.suffix in (".py", ".png", ".md") or file.name == ".lock":
                file.unlink()
        (root / family / "expected.json").write_text(json.dumps(outputs(root / family)))
    for family in ("ngram", "word2vec", "rnn", "masked"):
        shutil.rmtree(root / family / "checkpoint", ignore_errors=True)
        for name in ("run.json", "metrics.jsonl"):
            (root / family / name).unlink(missing_ok=True)
    resumed = shutil.copytree(root / "causal", root / "scratch")
    run("causal", resumed, steps=8, resume=True)
    (root / "causal" / "expected-after-resuming.json").write_text(json.dumps(outputs(resumed)))
    shutil.rmtree(resumed)
