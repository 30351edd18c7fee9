"""Run every notebook in both languages, with the solutions filled in: python docs/run_course.py FOLDER

The notebooks are saved with their outputs, in FOLDER/en and FOLDER/fr. The languages run side by side.
An error stops the run, and so does a failed exercise or a fall-back on a sample.
"""

import os
import sys
import tempfile
import time
from multiprocessing import Pool
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import hf_lm_course
from hf_lm_course.machine.limits import available_cores

LANGUAGES = ("en", "fr")
TROUBLE = ("✗", "Offline:", "Hors ligne")


def run(source: Path, saved: Path) -> None:
    notebook = nbformat.read(source, as_version=4)
    start = time.monotonic()
    NotebookClient(notebook, coalesce_streams=True, resources={"metadata": {"path": source.parent}}).execute()
    print(f"{saved}: {time.monotonic() - start:.0f} s", flush=True)
    saved.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, saved)
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    if any(sign in outputs for sign in TROUBLE):
        raise RuntimeError(f"In {saved}, an exercise failed or a download did.")


def run_language(language: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for path in map(Path, hf_lm_course.course(out=folder, language=language, solutions=True).notebooks):
            run(path, Path(sys.argv[1], language, path.name))


if __name__ == "__main__":
    cores_each = max(1, available_cores() // len(LANGUAGES))
    os.environ["OMP_NUM_THREADS"] = str(cores_each)  # threads that share a core wait on one another
    with Pool(len(LANGUAGES)) as pool:
        list(pool.imap_unordered(run_language, LANGUAGES))
