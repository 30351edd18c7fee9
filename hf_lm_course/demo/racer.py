"""The process that runs a race, at a low priority: racer CONTENDERS SECONDS SERVER_PID LANGUAGE, in the race's folder.

Windows cannot send a process a signal that it may handle. So the server makes a file, and this process, on seeing it,
interrupts itself as Ctrl-C would. Training then saves the model as it stands.
"""

import json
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

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.notes import log
from ..machine.process import take_over_process

RACES = {
    "ngram, rnn, causal": {"models": "ngram,rnn,causal"},
    "elman, gru, lstm": {"models": "rnn", "vary": "cell=elman,gru,lstm"},
    "pre-norm, post-norm": {"models": "causal", "vary": "norm_placement=pre,post"},
    "integer, sinusoidal, rope": {"models": "causal", "vary": "position_encoding=integer,sinusoidal,rope"},
    "word2vec, masked": {"models": "word2vec,masked"},
}
TEXT_FILE = "documents.json"
STOP_FILE = "stop"
ERROR_FILE = "error.txt"
OUT = "race"
STOPPED = 130  # its exit code, as after Ctrl-C
ORPHANED = 3
WARM_UP_TEXT = ["one two three four five six"] * 200


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def watch(server: psutil.Process) -> None:
    """Stop when asked, and never outlive the server, however it ended."""
    has_stopped = False
    while is_alive(server):
        if Path(STOP_FILE).exists() and not has_stopped:
            has_stopped = True
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.1)
    os._exit(ORPHANED)


def yield_to_visitors() -> None:
    """Those who wait for an answer come first."""
    process = psutil.Process()
    if psutil.WINDOWS:
        process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        process.nice(max(5, process.nice()))


def race(contenders: Json, seconds: float) -> None:
    settings: Json = {"preset": "tiny", "device": "cpu"}
    # A first step compiles and imports what it needs. That would take seconds from one contender's budget.
    for family in contenders["models"].split(","):
        hf_lm_course.train(WARM_UP_TEXT, out=f"warm-up-{family}", model=family, steps=1, valid="none", **settings)

    documents = json.loads(Path(TEXT_FILE).read_text(encoding="utf-8"))
    # An iterator, as a list of lines that look like file names would be taken for files to read.
    hf_lm_course.compare(iter(documents), out=OUT, minutes=seconds / 60, **contenders, **settings)


def main(contenders: str, seconds: str, server_pid: str, language: Any) -> None:
    take_over_process()
    hf_lm_course.set_language(language)
    yield_to_visitors()
    log.setLevel(logging.ERROR)
    # A server that was started in the background ignores Ctrl-C, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=watch, args=[psutil.Process(int(server_pid))], daemon=True).start()
        race(RACES[contenders], float(seconds))
    except KeyboardInterrupt:
        sys.exit(STOPPED)
    except UserError as error:
        Path(ERROR_FILE).write_text(str(error), encoding="utf-8")
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
