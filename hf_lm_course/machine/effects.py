"""What a job does to the process that runs it."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ..options import LoadOptions
from .memory import keep_freed_memory
from .plugins import import_plugins
from .threads import using_threads
from .waiting import giving_way

Result = TypeVar("Result")


def with_threads_and_plugins(function: Callable[..., Result]) -> Callable[..., Result]:
    """Import the files of `options.plugin`, and then call the function with `options.threads` threads."""

    @functools.wraps(function)
    def prepared(*arguments: Any, options: LoadOptions, **keywords: Any) -> Result:
        with using_threads(options.threads):
            import_plugins(options.plugin)
            return function(*arguments, options=options, **keywords)

    return prepared


@contextmanager
def tuned_for_training(threads: int | None) -> Iterator[None]:
    """What makes many steps quick on a CPU. None of it changes what they compute."""
    keep_freed_memory()
    with using_threads(threads), giving_way():
        yield
