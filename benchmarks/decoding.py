"""Sampling 256 tokens at batch 1, against the stock Llama with the same weights: 4 layers, width 128, 4,096 tokens."""

import time

import torch
from common import parser, report

import hf_lm_course
from hf_lm_course.formats.architectures import ARCHITECTURES
from hf_lm_course.formats.pretrained import to_stock
from hf_lm_course.inference.size import build_model
from hf_lm_course.models import CausalConfig

options = parser(__doc__, repeats=7)
options.add_argument("--device", default="cpu")
asked = options.parse_args()
tokenizer = hf_lm_course.train_tokenizer(asked.data / "french" / "valid", vocab_size=4096)
shape = {
    "num_hidden_layers": 4,
    "hidden_size": 128,
    "intermediate_size": 352,
    "hidden_act": "silu",
    "max_position_embeddings": 512,
}
config = CausalConfig(
    vocab_size=4096, bos_token_id=2, eos_token_id=3, pad_token_id=0, **shape, **ARCHITECTURES["llama"].fixed
)
ours = hf_lm_course.load((build_model(config).to(asked.device), tokenizer))
llama, lengths = to_stock(ours, "llama").model.to(asked.device), {"min_new_tokens": 256, "max_new_tokens": 256}

rates = []
for _ in range(1 + asked.repeats):  # the first round warms both up
    began = time.perf_counter()
    tokenizer.decode(llama.generate(torch.tensor([[2]], device=asked.device), **lengths)[0])
    rates.append((256 / (time.perf_counter() - began), 256 / hf_lm_course.generate(ours, **lengths).seconds))
report("decoding", *zip(*rates[1:], strict=True), "tokens/s")
