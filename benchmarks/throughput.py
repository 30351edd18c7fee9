"""Training tokens a second against a stock model under Trainer, with the same shape, batch and AdamW.

On a CPU the shape is the llama preset's; on a GPU it is GPT-2's 124M. Both clocks leave out the first steps.
"""

import tempfile
import time
from pathlib import Path

import torch
import transformers
from common import make_parser, report, spread

import hf_lm_course
from hf_lm_course.corpus import read_corpus
from hf_lm_course.formats.architectures import ARCHITECTURES
from hf_lm_course.tokenization.ids import tokenize_corpus
from hf_lm_course.training.run import read_metrics

WARM_STEPS = 5
LEARNING_RATE = 6e-4

parser = make_parser(__doc__)
parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
parser.add_argument("--steps", type=int, default=40)
parser.add_argument("--batch-size", type=int, help="32 on a GPU, which takes 40 GB or more; 16 on a CPU")
parser.add_argument("--peak-tflops", type=float, default=989, help="the card's bfloat16 peak; an H100 SXM's by default")
options = parser.parse_args()
on_gpu = options.device == "cuda"
architecture = "gpt2" if on_gpu else "llama"
batch_size = options.batch_size or (32 if on_gpu else 16)
corpus = read_corpus(options.data / "french" / ("train" if on_gpu else "valid"))


class Clock(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.times: dict[int, float] = {}

    def on_step_end(self, args: object, state: transformers.TrainerState, control: object, **_: object) -> None:
        if state.global_step in (WARM_STEPS, options.steps):
            if on_gpu:
                torch.cuda.synchronize()
            self.times[state.global_step] = time.perf_counter()


def our_speed(out: Path) -> float:
    settings = {"optimizer": "adamw", "batch_size": batch_size, "max_grad_norm": 1.0, "learning_rate": LEARNING_RATE}
    settings["softmax_samples"] = 0  # so that both sides do the same arithmetic
    if on_gpu:
        settings |= ARCHITECTURES["gpt2"].fixed
        settings |= {"hidden_act": "gelu_pytorch_tanh", "tie_word_embeddings": True, "compile": True}
    hf_lm_course.train(
        corpus, out=out, preset=architecture, steps=options.steps, valid="none", device=options.device, set=settings
    )
    entries = read_metrics(out)
    first = entries[WARM_STEPS - 1]
    last = entries[-1]
    return (last["tokens"] - first["tokens"]) / (last["seconds"] - first["seconds"])


def stock_speed(stock: hf_lm_course.LanguageModel, folder: str) -> float:
    ids = torch.tensor(tokenize_corpus(corpus, stock.tokenizer).ids).long()
    rows = [{"input_ids": row, "labels": row} for row in ids.unfold(0, stock.context, stock.context)]
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=options.steps,
        per_device_train_batch_size=batch_size,
        learning_rate=LEARNING_RATE,
        dataloader_drop_last=True,
        use_cpu=not on_gpu,
        bf16=on_gpu,
        torch_compile=on_gpu,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    clock = Clock()
    transformers.Trainer(stock.model, arguments, train_dataset=rows, callbacks=[clock]).train()
    tokens = (options.steps - WARM_STEPS) * batch_size * stock.context
    return tokens / (clock.times[options.steps] - clock.times[WARM_STEPS])


theirs = []
ours = []
for _ in range(options.repeats):
    with tempfile.TemporaryDirectory() as folder:
        ours.append(our_speed(Path(folder, "ours")))
        hf_lm_course.export_model(Path(folder, "ours"), format=architecture, out=Path(folder, "stock"))
        stock = hf_lm_course.load(Path(folder, "stock"), device=options.device)
        theirs.append(stock_speed(stock, folder))
        forward_flops = hf_lm_course.size(Path(folder, "ours")).flops_per_token[stock.context]

report("training", theirs, ours, "tokens/s")
if on_gpu:
    training_flops = 3 * forward_flops  # the backward pass costs twice the forward
    shares = [speed * training_flops / (options.peak_tflops * 1e12) for speed in ours]
    print(f"share of a bfloat16 peak of {options.peak_tflops:g} TFLOP/s: {spread(shares, '.1%')}")
