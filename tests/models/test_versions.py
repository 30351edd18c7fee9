"""A model that is saved on one version of transformers gives the same results, as remote code, on the others."""

import json
import os
from importlib.metadata import version as installed_version

import pytest

from tests.support.helpers import FAMILIES, ROOT, TRANSLATORS, run_python

ENDS = ["5.15.0", "5.27.1"]
BETWEEN = ["5.20.2", "5.24.0"]


def probe(version, command, folder, scratch):
    """Run version_probe.py with that version of transformers, and all that it needs, in front of the installed ones."""
    libraries = scratch / f"transformers-{version}"
    if version != installed_version("transformers") and not libraries.exists():
        # numpy stays as it is, since Numba accepts only some versions.
        wanted = [f"transformers=={version}", f"numpy=={installed_version('numpy')}"]
        run_python("-m", "pip", "install", "-q", "--no-compile", "--target", libraries, *wanted)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(libraries), str(ROOT)]),
        "HF_MODULES_CACHE": str(scratch / "modules"),
    }
    result = json.loads(run_python(ROOT / "tests" / "support" / "version_probe.py", command, folder, env=environment))
    assert result["version"] == version
    return result["models"]


@pytest.mark.parametrize(
    "readers",
    [
        pytest.param(ENDS, marks=pytest.mark.slow, id="the ends"),
        pytest.param(BETWEEN, marks=pytest.mark.release, id="between"),
    ],
)
def test_every_family_gives_the_same_logits_and_text_on_each_version(readers, tmp_path):
    models = tmp_path / "models"
    expected = {}
    for version in ENDS:
        expected |= probe(version, "save", models / version, tmp_path)
    assert len(expected) == len(ENDS) * len(FAMILIES + TRANSLATORS)

    for version in readers:
        loaded = probe(version, "load", models, tmp_path)
        for name, outputs in expected.items():
            close_logits = pytest.approx(outputs["logits"], abs=1e-4)
            assert loaded[name] == outputs | {"logits": close_logits}, f"{name}, loaded on {version}"
