"""What test_versions.py runs on each version of transformers. Both commands print the models' outputs as JSON.

save FOLDER   trains a model of each family there, and runs it with the package
load FOLDER   runs every model in the subfolders of FOLDER as remote code, without the package
"""

import json
import sys
from pathlib import Path

import torch
import transformers

TEXTS = ["Le renard mange la", "Les vaches"]


def outputs(folder, trust_remote_code):
    architecture = json.loads((folder / "config.json").read_bytes())["architectures"][0]
    head = architecture[architecture.rindex("For") :].replace("ConditionalGeneration", "Seq2SeqLM")
    model = getattr(transformers, f"AutoModel{head}").from_pretrained(folder, trust_remote_code=trust_remote_code)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
    batch = tokenizer(TEXTS, padding=True, padding_side="left", return_tensors="pt")
    targets = {"decoder_input_ids": batch["input_ids"]} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        logits = model(**batch, **targets).logits
    result = {"logits": logits[batch["attention_mask"].bool()].flatten().tolist()}
    if model.can_generate():
        for name, beams in {"greedy": 1, "beam": 3}.items():
            ids = model.generate(**batch, do_sample=False, num_beams=beams, min_new_tokens=12, max_new_tokens=12)
            result[name] = tokenizer.batch_decode(ids)
    return result


def save(root):
    from helpers import FAMILIES, PAIRS, SENTENCES, SMALL, TRANSLATORS

    import hf_lm_course

    results = {}
    for family in FAMILIES + TRANSLATORS:
        corpus = PAIRS if family in TRANSLATORS else iter(SENTENCES)
        folder = root / family
        hf_lm_course.train(corpus, out=folder, model=family, preset="tiny", set=SMALL[family], steps=60, device="cpu")
        results[f"{root.name}/{family}"] = outputs(folder, trust_remote_code=False)
    return results


def load(root):
    sys.modules["hf_lm_course"] = None  # importing it now fails
    folders = [config.parent for config in root.glob("*/*/config.json")]
    assert folders, f"no model was saved in {root}"
    return {folder.relative_to(root).as_posix(): outputs(folder, trust_remote_code=True) for folder in folders}


if __name__ == "__main__":
    command = {"save": save, "load": load}[sys.argv[1]]
    print(json.dumps({"version": transformers.__version__, "models": command(Path(sys.argv[2]))}))
