"""Enough of the Hugging Face Hub, on loopback, for a true round trip. It refuses what the Hub refuses."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

USER = "me"
NEEDS_A_PLAN = "Gradio Spaces on cpu-basic require a PRO subscription."


def fine_grained(name, *permissions):
    scope = {"entity": {"name": name}, "permissions": permissions}
    return {"role": "fineGrained", "fineGrained": {"global": [], "scoped": [scope]}}


TOKENS = {
    "write": {"role": "write"},
    "read": {"role": "read"},
    "fine-write": fine_grained(USER, "repo.content.read", "repo.write"),
    "fine-read": fine_grained(USER, "repo.content.read", "discussion.write"),
    "fine-elsewhere": fine_grained(f"{USER}/another", "repo.write"),
}


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}  # the content of each file, by repository
        self.settings = {}  # with which each repository was created
        self.blobs = {}
        self.commits = 0
        self.commits_to_refuse = 0
        self.has_paid_plan = True
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def revision(self):
        return f"{self.commits:040x}"

    def is_private(self, repo):
        return self.settings.get(repo, {}).get("visibility") == "private"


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

    def refuse(self, status, message, **headers):
        self.answer({"error": message}, status, X_Error_Message=message, **headers)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    def do_PUT(self):
        self.server.blobs[self.path.rpartition("/")[2]] = self.body()
        self.answer({})

    def do_POST(self):
        path = urlparse(self.path).path
        body = self.body()
        commit = re.fullmatch(r"/api/\w+/(.+)/commit/main", path)
        if self.token() not in ("write", "fine-write"):
            self.refuse(403, "You don't have the rights to write here")
        elif path == "/api/repos/create":
            self.create(json.loads(body))
        elif "/preupload/" in path:
            self.choose_upload_modes(json.loads(body)["files"])
        elif path.endswith("/objects/batch"):
            self.give_upload_addresses(json.loads(body)["objects"])
        elif commit:
            self.commit(commit[1], [json.loads(line) for line in body.splitlines()])
        else:
            self.answer({})

    def create(self, settings):
        hub = self.server
        repo = f"{settings.get('organization') or USER}/{settings['name']}"
        is_space = settings.get("type") == "space"
        url = f"{hub.url}/spaces/{repo}" if is_space else f"{hub.url}/{repo}"
        if repo in hub.repos:  # and its visibility stays as it is
            self.answer({"error": "You already created this repo", "url": url}, 409)
        elif is_space and not hub.has_paid_plan and settings.get("hardware") != "zero-a10g":
            self.refuse(402, NEEDS_A_PLAN)
        else:
            hub.repos[repo] = {}
            hub.settings[repo] = settings
            self.answer({"url": url})

    def choose_upload_modes(self, files):
        for file in files:
            file["uploadMode"] = "lfs" if file["path"].endswith("safetensors") else "regular"
            file["shouldIgnore"] = False
        self.answer({"files": files})

    def give_upload_addresses(self, blobs):
        for blob in blobs:
            blob["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{blob['oid']}"}}
        self.answer({"objects": blobs})

    def commit(self, repo, operations):
        hub = self.server
        if hub.commits_to_refuse:
            hub.commits_to_refuse -= 1
            return self.refuse(400, "storage is full")
        files = dict(hub.repos[repo])
        for operation in operations:
            file = operation["value"]
            if operation["key"] == "file":
                files[file["path"]] = base64.b64decode(file["content"])
            elif operation["key"] == "lfsFile":
                files[file["path"]] = hub.blobs[file["oid"]]
            elif operation["key"] == "deletedFile":
                if file["path"] not in files:
                    return self.refuse(404, "A file with this name doesn't exist", X_Error_Code="EntryNotFound")
                del files[file["path"]]
        hub.repos[repo] = files
        hub.commits += 1
        return self.answer({"commitUrl": f"{hub.url}/{repo}/commit/{hub.revision}", "commitOid": hub.revision})

    def do_GET(self):
        path = unquote(urlparse(self.path).path)
        if path != "/api/whoami-v2":
            self.read_repository(path)
        elif self.token() in TOKENS:
            self.answer({"type": "user", "name": USER, "orgs": [], "auth": {"accessToken": TOKENS[self.token()]}})
        else:
            self.refuse(401, "Invalid credentials in Authorization header")

    do_HEAD = do_GET

    def read_repository(self, path):
        """The path is [/api/models]/owner/name[/action/revision[/file]]."""
        hub = self.server
        repo, action, rest = re.fullmatch(r"(?:/api/\w+)?/([^/]+/[^/]+)/?([^/]*)/?(.*)", path).groups()
        name = rest.partition("/")[2]
        files = hub.repos.get(repo)
        if files is None:
            self.refuse(404, "Repository not found", X_Error_Code="RepoNotFound")
        elif action == "tree" and not name:
            self.answer([{"type": "file", "path": each, "size": len(files[each]), "oid": "0" * 40} for each in files])
        elif action in ("", "revision"):
            siblings = [{"rfilename": each} for each in files]
            self.answer({"id": repo, "sha": hub.revision, "private": hub.is_private(repo), "siblings": siblings})
        elif name in files:
            self.answer(files[name], ETag=hashlib.sha256(files[name]).hexdigest(), X_Repo_Commit=hub.revision)
        else:
            self.refuse(404, "Entry not found", X_Error_Code="EntryNotFound", X_Repo_Commit=hub.revision)
