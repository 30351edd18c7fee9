"""The cell with which a notebook installs this package, and the wheel that it takes by default."""

import base64
import hashlib
import importlib.metadata
import re
import zipfile
from pathlib import Path

from .. import __version__
from ..common.errors import UserError
from ..language import say

PACKAGE = Path(__file__).parents[1]
WHEEL = f"{PACKAGE.name}-{__version__}-py3-none-any.whl"
WHEEL_TAGS = "Wheel-Version: 1.0\nGenerator: hf_lm_course\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
AN_ADDRESS_OR_A_PATH = re.compile(r"(?!-).*([/\\].*|\.(whl|zip|tar\.gz))")  # pip would look a bare name up on PyPI
CELL = """\
# {purpose}
import importlib.util
import os
import subprocess
import sys
import warnings

warnings.filterwarnings("ignore", "IProgress not found")  # {needless}

if importlib.util.find_spec("hf_lm_course") is None:
    source = {source!r}
    if "google.colab" in sys.modules and os.path.basename(source) == source and not os.path.exists(source):
        from google.colab import files

        print({request!r}, source)
        files.upload()
    pip = subprocess.run([sys.executable, "-m", "pip", "install", "-q", source], capture_output=True, text=True)
    if pip.returncode:
        raise RuntimeError(pip.stderr)
    importlib.invalidate_caches()"""


def installer(source: str) -> str:
    if not AN_ADDRESS_OR_A_PATH.fullmatch(source):
        raise UserError(
            "--install-from takes the address or the path of this package, and {source!r} is neither. A bare "
            "name would install a stranger's package from PyPI.",
            source=source,
        )
    return CELL.format(
        purpose=say("Installs the course's package, unless it is there already."),
        needless=say("the course needs no widgets"),
        request=say("Upload this file, which came with the notebooks:"),
        source=source,
    )


def write_wheel(path: Path) -> None:
    """The package as it is installed here. That takes no checkout, no build tool and no network."""
    info = f"{PACKAGE.name}-{__version__}.dist-info"
    files = {f"{info}/{name}": text.encode() for name, text in _metadata().items()}
    for file in sorted(PACKAGE.rglob("[!.]*")):
        if file.is_file() and file.parent.name != "__pycache__":
            files[file.relative_to(PACKAGE.parent).as_posix()] = file.read_bytes()
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # it has no date, so that the same package gives the same file
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _metadata() -> dict[str, str]:
    for installed in importlib.metadata.distributions(name=PACKAGE.name):
        if installed.read_text("METADATA"):  # a checkout's .egg-info has none
            names = ["METADATA", "entry_points.txt", "licenses/LICENSE"]
            return {name: installed.read_text(name) or "" for name in names} | {"WHEEL": WHEEL_TAGS}
    raise UserError("pip did not install this copy of the package, so no wheel can be made of it. Give --install-from.")


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
