"""Captures the ATen calls of live PyTorch code. The C++ front end does all the counting."""

from .capture import Recording, source_of
from .examples import gives_all_weights, has_named_sizes
from .exported import source_with_open_sizes
from .mapping import Work, map_op

__all__ = ["Recording", "Work", "gives_all_weights", "has_named_sizes", "map_op", "source_of", "source_with_open_sizes"]
