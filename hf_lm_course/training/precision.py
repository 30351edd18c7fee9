"""Mixed precision: the weights stay in float32, and the matrix products may take 16 bits. This file chooses which,
and for float32 on a CPU, the library that computes them.
"""

from typing import Literal

import torch
from transformers import PreTrainedConfig

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.notes import warn
from ..inference.capabilities import shape_of
from ..machine.devices import has_bfloat16
from ..machine.onednn import Route, gain, quickest_route
from ..options import RunOptions
from .settings import TrainingSettings

Precision = Literal["no", "bf16", "fp16"]
NARROWEST_FOR_A_QUICK_ROUTE = 128  # on a CPU, a narrower model loses more on the way than it gains
FIRST_WITH_TENSOR_CORES = (7, 0)  # CUDA's compute capability. An older card is no quicker in float16.
OVERFLOW_FLOAT16 = ("t5", "mt5", "umt5", "gemma3_text")  # pretrained in bfloat16, their activations pass 65,504


def choose_precision(
    device: torch.device, options: RunOptions, settings: TrainingSettings, config: PreTrainedConfig, record: Json
) -> Precision:
    """`record` is that of the run, which keeps its precision when it resumes on the same kind of device."""
    if settings.optimizer == "sgd":  # Word2Vec's kernel
        return "no"
    if settings.mixed_precision != "auto":
        return _as_asked(settings.mixed_precision, device, config)
    if record.get("device") == device.type and _can_compute(record["precision"], device):
        return record["precision"]
    return quickest_safe_precision(device, options, config)


def _can_compute(precision: Precision, device: torch.device) -> bool:
    if precision == "fp16":
        return device.type != "cpu"
    if precision == "bf16" and device.type == "cuda":
        return has_bfloat16(device)
    return True


def _as_asked(precision: Precision, device: torch.device, config: PreTrainedConfig) -> Precision:
    if precision == "bf16" and device.type == "cuda" and not shape_of(config).heads:
        warn("cuDNN would run this model's bfloat16 as float16, with no loss scaler. So it trains in float32.")
        return "no"
    if _can_compute(precision, device):
        return precision
    if precision == "fp16":
        raise UserError("mixed_precision=fp16 needs a GPU. On a CPU, use bf16 or no.")
    raise UserError("This GPU cannot compute in bfloat16. Use mixed_precision=fp16 or no.")


def quickest_safe_precision(device: torch.device, options: RunOptions, config: PreTrainedConfig) -> Precision:
    if not shape_of(config).heads:  # an RNN's state would gather rounding errors
        return "no"
    if device.type == "cuda":
        if has_bfloat16(device):
            return "bf16"
        has_tensor_cores = torch.cuda.get_device_capability() >= FIRST_WITH_TENSOR_CORES
        return "fp16" if has_tensor_cores and config.model_type not in OVERFLOW_FLOAT16 else "no"
    if getattr(options, "task", None) in ("prefer", "reward"):  # they learn from small gaps between log-probabilities
        return "no"
    pays = device.type == "cpu" and config.hidden_size >= NARROWEST_FOR_A_QUICK_ROUTE
    return "bf16" if pays and has_bfloat16(device) else "no"


def choose_route(
    device: torch.device, precision: Precision, settings: TrainingSettings, config: PreTrainedConfig, record: Json
) -> Route:
    """A run that resumes keeps its route, whose rounding is a part of its result."""
    if device.type != "cpu" or precision != "no" or settings.compile or settings.optimizer == "sgd":
        return "plain"
    if record:
        return "onednn" if record.get("products") == "onednn" and gain() > 0 else "plain"
    return quickest_route() if shape_of(config).width >= NARROWEST_FOR_A_QUICK_ROUTE else "plain"
