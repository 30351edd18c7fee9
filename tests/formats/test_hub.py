"""Publishing, against a stand-in for the Hub."""

import json
import os
import re
import shutil

import huggingface_hub
import pytest
import torch

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.formats.folder import literal
from hf_lm_course.models import parts
from tests.support.fake_hub import NEEDS_A_PLAN, FakeHub
from tests.support.helpers import FAMILIES, ROOT, TRANSLATORS, matching, run_python, write

STORED = ROOT / "tests" / "fixtures" / "format-1"
OLD_TOKENIZER = "import transformers\nclass CourseTokenizer(transformers.TokenizersBackend): pass"
STOCK_PUSHER = """
import pathlib, sys
import hf_lm_course
for folder in map(pathlib.Path, sys.argv[1:]):
    loaded = hf_lm_course.load(folder)
    loaded.model.push_to_hub(f"me/stock-{folder.name}")
    loaded.tokenizer.push_to_hub(f"me/stock-{folder.name}")
"""
READER = """
import contextlib, json, sys
sys.modules["hf_lm_course"] = None  # importing it now fails
import transformers
found = {}
for repo, (head, snippet) in json.loads(sys.argv[1]).items():
    model = getattr(transformers, head).from_pretrained(repo, trust_remote_code=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(repo, trust_remote_code=True)
    found[repo] = model(**tokenizer("Le roi", return_tensors="pt")).logits.tolist()
    with contextlib.redirect_stdout(sys.stderr):
        exec(snippet)
print(json.dumps(found))
"""


@pytest.fixture
def hub(monkeypatch):
    server = FakeHub()
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", server.url)
    address_of_a_file = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", address_of_a_file)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_XET", True)
    monkeypatch.setenv("HF_TOKEN", "write")
    yield server
    server.shutdown()
    server.server_close()


def unit_length(x):
    return x / x.norm(dim=-1, keepdim=True)


@pytest.fixture
def with_own_part(corpus, tmp_path):
    """A model whose part this process no longer knows, as if someone else had trained it."""
    hf_lm_course.component("norm", "unit")(unit_length)
    hf_lm_course.train(corpus, out=tmp_path / "own", preset="tiny", steps=2, set={"norm_type": "unit"})
    del parts.TABLES["norm"]["unit"], parts.TABLES["norm"].users["unit"]
    parts.KNOWN_PARTS.pop(json.loads((tmp_path / "own" / "config.json").read_bytes())["user_parts"]["norm:unit"])
    return tmp_path / "own"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.slow
def test_every_family_goes_to_a_hub_and_loads_without_the_package(hub, cli, trained, with_own_part, tmp_path):
    sources = {}
    for family in FAMILIES:
        cli("push", trained(family), family)
        sources[f"me/{family}"] = trained(family)
    for folder in [config.parent for config in matching(STORED, "*/generation_config.json")]:
        if folder.name in TRANSLATORS:  # READER gives a model no target
            continue
        cli("push", folder, f"old-{folder.name}")
        sources[f"me/old-{folder.name}"] = folder
    cli("push", "model:french", "french")
    sources["me/french"] = "model:french"
    cli("push", with_own_part, "own-part", "--trust-remote-code")
    sources["me/own-part"] = with_own_part

    requests = {}
    expected = {}
    for repo, folder in sources.items():
        loaded = hf_lm_course.load(folder, device="cpu", trust_remote_code=True)
        head = "AutoModelForCausalLM" if loaded.is_causal else "AutoModelForMaskedLM"
        card = hub.repos[repo]["README.md"].decode()
        requests[repo] = (head, re.search(r"```python\n(.*?)```", card, re.DOTALL)[1])
        expected[repo] = loaded.model(**loaded.tokenizer("Le roi", return_tensors="pt")).logits

    environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_DISABLE_XET": "1", "HF_HOME": str(tmp_path / "home")}
    saved = [trained(family) for family in FAMILIES]
    run_python("-c", STOCK_PUSHER, *saved, env=environment)
    for family in FAMILIES:
        requests[f"me/stock-{family}"] = (requests[f"me/{family}"][0], "")
        expected[f"me/stock-{family}"] = expected[f"me/{family}"]

    logits = json.loads(run_python("-c", READER, json.dumps(requests), env=environment))
    torch.testing.assert_close({repo: torch.tensor(values) for repo, values in logits.items()}, expected)


