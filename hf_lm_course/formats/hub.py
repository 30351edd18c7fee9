"""`push`: publish a model on the Hugging Face Hub."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path

import huggingface_hub
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from ..common.errors import UserError, first_line
from ..common.json_values import Json
from ..common.locations import Location, model_folder
from ..common.notes import warn
from ..inference.loading import load_model
from ..language import Message, joined
from ..options import LoadOptions
from .folder import LOCATION, Card, model_card
from .hub_files import Files, is_model_file, model_files

NEW_TOKEN = Message(
    "Make one that may write at https://huggingface.co/settings/tokens, then run `hf auth login --force`."
)
FILES_IN_A_COMMIT = 100  # the Hub checks each one, and gives up on a commit after a minute
SEAL = re.compile(rb"\n<!-- hf_lm_course [0-9a-f]{16} -->\n")
FREE_SPACE = Message("A free account can host a Space on ZeroGPU: add --zero-gpu.")


@dataclass
class Published:
    repo: str
    url: str
    files: list[str]


@dataclass
class Destination:
    """A repository, and what the user allows."""

    repo: str
    public: bool = False
    overwrite: bool = False
    kind: str = "model"  # or "space"


def is_public(public: bool, private: bool) -> bool:
    if public and private:
        raise UserError("A repository is either --public or --private: choose one.")
    return public


def push(
    model: Location,
    repo: str,
    *,
    public: bool = False,
    private: bool = False,
    overwrite: bool = False,
    trust_remote_code: bool = False,
) -> Published:
    """Publish a model's folder: weights, tokenizer, code and card. Checkpoints, logs and other files stay behind.

    The repository is private unless `public`. One that we did not write, or whose card was edited, needs `overwrite`.
    The model is loaded first, as what does not load is not published. One with code of its own, such as a part that
    you wrote, needs `trust_remote_code` for that.
    """
    folder = model_folder(model)
    if not folder.is_dir():
        raise UserError("{model} is not a folder that holds a model.", model=model)
    destination = check_can_push(Destination(repo, is_public(public, private), overwrite))
    loaded = load_model(folder, LoadOptions(device="cpu", trust_remote_code=trust_remote_code))

    files = model_files(folder, loaded)
    if "README.md" in files:
        card = (folder / "README.md").read_bytes()
    else:
        card = model_card(loaded, Card("saved by its author")).encode()
    files["README.md"] = _sealed(card.replace(LOCATION.encode(), destination.repo.encode()))
    return upload(destination, files, is_ours=is_model_file, again=Message("hf-lm push on that folder"))


def _sealed(card: bytes) -> bytes:
    """With a comment that holds its hash, by which a later push knows that nobody has edited it on the Hub."""
    text = SEAL.sub(b"", card)
    return text + b"\n<!-- hf_lm_course %s -->\n" % hashlib.sha256(text).hexdigest()[:16].encode()


def check_can_push(destination: Destination) -> Destination:
    """Refuse now what would fail after the slow work. It changes nothing on the Hub, and spells out the owner."""
    repo = destination.repo
    try:
        validate_repo_id(repo)
    except ValueError:
        raise UserError("{repo!r} is not the name of a repository. Write it as owner/name.", repo=repo) from None
    if not huggingface_hub.get_token():
        raise UserError("Publishing needs a Hugging Face token. Run `hf auth login`, or set HF_TOKEN.")

    with _explained(Message("Cannot publish {repo}", repo=repo)):
        account = HfApi().whoami()
        if "/" not in repo:
            repo = f"{account['name']}/{repo}"
        if not _may_write(account, repo):
            raise UserError(
                "Your Hugging Face token is read-only, at least for {repo}. {new_token}", repo=repo, new_token=NEW_TOKEN
            )
        destination = replace(destination, repo=repo)
        _refuse_a_leak_or_a_loss(destination)

    owner = repo.partition("/")[0]
    namespaces = [each["name"].lower() for each in (account, *account.get("orgs", []))]
    if owner.lower() not in namespaces:  # only a warning, as a token may hide its owner's organizations
        warn(
            "You are {name}, and {owner} is not among your organizations: the Hub may refuse.",
            name=account["name"],
            owner=owner,
        )
    return destination


def upload(
    destination: Destination,
    files: Files,
    *,
    is_ours: Callable[[str], bool],
    again: str,
    hardware: SpaceHardware | None = None,
) -> Published:
    """Add `files`, and delete the other files of the repository for which `is_ours` holds.

    A model takes one commit, so a failure leaves its repository as it was. `again` is what to run then.
    """
    api = HfApi()
    repo = destination.repo
    repo_type = destination.kind
    sdk = "gradio" if repo_type == "space" else None
    with _explained(
        Message("Publishing {repo} failed", repo=repo),
        Message("Nothing is lost: to try again, run {again}.", again=again),
    ):
        private = not destination.public
        url = api.create_repo(
            repo, private=private, exist_ok=True, repo_type=repo_type, space_sdk=sdk, space_hardware=hardware
        )
        _refuse_a_leak_or_a_loss(destination)  # create_repo leaves an existing repository as it is, and says nothing
        if destination.public and api.repo_info(repo, repo_type=repo_type).private:
            warn(
                "{repo} was private, and stays so, with its history. Its settings on the Hub can change that.",
                repo=repo,
            )
        stale = [name for name in api.list_repo_files(repo, repo_type=repo_type) if name not in files and is_ours(name)]
        additions = [CommitOperationAdd(name, content) for name, content in files.items()]
        deletions = [CommitOperationDelete(name) for name in stale]
        operations: list[CommitOperationAdd | CommitOperationDelete] = [*additions, *deletions]
        for start in range(0, len(operations), FILES_IN_A_COMMIT):
            batch = operations[start : start + FILES_IN_A_COMMIT]
            api.create_commit(repo, batch, commit_message="Publish with hf_lm_course", repo_type=repo_type)
    return Published(repo, str(url), list(files))


def _may_write(account: Json, repo: str) -> bool:
    """A token's role is read, write or fineGrained. The last lists its permissions by owner or by repository."""
    token = account.get("auth", {}).get("accessToken", {})
    if token.get("role") != "fineGrained":
        return token.get("role") != "read"
    targets = (repo.lower(), repo.lower().partition("/")[0])
    for scope in token.get("fineGrained", {}).get("scoped", []):
        covers_repo = scope["entity"].get("name", repo).lower() in targets
        if covers_repo and any(name.startswith("repo.") and name.endswith(".write") for name in scope["permissions"]):
            return True
    return False


