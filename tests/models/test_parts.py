"""Users' own parts and families, from outside the package."""

import json
import linecache
import os
import re
import textwrap
from pathlib import Path

import pytest
import torch
import transformers
from torch import nn
from torch.testing import assert_close

import hf_lm_course
from hf_lm_course import UserError, check, compare, component, generate, load, train
from hf_lm_course.families import FAMILIES, NeuralFamily, Preset
from hf_lm_course.machine import plugins
from hf_lm_course.models import CONFIGS
from hf_lm_course.models.base import CourseConfig, CourseModel
from hf_lm_course.models.heads import NextTokenHead, textbook_generation
from hf_lm_course.models.outputs import BackboneOutput
from hf_lm_course.models.parts import KNOWN_PARTS, TABLES
from tests.support.helpers import SMALL, run_python, write

PLUGIN = Path(__file__).parents[1] / "support" / "outside_parts.py"
EVERY_KIND = {
    "norm_type": "unit",
    "mlp": "sparse",
    "position_encoding": "ramp",
    "attention": "cosine",
    "hidden_act": "wave",
}
IDS = torch.tensor([[2, 270, 280, 290, 300]])


def forget_the_users_parts():
    KNOWN_PARTS.clear()
    plugins._imported.clear()
    for table in TABLES.values():
        for name in table.users:
            del table[name]
        table.users.clear()


@pytest.fixture(autouse=True)
def _no_part_outlives_its_test():
    yield
    forget_the_users_parts()


def quick(corpus, out, model="causal", steps=30, **settings):
    return train(corpus, out=out, model=model, preset="tiny", steps=steps, set=SMALL[model] | settings, plugin=PLUGIN)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("causal", EVERY_KIND),
        ("causal", {"hidden_act": "wave", "mlp": "moe"}),
        ("masked", EVERY_KIND | {"head_transform": True}),
        ("rnn", {"cell": "leaky", "num_hidden_layers": 2}),
        ("rnn", {"cell": "paired"}),
    ],
    ids=str,
)
def test_parts_train_and_are_saved_and_run_only_when_trusted(corpus, tmp_path, family, settings):
    assert all(verdict.passed for verdict in check(model=family, set=settings, plugin=PLUGIN))
    assert quick(corpus, tmp_path, family, **settings).train_loss < 4.5  # guessing costs 6
    expected = load(tmp_path).model(IDS).logits

    forget_the_users_parts()
    with pytest.raises(UserError, match="--trust-remote-code"):
        load(tmp_path)
    with pytest.raises(ValueError, match="trust_remote_code"):
        transformers.AutoModel.from_pretrained(tmp_path)
    assert_close(load(tmp_path, trust_remote_code=True).model(IDS).logits, expected)


def test_a_model_with_parts_generates_the_greedy_text_and_takes_a_sampler(corpus, tmp_path):
    quick(corpus, tmp_path, **EVERY_KIND)
    loaded = load(tmp_path)
    for rank, options in enumerate([{"greedy": True}, {"sampler": "second"}]):
        ids = loaded.tokenizer("Le").input_ids
        for _ in range(2):
            ids.append(int(loaded.model(torch.tensor([ids])).logits[0, -1].topk(2).indices[rank]))
        expected = loaded.tokenizer.decode(ids, skip_special_tokens=True)
        assert generate(loaded, "Le", max_new_tokens=2, **options).text == expected


@pytest.mark.slow
def test_parts_load_as_remote_code_without_the_package(corpus, tmp_path):
    quick(corpus, tmp_path / "model", steps=3, **EVERY_KIND)
    script = f"""
        import sys, torch, transformers
        sys.modules["hf_lm_course"] = None
        model = transformers.AutoModelForCausalLM.from_pretrained("model", trust_remote_code=True)
        print(model(torch.tensor({IDS.tolist()})).logits.tolist())
    """
    env = os.environ | {"HF_MODULES_CACHE": str(tmp_path / "code")}
    found = json.loads(run_python("-c", textwrap.dedent(script), cwd=tmp_path, env=env))
    assert_close(torch.tensor(found), load(tmp_path / "model").model(IDS).logits)


def run_cell(name, source, namespace):
    """As a notebook does: the cell is in `linecache`, and in no file."""
    source = textwrap.dedent(source)
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), namespace)


CELL = """
    @hf_lm_course.component("norm", "mine")
    class Mine(nn.Module):
        def __init__(self, config):
            super().__init__()

        def forward(self, x):
            return squash(x) * {}

    trainings.append("a side effect of the cell")
"""


def test_a_part_from_a_notebook_is_saved_alone_and_keeps_its_version(corpus, tmp_path):
    notebook = {"__name__": "__main__", "trainings": []}
    run_cell("<cell 1>", "import hf_lm_course, torch\nfrom torch import nn\nx = torch.ones(3)", notebook)
    run_cell("<cell 2>", "def squash(x):\n    return torch.tanh(x)", notebook)
    run_cell("<cell 3>", CELL.format(2), notebook)
    quick(corpus, tmp_path, steps=3, norm_type="mine")
    expected = load(tmp_path).model(IDS).logits
    assert "side effect" not in (tmp_path / "user_norm.py").read_text()

    run_cell("<cell 4>", CELL.format(3), notebook)
    assert_close(load(tmp_path).model(IDS).logits, expected)
    with pytest.raises(UserError, match="source of norm:mine"):
        train(corpus, out=tmp_path, preset="tiny", steps=5, set=SMALL["causal"] | {"norm_type": "mine"}, resume=True)
    KNOWN_PARTS.clear()
    with pytest.raises(UserError, match="--trust-remote-code"):  # the part of that name is now another
        load(tmp_path)
    assert_close(load(tmp_path, trust_remote_code=True).model(IDS).logits, expected)


