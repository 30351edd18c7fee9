"""Settings of the whole process. Only the `hf-lm` program makes them: a caller's Python process is left as it was."""

import atexit
import codecs
import gc
import io
import os
import sys

from threadpoolctl import threadpool_limits

from ..common.errors import UserError
from .limits import available_cores

_taken_over = False


def is_our_process() -> bool:
    return _taken_over


def take_over_process() -> None:
    """Call it before torch is imported, since libraries read the environment as they load. The user's settings win."""
    global _taken_over
    _taken_over = True

    # Importing torch and transformers makes a million lasting objects. Searching them for garbage again and again,
    # and once more on leaving, would take seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

    # Waiting threads sleep under LLVM's and Intel's OpenMP, as on Macs and Windows. For GNU's, see waiting.py.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("KMP_BLOCKTIME", "0")
    if available_cores() < (os.cpu_count() or 1) and "OMP_NUM_THREADS" not in os.environ:
        os.environ["OMP_NUM_THREADS"] = str(available_cores())  # torch does not look at a container's quota
        threadpool_limits(available_cores())  # nor does NumPy, which is already loaded

    _use_utf8()


def _use_utf8() -> None:
    """Pipes and files get UTF-8, where Windows would use a code page. A terminal keeps the encoding that it shows."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    if isinstance(sys.stdin, io.TextIOWrapper):
        encoding = sys.stdin.encoding if sys.stdin.isatty() else "utf-8-sig"
        codecs.register_error("refuse_input", _refuse_input)
        sys.stdin.reconfigure(encoding=encoding, errors="refuse_input")


def _refuse_input(error: UnicodeError) -> tuple[str, int]:
    raise UserError("The standard input is not UTF-8 text. Convert it to UTF-8 first.")