def test_training_publishes_the_model_and_nothing_private(hub, corpus, tmp_path):
    out = tmp_path / "m"
    hf_lm_course.train(corpus, out=out, preset="tiny", steps=3, push="me/new")
    shutil.copy(corpus, out)
    write(out, "notes.py", "secret = 1")
    hf_lm_course.push(out, "new")

    assert hub.is_private("me/new")
    assert {"loss.png", "model.safetensors", "causal.py"} <= set(hub.repos["me/new"])
    assert b'"me/new"' in hub.repos["me/new"]["README.md"]
    for name, content in hub.repos["me/new"].items():
        assert not re.search(r"checkpoint|corpus|notes|run\.json|metrics|^\.", name)
        assert str(tmp_path.parent).encode() not in content


@pytest.mark.parametrize(
    ("token", "repo", "message"),
    [
        (None, "me/model", "hf auth login"),
        ("write", "not a name", "owner/name"),
        ("revoked", "me/model", "token is invalid"),
        ("read", "me/model", "read-only"),
        ("fine-read", "me/model", "read-only"),
        ("fine-elsewhere", "me/model", "read-only"),
        ("write", "me/public", "is public"),
        ("write", "public", "is public"),
    ],
)
def test_what_would_stop_the_upload_is_found_before_training(hub, corpus, tmp_path, monkeypatch, token, repo, message):
    hub.repos["me/public"] = {}
    monkeypatch.setenv("HF_TOKEN", token or "")
    monkeypatch.setattr("huggingface_hub.get_token", lambda: token)
    with pytest.raises(UserError, match=message):
        hf_lm_course.train(corpus, out=tmp_path / "m", model="ngram", push=repo)
    assert not (tmp_path / "m").exists()
    assert hub.repos == {"me/public": {}}


def test_a_fine_grained_token_that_may_write_is_accepted(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "fine-write")
    assert hf_lm_course.push(STORED / "ngram", "model").url == f"{hub.url}/me/model"


def test_nothing_private_goes_to_a_public_repository(hub, tmp_path):
    hub.repos["me/public"] = {}
    with pytest.raises(UserError, match="is public"):
        hf_lm_course.push(STORED / "ngram", "me/public")
    with pytest.raises(UserError, match="is public"):
        hf_lm_course.make_space(out=tmp_path / "space", push="me/public", no_starters=True)
    assert hub.repos["me/public"] == {}
    assert hub.blobs == {}


def test_a_repository_is_private_unless_public_is_asked_for(hub, cli, tmp_path):
    cli("push", STORED / "ngram", "me/model")
    cli("space", "--no-starters", "--out", tmp_path / "space", "--push", "me/space")
    assert hub.is_private("me/model")
    assert hub.is_private("me/space")
    cli("push", STORED / "ngram", "me/open", "--public")
    assert not hub.is_private("me/open")


@pytest.mark.parametrize("files", [{"README.md": b"# My thesis"}, {"model.safetensors": b"mine"}, None])
def test_work_on_the_hub_that_is_not_ours_needs_overwrite(hub, files):
    hf_lm_course.push(STORED / "rnn", "me/model", private=True)
    ours = hub.repos["me/model"]
    theirs = files or ours | {"README.md": ours["README.md"].replace(b"# A", b"My words.\n\n# A")}
    hub.repos["me/model"] = dict(theirs)
    with pytest.raises(UserError, match="--overwrite"):
        hf_lm_course.push(STORED / "ngram", "me/model", private=True)
    assert hub.repos["me/model"] == theirs
    hf_lm_course.push(STORED / "ngram", "me/model", overwrite=True)
    assert "ngram.py" in hub.repos["me/model"]


def test_a_space_that_is_not_ours_needs_overwrite(hub, tmp_path):
    hub.repos["me/space"] = {"README.md": b"mine", "app.py": b"print(1)"}
    hub.settings["me/space"] = {"visibility": "private"}
    with pytest.raises(UserError, match="--overwrite"):
        hf_lm_course.make_space(out=tmp_path / "space", push="me/space", no_starters=True)
    assert hub.repos["me/space"]["app.py"] == b"print(1)"


def test_our_stale_files_go_in_the_same_commit_and_the_owners_stay(hub):
    hf_lm_course.push(STORED / "rnn", "me/model")
    owners_files = {".gitattributes", "LICENSE", "train.py", "onnx/config.json"}
    stale_files = {"rnn.py", "generation_config.json", "model-00001-of-00002.safetensors"}
    hub.repos["me/model"] |= dict.fromkeys(owners_files | stale_files, b"")

    published = hf_lm_course.push(STORED / "word2vec", "me/model")
    assert hub.commits == 2
    assert set(hub.repos["me/model"]) == set(published.files) | owners_files
    assert not stale_files & set(published.files)


def test_a_refusal_gives_the_servers_reason_and_can_be_tried_again(hub):
    hub.commits_to_refuse = 1
    with pytest.raises(UserError, match="storage is full.*Nothing is lost"):
        hf_lm_course.push(STORED / "ngram", "me/model")
    assert hub.repos["me/model"] == {}
    hf_lm_course.push(STORED / "ngram", "me/model")
    assert "config.json" in hub.repos["me/model"]


