"""Sampling 256 tokens at batch 1, with 4 layers of width 128 and 4,096 tokens, against two peers with the same weights.

They are the stock Llama's `generate` and, with --llama-bench, llama.cpp in float32 at its best thread count. Ours
samples and spells each token, and llama-bench does neither. No side's loading is timed.
"""

import json
import os
import tempfile
import time
from pathlib import Path

import torch
from common import hf_lm, make_parser, measure, report
from transformers import AutoModelForCausalLM

import hf_lm_course
from hf_lm_course.formats.architectures import ARCHITECTURES
from hf_lm_course.formats.pretrained import to_stock
from hf_lm_course.models import CausalConfig

TOKENS = 256
LENGTHS = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}

parser = make_parser(__doc__, repeats=7)
parser.add_argument("--device", default="cpu")
parser.add_argument("--llama-bench", type=Path, help="that program, such as conda-forge's llama.cpp has")
options = parser.parse_args()


def random_model() -> hf_lm_course.LanguageModel:
    tokenizer = hf_lm_course.train_tokenizer(options.data / "french" / "valid", vocab_size=4096)
    config = CausalConfig(
        vocab_size=len(tokenizer),
        bos_token_id=2,
        eos_token_id=3,
        pad_token_id=0,
        num_hidden_layers=4,
        hidden_size=128,
        intermediate_size=352,
        hidden_act="silu",
        max_position_embeddings=512,
        **ARCHITECTURES["llama"].fixed,
    )
    model = AutoModelForCausalLM.from_config(config).to(options.device).eval()
    return hf_lm_course.load((model, tokenizer))


def our_speed(loaded: hf_lm_course.LanguageModel) -> float:
    return TOKENS / hf_lm_course.generate(loaded, **LENGTHS).seconds


def against_generate(loaded: hf_lm_course.LanguageModel) -> None:
    llama = to_stock(loaded, "llama").model.to(options.device).eval()
    bos = torch.tensor([[llama.config.bos_token_id]], device=options.device)
    theirs = []
    ours = []
    for _ in range(1 + options.repeats):
        began = time.perf_counter()
        loaded.tokenizer.decode(llama.generate(bos, **LENGTHS)[0])
        theirs.append(TOKENS / (time.perf_counter() - began))
        ours.append(our_speed(loaded))
    report("against generate", theirs[1:], ours[1:], "tokens/s")  # the first round only warmed both up


def llama_bench_speed(gguf: Path) -> float:
    thread_counts = ",".join(str(count + 1) for count in range(len(os.sched_getaffinity(0))))
    run = measure(options.llama_bench, "-m", gguf, "-p", 0, "-n", TOKENS, "-t", thread_counts, "-o", "json")
    return max(result["avg_ts"] for result in json.loads(run.output))


def against_llama_bench(loaded: hf_lm_course.LanguageModel, work: Path) -> None:
    gguf = work / "model.gguf"
    hf_lm_course.export_model(loaded, format="gguf", out=gguf)
    loaded.model.save_pretrained(work / "model")
    loaded.tokenizer.save_pretrained(work / "model")
    theirs = []
    ours = []
    first_calls = []
    for _ in range(options.repeats):
        theirs.append(llama_bench_speed(gguf))
        ours.append(our_speed(loaded))
        run = hf_lm("generate", work / "model", "--min-new-tokens", TOKENS, "--max-new-tokens", TOKENS)
        first_calls.append(TOKENS / run.json["seconds"])
    report("against llama-bench", theirs, ours, "tokens/s")
    report("  as the first call of a new process", theirs, first_calls, "tokens/s")
    weight_bytes = 4 * (loaded.model.num_parameters() - loaded.model.get_input_embeddings().weight.numel())
    print(f"  each token reads {weight_bytes / 1e6:.1f} MB of weights")


model = random_model()
against_generate(model)
if options.llama_bench:
    with tempfile.TemporaryDirectory() as folder:
        against_llama_bench(model, Path(folder))
