"""A class on one demo, over loopback: clients score and generate for a minute while one of them trains."""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from common import parser

options = parser(__doc__)
options.add_argument("--clients", type=int, default=30)
options.add_argument("--seconds", type=float, default=60)
options.add_argument("--pause", type=float, default=1, help="seconds between a client's answer and its next request")
asked = options.parse_args()
with socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    port = free.getsockname()[1]
url = f"http://127.0.0.1:{port}"


def call(session: str, name: str, *inputs: object) -> str:
    """What the page does: join the queue, then follow its events to the answer."""
    body = json.dumps({"data": ["English", *inputs], "fn_index": functions[name], "session_hash": session}).encode()
    urllib.request.urlopen(
        urllib.request.Request(f"{url}/gradio_api/queue/join", body, {"Content-Type": "application/json"}), timeout=120
    ).close()
    with urllib.request.urlopen(f"{url}/gradio_api/queue/data?session_hash={session}", timeout=120) as events:
        for line in events:
            if line.startswith(b"data:") and (event := json.loads(line[5:]))["msg"] == "process_completed":
                return event["output"]["data"][0] if event["success"] else f"error: {event['output']}"
    return "error: no answer"


def student(number: int) -> list[tuple[str, float, str, str]]:
    """Each request carries a word of its own, which its answer must hold."""
    done: list[tuple[str, float, str, str]] = []
    while time.monotonic() < deadline:
        name, word = ["surprisal", "writing"][(len(done) + number) % 2], f"n{number}x{len(done)}y"
        began, settings = time.monotonic(), [1, 0, 1, 40] * (name == "writing")
        answer = call(f"student{number}", name, f"{word} Le renard", "causal", *settings)
        done.append((name, time.monotonic() - began, word, answer))
        time.sleep(asked.pause)
    return done


server = subprocess.Popen(
    [sys.executable, "-m", "hf_lm_course", "demo", "--port", str(port)],
    env=os.environ | {"GRADIO_SERVER_NAME": "127.0.0.1"},
)
try:
    for _ in range(600):
        try:
            functions = {
                each["api_name"]: each["id"]
                for each in json.load(urllib.request.urlopen(f"{url}/config"))["dependencies"]
            }
            break
        except OSError:
            time.sleep(1)
    deadline = time.monotonic() + asked.seconds
    with ThreadPoolExecutor(asked.clients + 1) as pool:
        teacher = pool.submit(call, "teacher", "train", "", "pre-norm, post-norm", 20)
        results = [request for requests in pool.map(student, range(asked.clients)) for request in requests]
finally:
    server.terminate()

errors = [answer for *_, answer in results if answer.startswith("error") or "notice" in answer]
crossed = sum(word not in answer for *_, word, answer in results) - len(errors)
print(
    f"{len(results)} requests, {len(errors)} errors, {crossed} crossed answers; training finished: "
    f"{'Done: 2' in teacher.result()}",
    *errors[:3],
)
for kind in ("surprisal", "writing"):
    seconds = [taken for name, taken, *_ in results if name == kind]
    print(
        f"{kind}: median {statistics.median(seconds):.2f} s, 95th percentile "
        f"{statistics.quantiles(seconds, n=20)[-1]:.2f} s"
    )
