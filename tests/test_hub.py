import json
import os
import re
import shutil

import pytest
import torch
from fake_hub import FakeHub
from helpers import FAMILIES, ROOT, run_python, write

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.demo import space
from hf_lm_course.formats.folder import literal

PUSHER = """
import json, sys
import hf_lm_course
from hf_lm_course.cli import main
folders, corpus, out = json.loads(sys.argv[1]), *sys.argv[2:]
try:
    hf_lm_course.push(folders["causal"], "me/causal")
except hf_lm_course.UserError as error:
    print(error)
for family, folder in folders.items():
    main(["push", folder, family])
    loaded = hf_lm_course.load(folder)
    loaded.model.push_to_hub(f"me/stock-{family}")
    loaded.tokenizer.push_to_hub(f"me/stock-{family}")
main(["train", corpus, "--model", "ngram", "--out", f"{out}/new", "--push", "me/new", "--private"])
main(["space", folders["rnn"], "me/ngram", "--words", corpus, "--out", f"{out}/space", "--push", "me/space"])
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


@pytest.mark.slow
def test_every_family_goes_to_a_hub_and_loads_without_the_package(trained, corpus, tmp_path):
    hub = FakeHub()
    env = os.environ | {
        "HF_ENDPOINT": hub.url,
        "HF_TOKEN": "dummy",
        "HF_HUB_DISABLE_XET": "1",
        "HF_HOME": str(tmp_path / "home"),
    }
    folders = {family: str(shutil.copytree(trained(family), tmp_path / family)) for family in FAMILIES}
    shutil.copy(corpus, tmp_path / "causal")
    hub.commits_to_refuse = 1
    assert "Nothing is lost" in run_python("-c", PUSHER, json.dumps(folders), corpus, tmp_path, env=env)

    loaded = {family: hf_lm_course.load(folder) for family, folder in folders.items()}
    asked = {}
    for family in FAMILIES:
        head = "AutoModelForCausalLM" if loaded[family].kind == "causal" else "AutoModelForMaskedLM"
        snippet = re.search(r"```python\n(.*?)```", hub.repos[f"me/{family}"]["README.md"].decode(), re.DOTALL)[1]
        asked |= {f"me/{family}": (head, snippet), f"me/stock-{family}": (head, "")}
    for repo, logits in json.loads(run_python("-c", READER, json.dumps(asked), env=env)).items():
        ours = loaded[re.split("[/-]", repo)[-1]]
        torch.testing.assert_close(
            torch.tensor(logits), ours.model(**ours.tokenizer("Le roi", return_tensors="pt")).logits
        )
    hub.shutdown()

    assert "loss.png" in hub.repos["me/causal"]
    assert "private" in json.dumps(hub.created["me/new"])
    assert json.loads(hub.repos["me/space"]["space.json"])["models"] == ["models/rnn", "me/ngram"]
    for name, content in (file for files in hub.repos.values() for file in files.items()):
        assert not re.search(r"checkpoint|corpus\.txt|run\.json|metrics\.jsonl", name)
        assert str(tmp_path.parent).encode() not in content


def test_a_missing_token_is_found_before_training(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.get_token", lambda: None)
    for repo, message in [("me/model", "hf auth login"), ("not a name", "owner/name")]:
        with pytest.raises(UserError, match=message):
            hf_lm_course.train(corpus, out=tmp_path / "m", push=repo)
    assert not (tmp_path / "m").exists()


def test_names_in_a_model_card_stay_text(tmp_path):
    hf_lm_course.train(write(tmp_path, "<script>[a](b).txt", "a b"), out=tmp_path / "m", model="ngram")
    assert r"&lt;script&gt;\[a\](b).txt" in (tmp_path / "m" / "README.md").read_text()
    assert literal("a|b\n# c") == r"a\|b \# c"


def test_the_spaces_folder_is_what_the_command_writes():
    assert (ROOT / "spaces" / "app.py").read_text() == space.APP
    assert re.findall(r"(?m)^[\w-]+", (ROOT / "spaces" / "requirements.txt").read_text()) == re.findall(
        r"(?m)^[\w-]+", space.requirements()
    )
