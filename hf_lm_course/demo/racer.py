"""The process that runs a race: racer SERVER_PID LANGUAGE CONTENDERS SECONDS, in the race's folder.

Windows cannot send a process a signal that it may handle. So the server makes a file, and this process, on seeing it,
interrupts itself as Ctrl-C would. Training then saves the model as it stands.
"""

import json
import signal
import sys
import threading
import time
from pathlib import Path

import hf_lm_course

from ..common.errors import UserError
from ..common.json_values import Json
from .background import settle_in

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
WARM_UP_TEXT = ["one two three four five six"] * 200


def stop_when_asked() -> None:
    while not Path(STOP_FILE).exists():
        time.sleep(0.1)
    signal.raise_signal(signal.SIGINT)


def race(contenders: Json, seconds: float) -> None:
    settings: Json = {"preset": "tiny", "device": "cpu"}
    # A first step compiles and imports what it needs. That would take seconds from one contender's budget.
    for family in contenders["models"].split(","):
        hf_lm_course.train(WARM_UP_TEXT, out=f"warm-up-{family}", model=family, steps=1, valid="none", **settings)

    documents = json.loads(Path(TEXT_FILE).read_text(encoding="utf-8"))
    # An iterator, as a list of lines that look like file names would be taken for files to read.
    hf_lm_course.compare(iter(documents), out=OUT, minutes=seconds / 60, **contenders, **settings)


def main(server_pid: str, language: str, contenders: str, seconds: str) -> None:
    settle_in(server_pid, language)
    try:
        threading.Thread(target=stop_when_asked, daemon=True).start()
        race(RACES[contenders], float(seconds))
    except KeyboardInterrupt:
        sys.exit(STOPPED)
    except UserError as error:
        Path(ERROR_FILE).write_text(str(error), encoding="utf-8")
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
