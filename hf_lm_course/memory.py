"""Refusing what cannot fit, before it is allocated."""

from pathlib import Path

import psutil

from .errors import UserError


def human_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if count < 1000:
            break
        count /= 1000
    else:
        unit = "PB"
    return f"{count:,.0f} {unit}" if count >= 100 or unit == "B" else f"{count:.3g} {unit}"


def total_memory(device: str = "cpu") -> int:
    if device.startswith("cuda"):
        import torch

        return torch.cuda.get_device_properties(device).total_memory
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    return min(psutil.virtual_memory().total, int(limit) if limit.isdigit() else 2**63)


def require_memory(needed: float, what: str, remedy: str, device: str = "cpu") -> None:
    if needed > (total := total_memory(device)):
        raise UserError(
            f"{what} would need about {human_bytes(needed)} of memory, and there is {human_bytes(total)}. {remedy}"
        )
