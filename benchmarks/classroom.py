"""A class on the Space's set-up, over loopback. All arrive at once, open every tab, then ask questions of their own.

Run `hf-lm demo --pretrained` once before, until its starters are trained, so that the start is a warm one.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import psutil
from common import ROOT

# Each question carries a word of its own. Most answers repeat the text, and must then hold that word.
OWN_WORD = re.compile(r"n\d+x\d+y")
REPEATS = ["surprisal", "sentences", "counts", "mask", "next_token", "writing", "beams", "correction", "rescoring"]
REPEATS += ["tagging", "chatting", "bias", "copying", "post_training"]
QUESTIONS = [*REPEATS, "tokens", "attention", "following", "translation", "replies"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--visitors", type=int, default=100)
parser.add_argument("--questions", type=int, default=2, help="of each visitor's own")
parser.add_argument("--racers", type=int, default=2, help="how many visitors also train")
options = parser.parse_args()
with socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    port = free.getsockname()[1]
url = f"http://127.0.0.1:{port}"


class Exchange(NamedTuple):
    route: str
    seconds: float
    word: str | None  # an example has none
    answer: str | None  # None after an error

    @property
    def is_crossed(self) -> bool:
        found = set(OWN_WORD.findall(self.answer or ""))
        is_missing = self.answer and self.word and self.route in REPEATS and not found
        return bool(is_missing or found - {self.word})


def wait_for_config() -> dict:
    while server.poll() is None:
        try:
            with urllib.request.urlopen(f"{url}/config") as response:
                return json.load(response)
        except OSError:
            time.sleep(0.2)
    sys.exit("The demo did not start.")


def call(session: str, route: str, inputs: list[object]) -> str | None:
    """What the page does: join the queue, then follow its events to the answer."""
    body = json.dumps({"data": inputs, "fn_index": routes[route]["id"], "session_hash": session})
    join = urllib.request.Request(f"{url}/gradio_api/queue/join", body.encode(), {"Content-Type": "application/json"})
    try:
        urllib.request.urlopen(join, timeout=120).close()
        with urllib.request.urlopen(f"{url}/gradio_api/queue/data?session_hash={session}", timeout=120) as lines:
            events = [json.loads(line.removeprefix(b"data:")) for line in lines if line.startswith(b"data:")]
        ending = next(event for event in events if event["msg"] == "process_completed")
    except (OSError, StopIteration):
        return None
    return ending["output"]["data"][0] if ending["success"] else None


def sender(number: int) -> dict:
    return {"token": f"{number:032x}", "language": "fr" if number % 2 else "en", "question": 1}


def race(number: int) -> str | None:
    """Start it, then ask after it each second, as the page does."""
    inputs = [sender(number), "pre-norm, post-norm", 2, "toy", "", "auto", "auto", ""]
    body = json.dumps({"data": inputs, "fn_index": routes["start"]["id"]}).encode()
    request = urllib.request.Request(f"{url}/gradio_api/run/predict", body, {"Content-Type": "application/json"})
    urllib.request.urlopen(request).close()
    while "data-again" in ((answer := ask(number, "race").answer) or ""):
        time.sleep(1)
    return answer


def ask(number: int, route: str, word: str | None = None) -> Exchange:
    """The panel's example; or, with a word, a text of the visitor's own."""
    inputs = [values[component] for component in routes[route]["inputs"]]
    inputs[0] = sender(number)
    if word:
        inputs[1] = f"{inputs[1]} {word}"
    began = time.monotonic()
    answer = call(f"visitor{number}", route, inputs)
    return Exchange(route, time.monotonic() - began, word, answer)


def visitor(number: int) -> list[Exchange]:
    exchanges = [ask(number, route) for route in panels]
    for turn in range(options.questions):
        route = QUESTIONS[(number + 7 * turn) % len(QUESTIONS)]
        exchanges.append(ask(number, route, f"n{number}x{turn}y"))
    return exchanges


def memory() -> int:
    """Of the server, and of the race that it runs."""
    total = 0
    for process in [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]:
        try:
            total += process.memory_info().rss
        except psutil.NoSuchProcess:
            continue
    return total


def report(name: str, exchanges: list[Exchange]) -> None:
    seconds = [exchange.seconds for exchange in exchanges]
    print(f"{name}: {len(seconds)} requests, median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s")


started = time.monotonic()
environment = os.environ | {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port)}
server = subprocess.Popen([sys.executable, ROOT / "spaces" / "app.py"], env=environment)
try:
    config = wait_for_config()
    values = {component["id"]: component["props"].get("value") for component in config["components"]}
    routes = {route["api_name"]: route for route in config["dependencies"]}
    panels = [component["props"].get("elem_id") for component in config["components"] if component["type"] == "html"]
    panels = [name for name in panels if name in routes and name != "race"]
    urllib.request.urlopen(url).close()
    assert ask(0, "tokens").answer
    print(f"The first page came after {time.monotonic() - started:.1f} s.", flush=True)
    while not re.search(r'data-shelf="\d+-0-', ask(0, "tokens").answer or ""):  # until no model is still on its way
        time.sleep(1)

    arrived = time.monotonic()
    peak = 0
    with ThreadPoolExecutor(options.visitors + options.racers) as pool:
        races = [pool.submit(race, 2 * (options.visitors + number)) for number in range(options.racers)]
        visits = [pool.submit(visitor, number) for number in range(options.visitors)]
        while wait(races + visits, timeout=0.5).not_done:
            peak = max(peak, memory())
finally:
    server.terminate()

exchanges = [exchange for visit in visits for exchange in visit.result()]
errors = [exchange.route for exchange in exchanges if exchange.answer is None]
crossed = [exchange.route for exchange in exchanges if exchange.is_crossed]
finished = sum("Done: 2" in (each.result() or "") for each in races)
print(f"{len(exchanges)} requests in {time.monotonic() - arrived:.0f} s. Errors: {errors}. Crossed: {crossed}.")
print(f"{finished} of {len(races)} races finished. Memory peaked at {peak / 1e9:.1f} GB.")
report("examples", [exchange for exchange in exchanges if not exchange.word])
for route in QUESTIONS:
    own = [exchange for exchange in exchanges if exchange.word and exchange.route == route]
    if own:
        report(route, own)
