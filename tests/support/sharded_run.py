"""One of two CPU processes: python -m tests.support.sharded_run FOLDER RANK.

It trains a model whose experts each process uses differently, then a Transformer with DDP and with FSDP.
"""

import os
import sys

import torch
from accelerate import Accelerator, DistributedType, FullyShardedDataParallelPlugin, PartialState

import hf_lm_course
from hf_lm_course.training import engine
from hf_lm_course.training.learner import GradientLearner, can_shard_tied_weights
from hf_lm_course.training.settings import TrainingSettings
from tests.support.helpers import SENTENCES, SMALL
from tests.support.toy_experts import Experts, FixedBatch


def train_and_resume(out):
    settings = SMALL["causal"] | {"optimizer": "adamw", "gradient_accumulation_steps": 2}
    settings["tie_word_embeddings"] = can_shard_tied_weights()
    for steps, resume in [(3, False), (5, True)]:
        hf_lm_course.train(
            SENTENCES[:300], out=out, preset="tiny", device="cpu", steps=steps, resume=resume, set=settings
        )
        torch.distributed.barrier()


def train_experts(out):
    """At first the processes use an expert each; then both leave one idle."""
    model = Experts(takes_targets=True)
    settings = TrainingSettings(gradient_accumulation_steps=2)
    with engine.accelerating(torch.device("cpu")) as accelerator:
        learner = GradientLearner(accelerator, model, FixedBatch([20, 5, 9]), None, settings, 0)
        for step in range(3):
            model.chosen = accelerator.process_index if step == 0 else 0
            learner.step(step, 1.0)
        learner.restore(learner.weights(), learner.extra_state())
        torch.save(learner.weights(), out)


class ShardingAccelerator(Accelerator):
    """Accelerate offers FSDP on accelerators only, so its state is set by hand."""

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.state.distributed_type = PartialState().distributed_type = DistributedType.FSDP
        self.state.fsdp_plugin = FullyShardedDataParallelPlugin(
            fsdp_version=2,
            auto_wrap_policy="transformer_based_wrap",
            reshard_after_forward=True,
            state_dict_type="FULL_STATE_DICT",
            cpu_ram_efficient_loading=False,
        )


folder, rank = sys.argv[1:]
os.environ |= {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
torch.distributed.init_process_group("gloo", init_method=f"file://{folder}/store", rank=int(rank), world_size=2)
train_experts(f"{folder}/experts-{rank}.pt")
train_and_resume(f"{folder}/ddp")
engine.Accelerator = ShardingAccelerator
train_and_resume(f"{folder}/fsdp")
torch.distributed.destroy_process_group()
