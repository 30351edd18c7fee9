"""Usage: check_demo.py [--zero-gpu] COMMAND...

Starts the demo with that command, and checks that its first model scores and writes.
With --zero-gpu, the real `spaces` package runs as it does on ZeroGPU, and reports to a stand-in on loopback.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from gradio_client import Client

SECONDS_TO_START = 900
requests_to_zero_gpu = []


class ZeroGPU(BaseHTTPRequestHandler):
    def do_POST(self):
        requests_to_zero_gpu.append(self.path)
        self.send_response(200)
        self.end_headers()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until_listening(app, port):
    for _ in range(SECONDS_TO_START):
        assert app.poll() is None, "The demo stopped."
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(1)
    sys.exit("The demo did not start.")


def use_demo(port):
    client = Client(f"http://127.0.0.1:{port}", verbose=False, analytics_enabled=False)
    assert "log P" in client.predict({"language": "en"}, "Le renard", None, api_name="/surprisal")
    assert "Le renard" in client.predict({"language": "en"}, "Le renard", None, 1, 0, 1, 5, api_name="/writing")


def main(command):
    port = free_port()
    environment = os.environ | {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port)}
    expected_requests = []
    if command[0] == "--zero-gpu":
        command = command[1:]
        server = HTTPServer(("127.0.0.1", 0), ZeroGPU)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment["SPACES_ZERO_GPU"] = "true"
        environment["SPACES_ZERO_DEVICE_API_URL"] = f"http://127.0.0.1:{server.server_port}"
        expected_requests = ["/startup-report"]  # without which ZeroGPU stops the app

    with subprocess.Popen(command, env=environment) as app:
        try:
            wait_until_listening(app, port)
            use_demo(port)
        finally:
            app.kill()
    assert requests_to_zero_gpu == expected_requests


if __name__ == "__main__":
    main(sys.argv[1:])
