"""Training the starters, in a process of their own: trainer SERVER_PID LANGUAGE."""

import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from typing import TYPE_CHECKING

from filelock import FileLock

from ..common.errors import UserError
from ..language import Message
from ..storage.cache import PRIVATE_FOLDER
from . import background

if TYPE_CHECKING:  # it imports torch, which must wait until the process has settled in
    from .starters import Starter


def train_starter(starter: "Starter", device: str | None) -> None:
    """Of two demos on one machine, one trains while the other waits."""
    group = starter.folder.parent
    group.mkdir(parents=True, exist_ok=True)
    group.parent.chmod(PRIVATE_FOLDER)  # an n-gram holds its text
    with FileLock(group / f"{starter.name}.lock"):
        if not starter.is_trained:
            starter.recipe(out=starter.folder, device=device, overwrite=True)


def train_in_background(starters: Sequence["Starter"], device: str | None) -> Iterator[str]:
    """As each one ends, why it failed: nothing, if it did not."""
    command = background.command_for(__name__)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=background.environment(), **pipes) as process:  # type: ignore[call-overload]
        with suppress(OSError), process.stdin:
            pickle.dump((starters, device), process.stdin)
        for _ in starters:
            line = process.stdout.readline()
            yield line.decode().strip() if line else Message("Its process ended early.")


def main(server_pid: str, language: str) -> None:
    background.settle_in(server_pid, language)
    starters, device = pickle.load(sys.stdin.buffer)
    for starter in starters:
        failure = ""
        try:
            with redirect_stdout(sys.stderr):
                train_starter(starter, device)
        except UserError as error:
            failure = " ".join(str(error).split())
        print(failure, flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main(*sys.argv[1:])
