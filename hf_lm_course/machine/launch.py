"""What a launcher, such as `accelerate launch`, tells each of its processes."""

import os


def is_first_process() -> bool:
    """Under a launcher, only one of the processes prints and writes."""
    return os.environ.get("RANK", "0") == "0"


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))