def test_a_free_account_is_told_why_its_space_was_refused_and_what_works(hub, tmp_path):
    hub.has_paid_plan = False
    with pytest.raises(UserError, match=f"402.*{NEEDS_A_PLAN}.*--zero-gpu"):
        hf_lm_course.make_space(out=tmp_path / "space", push="me/space", no_starters=True)
    hf_lm_course.make_space(out=tmp_path / "space", push="me/space", zero_gpu=True, overwrite=True, no_starters=True)
    assert "app.py" in hub.repos["me/space"]


def test_an_older_folder_is_published_with_todays_code_and_left_as_it_is(hub, tmp_path):
    folder = shutil.copytree(STORED / "causal", tmp_path / "old")
    write(folder, "causal.py", "raise ImportError('as old code does on another version of transformers')")
    write(folder, "tokenizer.py", OLD_TOKENIZER)
    config = json.loads((folder / "config.json").read_bytes())
    write(folder, "config.json", json.dumps(config | {"auto_map": {"AutoConfig": "causal.CausalConfig"}}))
    before = contents(folder)

    hf_lm_course.push(folder, "me/model", trust_remote_code=True)
    hf_lm_course.make_space(folder, out=tmp_path / "space", push="me/space", no_starters=True)
    todays_code = (ROOT / "hf_lm_course" / "models" / "causal.py").read_bytes()
    assert hub.repos["me/model"]["causal.py"] == todays_code
    assert hub.repos["me/space"]["models/old/causal.py"] == todays_code
    assert hub.repos["me/model"]["tokenizer.py"] != OLD_TOKENIZER.encode()
    assert "AutoModelForCausalLM" in json.loads(hub.repos["me/model"]["config.json"])["auto_map"]
    assert contents(folder) == before


def test_a_users_part_is_published_only_with_trust(hub, with_own_part, tmp_path):
    with pytest.raises(UserError, match="--trust-remote-code"):
        hf_lm_course.push(with_own_part, "me/model")
    with pytest.raises(UserError, match="--trust-remote-code"):
        hf_lm_course.make_space(with_own_part, out=tmp_path / "space", no_starters=True)

    hf_lm_course.push(with_own_part, "me/model", trust_remote_code=True)
    assert b"def unit_length" in hub.repos["me/model"]["user_norm.py"]
    hf_lm_course.push(STORED / "causal", "me/model")
    assert "user_norm.py" not in hub.repos["me/model"]

    hf_lm_course.make_space(with_own_part, out=tmp_path / "space", trust_remote_code=True, no_starters=True)
    assert json.loads((tmp_path / "space" / "space.json").read_bytes())["trust_remote_code"]
    assert (tmp_path / "space" / "models" / "own" / "user_norm.py").exists()


def test_a_space_loses_the_models_and_modules_that_it_no_longer_has(hub, corpus, tmp_path):
    out = tmp_path / "space"
    hf_lm_course.make_space(STORED / "rnn", out=out, words=corpus, push="me/space", no_starters=True)
    hub.repos["me/space"] |= {"hf_lm_course/gone.py": b"", "logo.png": b""}
    hf_lm_course.make_space(STORED / "ngram", out=out, push="me/space", overwrite=True, no_starters=True)

    files = hub.repos["me/space"]
    assert json.loads(files["space.json"])["models"] == ["models/ngram"]
    assert "logo.png" in files
    assert hub.commits >= 2 * len(files) // 100
    assert not [name for name in files if re.search(r"^models/rnn|words\.txt|gone|^\.", name)]
    assert not (out / "models" / "rnn" / "config.json").exists()


def test_a_space_replaces_neither_its_model_nor_a_users_file(tmp_path):
    model = shutil.copytree(STORED / "ngram", tmp_path / "model")
    (tmp_path / "mine").mkdir()
    write(tmp_path / "mine", "app.py", "print('mine')")
    before = contents(tmp_path)
    for out in (model, tmp_path, tmp_path / "mine"):
        with pytest.raises(UserError):
            hf_lm_course.make_space(model, out=out, overwrite=True, no_starters=True)
    assert contents(tmp_path) == before


def test_names_in_a_model_card_stay_text(tmp_path):
    hf_lm_course.train(write(tmp_path, "<script>[a](b).txt", "a b"), out=tmp_path / "m", model="ngram")
    assert r"&lt;script&gt;\[a\](b).txt" in (tmp_path / "m" / "README.md").read_text(encoding="utf-8")
    assert literal("a|b\n# c") == r"a\|b \# c"
