"""Works out the values of a meta or fake tensor when a model asks for them.

The calls that lead to it run again on the CPU, from constants and real inputs. Where that path meets floats that follow
from missing weights or inputs, seeded random numbers stand in for them, and the trace gets a note. So a mask or a
position is exact, and the routing of experts is a valid one.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .._errors import Error
from .ops import Op, shape_only_argument
from .trace import Memory, Origin, Trace, Traced, entries_in

# A loop that waits for values to converge would never end on random ones.
_MOST_GUESSES = 20_000
_MOST_KEPT_BYTES = 1 << 28


def placeholder(traced: Traced) -> Tensor:
    """A real tensor of the same shape that takes no room, for an argument whose values do not matter."""
    return torch.zeros((), dtype=traced.dtype, device="cpu").expand(tuple(traced.shape))


class Replay:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.examples: dict[Traced, Tensor] = {}  # The values of inputs and constants that were moved to meta.
        self.real_arguments: dict[tuple[int, Traced], Tensor] = {}  # As they were at the call of that index.
        self._reads: list[list[Traced]] = []
        self._makers: dict[Traced, int] = {}
        self._writers: dict[Memory, list[int]] = {}
        self._unknowable_after: dict[Memory, int] = {}
        self._values: dict[Traced, Tensor] = {}
        self._replayed: set[int] = set()
        self._last_write: dict[Memory, int] = {}
        self._kept_bytes = 0
        self._guesses = 0
        self._assumptions: set[str] = set()
        self._asker = ""

    @property
    def has_guessed(self) -> bool:
        return bool(self._assumptions)

    def value(self, traced: Traced, asker: Op) -> Tensor:
        """Its values at this point of the run. No dispatch mode may be active."""
        self._asker = asker.name + (f" in {self._trace.scope}" if self._trace.scope else "")
        self._study_new_calls()
        now = len(self._trace.calls)
        plan = None if self._kept_bytes > _MOST_KEPT_BYTES else self._plan(traced, now)
        if plan is None:
            self._start_over()
            plan = self._plan(traced, now) or set()
        for index in sorted(plan):
            self._run(index)
        return self._fetch(traced, now)

    def _study_new_calls(self) -> None:
        for index in range(len(self._reads), len(self._trace.calls)):
            op, _, args, kwargs, results, stated = self._trace.calls[index]
            named = op.named(args, kwargs)
            named.pop(shape_only_argument(op), None)
            reads = [each for each in entries_in(named.values()) if each.weightless]
            self._reads.append(reads)
            replayable = op.function is not None and stated is None
            unknowable = op.random or any(self._is_unknowable(each, index) for each in reads)
            changed = list(op.among(op.written, args, kwargs))
            for each in changed:
                self._writers.setdefault(each.memory, []).append(index)
            for each in results:
                if each is not None and each.origin == Origin.MADE:
                    self._makers.setdefault(each, index)
                    if each.memory.born == index:
                        changed.append(each)
            for each in changed:
                if not replayable or (unknowable and _is_float(each)):
                    self._unknowable_after.setdefault(each.memory, index)

    def _is_unknowable(self, traced: Traced, when: int) -> bool:
        first = traced.memory.first
        if first.origin != Origin.MADE and _is_float(first) and first not in self.examples and not _is_mask(first):
            return True
        return self._unknowable_after.get(traced.memory, when) < when

    def _plan(self, wanted: Traced, now: int) -> set[int] | None:
        """The calls that are still to be run, or None if one needs values that an earlier replay has written over."""
        plan: set[int] = set()
        pending = [(wanted, now)]
        while pending:
            traced, when = pending.pop()
            if self._is_unknowable(traced, when):
                continue
            if self._last_write.get(traced.memory, -1) >= when:
                return None
            for index in (self._makers.get(traced, when), *self._writers.get(traced.memory, ())):
                if index < when and index not in self._replayed and index not in plan:
                    plan.add(index)
                    pending += [(each, index) for each in self._reads[index]]
        return plan

    def _start_over(self) -> None:
        self._values.clear()
        self._replayed.clear()
        self._last_write.clear()
        self._kept_bytes = 0

    def _run(self, index: int) -> None:
        op, _, args, kwargs, results, _ = self._trace.calls[index]
        shape_only = shape_only_argument(op)

        def decode(value: Any, name: str) -> Any:
            if isinstance(value, Traced):
                return placeholder(value) if name == shape_only else self._fetch(value, index)
            if isinstance(value, list):
                return [decode(item, name) for item in value]
            return torch.device("cpu") if isinstance(value, torch.device) else None if name == "generator" else value

        real_args = [decode(value, name) for value, name in zip(args, op.argument_names, strict=False)]
        real_kwargs = {name: decode(value, name) for name, value in kwargs.items()}
        with torch.random.fork_rng(devices=[], enabled=op.random):
            if op.random:
                self._assume("random numbers, which were drawn from a fixed seed")
                torch.default_generator.manual_seed(index)
            returned = op.function(*real_args, **real_kwargs)
        for traced, tensor in zip(results, _flat(returned), strict=False):
            if traced is not None and traced not in self._values:
                self._values[traced] = tensor
                self._kept_bytes += tensor.nbytes if traced.memory.born == index else 0
        for traced in op.among(op.written, args, kwargs):
            self._last_write[traced.memory] = index
        self._replayed.add(index)

    def _fetch(self, traced: Traced, when: int) -> Tensor:
        if not traced.weightless:
            return self.real_arguments[when, traced].to("cpu", copy=True)
        if self._is_unknowable(traced, when):
            return self._random(traced)
        if traced not in self._values:
            known = self.examples.get(traced)
            self._values[traced] = self._assumed(traced) if known is None else known.detach().to("cpu", copy=True)
        return self._values[traced]

    def _random(self, traced: Traced) -> Tensor:
        self._assume("values that follow from weights or inputs without data; seeded random numbers stood in for them")
        self._guesses += 1
        if self._guesses > _MOST_GUESSES:
            raise Error("the model keeps asking for values that meta and fake tensors lack; count it with real weights")
        generator = torch.Generator().manual_seed(self._makers.get(traced, 0))
        return torch.rand(tuple(traced.shape), generator=generator, device="cpu").to(traced.dtype)

    def _assumed(self, traced: Traced) -> Tensor:
        """For integers, flags and masks that came without values."""
        shape = tuple(traced.shape)
        if "position" in traced.name and shape:
            guess, values = "0, 1, 2 and so on", torch.arange(shape[-1], device="cpu").expand(shape)
        elif traced.origin == Origin.INPUT or traced.dtype == torch.bool or _is_mask(traced):
            # A padding mask of torch.nn marks what to leave out, and one of transformers what to keep.
            keep = "padding" not in traced.name
            guess, values = "ones" if keep else "zeros", torch.full(shape, keep, device="cpu")
        else:
            guess, values = "zeros", torch.zeros(shape, device="cpu")
        self._assume(f"the values of {traced.name or 'a constant'}, which has no data; they were taken as {guess}")
        return values.to(traced.dtype).contiguous()

    def _assume(self, what: str) -> None:
        if what not in self._assumptions:
            self._assumptions.add(what)
            self._trace.note(f"{self._asker} needs {what}")


def _is_float(traced: Traced) -> bool:
    return traced.dtype.is_floating_point or traced.dtype.is_complex


def _is_mask(traced: Traced) -> bool:
    return traced.origin == Origin.INPUT and "mask" in traced.name


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _flat(item)
    elif value is None or isinstance(value, Tensor):
        yield value
