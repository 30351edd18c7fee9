"""Where and how a step is computed: the device, the precision, and the processes that share the work.

One process needs only PyTorch. Several, started by a launcher, are joined by Accelerate. Accelerate keeps its first
device and precision for the life of the process, so a notebook that trains many models could not use it for those.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, DistributedType
from accelerate.utils import compare_versions, gather_object
from torch import Tensor, nn
from torch.optim import Optimizer
from transformers import PreTrainedConfig

from ..common.errors import UserError, first_line
from ..inference.capabilities import shape_of
from ..machine.devices import pick_device
from ..machine.launch import process_count
from ..options import RunOptions
from .settings import TrainingSettings
from .trackers import Trackers

Tensors = dict[str, Tensor]
HALF_PRECISIONS = {"bf16": torch.bfloat16, "fp16": torch.float16}
NARROWEST_FOR_BFLOAT16 = 128  # on a CPU, a narrower model loses more on the conversions than it gains


class Runtime:
    """One process on one device."""

    rank = 0
    processes = 1
    sharded = False  # whether each process holds only a part of each weight

    def __init__(self, device: torch.device, precision: str, trackers: Trackers) -> None:
        self.device = device
        self.precision = precision
        self.trackers = trackers

    @contextmanager
    def training(self, settings: TrainingSettings) -> Iterator[None]:
        is_tf32 = self.device.type == "cuda" and settings.mixed_precision != "no"
        with self.trackers.tracking(asdict(settings)), tensor_float32() if is_tf32 else nullcontext():
            yield

    def autocast(self) -> AbstractContextManager[object]:
        """Mixed precision: the weights stay in float32, and the matrix products take 16 bits."""
        if self.precision == "no":
            return nullcontext()
        return torch.autocast(self.device.type, HALF_PRECISIONS[self.precision])

    def prepare(self, model: nn.Module, optimizer: Optimizer) -> nn.Module:
        """The model to call in training."""
        return model.to(self.device)

    def without_sync(self, model: nn.Module) -> AbstractContextManager[object]:
        """Gradients computed in this block wait for a later backward pass to be averaged over the processes."""
        return nullcontext()

    def total(self, value: Tensor) -> Tensor:
        """The sum over all the processes."""
        return value

    def gather(self, tensors: Tensors) -> Tensors:
        """The named tensors of all the processes together."""
        return tensors

    def agree(self, seconds: float, stop: bool) -> tuple[float, bool]:
        """The latest clock of any process, and whether any was asked to stop."""
        return seconds, stop


class DistributedRuntime(Runtime):
    """One of several processes, each with a copy of the model (DDP) or with a part of it (FSDP)."""

    def __init__(self, device: torch.device, precision: str, trackers: Trackers) -> None:
        # An expert that no token chose gets no gradient, and by default DDP would wait for one.
        ddp = DistributedDataParallelKwargs(find_unused_parameters=True)
        try:
            self.accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision="no", kwargs_handlers=[ddp])
        except ValueError as error:
            raise UserError(first_line(error)) from None
        super().__init__(self.accelerator.device, precision, trackers)
        self.rank = self.accelerator.process_index
        self.processes = self.accelerator.num_processes
        self.sharded = self.accelerator.distributed_type == DistributedType.FSDP
        self.cpu_group = torch.distributed.new_group(backend="gloo")  # agreeing through it waits for no GPU

    def prepare(self, model: nn.Module, optimizer: Optimizer) -> nn.Module:
        if self.sharded and self.precision != "no":  # the parts of a weight then travel in 16 bits
            self.accelerator.state.fsdp_plugin.set_mixed_precision(self.precision)
        wrapped, _ = self.accelerator.prepare(model, optimizer)  # FSDP hands the optimiser its parts of the weights
        return wrapped

    def without_sync(self, model: nn.Module) -> AbstractContextManager[object]:
        return self.accelerator.no_sync(model)

    def total(self, value: Tensor) -> Tensor:
        return self.accelerator.reduce(value, "sum")

    def gather(self, tensors: Tensors) -> Tensors:
        return dict(gather_object(list(tensors.items())))

    def agree(self, seconds: float, stop: bool) -> tuple[float, bool]:
        shared = torch.tensor([seconds, stop], dtype=torch.float64)
        torch.distributed.all_reduce(shared, torch.distributed.ReduceOp.MAX, self.cpu_group)
        return shared[0].item(), bool(shared[1])


def can_shard_tied_weights() -> bool:
    """Accelerate 1.14 puts a tied embedding and its head in two groups of FSDP, which torch refuses from 2.13 on."""
    return compare_versions("accelerate", ">=", "1.15") or compare_versions("torch", "<", "2.13")


def bfloat16_pays(device: torch.device, options: RunOptions, config: PreTrainedConfig) -> bool:
    """A CPU needs instructions for it, and a Transformer that is wide enough.

    Even then only a run against the clock takes it: a budget in steps is for results that can be repeated closely.
    """
    if not shape_of(config).heads:  # an RNN's state would gather rounding errors
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not options.minutes or config.hidden_size < NARROWEST_FOR_BFLOAT16:
        return False
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def start_runtime(
    options: RunOptions, settings: TrainingSettings, config: PreTrainedConfig, track: Sequence[str], folder: str
) -> Runtime:
    """The runtime that the options ask for. `folder` is where trackers keep their files."""
    device = pick_device(options.device)
    precision = settings.mixed_precision
    if precision == "auto":
        precision = "bf16" if bfloat16_pays(device, options, config) else "no"
    if precision == "fp16" and device.type == "cpu":
        raise UserError("mixed_precision=fp16 needs a GPU. On a CPU, use bf16 or no.")
    if precision == "bf16" and device.type == "cuda" and not torch.cuda.is_bf16_supported():
        raise UserError("This GPU cannot compute in bfloat16. Use mixed_precision=fp16 or no.")
    trackers = Trackers(track, folder)
    if process_count() > 1:
        return DistributedRuntime(device, precision, trackers)
    return Runtime(device, precision, trackers)


@contextmanager
def tensor_float32() -> Iterator[None]:
    """Let a recent NVIDIA GPU round the factors of float32 products to 10 bits, which is several times quicker."""
    matmul = torch.backends.cuda.matmul
    if matmul.fp32_precision != "none":  # the caller has made a choice
        yield
        return
    matmul.allow_tf32 = True  # this older switch sets the newer one too, and torch refuses to find them at odds
    try:
        yield
    finally:
        matmul.allow_tf32 = False
        matmul.fp32_precision = "none"
