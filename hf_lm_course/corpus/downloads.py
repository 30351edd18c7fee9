"""Getting a published file that is pinned to a hash. A whole class may ask one server for it at the same moment."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import UserError, first_line
from ..storage.cache import cache_folder
from ..storage.writing import replacing

GITHUB = "https://raw.githubusercontent.com"
BUSY_STATUSES = (429, 500, 502, 503, 504)
RETRIES = 7
FIRST_WAIT = 1.0  # in seconds. Each wait is twice the one before, unless the server's Retry-After says how long.
TIMEOUT = 30


def corpora_folder() -> Path:
    return Path(os.environ.get("HF_LM_COURSE_CORPORA") or cache_folder() / "corpora")


@dataclass(frozen=True)
class PinnedFile:
    address: str  # on GitHub: owner/repository/commit/path
    known_hash: str  # "sha256:..." or "git:..."

    @property
    def path(self) -> Path:
        return corpora_folder() / "downloads" / self.address

    def is_held_by(self, content: bytes) -> bool:
        git_id = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return self.known_hash in (f"sha256:{hashlib.sha256(content).hexdigest()}", f"git:{git_id}")

    def keep(self, content: bytes) -> None:
        with replacing(self.path) as scratch:
            scratch.write_bytes(content)

    def fetch(self, owner: str) -> Path:
        """A copy that is already there, and whole, is not downloaded again. `owner` is what needs it."""
        if self.path.exists() and self.is_held_by(self.path.read_bytes()):
            return self.path
        url = f"{os.environ.get('HF_LM_COURSE_MIRROR', GITHUB).rstrip('/')}/{self.address}"
        try:
            content = _get(url)
        except OSError as error:  # those of the network are among them
            raise UserError(
                "{owner} could not be downloaded from {url} ({cause}). It needs the internet once, and another try "
                "goes on from the files that it has. Until then, use a file of your own, or a teacher's archive: "
                "hf-lm corpora --unpack FILE.",
                owner=owner,
                url=url,
                cause=_cause(error),
            ) from None
        if not self.is_held_by(content):
            raise UserError(
                "{url} did not give the file that {owner} is pinned to, so it was thrown away. A proxy or a sign-in "
                "page may be in the way: try again, or on another network.",
                url=url,
                owner=owner,
            )
        self.keep(content)
        return self.path


def _get(url: str) -> bytes:
    import requests
    from huggingface_hub import constants
    from requests.adapters import HTTPAdapter, Retry

    if constants.HF_HUB_OFFLINE:
        raise ConnectionError("HF_HUB_OFFLINE is set")
    # A machine that is offline is told so at once. The jitter keeps a class from coming back all together.
    retry = Retry(
        RETRIES, connect=1, status_forcelist=BUSY_STATUSES, backoff_factor=FIRST_WAIT, backoff_jitter=FIRST_WAIT
    )
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=retry))
        response = session.get(url, timeout=TIMEOUT)
    response.raise_for_status()
    return response.content


def _cause(error: BaseException) -> str:
    """`requests` wraps the few words that matter in several layers of its own."""
    while error.__context__ is not None:
        error = error.__context__
    return first_line(error)