def _refuse_a_leak_or_a_loss(destination: Destination) -> None:
    repo = destination.repo
    try:
        found = HfApi().repo_info(repo, repo_type=destination.kind)
    except RepositoryNotFoundError:
        return
    if not (found.private or destination.public):
        raise UserError(
            "{repo} already exists and is public, and a model can give its text away. Nothing was uploaded. Add "
            "--public, or choose another name.",
            repo=repo,
        )
    names = set(HfApi().list_repo_files(repo, repo_type=destination.kind)) - {".gitattributes"}
    if not (destination.overwrite or _is_as_we_wrote_it(destination, names)):
        raise UserError(
            "{repo} holds work that hf_lm_course did not write, or a card that was edited since. Nothing was "
            "uploaded. Choose another name, or add --overwrite to replace its card and its model.",
            repo=repo,
        )


def _is_as_we_wrote_it(destination: Destination, names: set[str]) -> bool:
    if not names:
        return True
    if destination.kind == "space":  # a new one has a card of the Hub's, and nothing else
        return "space.json" in names or names == {"README.md"}
    if "README.md" not in names:
        return False
    with tempfile.TemporaryDirectory() as folder:
        card = Path(HfApi().hf_hub_download(destination.repo, "README.md", cache_dir=folder)).read_bytes()
    return card == _sealed(card)


@contextmanager
def _explained(failure: str, remedy: str = "") -> Iterator[None]:
    """Turn a failed request into a message that gives the server's own reason."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the Hub, the network and the storage behind it each have errors of their own
        raise UserError("{failure}: {reason}", failure=failure, reason=joined([_reason(error), remedy])) from None


def _reason(error: Exception) -> str:
    if not isinstance(error, HfHubHTTPError):
        return first_line(error).rstrip(".") + "."
    status = error.response.status_code
    if status == HTTPStatus.UNAUTHORIZED:
        return Message(
            "your Hugging Face token is invalid. {remedy} If HF_TOKEN is set, that token is the one in use.",
            remedy=NEW_TOKEN,
        )
    said = " ".join((error.server_message or first_line(error)).split())
    reason = Message('the Hub answered {status}, "{said}".', status=status, said=said)
    if status == HTTPStatus.PAYMENT_REQUIRED and "cpu-basic" in said:
        return joined([reason, FREE_SPACE])
    return reason
