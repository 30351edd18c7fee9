"""What a launcher, such as `accelerate launch`, tells each of its processes."""

import os


def is_first_process() -> bool:
    """Under a launcher, only one of the processes prints and writes."""
    return os.environ.get("RANK", "0") == "0"


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def launched_on_cpu() -> bool:
    return os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")


def launchers_compiler() -> str | None:
    """The backend of torch.compile that `--dynamo_backend` names, if any."""
    backend = os.environ.get("ACCELERATE_DYNAMO_BACKEND", "no").lower()
    return None if backend == "no" else backend


def launchers_settings() -> dict[str, str]:
    """What its flags, or the answers to `accelerate config`, ask for. It is spelt as for `--set`."""
    settings = {
        "mixed_precision": os.environ.get("ACCELERATE_MIXED_PRECISION"),
        "compile": launchers_compiler() and "true",
    }
    return {name: text for name, text in settings.items() if text}
