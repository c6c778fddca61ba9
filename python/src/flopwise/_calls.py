"""The arguments of a call to a live model, with slots for tensors whose sizes the options may still change."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from . import _core
from ._errors import Error, UsageError


@dataclass(frozen=True)
class Slot:
    """A tensor argument. An open size is None, and so is the shape if not even its length is known."""

    name: str
    shape: tuple[int | None, ...] | None
    dtype: Any
    scalar: int | None = None  # an example's single integer or flag, which may decide a size or a branch


def _mapped(value: Any, path: str, change: Callable[[Any, str], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _mapped(entry, str(key), change) for key, entry in value.items()}
    if isinstance(value, (list, tuple)):
        entries = [_mapped(entry, f"{path}_{i}" if len(value) > 1 else path, change) for i, entry in enumerate(value)]
        if hasattr(value, "_fields"):
            return type(value)(*entries)
        return tuple(entries) if isinstance(value, tuple) else entries
    return change(value, path)


@dataclass
class Call:
    """Arguments in any nesting of lists, tuples and dicts. `notes` says what was assumed about them."""

    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def map(self, change: Callable[[Any, str], Any]) -> Call:
        """The same nesting, with `change(leaf, name)` for each leaf."""
        return Call(_mapped(self.args, "input", change), _mapped(self.kwargs, "", change), self.notes)

    def slots(self) -> list[Slot]:
        leaves: list[Any] = []
        self.map(lambda leaf, _: leaves.append(leaf))
        return [leaf for leaf in leaves if isinstance(leaf, Slot)]

    def filled(self, tensors: Sequence[Any]) -> Call:
        """With these in the places of the slots, in their order."""
        rest = iter(tensors)
        return self.map(lambda leaf, _: next(rest) if isinstance(leaf, Slot) else leaf)


def _whole_number(scalar: Any) -> int | None:
    if not hasattr(scalar, "item") and hasattr(scalar, "numpy"):
        scalar = scalar.numpy()
    value = scalar.item() if hasattr(scalar, "item") else None
    return value if isinstance(value, int) else None


def with_slots(call: Call) -> Call:
    """Puts a slot, with a name of its own, in the place of every tensor, array and spec of any framework."""
    taken: set[str] = set()

    def slot_for(leaf: Any, name: str) -> Any:
        if not (hasattr(leaf, "shape") and hasattr(leaf, "dtype")):
            return leaf
        if any(kind in type(leaf).__name__ for kind in ("Ragged", "Sparse")):
            raise UsageError(f"the example input {name} is ragged or sparse; give a dense one of the padded shape")
        if isinstance(own_name := getattr(leaf, "name", None), str) and own_name:
            name = own_name
        while name in taken:
            name += "_"
        taken.add(name)
        unranked = leaf.shape is None or getattr(leaf.shape, "rank", 0) is None
        shape = None if unranked else tuple(leaf.shape)
        return Slot(name, shape, leaf.dtype, _whole_number(leaf) if shape == () else None)

    return call.map(slot_for)


def traced(name: str, call: Call, trace: Callable[[Call], _core.Source]) -> _core.Source:
    """A source that calls `trace` at each size that is asked for. Without slots, `input` gives float32 arguments."""
    slots = call.slots()
    sources: dict[str, _core.Source] = {}

    def at(shapes: list[list[int]] | None) -> _core.Source:
        if str(shapes) not in sources:
            sized = call
            if shapes and slots:
                sized = call.filled([replace(slot, shape=tuple(shape)) for slot, shape in zip(slots, shapes)])
            elif shapes:
                inputs = tuple(Slot("", tuple(shape), "float32") for shape in shapes)
                sized = with_slots(replace(call, args=inputs + call.args))
            sources[str(shapes)] = trace(sized).with_notes(call.notes)
        return sources[str(shapes)]

    declared = [(s.name, None if s.shape is None else [-1 if n is None else n for n in s.shape]) for s in slots]
    return _core.traced_source(name, declared, at)


@contextlib.contextmanager
def blaming(name: str, call: Call) -> Iterator[None]:
    """Turns whatever a model raises into an `Error` that names the model, its inputs and the cause."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        shapes = ", ".join(str(slot.shape) for slot in call.slots())
        given = f"on inputs of shape {shapes}" if shapes else "with no example input and no input=SHAPE"
        raise Error(f"{name} failed {given}: {type(error).__name__}: {error}") from error
