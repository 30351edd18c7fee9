"""A visitor's training: `hf-lm compare` in a process of its own, which can be watched, stopped and thrown away."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil

import hf_lm_course

from ..formats.hub import model_files
from ..training.run import read_metrics
from .shelf import Visitor

RACES = {
    "ngram, rnn, causal": ["--models", "ngram,rnn,causal"],
    "elman, gru, lstm": ["--vary", "cell=elman,gru,lstm"],
    "pre-norm, post-norm": ["--vary", "norm_placement=pre,post"],
    "integer, sinusoidal, rope": ["--vary", "position_encoding=integer,sinusoidal,rope"],
    "word2vec, masked": ["--models", "word2vec,masked"],
}


def start(visitor: Visitor, corpus: Path | str, race: str, seconds: float) -> None:
    for earlier in (visitor.folder / "race", visitor.folder / "cache", visitor.downloads):
        shutil.rmtree(earlier, ignore_errors=True)
    command = [sys.executable, "-m", "hf_lm_course", "compare", str(corpus), "--out", "race", *RACES[race]]
    command += ["--preset", "tiny", "--normalize", "--minutes", str(seconds / 60), "--device", "cpu"]
    # A Space carries the package as a folder, so the new process must be told where it is.
    private = {
        "HF_LM_COURSE_CACHE": "cache",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(Path(hf_lm_course.__file__).parents[1]),
    }
    with (visitor.folder / "log.txt").open("wb") as log:
        visitor.process = subprocess.Popen(
            command, cwd=visitor.folder, env=os.environ | private, stdout=log, stderr=log
        )
    if psutil.POSIX:  # the visitors who wait for an answer come first
        psutil.Process(visitor.process.pid).nice(5)


def loss_curves(visitor: Visitor) -> dict[str, list[tuple[float, float]]]:
    folders = sorted(path.parent for path in visitor.folder.glob("race/*/metrics.jsonl"))
    return {
        folder.name: [(entry["seconds"], entry["loss"]) for entry in read_metrics(folder) if "loss" in entry]
        for folder in folders
    }


def complaint(visitor: Visitor) -> str | None:
    lines = (visitor.folder / "log.txt").read_text(errors="replace").splitlines()
    return next((line.removeprefix("Error: ") for line in lines if line.startswith("Error: ")), None)


def collect(visitor: Visitor) -> list[str]:
    """Put the saved models on the visitor's shelf, in place of the last race's, and zip each for download."""
    visitor.models.clear()
    visitor.downloads.mkdir(parents=True, exist_ok=True)
    for folder in sorted(path.parent for path in visitor.folder.glob("race/*/config.json")):
        loaded = visitor.models[f"★ {folder.name}"] = hf_lm_course.load(folder, device="cpu")
        loaded.name = folder.name
        with zipfile.ZipFile(visitor.downloads / f"{folder.name}.zip", "w") as archive:
            for name, file in model_files(folder).items():
                archive.write(file, f"{folder.name}/{name}")
    return sorted(map(str, visitor.downloads.iterdir()))
