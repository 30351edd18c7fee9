"""One `Accelerator` runs every training, in one process or in many.

It places the model, sets the precision, scales the loss, compiles, joins the processes and feeds the trackers.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, DistributedType
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.utils import GradientAccumulationPlugin, patch_environment

from ..common.errors import UserError, first_line
from ..machine.launch import launchers_compiler
from .precision import Precision

# These take the optimiser's step by themselves.
UNSUPPORTED = (DistributedType.DEEPSPEED, DistributedType.MEGATRON_LM)
_one_at_a_time = threading.RLock()


@contextmanager
def fresh_accelerate_state() -> Iterator[None]:
    """Accelerate keeps one device and one precision for a whole process, and a notebook trains many models.

    So its state is emptied for the block, as `TrainingArguments` does. It is then put back, for a caller's own
    `Accelerator`. Another thread that wants to train waits for its turn.
    """
    states = [owner._shared_state for owner in (PartialState, AcceleratorState, GradientState)]
    with _one_at_a_time:
        callers = [dict(state) for state in states]
        for state in states:
            state.clear()
        try:
            yield
        finally:
            for state, as_it_was in zip(states, callers, strict=True):
                state.clear()
                state.update(as_it_was)


@contextmanager
def accelerating(
    device: torch.device,
    precision: Precision = "no",
    compiles: bool = False,
    trackers: Sequence[str] = (),
    folder: Path | None = None,
) -> Iterator[Accelerator]:
    """`folder` is where the trackers keep their files."""
    with fresh_accelerate_state():
        try:
            with patch_environment(accelerate_use_cpu=device.type == "cpu"):  # it would win over an argument
                accelerator = Accelerator(
                    mixed_precision=precision,
                    dynamo_backend=(launchers_compiler() or "inductor") if compiles else "no",
                    # The learner splits a batch by itself, since it weighs each part by its number of targets.
                    gradient_accumulation_plugin=GradientAccumulationPlugin(num_steps=1),
                    # An expert that no token chose gets no gradient, and by default DDP would wait for one.
                    kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
                    log_with=list(trackers) or None,
                    project_dir=folder and str(folder),
                )
        except ValueError as error:
            raise UserError(first_line(error)) from None
        if accelerator.distributed_type in UNSUPPORTED:
            raise UserError(
                "Launch with DDP or FSDP: {name} is not supported.", name=accelerator.distributed_type.value
            )
        yield accelerator


def is_sharded(accelerator: Accelerator) -> bool:
    """Whether each process holds only a part of each weight."""
    return accelerator.distributed_type == DistributedType.FSDP


class Agreement:
    """All the processes must see one clock, and stop together. They talk through the CPU, which waits for no GPU."""

    def __init__(self, accelerator: Accelerator) -> None:
        self.group = torch.distributed.new_group(backend="gloo") if accelerator.num_processes > 1 else None

    def reach(self, seconds: float, stop: bool) -> tuple[float, bool]:
        """The latest clock of any process, and whether any was asked to stop."""
        if self.group is None:
            return seconds, stop
        shared = torch.tensor([seconds, stop], dtype=torch.float64)
        torch.distributed.all_reduce(shared, torch.distributed.ReduceOp.MAX, self.group)
        return shared[0].item(), bool(shared[1])
