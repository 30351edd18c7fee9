"""Running a student's cells in a Jupyter kernel of their own, for a limited time."""

import json
import os
import site
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from ..common.errors import UserError
from ..common.json_values import read_json
from .marking import Progress

PASSED_ON = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "OMP_NUM_THREADS", "SYSTEMROOT", "USERNAME")
FIRST_CELL = "from hf_lm_course.lessons.marking import Marker\nMarker(get_ipython(), {job!r}).watch()"
Cells = dict[int, str]  # by their numbers in her notebook


@dataclass
class Kernels:
    timeout: float
    plugins: list[Path]
    fonts: str  # a folder, so that Matplotlib lists them once for the whole class

    def run(self, cells: Cells, exercises: list[str]) -> Progress:
        """What had passed before a crash or an endless loop still counts."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            job = Path(folder, "job.json")
            plugins = [str(file.resolve()) for file in self.plugins]
            work = {"exercises": exercises, "plugins": plugins, "cell_numbers": [0, *cells]}
            job.write_text(json.dumps(work), encoding="utf-8")
            ending = self._execute([FIRST_CELL.format(job=str(job)), *cells.values()], list(cells), Path(folder))
            progress = Progress(**read_json(job.with_name("progress.json")))
        progress.errors += filter(None, [ending])
        return progress

    def _execute(self, sources: list[str], numbers: list[int], folder: Path) -> str:
        """Says what stopped the cells, if anything did."""
        notebook = new_notebook(cells=list(map(new_code_cell, sources)))
        manager = self._start(folder)
        client = NotebookClient(notebook, km=manager, allow_errors=True, record_timing=False)
        begun: list[int] = []
        client.on_cell_execute = lambda cell, cell_index: begun.append(cell_index)
        is_up = Event()  # her time starts then
        client.on_notebook_start = lambda notebook: is_up.set()
        with ThreadPoolExecutor(1) as thread:  # in the main one, nbclient would take Ctrl-C for itself
            try:
                execution = thread.submit(client.execute, cleanup_kc=False)
                execution.add_done_callback(lambda _: is_up.set())
                is_up.wait()
                execution.result(self.timeout)
                ending = ""
            except TimeoutError:
                ending = f"stopped after {self.timeout:g} seconds"
            except RuntimeError:
                ending = "its process died"
            finally:
                _stop(manager)
        if client.kc:
            client.kc.stop_channels()
        manager.cleanup_resources()
        for output in notebook.cells[0].outputs:
            if output.output_type == "error":  # ours, and not hers
                raise UserError("The marking could not start: {reason}", reason=output.evalue)
        return ending and f"{ending}, at code cell {numbers[max([1, *begun]) - 1]}"

    def _start(self, folder: Path) -> KernelManager:
        """With no folder of kernels to look in, Jupyter takes this very Python."""
        manager = KernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
            connection_file=str(folder / "connection.json"),
        )
        silent = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        work = folder / "work"
        work.mkdir()
        manager.start_kernel(cwd=work, env=self._environment(folder / "home"), **silent)
        return manager

    def _environment(self, home: Path) -> dict[str, str]:
        """Enough to run Python. The teacher's other variables, and her home folder, hold her tokens."""
        home.mkdir()
        environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        folders = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP")
        environment |= dict.fromkeys(folders, str(home))
        return environment | {
            "PYTHONUSERBASE": site.getuserbase(),  # where `pip install --user` has put the packages
            "HF_LM_COURSE_QUICK": "1",
            "MPLBACKEND": "agg",
            "MPLCONFIGDIR": self.fonts,
        }


def _stop(manager: KernelManager) -> None:
    """With any process that it has started."""
    with suppress(psutil.NoSuchProcess):
        kernel = psutil.Process(getattr(manager.provisioner, "pid"))  # noqa: B009 (only a local kernel has one)
        for process in [*kernel.children(recursive=True), kernel]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
