"""The tensors and calls of a capture, as flopwise/import/torch/trace.hpp describes them.

A trace keeps no tensor of the run alive, so that the run frees each one when it would have anyway.
"""

from __future__ import annotations

import enum
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from .. import _core
from .ops import Op, describe, identity
from .tensors import byte_span, element_type, is_weightless, shape_and_storage, values_of


class Origin(enum.IntEnum):
    """In the order of the C++ enum."""

    MADE = 0
    INPUT = 1
    PARAMETER = 2
    FROZEN = 3
    BUFFER = 4
    CONSTANT = 5


_WEIGHTS = (Origin.PARAMETER, Origin.FROZEN, Origin.BUFFER)
_PLAIN_CLASSES = frozenset([Tensor, Parameter])
_SCALARS = frozenset([int, bool, float, type(None)])


class Memory:
    """A storage, or the part of one that a weight or an input takes up."""

    __slots__ = ("born", "first", "neighbours", "released", "span", "storage")
    first: Traced
    span: tuple[int, int]
    storage: weakref.ref[Any]

    def __init__(self, born: int | None) -> None:
        self.born = born  # After so many calls, or None if it was there before them.
        self.released: int | None = None
        self.neighbours: list[Memory] | None = None  # All the parts of its storage, if there are several.


class Traced:
    """A tensor, with the shape that it had when it was met."""

    __slots__ = ("dtype", "index", "load", "memory", "name", "origin", "plain", "shape", "weightless")
    index: int

    def __init__(self, shape: Sequence[int], dtype: torch.dtype, memory: Memory, weightless: bool, plain: bool) -> None:
        self.shape = shape
        self.dtype = dtype
        self.memory = memory
        self.weightless = weightless
        self.plain = plain  # It is of no subclass, and has a shape and a storage to ask for.
        self.origin = Origin.MADE
        self.name = ""
        self.load: Callable[[bool], bytes | None] | None = None


# An op, its scope, its arguments by position and by name, its results, and the counts that a user stated for it.
Call = tuple[Op, str, list[Any], dict[str, Any], list[Traced | None], tuple[int, ...] | None]


def entries_in(values: Any) -> Iterator[Traced]:
    """The tensors among the arguments of a call."""
    for value in values:
        if type(value) is Traced:
            yield value
        elif type(value) is list:
            yield from entries_in(value)


