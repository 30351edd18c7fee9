"""What the package says that it needs: against its imports, Colab's versions and a Space's."""

import ast
import inspect
import runpy
import sys
import tomllib
from types import SimpleNamespace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import hf_lm_course
from hf_lm_course.demo import space_files
from hf_lm_course.models import versions
from tests.support.helpers import ROOT, matching, write

DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
RANGES = {canonicalize_name(each.name): each.specifier for each in map(Requirement, DEPENDENCIES)}


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module


def test_the_dependencies_are_exactly_what_is_imported():
    imported = set()
    for file in matching(ROOT / "hf_lm_course", "**/*.py"):
        imported |= {module.partition(".")[0] for module in imported_modules(file)}
    imported.remove("IPython")  # only under a notebook, which is itself IPython
    imported.add("ipykernel")  # which `grade` runs as a program
    distributions = {"pypandoc": "pypandoc-binary", "yaml": "pyyaml"}  # where they are not named as their modules
    imported = {distributions.get(name, name) for name in imported}
    libraries = imported - sys.stdlib_module_names - {"hf_lm_course"}
    assert {canonicalize_name(name) for name in libraries} == set(RANGES)


def test_colabs_versions_are_all_accepted_but_a_peft_that_fails_beside_its_torchao():
    lines = (ROOT / ".ci" / "colab.txt").read_text(encoding="utf-8").splitlines()
    colab = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert colab.pop("peft") not in RANGES["peft"]
    for name, version in colab.items():
        if canonicalize_name(name) in RANGES:
            assert version in RANGES[canonicalize_name(name)], name


def test_saved_models_ask_for_the_same_transformers_as_the_package():
    assert versions.SUPPORTED in DEPENDENCIES


def test_a_space_needs_what_the_package_needs_within_the_builders_limits():
    assert space_files.REQUIREMENTS.splitlines() == DEPENDENCIES
    assert "2.12.5" in RANGES["pydantic"]  # the most that gradio[mcp] allows
    assert "2.13.0" in RANGES["torch"]  # the most that ZeroGPU allows


def test_the_spaces_folder_is_what_the_command_writes():
    written = {"app.py": space_files.APP, "README.md": space_files.README, "requirements.txt": space_files.REQUIREMENTS}
    for name, content in written.items():
        assert (ROOT / "spaces" / name).read_text(encoding="utf-8") == content


def test_on_zero_gpu_the_app_declares_a_gpu_function_and_stays_on_the_cpu(tmp_path, monkeypatch):
    gpu_functions = []
    launched_with = {}
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=gpu_functions.append))
    monkeypatch.setitem(vars(hf_lm_course), "launch_demo", launched_with.update)
    monkeypatch.setattr("hf_lm_course.machine.process.take_over_process", lambda: None)
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "space.json", '{"models": ["models/a"]}')

    runpy.run_path(str(write(tmp_path, "app.py", space_files.APP)))
    assert len(gpu_functions) == 1
    assert launched_with == {"models": ["models/a"], "device": "cpu", "no_downloads": True}


def test_editors_and_help_show_every_option_as_the_function_takes_it():
    stub = ast.parse(runpy.run_path(str(ROOT / "tools" / "write_stub.py"))["stub"]())
    functions = {node.name: node for node in stub.body if isinstance(node, ast.FunctionDef)}
    imported = {alias.asname for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert set(hf_lm_course.__all__) <= {*functions, *imported}
    assert "save_every" in [argument.arg for argument in functions["train"].args.kwonlyargs]
    for name, node in functions.items():
        function = getattr(hf_lm_course, name)
        arguments = [argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)]
        assert arguments == list(inspect.signature(function).parameters)
        assert ast.get_docstring(node, clean=False) == function.__doc__
