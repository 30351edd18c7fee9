"""A process that trains beside the server: at a low priority, on one thread, and never for longer than it runs."""

import logging
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import psutil

import hf_lm_course

from ..common.notes import log
from ..language import current_language
from ..machine.process import take_over_process

ORPHANED = 3  # its exit code, if the server has gone


def command_for(module: str, *arguments: str) -> list[str]:
    """The module's `main` hands the first two arguments to `settle_in`."""
    return [sys.executable, "-m", module, str(os.getpid()), current_language(), *arguments]


def environment() -> dict[str, str]:
    package_parent = str(Path(hf_lm_course.__file__).parents[1])  # a Space carries the package as a folder
    return os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": package_parent}


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _end_with(server: psutil.Process) -> None:
    while _is_alive(server):
        time.sleep(0.1)
    os._exit(ORPHANED)


def _yield_to_visitors() -> None:
    process = psutil.Process()
    if psutil.WINDOWS:
        process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        process.nice(max(5, process.nice()))


def settle_in(server_pid: str, language: Any) -> None:
    take_over_process()
    hf_lm_course.set_language(language)
    _yield_to_visitors()
    log.setLevel(logging.ERROR)
    # A server that was started in the background ignores Ctrl-C, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_end_with, args=[psutil.Process(int(server_pid))], daemon=True).start()
