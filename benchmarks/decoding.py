"""Sampling 256 tokens at batch 1, with 4 layers of width 128 and 4,096 tokens, against two peers with the same weights.

They are the stock Llama's `generate` and, with --llama-bench, llama.cpp in float32 at its best thread count. Ours
samples and spells each token, and llama-bench does neither. No side's loading is timed.

Then come 64 texts at once, the filters against plain sampling, and the speedrun's additions against a model without.
"""

import json
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from common import hf_lm, make_parser, measure, report
from transformers import AutoModelForCausalLM

import hf_lm_course
from hf_lm_course.formats.architectures import ARCHITECTURES
from hf_lm_course.formats.pretrained import to_stock
from hf_lm_course.models import CausalConfig

TOKENS = 256
TEXTS = 64
TOKENS_OF_EACH = 64
LENGTHS = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}

parser = make_parser(__doc__, repeats=7)
parser.add_argument("--device", default="cpu")
parser.add_argument("--llama-bench", type=Path, help="that program, such as conda-forge's llama.cpp has")
options = parser.parse_args()


def random_model(**additions: object) -> hf_lm_course.LanguageModel:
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
        **additions,
    )
    model = AutoModelForCausalLM.from_config(config).to(options.device).eval()
    return hf_lm_course.load((model, tokenizer))


def our_speed(loaded: hf_lm_course.LanguageModel, **sampling: object) -> float:
    return TOKENS / hf_lm_course.generate(loaded, **LENGTHS, **sampling).seconds


def take_turns(name: str, theirs: Callable[[], float], ours: Callable[[], float]) -> None:
    """Each gives its tokens a second. The first round only warms both up."""
    rounds = [(theirs(), ours()) for _ in range(1 + options.repeats)]
    report(name, *zip(*rounds[1:], strict=True), "tokens/s")


def timed(write: Callable[[], object], tokens: int) -> float:
    began = time.perf_counter()
    write()
    return tokens / (time.perf_counter() - began)


def against_generate(loaded: hf_lm_course.LanguageModel) -> None:
    llama = to_stock(loaded, "llama").model.to(options.device).eval()
    bos = torch.tensor([[llama.config.bos_token_id]], device=options.device)

    def stock(texts: int, tokens: int) -> list[str]:
        rows = llama.generate(
            bos.repeat(texts, 1), min_new_tokens=tokens, max_new_tokens=tokens, do_sample=True, top_k=0
        )
        return loaded.tokenizer.batch_decode(rows)

    take_turns("against generate", partial(timed, partial(stock, 1, TOKENS), TOKENS), partial(our_speed, loaded))
    lengths = dict.fromkeys(LENGTHS, TOKENS_OF_EACH)
    writers = [partial(stock, TEXTS, TOKENS_OF_EACH), partial(hf_lm_course.generate, loaded, samples=TEXTS, **lengths)]
    take_turns(f"{TEXTS} texts at once", *(partial(timed, write, TEXTS * TOKENS_OF_EACH) for write in writers))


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
for sampling in ({"top_p": 0.9}, {"top_k": 50}):
    take_turns(f"{sampling}, against plain sampling", partial(our_speed, model), partial(our_speed, model, **sampling))
speedrun = random_model(ngram_embeddings=True, token_shift=True)
take_turns("with the speedrun's additions", partial(our_speed, model), partial(our_speed, speedrun))
if options.llama_bench:
    with tempfile.TemporaryDirectory() as folder:
        against_llama_bench(model, Path(folder))
