"""Timing whole processes, one at a time, with the peer and the product taking turns."""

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


def parser(description: str | None, repeats: int = 3) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data", help="the corpora")
    found.add_argument("--repeats", type=int, default=repeats)
    return found


@dataclass
class Measured:
    seconds: float
    peak_bytes: int
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def measure(*command: Any, stdin: Path | None = None, cache: Path | None = None) -> Measured:
    """Unless it is given one, each command starts with an empty cache, so reading and tokenizing are paid for."""
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.TemporaryFile("w+") as out,
        tempfile.TemporaryFile("w+") as errors,
    ):
        with open(stdin or os.devnull) as source:
            began, env = time.perf_counter(), os.environ | {"HF_LM_COURSE_CACHE": str(cache or empty)}
            process = subprocess.Popen(list(map(str, command)), stdin=source, stdout=out, stderr=errors, env=env)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - began, status
        out.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()[-2000:]}")
        return Measured(seconds, usage.ru_maxrss * 1024, out.read())


def hf_lm(*arguments: Any, cache: Path | None = None, **settings: Any) -> Measured:
    changes = [f"--set={key}={value}" for key, value in settings.items()]
    return measure(sys.executable, "-m", "hf_lm_course", *arguments, *changes, "--json", cache=cache)


def unpacked(path: Path, folder: Path) -> Path:
    """A plain copy, as the peers read no xz."""
    copy = folder / f"{path.parent.name}-{path.stem}"
    copy.write_bytes(lzma.decompress(path.read_bytes()))
    return copy


def spread(values: Sequence[float], form: str = ".3g") -> str:
    """The median, and the range if there are several."""
    extent = f" ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else " (one run)"
    return f"{statistics.median(values):{form}}{extent}"


def report(name: str, peer: Sequence[float], ours: Sequence[float], unit: str = "s") -> None:
    """The ratio is how many times better we are: less for seconds and bytes, more for a rate."""
    ratios = [mine / theirs if "/" in unit else theirs / mine for theirs, mine in zip(peer, ours, strict=True)]
    print(
        f"{name}: peer {spread(peer, ',.1f')} {unit}, ours {spread(ours, ',.1f')} {unit}, ratio {spread(ratios)}",
        flush=True,
    )
