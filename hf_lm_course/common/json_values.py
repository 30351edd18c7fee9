"""JSON, as records and `--json` hold it."""

import json
import math
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]  # an object as it is read from a JSON file, or will be written to one


def to_json(value: object, indent: int | None = None) -> str:
    """Strict JSON: NaN and infinities, which it cannot spell, become null."""
    return json.dumps(_plain(value), ensure_ascii=False, indent=indent)


def _plain(value: object) -> object:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    return str(value)  # such as a path, or a date in a user's table


def read_json(path: Path) -> Json:
    """The object in a JSON file. It is empty if the file is missing, or holds anything else."""
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
