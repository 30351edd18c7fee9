"""The cores and the memory that this process may really use. In a container they are far fewer than the machine's.

Linux puts each process in a control group (cgroup), which is a folder. A limit set on that folder, or on any above it,
applies. Version 1 has a tree of folders for each resource, and version 2 has one for all.
"""

import functools
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def words_in(file: Path) -> list[str]:
    """Nothing if the file is missing, as it is on other systems."""
    try:
        return file.read_text(encoding="utf-8", errors="replace").split()
    except OSError:
        return []


def _memory_groups() -> list[Path]:
    folders = []
    for line in words_in(OWN_CGROUPS):  # "4:memory:/a/b" in version 1, "0::/a/b" in version 2
        _, _, rest = line.partition(":")
        resources, _, name = rest.partition(":")
        if not resources or "memory" in resources.split(","):
            group = Path(name.lstrip("/"))
            folders += [CGROUPS / resources / level for level in (group, *group.parents)]
    return folders


@functools.cache
def available_cores() -> int:
    """`taskset`, a job scheduler or a container's quota may leave fewer than the machine has."""
    import joblib  # it brings NumPy, which --help does without

    return joblib.cpu_count()


def available_memory() -> int:
    """In bytes, whether or not some of it is in use."""
    limits = [psutil.virtual_memory().total]
    for folder in _memory_groups():
        words = words_in(folder / "memory.max") + words_in(folder / "memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdigit()]
    return min(limits)
