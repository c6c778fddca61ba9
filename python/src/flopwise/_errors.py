"""What flopwise raises, and what it warns with."""

from __future__ import annotations

import os
import sys
import warnings
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Report, Sweep


class Error(Exception):
    """A model could not be counted. The message names the cause.

    If a live model raised an exception, that is the `__cause__`.
    """

    __module__ = "flopwise"


class UsageError(Error, ValueError):
    """An option or an example input is wrong, or the object is no model."""

    __module__ = "flopwise"


class OverBudget(Error):
    """A total is above `max_flops` or another limit. `report` holds the whole count."""

    __module__ = "flopwise"
    report: Report | Sweep

    def __reduce__(self) -> tuple[type[OverBudget], tuple[object, ...]]:
        # A report cannot leave its process, but the error must reach the parent of a worker.
        return type(self), self.args


class IncompleteWarning(UserWarning):
    """Some nodes could not be counted, so the totals lack them.

    `warnings.simplefilter("error", flopwise.IncompleteWarning)` makes it fatal.
    """

    __module__ = "flopwise"


def warn_incomplete(message: str) -> None:
    """Warns at the caller's own line, however deep in this package the gap was found."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and (frame.f_code.co_filename.startswith(package) or frame.f_globals.get("__name__") == "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, IncompleteWarning, stacklevel=level)
