"""`push`: publish a model on the Hugging Face Hub."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus

import huggingface_hub
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from ..common.errors import UserError, first_line
from ..common.files import Json, Location
from ..common.options import LoadOptions
from ..common.pretrained import model_folder
from ..common.terminal import log
from ..inference.loading import load_model
from .folder import LOCATION, model_card
from .hub_files import Files, is_model_file, model_files

NEW_TOKEN = "Make one that may write at https://huggingface.co/settings/tokens, then run `hf auth login --force`."
FREE_SPACE = "A free account can host a Space on ZeroGPU: add --zero-gpu."


@dataclass
class Published:
    repo: str
    url: str
    files: list[str]


def push(model: Location, repo: str, *, private: bool = False, trust_remote_code: bool = False) -> Published:
    """Publish a model's folder: weights, tokenizer, code and card. Checkpoints, logs and other files stay behind.

    The model is loaded first, as what does not load is not published. One with code of its own, such as a part that
    you wrote, needs `trust_remote_code` for that.
    """
    folder = model_folder(model)
    if not folder.is_dir():
        raise UserError(f"{model} is not a folder that holds a model.")
    repo = check_can_push(repo, private=private)
    loaded = load_model(folder, LoadOptions(device="cpu", trust_remote_code=trust_remote_code))

    files = model_files(folder, loaded)
    if "README.md" in files:
        card = (folder / "README.md").read_bytes()
    else:
        card = model_card(loaded, "saved by its author", {}, False).encode()
    files["README.md"] = card.replace(LOCATION.encode(), repo.encode())
    return upload(repo, files, private=private, is_ours=is_model_file, again="hf-lm push on that folder")


def check_can_push(repo: str, *, private: bool = False, repo_type: str = "model") -> str:
    """Refuse now what would fail after the slow work. It changes nothing on the Hub, and returns "owner/name"."""
    try:
        validate_repo_id(repo)
    except ValueError:
        raise UserError(f"{repo!r} is not the name of a repository. Write it as owner/name.") from None
    if not huggingface_hub.get_token():
        raise UserError("Publishing needs a Hugging Face token. Run `hf auth login`, or set HF_TOKEN.")

    with _explained(f"Cannot publish {repo}"):
        account = HfApi().whoami()
        if "/" not in repo:
            repo = f"{account['name']}/{repo}"
        if not _may_write(account, repo):
            raise UserError(f"Your Hugging Face token is read-only, at least for {repo}. {NEW_TOKEN}")
        if private:
            _refuse_public(repo, repo_type)

    owner = repo.partition("/")[0]
    namespaces = [each["name"].lower() for each in (account, *account.get("orgs", []))]
    if owner.lower() not in namespaces:  # only a warning, as a token may hide its owner's organizations
        log.warning("You are %s, and %s is not among your organizations: the Hub may refuse.", account["name"], owner)
    return repo


def upload(
    repo: str,
    files: Files,
    *,
    private: bool,
    is_ours: Callable[[str], bool],
    again: str,
    repo_type: str = "model",
    hardware: SpaceHardware | None = None,
) -> Published:
    """Add `files`, and delete the other files of the repository for which `is_ours` holds.

    It is one commit, so a failure leaves the repository as it was. `again` is what to run then.
    """
    api = HfApi()
    sdk = "gradio" if repo_type == "space" else None
    with _explained(f"Publishing {repo} failed", f"Nothing is lost: to try again, run {again}."):
        # With None, a new repository takes the default visibility of its organization.
        url = api.create_repo(
            repo, private=private or None, exist_ok=True, repo_type=repo_type, space_sdk=sdk, space_hardware=hardware
        )
        if private:  # create_repo leaves an existing repository as it is, and says nothing
            _refuse_public(repo, repo_type)
        stale = [name for name in api.list_repo_files(repo, repo_type=repo_type) if name not in files and is_ours(name)]
        additions = [CommitOperationAdd(name, content) for name, content in files.items()]
        deletions = [CommitOperationDelete(name) for name in stale]
        api.create_commit(repo, additions + deletions, commit_message="Publish with hf_lm_course", repo_type=repo_type)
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


def _refuse_public(repo: str, repo_type: str) -> None:
    try:
        is_private = HfApi().repo_info(repo, repo_type=repo_type).private
    except RepositoryNotFoundError:
        return
    if not is_private:
        raise UserError(
            f"{repo} already exists and is public, so --private would hide nothing. Nothing was uploaded. "
            "Choose another name, or make it private in its settings on the Hub."
        )


@contextmanager
def _explained(failure: str, remedy: str = "") -> Iterator[None]:
    """Turn a failed request into a message that gives the server's own reason."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the Hub, the network and the storage behind it each have errors of their own
        raise UserError(f"{failure}: {_reason(error).rstrip('.')}. {remedy}".strip()) from None


def _reason(error: Exception) -> str:
    if not isinstance(error, HfHubHTTPError):
        return first_line(error)
    status = error.response.status_code
    if status == HTTPStatus.UNAUTHORIZED:
        return f"your Hugging Face token is invalid. {NEW_TOKEN} If HF_TOKEN is set, that token is the one in use."
    said = " ".join((error.server_message or first_line(error)).split())
    reason = f'the Hub answered {status}, "{said}".'
    if status == HTTPStatus.PAYMENT_REQUIRED and "cpu-basic" in said:
        return f"{reason} {FREE_SPACE}"
    return reason
