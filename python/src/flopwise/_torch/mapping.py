"""Mappings that users give for ops of their own."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, TypeVar, overload

import torch

from .._errors import UsageError

Mapper = TypeVar("Mapper", bound=Callable[..., Any])

# By the name of the op, such as "mylib.attend".
USER_MAPPINGS: dict[str, Callable[..., Any]] = {}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Work:
    """The arithmetic of one call of an op. `macs` are those of contractions, and are not repeated in the other fields."""

    macs: int = 0
    adds: int = 0
    multiplies: int = 0
    divides: int = 0
    compares: int = 0
    transcendentals: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not hasattr(value, "__index__") or not 0 <= operator.index(value) < 2**63:
                raise UsageError(f"Work takes whole numbers from 0 to 2**63 - 1, but {name} is {value!r}")


@overload
def map_op(op: Any) -> Callable[[Mapper], Mapper]: ...
@overload
def map_op(op: Any, mapping: Callable[..., Any] | None) -> None: ...
def map_op(op: Any, mapping: Any = ...) -> Any:
    """Says what an op of PyTorch's dispatcher costs, in all later captures. Without `mapping`, it is a decorator.

    `op` is a name such as "mylib::attend", an op of `torch.ops`, or what `torch.library.custom_op` returns. `mapping`
    is called with the op's arguments, on the meta device. It either computes the same results with ordinary ops, which
    are counted in the op's place, or returns a `Work`. None removes a mapping.
    """
    name = _name_of(op)
    if mapping is ...:

        def register(function: Mapper) -> Mapper:
            map_op(op, function)
            return function

        return register
    if mapping is None:
        USER_MAPPINGS.pop(name, None)
    elif callable(mapping):
        USER_MAPPINGS[name] = mapping
    else:
        raise UsageError(f"the mapping of {name} must be a function of its arguments, not a {type(mapping).__name__}")
    return None


def _name_of(op: Any) -> str:
    op = getattr(op, "_opoverload", op)
    if isinstance(op, (str, torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        parts = str(op).replace("::", ".").split(".")
        if len(parts) in (2, 3) and all(parts):
            return ".".join(parts[:2])
    raise UsageError(
        f'map_op takes an op of the dispatcher or its name, such as "mylib::attend", not {op!r:.80}; '
        "torch.library.custom_op makes one of a plain function"
    )
