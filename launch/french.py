"""Train model:french, and pack it into the package. It takes a little over two hours of one core.

    python launch/french.py runs/french

A run that was stopped goes on from where it was. One that has finished is only packed again.
"""

import argparse
import json
from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor
from transformers import AutoTokenizer, PreTrainedTokenizerBase

import hf_lm_course
from hf_lm_course.common.locations import PRETRAINED
from hf_lm_course.corpus import read_corpus
from hf_lm_course.formats.folder import Card, model_card
from hf_lm_course.options import CorpusOptions
from hf_lm_course.tasks.pretraining.card_samples import card_samples

CORPUS = "corpus:french"
STEPS = 5800
VOCABULARY = 8192
SETTINGS = {
    # The default architecture, as large as 10 MB allow in half precision
    "hidden_size": 192,
    "num_attention_heads": 3,
    "intermediate_size": 640,
    "rope_theta": 1000,
    # Large batches, in parts that fit in a processor's cache
    "batch_size": 24,
    "gradient_accumulation_steps": 3,
    "softmax_samples": 768,
    "newton_schulz_steps": 4,
    "max_grad_norm": 0,
    "threads": 1,
    # For about four passes
    "learning_rate": 0.016,
    "embedding_rate": 10,
    "adam_beta2": 0.99,
    "weight_decay": 0.06,
    "cooldown": 0.7,
}


def train(run: Path) -> None:
    hf_lm_course.train(
        CORPUS,
        valid=f"{CORPUS}@valid",
        out=run,
        preset="base",
        vocab_size=VOCABULARY,
        steps=STEPS,
        set=SETTINGS,
        resume=True,
    )


def introduce_the_line_break(weights: dict[str, Tensor], tokenizer: PreTrainedTokenizerBase) -> None:
    """No paragraph of the corpus holds one, so the model cannot tell it from the other bytes that it has never met.

    A book of verse would then teach it to write any of them. So it reads as the start of a document, and is predicted
    where the end of one is, but far less often.
    """
    [line_break] = tokenizer("\n", add_special_tokens=False).input_ids
    embeddings = weights["model.embed_tokens.weight"]
    head = weights["lm_head.weight"]
    embeddings[line_break] = embeddings[tokenizer.bos_token_id]
    head[line_break] = head[line_break].lerp(head[tokenizer.eos_token_id], 0.7)


def pack(run: Path, folder: Path) -> None:
    """The weights are stored in half precision, and load in single. The package itself has the model's code."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = load_file(run / "model.safetensors")
    introduce_the_line_break(weights, AutoTokenizer.from_pretrained(run))
    weights = {name: tensor.half() for name, tensor in weights.items()}
    (folder / "model.safetensors").write_bytes(save(weights, metadata={"format": "pt"}))
    for name in ("chat_template.jinja", "provenance.json"):
        (folder / name).write_bytes((run / name).read_bytes())
    for name in ("config.json", "generation_config.json", "tokenizer_config.json", "tokenizer.json"):
        content = json.loads((run / name).read_bytes())
        content.pop("auto_map", None)
        indent = None if name == "tokenizer.json" else 2
        (folder / name).write_bytes(json.dumps(content, ensure_ascii=False, indent=indent).encode() + b"\n")


def write_card(run: Path, folder: Path) -> None:
    """Its figures and its samples come from the packed weights."""
    loaded = hf_lm_course.load(folder, device="cpu")
    corpus = read_corpus(CORPUS, CorpusOptions())
    result = json.loads((run / "run.json").read_bytes())["result"]
    sections = {
        "Data": {"corpus": CORPUS, "documents": len(corpus), "bytes": corpus.bytes},
        "Training": {
            "command": "python launch/french.py runs/french",
            "parameters": result["parameters"],
            "steps": result["kept_step"],
            "tokens": result["kept_tokens"],
            "seconds of the run": round(result["train_seconds"]),
        },
        "Results, in bits per byte": {
            f"{CORPUS}@{split}": hf_lm_course.evaluate(loaded, f"{CORPUS}@{split}").bits_per_byte
            for split in ("valid", "test")
        },
        **card_samples(loaded, corpus),
        "Settings": {"preset": "base", "vocab_size": VOCABULARY, **SETTINGS},
    }
    valid = {name: result["valid"][name] for name in ("loss", "tokens", "bytes")}
    (folder / "run.json").write_bytes(json.dumps({"result": {"valid": valid}}).encode() + b"\n")  # for `familiarity`
    card = model_card(loaded, Card("model:french, trained on French novels of 1840 to 1920", sections))
    (folder / "README.md").write_bytes(card.encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the folder of the training run")
    run = parser.parse_args().run
    train(run)
    pack(run, PRETRAINED / "french")
    write_card(run, PRETRAINED / "french")
