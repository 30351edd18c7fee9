"""Prove a GPU within 8 minutes: the CUDA tests, and short forms of the GPU benchmarks. It writes one report.

It needs no network. Where the corpora are missing, Python's own source code stands in for them.
"""

import argparse
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil
import torch
from common import ROOT

SECONDS_IN_ALL = 460
LIBRARIES = ["torch", "transformers", "tokenizers", "accelerate", "numpy"]


class Part(NamedTuple):
    title: str
    arguments: list[object]  # Python's
    seconds: int  # kept for it, however long the parts before it would take


def parts_for(device: str, data: Path) -> list[Part]:
    shared = ["--device", device, "--data", data, "--repeats", 1]
    on_gpu = device == "cuda"
    peer_steps, our_steps = (1000, 200) if on_gpu else (20, 20)
    return [
        Part(
            "Tests",
            [
                "-m",
                "pytest",
                "tests/training/test_cuda.py",
                "-q",
                "--tb=short",
                "--disable-warnings",
                "-p",
                "no:cacheprovider",
            ],
            140,
        ),
        Part("Training throughput", ["benchmarks/throughput.py", *shared, "--steps", 25 if on_gpu else 8], 150),
        Part(
            "Tiny Shakespeare, shortened",
            ["benchmarks/shakespeare.py", *shared, "--peer-steps", peer_steps, "--our-steps", our_steps],
            90,
        ),
        Part("Decoding", ["benchmarks/decoding.py", *shared], 25),
    ]


def write_stand_in(folder: Path) -> Path:
    """The standard library's source, laid out as the corpora that the benchmarks read."""
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = "".join(source.read_bytes().decode("ascii", "ignore") for source in sources)
    texts = {
        "french/train/text.txt": text,
        "french/valid/text.txt": text[:500_000],
        "shakespeare/train.txt": text[:1_000_000],
        "shakespeare/valid.txt": text[1_000_000:1_100_000],
    }
    for name, content in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return folder


def run(part: Part, device: str, seconds: float) -> tuple[str, str]:
    """How it ended, and what it printed. The notes on standard error are kept only if it did not pass."""
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "HF_HUB_OFFLINE": "1",
        "HF_LM_COURSE_TEST_DEVICE": device,
    }
    command = [sys.executable, *map(str, part.arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "replace"}
    process = psutil.Popen(command, cwd=ROOT, env=env, **pipes)
    try:
        output, errors = process.communicate(timeout=seconds)
        if process.returncode == 0:
            return "passed", output
        ending = "failed"
    except subprocess.TimeoutExpired:
        for started in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                started.kill()
        output, errors = process.communicate()
        ending = "ran out of time"
    return ending, output[-6000:] + errors[-3000:]


def heading(device: str, has_corpora: bool) -> str:
    hardware = torch.cuda.get_device_name() if device == "cuda" else "none: this is a rehearsal on the CPU"
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    text = "the real corpora" if has_corpora else "Python's standard library, so the losses are not Shakespeare's"
    return f"# GPU check\n\n- GPU: {hardware}\n- Python {platform.python_version()}, {versions}\n- Text: {text}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the corpora")
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"))
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA device here. To rehearse, add --device cpu.")

    deadline = time.monotonic() + SECONDS_IN_ALL
    has_corpora = (options.data / "french").is_dir() and (options.data / "shakespeare").is_dir()
    report = heading(options.device, has_corpora)
    options.out.write_text(report, encoding="utf-8")
    print(report)
    endings = []
    with tempfile.TemporaryDirectory() as folder:
        data = options.data.resolve() if has_corpora else write_stand_in(Path(folder))
        parts = parts_for(options.device, data)
        for index, part in enumerate(parts):
            began = time.monotonic()
            kept_for_later = sum(later.seconds for later in parts[index + 1 :])
            ending, printed = run(part, options.device, deadline - began - kept_for_later)
            endings.append(ending)
            section = f"\n## {part.title}: {ending}, {time.monotonic() - began:.0f} s\n\n```\n{printed.strip()}\n```\n"
            print(section, flush=True)
            report += section
            options.out.write_text(report, encoding="utf-8")  # after each part, in case the machine is taken away
    print(f"The report is in {options.out}.")
    if set(endings) != {"passed"}:
        sys.exit(1)


if __name__ == "__main__":
    main()
