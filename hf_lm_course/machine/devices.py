"""Where a model runs, and the random numbers that it draws there."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..common.errors import UserError
from .launch import launched_on_cpu

CPU = torch.device("cpu")


def pick_device(name: str | None) -> torch.device:
    """The device of that name, or else the launcher's, or else the best one present."""
    best = torch.accelerator.current_accelerator(check_available=True) or CPU
    if name is None:
        return CPU if launched_on_cpu() else best
    if name in ("cpu", best.type):
        return torch.device(name)
    if name.startswith("cuda:") and best.type == "cuda":
        raise UserError(
            "--device takes a kind of device, not {name!r}. Choose a card with CUDA_VISIBLE_DEVICES.", name=name
        )
    raise UserError("There is no device {name!r} here. Use --device {type}.", name=name, type=best.type)


def has_bfloat16(device: torch.device) -> bool:
    """Whether it has instructions for bfloat16. Without them, torch emulates it slowly."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def set_seed(seed: int, device: torch.device = CPU) -> None:
    """Unlike torch.manual_seed, it leaves the other devices alone."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """The block draws its random numbers from `seed`. Afterwards the caller's own go on from where they were."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type):
        set_seed(seed, device)
        yield
