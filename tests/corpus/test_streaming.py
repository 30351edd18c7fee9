"""Leaving a streamed dataset early, while Arrow still reads ahead from a slow server."""

import io
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest

STUDENTS_SCRIPT = """
import sys, datasets
from hf_lm_course.corpus import read_corpus
from hf_lm_course.options import CorpusOptions

load = datasets.load_dataset
datasets.load_dataset = lambda path, name, **options: load("parquet", data_files=sys.argv[1], **options)
print(len(read_corpus("owner/name", CorpusOptions(max_bytes=2000))))
"""


class SlowRanges(BaseHTTPRequestHandler):
    def answer(self, status, length):
        self.send_response(status)
        self.send_header("Content-Length", length)
        self.end_headers()

    def do_HEAD(self):
        self.answer(200, len(self.server.content))

    def do_GET(self):
        first, last = map(int, re.findall(r"\d+", self.headers.get("Range", "bytes=0-0")))
        part = self.server.content[first : last + 1]
        time.sleep(0.5)
        self.answer(206, len(part))
        self.wfile.write(part)


@pytest.mark.slow
def test_python_exits_cleanly_after_a_capped_stream():
    file = io.BytesIO()
    table = pyarrow.table({"text": [os.urandom(500).hex() for _ in range(40_000)]})
    pyarrow.parquet.write_table(table, file, row_group_size=4000)
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowRanges) as server:
        server.content = file.getvalue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [sys.executable, "-c", STUDENTS_SCRIPT, f"http://127.0.0.1:{server.server_port}/a.parquet"]
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        server.shutdown()
    assert (ended.returncode, ended.stdout) == (0, "2\n"), ended.stderr
