"""What a capture needs to know of an op. It is read from the schema once, since a model makes thousands of calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from .. import _core

# As `id`, which also runs the audit hooks that some libraries install.
identity: Callable[[object], int] = object.__hash__

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
# Batch and instance norms update these, though their schemas do not say so.
_STATISTICS = ("running_mean", "running_var")
# These return a plain number, but do arithmetic on whole tensors to find it.
_COMPARISONS = ("aten.equal", "aten.allclose")
_QUESTIONS = ("aten.item", "aten.is_nonzero", *_COMPARISONS)
_FORWARD_MODE = ("aten._make_dual", "aten._unpack_dual", "aten._fw_primal")


class Op:
    """One overload of an op, or only a name and arguments for a call that stands for another."""

    def __init__(self, name: str, argument_names: Sequence[str], function: Any = None) -> None:
        self.name = name
        self.argument_names = tuple(argument_names)
        self.function = function
        self.kernel: Any = getattr(function, "_op", function)  # The same, without a frame of Python around it.
        self.written: tuple[str, ...] = ()
        self.statistics: tuple[str, ...] = ()
        self.recorded = True
        self.composite = False
        self.taken_apart = False
        self.random = False
        self.reads_values = False
        self.needs_autograd = False
        self.packed = False
        self.takes_generator = "generator" in self.argument_names
        self.changes_state = False
        self.ordinary = False  # It is run and recorded as it is.

    def updates_statistics(self, args: Sequence[Any]) -> bool:
        at = self.argument_names.index("training") if "training" in self.argument_names else len(args)
        return at >= len(args) or bool(args[at])

    def named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return {**dict(zip(self.argument_names, args, strict=False)), **kwargs}

    def among(self, names: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[Any]:
        """The arguments of these names, with lists flattened and None left out."""
        for name in names:
            at = self.argument_names.index(name)
            value = args[at] if at < len(args) else kwargs.get(name)
            if isinstance(value, (list, tuple)):
                yield from value
            elif value is not None:
                yield value

    def run_parts(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Runs a composite op as the ops that it is made of."""
        # `decompose` would prefer a version in Python, which is not what an eager run does.
        return self.function._op_dk(_COMPOSITE, *args, **kwargs)


# By identity, as an op's own hash is a call into Python. Each entry keeps its op alive.
KNOWN_OPS: dict[int, Op] = {}


def describe(function: Any) -> Op:
    """The facts of an `OpOverload`."""
    if op := KNOWN_OPS.get(identity(function)):
        return op
    schema = function._schema
    op = Op(schema.name.replace("::", "."), [each.name for each in schema.arguments], function)
    op.written = tuple(each.name for each in schema.arguments if each.alias_info and each.alias_info.is_write)
    op.statistics = tuple(name for name in _STATISTICS if name in op.argument_names)
    op.random = torch.Tag.nondeterministic_seeded in function.tags
    op.reads_values = any(
        tag in function.tags for tag in (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
    )
    op.reads_values |= op.name in _QUESTIONS
    op.needs_autograd = op.name in _FORWARD_MODE
    op.packed = any("PackedParams" in str(each.type) or "CellParams" in str(each.type) for each in schema.arguments)
    if function.namespace in ("aten", "prim"):
        returns_tensors = any("Tensor" in str(each.type) for each in schema.returns)
        op.recorded = returns_tensors or bool(op.written) or op.name in _COMPARISONS
    else:
        op.recorded = function.namespace != "profiler"
    op.composite = op.recorded and _is_composite(function)
    op.taken_apart = op.composite and not _core.has_torch_mapping(op.name)
    op.changes_state = bool(op.written or op.statistics or op.takes_generator)
    op.ordinary = op.recorded and not (op.taken_apart or op.packed or op.name == "aten.lift_fresh")
    KNOWN_OPS[identity(function)] = op
    return op


def shape_only_argument(op: Op) -> str:
    """The argument that gives `zeros_like` or `expand_as` no more than a shape or a type, if there is one."""
    if op.name.endswith("_like") or op.name.startswith("aten.new_"):
        return "self"
    return "other" if op.name.endswith("_as") or op.name == "aten.to" else ""


def _is_composite(function: Any) -> bool:
    name = function.name()
    return bool(
        torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, _COMPOSITE)
    )
