"""Enough of the Hugging Face Hub, on loopback, for a true round trip."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

COMMIT = "c" * 40


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.created, self.blobs, self.commits_to_refuse = {}, {}, {}, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(data)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_PUT(self):
        self.server.blobs[self.path.rpartition("/")[2]] = self.body()
        self.answer({})

    def do_POST(self):
        hub, path, body = self.server, urlparse(self.path).path, self.body()
        if path == "/api/repos/create":
            asked = json.loads(body)
            repo = f"{asked.get('organization') or 'me'}/{asked['name']}"
            hub.repos.setdefault(repo, {})
            hub.created[repo] = asked
            return self.answer({"url": f"{hub.url}/{'spaces/' * (asked.get('type') == 'space')}{repo}"})
        if "/preupload/" in path:
            modes = {
                file["path"]: "lfs" if file["path"].endswith("safetensors") else "regular"
                for file in json.loads(body)["files"]
            }
            return self.answer(
                {"files": [{"path": name, "uploadMode": mode, "shouldIgnore": False} for name, mode in modes.items()]}
            )
        if path.endswith("/objects/batch"):
            return self.answer(
                {
                    "objects": [
                        blob | {"actions": {"upload": {"href": f"{hub.url}/lfs/{blob['oid']}"}}}
                        for blob in json.loads(body)["objects"]
                    ]
                }
            )
        if commit := re.fullmatch(r"/api/\w+/(.+)/commit/main", path):
            if hub.commits_to_refuse:
                hub.commits_to_refuse -= 1
                return self.answer({"error": "storage is full"}, 400)
            for line in map(json.loads, body.splitlines()):
                if (file := line["value"]).get("path"):
                    hub.repos[commit[1]][file["path"]] = (
                        hub.blobs[file["oid"]] if "oid" in file else base64.b64decode(file["content"])
                    )
            return self.answer({"commitUrl": f"{hub.url}/{commit[1]}/commit/{COMMIT}", "commitOid": COMMIT})
        return self.answer({})

    def do_GET(self):
        path = unquote(urlparse(self.path).path)
        _, repo, action, rest = re.fullmatch(r"(/api/\w+)?/([^/]+/[^/]+)/?([^/]*)/?(.*)", path).groups()
        if (files := self.server.repos.get(repo)) is None:
            return self.answer({}, 404, X_Error_Code="RepoNotFound")
        name = rest.partition("/")[2]
        if action == "tree" and not name:
            return self.answer(
                [{"type": "file", "path": name, "size": len(data), "oid": COMMIT} for name, data in files.items()]
            )
        if action in ("", "revision"):
            return self.answer({"id": repo, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]})
        if name not in files:
            return self.answer({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=COMMIT)
        return self.answer(files[name], ETag=hashlib.sha256(files[name]).hexdigest(), X_Repo_Commit=COMMIT)

    do_HEAD = do_GET
