"""Run every notebook in both languages, with the solutions filled in: python docs/run_course.py FOLDER

The notebooks are saved with their outputs, in FOLDER/en and FOLDER/fr. An error stops the run, and so does a failed
exercise or a fall-back on a sample.
"""

import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import hf_lm_course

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
        sys.exit(f"In {saved}, an exercise failed or a download did.")


if __name__ == "__main__":
    for language in ("en", "fr"):
        with tempfile.TemporaryDirectory() as folder:
            for path in map(Path, hf_lm_course.course(out=folder, language=language, solutions=True).notebooks):
                run(path, Path(sys.argv[1], language, path.name))