class Trace:
    def __init__(self, follows_frees: bool) -> None:
        self.follows_frees = follows_frees
        self.tensors: list[Traced] = []
        self.calls: list[Call] = []
        self.notes: dict[str, None] = {}
        self.scope = ""
        self.has_weightless = False
        self.on_found: Callable[[Tensor], None] | None = None
        # All three go by identity, which a new object may take over. The weak references tell.
        self._known: dict[int, tuple[weakref.ref[Tensor], Traced]] = {}
        self._memories: dict[int, Memory] = {}
        self._weights: dict[int, tuple[weakref.ref[Tensor], Traced]] = {}
        self._found_origin = Origin.INPUT if follows_frees else Origin.CONSTANT

    def note(self, text: str) -> None:
        self.notes[text] = None

    def find(self, tensor: Tensor) -> Traced | None:
        """The entry of a tensor that was met before, unless its shape or its storage has since been replaced."""
        entry = self._known.get(identity(tensor))
        if entry is None or entry[0]() is None:
            return None
        traced = entry[1]
        shape, storage = (tensor.shape, tensor.untyped_storage()) if traced.plain else self._shape_and_storage(tensor)
        return traced if traced.memory.storage() is storage and traced.shape == shape else None

    def read(self, tensor: Tensor) -> Traced:
        """The entry of an argument, which is made if no call gave it."""
        if traced := self.find(tensor):
            return traced
        if isinstance(tensor, Parameter):
            return self.adopt(tensor, Origin.PARAMETER if tensor.requires_grad else Origin.FROZEN, "")
        return self.adopt(tensor, self._found_origin, "")

    def encode(self, values: Iterable[Any], read: list[Traced]) -> list[Any]:
        """The arguments with entries in the place of tensors. The entries are also appended to `read`."""
        encoded = []
        for value in values:
            kind = type(value)
            if kind not in _SCALARS:
                if kind is list or kind is tuple:
                    value = self.encode(value, read)
                elif isinstance(value, Tensor):
                    value = self.find(value) or self.read(value)
                    read.append(value)
            encoded.append(value)
        return encoded

    def results(self, value: Any, read: Sequence[Traced]) -> list[Traced | None]:
        """The entries of what a call returned, with lists flattened."""
        if isinstance(value, Tensor):
            return [self.made(value, read)]
        if isinstance(value, (list, tuple)):
            return [traced for item in value for traced in self.results(item, read)]
        return [None] if value is None else []

    def made(self, tensor: Tensor, read: Sequence[Traced]) -> Traced:
        shape, storage = self._shape_and_storage(tensor)
        memory = self._memories.get(identity(storage))
        if memory is None or memory.storage() is not storage:
            return self._add_with_memory(tensor, shape, storage, len(self.calls))
        if traced := self.find(tensor):
            return traced
        if memory.neighbours:
            memory = next((each.memory for each in read if each.memory.storage() is storage), memory)
        return self._add(tensor, shape, storage, memory)

    def adopt(self, tensor: Tensor, origin: Origin, name: str) -> Traced:
        """Enters a tensor that no call gave. One that lies inside another is a view of it, so a tied weight is one."""
        shape, storage = self._shape_and_storage(tensor)
        span = byte_span(tensor, storage)
        if origin in _WEIGHTS and self._was_weight(tensor, name):
            origin, name = self._found_origin, ""
        memory = self._memories.get(identity(storage))
        if memory is not None and memory.storage() is not storage:
            memory = None
        if memory is not None and memory.born is not None:
            if origin not in _WEIGHTS:
                return self.find(tensor) or self._view(tensor, shape, memory.first, 0)
            # A weight that the run has made itself counts from the start, and so must not count twice.
            if memory.first.shape == shape:
                memory.born, memory.span = None, span
            else:
                memory.released = memory.born + 1
                memory = None
        parts = (memory.neighbours or [memory]) if memory else []
        for part in parts:
            if part.span[0] <= span[0] and span[1] <= part.span[1]:
                owner = part.first
                if origin in _WEIGHTS and part.span == span and not (owner.origin in _WEIGHTS and owner.name):
                    owner.origin, owner.name = origin, name
                    self._weights[identity(tensor)] = weakref.ref(tensor), owner
                if traced := self.find(tensor):
                    return traced
                if origin != Origin.INPUT or self.follows_frees:
                    return self._view(tensor, shape, owner, span[0] - part.span[0])
        traced = self._add_with_memory(tensor, shape, storage, None)
        traced.memory.span = span
        if parts:
            parts.append(traced.memory)
            traced.memory.neighbours = parts
        traced.origin, traced.name = origin, name
        if origin in _WEIGHTS:
            self._weights[identity(tensor)] = weakref.ref(tensor), traced
        if self.on_found:
            self.on_found(tensor)
        if origin == Origin.CONSTANT and not traced.weightless:
            traced.load = functools.partial(values_of, tensor)
        elif origin in _WEIGHTS and not traced.weightless:
            # A report that is kept must not keep the weights of its model.
            traced.load = functools.partial(_values_if_alive, weakref.ref(tensor))
        return traced

    def is_new(self, tensor: Tensor) -> bool:
        """Whether its storage has not been met."""
        storage = self._shape_and_storage(tensor)[1]
        memory = self._memories.get(identity(storage))
        return memory is None or memory.storage() is not storage

    def bind(self, tensor: Tensor, traced: Traced) -> None:
        """Lets a new tensor stand for an entry, whose storage is then freed with this tensor's."""
        self._known[identity(tensor)] = weakref.ref(tensor), traced
        traced.memory.released = None
        self._attach(traced.memory, self._shape_and_storage(tensor)[1])

    def add_call(self, op: Op, arguments: list[Any], results: list[Traced | None]) -> None:
        self.calls.append((op, self.scope, arguments, {}, results, None))

    def add_hidden_weight(self, tensor: Tensor, name: str) -> Traced:
        """Enters a copy of a weight that the run holds in a form of its own, for as long as the trace lasts."""
        traced = self.adopt(tensor, Origin.PARAMETER, name)
        traced.memory.storage = _GONE
        traced.load = None
        return traced

    def count_as_made(self, traced: Traced) -> None:
        """For the data of `torch.tensor`, which no op makes, but which was not there before the run either."""
        if traced is self.tensors[-1] and traced.origin == Origin.INPUT:
            traced.origin = Origin.MADE
            traced.memory.born = len(self.calls)
            self.add_call(_LITERAL, [list(traced.shape)], [traced])

    def source(self, name: str, outputs: Mapping[str, Traced]) -> _core.Source:
        """Hands the trace over to C++, which leaves it empty."""
        unnamed = dict.fromkeys(Origin, 0)
        for index, traced in enumerate(self.tensors):
            traced.index = index
            if traced.origin and not traced.name:
                unnamed[traced.origin] += 1
                traced.name = f"{traced.origin.name.lower()}_{unnamed[traced.origin]}"
        tensors = [
            (each.origin, each.name, each.shape, element_type(each.dtype), each.memory.first.index, each.load)
            for each in self.tensors
        ]
        releases = None
        if self.follows_frees:
            firsts = (each for each in self.tensors if each.memory.first is each)
            releases = sorted((at, each.index) for each in firsts if (at := each.memory.released) is not None)
        named = [(key, traced.index) for key, traced in outputs.items()]
        source = _core.torch_source(name, tensors, self.calls, named, list(self.notes), releases, Traced)
        # Without their cycles, the entries are freed at once.
        for traced in self.tensors:
            del traced.memory
        self.tensors.clear()
        self.calls.clear()
        return source

    def close(self) -> None:
        """Stops following the tensors, and lets go of them."""
        for traced in self.tensors:
            traced.memory.storage = _GONE
        self._known.clear()
        self._memories.clear()
        self._weights.clear()
        self.on_found = None

    def _was_weight(self, tensor: Tensor, name: str) -> bool:
        """A weight whose `data` was replaced, as `Module.to` does it, is no second weight."""
        entry = self._weights.get(identity(tensor))
        if entry is None or entry[0]() is None or 0 in entry[1].shape:
            return False
        earlier = entry[1]
        earlier.name = earlier.name or name
        if self.follows_frees and earlier.memory.storage() is not self._shape_and_storage(tensor)[1]:
            self.note("the block replaces the data of weights; the memory of both the old and the new is counted")
        return True

    def _shape_and_storage(self, tensor: Tensor) -> tuple[Sequence[int], object]:
        if type(tensor) in _PLAIN_CLASSES:
            try:
                return tensor.shape, tensor.untyped_storage()
            except RuntimeError:
                pass
        return shape_and_storage(tensor, self.note)

    def _attach(self, memory: Memory, storage: object) -> None:
        on_free = functools.partial(_release, memory, self.calls) if self.follows_frees else None
        memory.storage = weakref.ref(storage, on_free)
        self._memories[identity(storage)] = memory

    def _add_with_memory(self, tensor: Tensor, shape: Sequence[int], storage: object, born: int | None) -> Traced:
        memory = Memory(born)
        self._attach(memory, storage)
        memory.first = traced = self._add(tensor, shape, storage, memory)
        return traced

    def _add(self, tensor: Tensor, shape: Sequence[int], storage: object, memory: Memory) -> Traced:
        plain = storage is not tensor and type(tensor) in _PLAIN_CLASSES
        traced = Traced(shape, tensor.dtype, memory, tensor.is_meta if plain else is_weightless(tensor), plain)
        if traced.weightless:
            self.has_weightless = True
        self.tensors.append(traced)
        self._known[identity(tensor)] = weakref.ref(tensor), traced
        return traced

    def _view(self, tensor: Tensor, shape: Sequence[int], base: Traced, byte_offset: int) -> Traced:
        """Enters a view that was taken out of sight."""
        if shape == base.shape and tensor.dtype == base.dtype and (tensor.is_nested or tensor.is_contiguous()):
            self._known[identity(tensor)] = weakref.ref(tensor), base
            return base
        view = self._add(tensor, shape, base.memory.storage(), base.memory)
        arguments = [base, list(shape), list(tensor.stride()), byte_offset // tensor.element_size()]
        self.add_call(describe(torch.ops.aten.as_strided.default), arguments, [view])
        return view


_LITERAL = Op("aten.empty", ["size"])
_GONE: weakref.ref[Any] = weakref.ref(set())


def _release(memory: Memory, calls: list[Call], _reference: object) -> None:
    if memory.released is None:
        memory.released = len(calls)


def _values_if_alive(reference: weakref.ref[Tensor], real: bool) -> bytes | None:
    return values_of(reference(), real)
