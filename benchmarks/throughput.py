"""Training tokens a second against a stock model under Trainer, with the same shape, batch and AdamW.

On a CPU the shape is the llama preset's; on a GPU it is GPT-2's 124M. Both clocks leave out the first steps.
"""

import tempfile
import time
from pathlib import Path

import torch
import transformers
from common import parser, report, spread

import hf_lm_course
from hf_lm_course.corpus import read_corpus
from hf_lm_course.formats.architectures import ARCHITECTURES
from hf_lm_course.tokenization.ids import tokenize_corpus
from hf_lm_course.training.run import read_metrics

options = parser(__doc__)
options.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
options.add_argument("--steps", type=int, default=40)
options.add_argument(
    "--peak-tflops", type=float, default=989, help="the card's dense bfloat16 peak; an H100 SXM's by default"
)
asked = options.parse_args()
gpu, warm = asked.device == "cuda", 5
target, batch = ("gpt2", 32) if gpu else ("llama", 16)
settings = {"optimizer": "adamw", "batch_size": batch, "max_grad_norm": 1.0, "learning_rate": 6e-4}
settings |= (
    ARCHITECTURES["gpt2"].fixed | {"hidden_act": "gelu_pytorch_tanh", "tie_word_embeddings": True, "compile": True}
    if gpu
    else {}
)
corpus = read_corpus(asked.data / "french" / ("train" if gpu else "valid"))


class Clock(transformers.TrainerCallback):
    def on_step_end(self, args: object, state: transformers.TrainerState, control: object, **_: object) -> None:
        if state.global_step in (warm, asked.steps):
            torch.cuda.synchronize() if gpu else None
            setattr(self, "began" if state.global_step == warm else "ended", time.perf_counter())


theirs, ours = [], []
for _ in range(asked.repeats):
    with tempfile.TemporaryDirectory() as folder:
        mine = hf_lm_course.train(
            corpus,
            out=f"{folder}/ours",
            preset=target,
            steps=asked.steps,
            valid="none",
            device=asked.device,
            set=settings,
        )
        first, *_, last = read_metrics(Path(mine.path))[warm - 1 :]
        ours.append((last["tokens"] - first["tokens"]) / (last["seconds"] - first["seconds"]))

        stock = hf_lm_course.load(hf_lm_course.export_model(mine.path, format=target, out=f"{folder}/stock").path)
        ids = torch.tensor(tokenize_corpus(corpus, stock.tokenizer).ids).long()
        rows = [{"input_ids": row, "labels": row} for row in ids.unfold(0, stock.context, stock.context)]
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=asked.steps,
            per_device_train_batch_size=batch,
            learning_rate=6e-4,
            dataloader_drop_last=True,
            use_cpu=not gpu,
            bf16=gpu,
            torch_compile=gpu,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        clock = Clock()
        transformers.Trainer(stock.model, arguments, train_dataset=rows, callbacks=[clock]).train()
        theirs.append((asked.steps - warm) * batch * stock.context / (clock.ended - clock.began))
        flops = 3 * hf_lm_course.size(mine.path).flops_per_token[stock.context]

report("training", theirs, ours, "tokens/s")
if gpu:
    print(f"share of the bfloat16 peak: {spread([rate * flops / (asked.peak_tflops * 1e12) for rate in ours], '.1%')}")
