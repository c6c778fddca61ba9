"""Runs a user's mapping of an op in a capture of its own, and puts what it did in the op's place."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .._errors import Error
from .mapping import Work
from .nests import map_tensors, tensors_in
from .ops import Op, describe
from .tensors import is_weightless, shape_text, unobserved
from .trace import Origin, Trace, Traced
from .weightless import empty_beside

if TYPE_CHECKING:
    from .mode import CaptureMode


class Replacement:
    """One call of a mapping. `counts` are those that it stated, or None if it computed the results."""

    def __init__(
        self, op: Op, mapping: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], mode: CaptureMode
    ) -> None:
        self._op = op
        self._inner = mode.trace
        self._arguments: list[tuple[Tensor, Tensor, Traced]] = []
        self.counts: tuple[int, ...] | None = None
        with unobserved(), torch.no_grad():
            meta_args = map_tensors(args, self._stand_in)
            meta_kwargs = {name: map_tensors(value, self._stand_in) for name, value in kwargs.items()}
            for given, _, traced in self._arguments:
                if not is_weightless(given):
                    mode.weightless.replay.examples[traced] = given
            try:
                with mode:
                    self._answer = mapping(*meta_args, **meta_kwargs)
            except Exception as error:
                raise Error(f"the mapping of {op.name} raised {type(error).__name__}: {error}") from error
        if isinstance(self._answer, Work):
            self.counts = tuple(map(operator.index, dataclasses.astuple(self._answer)))
        elif not any(True for _ in tensors_in(self._answer)) and (self._answer is not None or not op.written):
            kind = type(self._answer).__name__
            raise Error(f"the mapping of {op.name} must return the op's tensors or a flopwise.Work, not {kind}")

    def weightless_result(self) -> Any:
        """What the op would return for meta or fake arguments. It needs no meta kernel of its own."""
        like = next(given for given, _, _ in self._arguments if is_weightless(given))
        givens = {id(meta): given for given, meta, _ in self._arguments}
        return map_tensors(
            self._answer, lambda each: givens[id(each)] if id(each) in givens else empty_beside(like, each)
        )

    def splice_into(self, trace: Trace, scope: str, result: Any) -> None:
        """Appends the mapping's calls to the trace, and lets the op's real results stand for the mapping's."""
        self._require_shapes_of(result)
        answers = [self._inner.read(each) for each in tensors_in(self._answer)]
        outer = {traced: trace.read(given) for given, _, traced in self._arguments}
        memories = {inner.memory: traced.memory for inner, traced in outer.items()}
        weightless = any(each.weightless for each in outer.values())
        self._inner.close()
        start = len(trace.calls)
        for traced in self._inner.tensors:
            if traced not in outer:
                memory = traced.memory = memories.get(traced.memory, traced.memory)
                traced.weightless &= weightless
                if memory.first is traced and memory.born is not None:
                    memory.born += start
                    memory.released = start + (memory.released or len(self._inner.calls))
                trace.tensors.append(traced)

        def translate(value: Any) -> Any:
            if isinstance(value, list):
                return [translate(item) for item in value]
            return outer.get(value, value) if isinstance(value, Traced) else value

        for op, _, args, kwargs, results, stated in self._inner.calls:
            keywords = {name: translate(value) for name, value in kwargs.items()}
            trace.calls.append((op, scope, translate(args), keywords, translate(results), stated))
        trace.notes.update(self._inner.notes)
        taken = set(memories.values())
        for tensor, answer in zip(tensors_in(result), translate(answers), strict=True):
            if not trace.is_new(tensor):
                if (target := trace.read(tensor)).memory is not answer.memory:
                    trace.add_call(describe(torch.ops.aten.copy_.default), [target, answer], [target])
            elif answer.memory in taken or answer.memory.born is None:
                trace.add_call(describe(torch.ops.aten.clone.default), [answer], [trace.made(tensor, ())])
            else:
                taken.add(answer.memory)
                trace.bind(tensor, answer)

    def _stand_in(self, given: Tensor) -> Tensor:
        meta = torch.empty_strided(given.shape, given.stride(), dtype=given.dtype, device="meta")
        self._arguments.append((given, meta, self._inner.adopt(meta, Origin.INPUT, "")))
        return meta

    def _require_shapes_of(self, result: Any) -> None:
        real, mapped = (", ".join(map(shape_text, tensors_in(each))) or "nothing" for each in (result, self._answer))
        if real != mapped:
            raise Error(f"the mapping of {self._op.name} gives {mapped}, but the op gives {real}")