def test_a_part_that_cannot_be_saved_is_refused_before_training(corpus, tmp_path):
    outside = torch.ones(32)

    @component("norm", "mine")
    def scaled(x):
        return x * outside

    with pytest.raises(UserError, match="uses outside, a Tensor"):
        quick(corpus, tmp_path / "out", norm_type="mine")
    with pytest.raises(ValueError, match="built-in norm named 'rms'"):
        component("norm", "rms")(scaled)
    with pytest.raises(ValueError, match="no kind of part 'norms'"):
        component("norms", "mine")


def test_a_part_keeps_its_own_starting_weights(corpus, tmp_path):
    quick(corpus, tmp_path, steps=1, mlp="sparse", learning_rate=1e-9)
    output = load(tmp_path).model.model.layers[0].mlp.part.output
    assert_close(output.bias, torch.full((32,), 0.25))
    assert output.weight.abs().max() > 0.1


@pytest.mark.parametrize(
    ("setting", "rule", "message"),
    [
        ("norm_type=over-time", "no look at the future", "your norm 'over-time'.*averages over time"),
        ("attention=peeking", "no look at the future", "your attention 'peeking'.*Add the mask"),
        ("norm_type=over-batch", "padding changes nothing", "your norm 'over-batch'"),
        ("mlp=running-sum", "the cache changes nothing", "cacheable"),
        ("mlp=detached", "gradients reach every weight", "No gradient reaches model.layers.0.mlp"),
        ("mlp=unsaved", "a save loads back", "nn.Buffer"),
        ("mlp=misshapen", "no look at the future", r"outside_parts.py, line \d+: RuntimeError"),
    ],
)
def test_check_names_the_fault_and_the_part(cli, capsys, setting, rule, message):
    with pytest.raises(SystemExit, match="1"):
        cli("check", "--plugin", PLUGIN, "--set", setting, "--json")
    verdict = next(verdict for verdict in json.loads(capsys.readouterr().out) if verdict["name"] == rule)
    assert not verdict["passed"]
    assert re.search(message, verdict["message"])


def test_a_part_that_peeks_is_neither_trained_nor_compared(corpus, tmp_path):
    with pytest.raises(UserError, match="looks at the future"):
        quick(corpus, tmp_path / "out", attention="peeking")
    with pytest.raises(UserError, match="looks at the future"):
        compare(corpus, out=tmp_path / "out", vary={"attention": ["softmax", "peeking"]}, steps=1)
    assert not (tmp_path / "out").exists()


def test_a_plugin_that_fails_is_named_with_its_line(cli, tmp_path):
    with pytest.raises(SystemExit, match=r"broken.py failed on line 2: NameError"):
        cli("--plugin", write(tmp_path, "broken.py", "import math\nnn.Module"), "size")


class BigramConfig(CourseConfig):
    model_type = "toy_bigram"
    family = "bigram"
    title = "A neural bigram model"
    auto_classes = {
        "AutoConfig": "test_parts.BigramConfig",
        "AutoModel": "test_parts.BigramModel",
        "AutoModelForCausalLM": "test_parts.BigramForCausalLM",
    }

    hidden_size: int = 16


class BigramModel(CourseModel):
    config_class = BigramConfig

    def __init__(self, config):
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.post_init()

    def forward(self, input_ids, **unused):
        return BackboneOutput(last_hidden_state=self.embed_tokens(input_ids))


class BigramForCausalLM(NextTokenHead):
    config_class = BigramConfig

    def __init__(self, config):
        super().__init__(config)
        self.model = BigramModel(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.generation_config = textbook_generation(config)
        self.post_init()


class Bigram(NeuralFamily):
    config_class = BigramConfig
    presets = {"tiny": Preset(steps=50), "small": Preset(model={"hidden_size": 64}, steps=500)}


def test_a_family_from_outside_is_compared_with_parts_from_outside(corpus, tmp_path, request):
    hf_lm_course.add_family(Bigram())
    request.addfinalizer(lambda: (FAMILIES.pop("bigram"), CONFIGS.pop("bigram")))
    assert all(verdict.passed for verdict in check(model="bigram"))
    variations = {"norm_type": ["rms", "unit"]}
    rows = compare(
        corpus, out=tmp_path, models="bigram,causal", vary=variations, preset="tiny", steps=20, plugin=PLUGIN
    )
    assert {row.name for row in rows} == {"bigram", "causal norm_type=rms", "causal norm_type=unit"}
    assert all(0 < row.bits_per_byte < 2 for row in rows)  # guessing costs 2 or more
    assert load(tmp_path / "bigram").family == "bigram"
    assert hf_lm_course.size(tmp_path / "bigram").parameters == load(tmp_path / "bigram").model.num_parameters()
