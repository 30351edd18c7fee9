"""What a release stores: python tests/support/stored_formats.py, with that release first on the path.

It records the fixtures that the release's format lacks, and touches none that exists.
"""

import contextlib
import json
import multiprocessing
import os
import shutil
import tempfile
from pathlib import Path

import torch

import hf_lm_course
from hf_lm_course.models.base import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"
CORPUS = ["Le renard mange la poule.", "La vache mange l'herbe.", "Le roi aime la reine."] * 3
PAIRS = [(text, text.upper()) for text in CORPUS]
PROBE = "La poule mange l’œuf [MASK]."
_TRANSFORMER = {
    "hidden_size": 4,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 32,
    "dropout": 0.1,
}
# Between them, every family and every tokenizer. All that a run depends on is spelt out.
RUNS = {
    "ngram": {"tokenizer": "bpe", "vocab_size": 290, "normalize": True, "set": {"order": 3}},
    "word2vec": {"tokenizer": "whitespace", "set": {"hidden_size": 4, "min_count": 1, "subsample": 0, "threads": 1}},
    "rnn": {"tokenizer": "char", "set": {"hidden_size": 4}},
    "causal": {"tokenizer": "word", "set": _TRANSFORMER},
    "masked": {"tokenizer": "word", "set": _TRANSFORMER | {"norm_type": "batch", "position_encoding": "learned"}},
    "seq2seq": {"tokenizer": "word", "set": _TRANSFORMER | {"num_decoder_layers": 1}},
    "rnn-seq2seq": {"tokenizer": "word", "set": {"hidden_size": 4}},
    "experts": {"model": "causal", "tokenizer": "word", "set": _TRANSFORMER | {"mlp": "moe", "intermediate_size": 4}},
    "speedrun": {
        "model": "causal",
        "preset": "speedrun-tiny",
        "tokenizer": "word",
        "set": _TRANSFORMER | {"ngram_rows": 16, "intermediate_size": 4},
    },
}
RUN_FILES = ("run.json", "metrics.jsonl", "checkpoint")


def run(name, folder, **more):
    options = {"model": name, "preset": "tiny", "steps": 4} | RUNS[name] | more
    return hf_lm_course.train(PAIRS if "seq2seq" in name else CORPUS, out=folder, **options)


def outputs(folder):
    with contextlib.chdir(folder.parent):  # where an adapter finds its base
        loaded = hf_lm_course.load(folder, device="cpu")
    ids = loaded.tokenizer(PROBE).input_ids
    inputs = {"input_ids": torch.tensor([ids])}
    if loaded.model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = inputs["input_ids"]
    return {
        "ids": ids,
        "text": loaded.tokenizer.decode(ids),
        "logits": loaded.model(**inputs).logits[0, -2, -12:].tolist(),
    }


def mixture(folder):
    members = [folder.with_name(name) for name in ("causal", "experts")]
    hf_lm_course.mix(members, valid=CORPUS, out=folder)


def adapter(folder):
    with tempfile.TemporaryDirectory() as work:
        table = Path(work, "pairs.tsv")
        table.write_text("source\ttarget\n" + "".join(f"{text}\t{text}\n" for text in CORPUS), encoding="utf-8")
        options = {"task": "complete", "lora": True, "steps": 30, "set": {"lora_rank": 1, "learning_rate": 0.1}}
        hf_lm_course.finetune(folder.with_name("causal"), table, out=Path(work, "out"), **options)
        shutil.copytree(Path(work, "out", "adapter"), folder)
    config = folder / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": "causal"}))


def killed(folder):
    """Its process dies at step 6 of 8, two steps after its last checkpoint."""

    def die(snapshot):
        if snapshot.step == 6:
            os._exit(1)

    options = {"steps": 8, "save_every": 4, "callbacks": die}
    process = multiprocessing.get_context("fork").Process(target=run, args=["causal", folder], kwargs=options)
    process.start()
    process.join()


def record_resuming(folder):
    with tempfile.TemporaryDirectory() as work:
        resumed = shutil.copytree(folder, Path(work, "run"))
        run("causal", resumed, steps=8, resume=True)
        (folder / "expected-after-resuming.json").write_text(json.dumps(outputs(resumed)))


def record(name, folder):
    others = {"mixture": mixture, "adapter": adapter, "killed": killed}
    if name in others:
        others[name](folder)
    else:
        run(name, folder)
    resumes = name in ("causal", "killed")
    # The copied code is left out: the fixtures are to be read by the package's own.
    for file in folder.iterdir():
        if file.suffix in (".py", ".png", ".md") or file.name == ".lock" or (file.name in RUN_FILES and not resumes):
            shutil.rmtree(file) if file.is_dir() else file.unlink()
    if name != "killed":
        (folder / ".hf_lm_course.json").unlink(missing_ok=True)
        (folder / "expected.json").write_text(json.dumps(outputs(folder)))
    if resumes:
        record_resuming(folder)


if __name__ == "__main__":
    for name in [*RUNS, "mixture", "adapter", "killed"]:
        folder = FIXTURES / f"format-{FORMAT_VERSION}" / name
        if not folder.exists():
            record(name, folder)
