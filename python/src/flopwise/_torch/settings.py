"""Settings of the whole process that a capture changes while it runs."""

from __future__ import annotations

import contextlib
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

# A call adds about ten objects to a trace, and the collector's default lets only 700 pass.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Shared:
    """A context that the first of several overlapping captures enters, and the last one leaves."""

    def __init__(self, context: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._users = 0
        self._entered = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._entered.enter_context(self._context())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._entered.close()


@_Shared
def compiler_off() -> contextlib.AbstractContextManager[Any]:
    """Compiled code would hide its ops, and code that the compiler meets under a dispatch mode stays eager for good."""
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        stance: contextlib.AbstractContextManager[Any] = torch.compiler.set_stance("force_eager")
        return stance
    return contextlib.nullcontext()


@contextlib.contextmanager
def fewer_collections() -> Iterator[None]:
    """A trace is no garbage, but would set off full collections, each of which takes longer than most counts."""
    first, *others = gc.get_threshold()
    gc.set_threshold(first and max(first, _OBJECTS_BETWEEN_COLLECTIONS), *others)
    try:
        yield
    finally:
        gc.set_threshold(first, *others)
