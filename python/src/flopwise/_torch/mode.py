"""The dispatch mode, which runs each op and writes it into the trace."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack

from .higher_order import run_higher_order
from .mapping import USER_MAPPINGS
from .ops import KNOWN_OPS, Op, describe, identity
from .packed import PackedWeights
from .replacement import Replacement
from .scopes import Scopes
from .settings import compiler_off
from .trace import Trace, Traced
from .undo import Undo
from .weightless import TAKE_APART, Weightless

_current_node = torch._C._current_autograd_node
_as_the_caller_was = torch._C._RestorePythonTLSSnapshot
_NO_KEYWORDS: dict[str, Any] = {}
_AUTOCAST_KEYS = [key for name, key in torch._C.DispatchKey.__members__.items() if name.startswith("Autocast")]


class CaptureMode(TorchDispatchMode):
    """With an `undo`, it saves what the run is about to change. Without, it follows the frees of storages."""

    supports_higher_order_operators = True

    def __init__(self, undo: Undo | None, below_autograd: bool) -> None:
        super().__init__()
        self.trace = Trace(follows_frees=undo is None)
        self.trace.on_found = undo.keep_gradient if undo else None
        self.scopes = Scopes(self.trace, undo, lambda: self in _get_current_dispatch_mode_stack())
        self.weightless = Weightless(self.trace)
        self.wants_autograd = False
        self._packed = PackedWeights(self.trace)
        self._undo = undo
        self._below_autograd = below_autograd
        self._starts_in_autocast = torch._C._is_any_autocast_enabled()
        self._mappings = dict(USER_MAPPINGS)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Some versions of PyTorch would otherwise import the compiler, which takes seconds. It is off in any case.
        return False

    @contextlib.contextmanager
    def capturing(self) -> Iterator[None]:
        # The fusers of TorchScript would hide ops.
        with compiler_off, torch.jit.optimized_execution(False), self.scopes.following(), self:
            yield

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        op = KNOWN_OPS.get(identity(func))
        if op is None:
            if isinstance(func, torch._ops.HigherOrderOperator):
                return run_higher_order(self, func, args, kwargs or {})
            op = describe(func)
        if self._below_autograd and (op.needs_autograd or torch.is_grad_enabled()):
            self.wants_autograd = True
        if self._mappings and op.name in self._mappings:
            return self._run_mapped(op, args, kwargs or {})
        if op.composite and (self._starts_in_autocast or _is_in_autocast_block()):
            with _callers_autocast():
                return self._run(op, args, kwargs or {}, not types)
        trace = self.trace
        if kwargs or not op.ordinary or trace.has_weightless:
            return self._run(op, args, kwargs or {}, not types)
        # This is `_run` less what nine calls in ten do not need.
        read: list[Traced] = []
        arguments = trace.encode(args, read)
        if op.changes_state and self._undo:
            self._save(self._undo, op, args, _NO_KEYWORDS, read)
        result = op.kernel(*args)
        results: list[Traced | None]
        results = [trace.made(result, read)] if type(result) is Tensor else self._results(op, args, {}, result, read)
        if trace.has_weightless:
            self.weightless.keep_real_arguments(args, {}, read, results)
        scope = trace.scope if self._below_autograd else self.scope()
        trace.calls.append((op, scope, arguments, _NO_KEYWORDS, results, None))
        return result

    def _run(self, op: Op, args: Sequence[Any], kwargs: dict[str, Any], plain: bool) -> Any:
        if not op.recorded and not op.reads_values:
            return op.kernel(*args, **kwargs)
        # Nested tensors have kernels of their own for composite ops.
        if op.taken_apart and not _has_nested(args):
            with self:
                return op.run_parts(args, kwargs)
        trace = self.trace
        read: list[Traced] = []
        arguments = trace.encode(args, read)
        keywords = dict(zip(kwargs, trace.encode(kwargs.values(), read), strict=True)) if kwargs else kwargs
        if op.changes_state and self._undo:
            self._save(self._undo, op, args, kwargs, read)
        if trace.has_weightless and any(each.weightless for each in read):
            result = self.weightless.run(op, args, kwargs, read, plain)
            if result is TAKE_APART:
                with self:
                    return op.run_parts(args, kwargs)
        else:
            result = op.kernel(*args, **kwargs)
        if op.recorded:
            results = self._results(op, args, kwargs, result, read)
            if trace.has_weightless:
                self.weightless.keep_real_arguments(args, kwargs, read, results)
            if op.name == "aten.lift_fresh" and trace.follows_frees:
                trace.count_as_made(read[0])
            elif not (op.packed and self._packed.record(op, arguments, results)):
                trace.calls.append((op, self.scope(), arguments, keywords, results, None))
        return result

    def scope(self) -> str:
        node = None if self._below_autograd else _current_node()
        return self.trace.scope if node is None else self.scopes.backward_scope(node)

    def _results(
        self, op: Op, args: Sequence[Any], kwargs: dict[str, Any], result: Any, read: list[Traced]
    ) -> list[Traced | None]:
        return self.trace.results(list(op.among(op.written, args, kwargs)) if result is None else result, read)

    def _save(self, undo: Undo, op: Op, args: Sequence[Any], kwargs: dict[str, Any], read: list[Traced]) -> None:
        if op.takes_generator and (generator := op.named(args, kwargs).get("generator")):
            undo.keep_generator(generator)
        if len(read) == 1 and read[0].memory.born is not None:
            return
        names = op.written + op.statistics if op.statistics and op.updates_statistics(args) else op.written
        for tensor in op.among(names, args, kwargs) if names else ():
            if isinstance(tensor, Tensor) and self.trace.read(tensor).memory.born is None:
                undo.keep_values(tensor)

    def _run_mapped(self, op: Op, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Runs an op for its results, and its user's mapping for what goes into the trace."""
        trace = self.trace
        read: list[Traced] = []
        arguments = trace.encode(args, read)
        keywords = dict(zip(kwargs, trace.encode(kwargs.values(), read), strict=True))
        if self._undo:
            self._save(self._undo, op, args, kwargs, read)
        inner = CaptureMode(self._undo, below_autograd=True)
        inner._mappings = {name: each for name, each in self._mappings.items() if name != op.name}
        replacement = Replacement(op, self._mappings[op.name], args, kwargs, inner)
        weightless = any(each.weightless for each in read)
        if replacement.counts is None:
            result = replacement.weightless_result() if weightless else op.function(*args, **kwargs)
            replacement.splice_into(trace, self.scope(), result)
            return result
        result = self.weightless.run(op, args, kwargs, read, False) if weightless else op.function(*args, **kwargs)
        if result is TAKE_APART:
            result = op.run_parts(args, kwargs)
        results = self._results(op, args, kwargs, result, read)
        trace.calls.append((op, self.scope(), arguments, keywords, results, replacement.counts))
        return result


def _is_in_autocast_block() -> bool:
    """The depth of such blocks can only be read by changing it, but that is far quicker than `_callers_autocast`."""
    torch.autocast_increment_nesting()
    return torch.autocast_decrement_nesting() > 0


@contextlib.contextmanager
def _callers_autocast() -> Iterator[None]:
    """Autocast is off inside a dispatch mode, but the parts of a composite op rely on it."""
    with _as_the_caller_was():
        keys = [key for key in _AUTOCAST_KEYS if not torch._C._dispatch_tls_is_dispatch_key_excluded(key)]
    with contextlib.ExitStack() as guards:
        for key in keys:
            guards.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
        yield


def _has_nested(args: Sequence[Any]) -> bool:
    return any(isinstance(each, Tensor) and each.is_nested for each in args)
