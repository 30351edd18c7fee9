"""A missing input, or an output that exists, is told before torch is imported."""

import inspect
import json

from cyclopts import App

from hf_lm_course.cli import COMMANDS
from hf_lm_course.cli.early import Reads, Writes
from tests.support.helpers import run_python, write

RUN_EACH = """
import json, sys
from hf_lm_course.cli import main
for arguments in json.loads(sys.argv[1]):
    try:
        main(arguments.split())
    except SystemExit as refusal:
        print(refusal)
print("torch" in sys.modules)
"""
REFUSALS = {
    "train romen.txt --out new": "romen.txt does not exist. Did you mean 'roman.txt'?",
    "train roman.txt --valid gone.txt --out new": "gone.txt does not exist",
    "train roman.txt --out full": "full already holds earlier work: notes.txt",
    "train roman.txt --out roman.txt": "roman.txt",
    "finetune model:french gone.csv --task classify --out new": "gone.csv does not exist",
    "compare roman.txt --out full": "already holds earlier work",
    "eval model:french gone.txt": "gone.txt does not exist",
    "score model:french --file gone.csv": "gone.csv does not exist",
    "score model:french Bonjour --out scores.csv": "scores.csv already holds earlier work",
    "score model:french,./gone Bonjour": "./gone is not a folder that holds a model",
    "correct model:french --file roman.txt --out roman.txt": "add --overwrite",
    "grade . --out scores.csv": "add --overwrite",
    "export model:french --format gguf --out full": "full is a folder, and this command writes a file",
    "export model:french --format stock --out scores.csv": "scores.csv is a file, and --out takes a folder",
    "generate ./gone": "./gone is not a folder that holds a model",
    "export model:french --format gguf --out scores.csv": "already holds earlier work",
}


def test_the_commonest_mistakes_are_refused_before_torch_is_imported(tmp_path):
    (tmp_path / "full").mkdir()
    for name in ("roman.txt", "scores.csv", "full/notes.txt"):
        write(tmp_path, name, "Le roi dort.")
    *messages, has_torch = run_python("-c", RUN_EACH, json.dumps(list(REFUSALS)), cwd=tmp_path).splitlines()
    assert has_torch == "False"
    for message, expected in zip(messages, REFUSALS.values(), strict=True):
        assert expected in message
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["full", "notes.txt", "roman.txt", "scores.csv"]


def test_every_path_that_a_command_takes_says_whether_it_is_read_or_written():
    functions = []
    for command in COMMANDS.values():
        functions += [each.default_command for each in command.subapps] if isinstance(command, App) else [command]
    paths = [
        (function.__name__, parameter)
        for function in functions
        for parameter in inspect.signature(function).parameters.values()
        if "pathlib" in str(parameter.annotation) and parameter.name != "plugin"
    ]
    assert len(paths) > 50
    for name, parameter in paths:
        assert any(isinstance(mark, Reads | Writes) for mark in parameter.annotation.__metadata__), name
