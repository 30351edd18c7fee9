"""Timing whole processes, one at a time, with the peer and the product taking turns. It is written for Linux."""

import argparse
import json
import lzma
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
# A new process's peak memory starts at its parent's size. So a tiny parent starts each command, and reports its peak.
LAUNCHER = """
import os, sys
report, *command = sys.argv[1:]
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
with open(report, "w") as file:
    file.write(str(usage.ru_maxrss * 1024))
sys.exit(status != 0)
"""


def make_parser(description: str | None, repeats: int = 3) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the corpora")
    parser.add_argument("--repeats", type=int, default=repeats)
    return parser


@dataclass
class Measured:
    seconds: float
    peak_bytes: int
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def measure(*command: object, stdin: Path | None = None, cache: Path | None = None) -> Measured:
    """Unless it is given one, each command starts with an empty cache, so reading and tokenizing are paid for."""
    words = [str(word) for word in command]
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.NamedTemporaryFile("r", encoding="utf-8") as peak,
        tempfile.TemporaryFile("w+", encoding="utf-8") as output,
        tempfile.TemporaryFile("w+", encoding="utf-8") as errors,
        open(stdin or os.devnull, "rb") as source,
    ):
        env = os.environ | {"HF_LM_COURSE_CACHE": str(cache or empty)}
        began = time.perf_counter()
        launched = [sys.executable, "-S", "-c", LAUNCHER, peak.name, *words]
        process = subprocess.run(launched, stdin=source, stdout=output, stderr=errors, env=env)
        seconds = time.perf_counter() - began
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{errors.read()[-2000:]}")
        output.seek(0)
        return Measured(seconds, int(peak.read()), output.read())


def hf_lm(*arguments: object, cache: Path | None = None, **settings: object) -> Measured:
    changes = [f"--set={key}={value}" for key, value in settings.items()]
    return measure(sys.executable, "-m", "hf_lm_course", *arguments, *changes, "--json", cache=cache)


def unpacked(path: Path, folder: Path) -> Path:
    """A plain copy, as the peers read no xz."""
    copy = folder / f"{path.parent.name}-{path.stem}"
    copy.write_bytes(lzma.decompress(path.read_bytes()))
    return copy


def spread(values: Sequence[float], form: str = ".3g") -> str:
    """The median, and the range if there are several."""
    extent = f"{min(values):{form}} to {max(values):{form}}" if len(values) > 1 else "one run"
    return f"{statistics.median(values):{form}} ({extent})"


def report(name: str, peer: Sequence[float], ours: Sequence[float], unit: str = "s") -> None:
    """The ratio is how many times better we are: less for seconds and bytes, more for a rate."""
    is_rate = "/" in unit
    ratios = [mine / theirs if is_rate else theirs / mine for theirs, mine in zip(peer, ours, strict=True)]
    figures = f"peer {spread(peer, ',.1f')} {unit}, ours {spread(ours, ',.1f')} {unit}"
    print(f"{name}: {figures}, ratio {spread(ratios)}", flush=True)
