"""Captures the ATen calls of live PyTorch code. The C++ front end does all the counting."""

from .capture import Recording, source_of
from .mapping import Work, map_op

__all__ = ["Recording", "Work", "map_op", "source_of"]
