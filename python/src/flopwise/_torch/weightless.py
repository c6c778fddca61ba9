"""Runs ops on meta and fake tensors, also those that PyTorch refuses to run without values."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .._errors import Error
from .nests import map_tensors, tensors_in
from .ops import Op
from .replay import Replay, placeholder
from .tensors import is_weightless, unobserved
from .trace import Origin, Trace, Traced

# What `run` gives for a composite op that cannot run whole.
TAKE_APART = object()

# The one argument whose values decide the shape of the result. In other such ops, all do.
_DECIDING = {
    "aten.index": "indices",
    "aten.masked_select": "mask",
    "aten._pack_padded_sequence": "lengths",
    "aten._ctc_loss": "targets",
}
# Packed sequences keep these on the CPU, wherever their data is.
_HOST_ARGUMENTS = ("lengths", "batch_sizes")
_COPIES = ("aten._to_copy", "aten.copy_")
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_META = torch.device("meta")


class Weightless:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.replay = Replay(trace)
        # Most meta kernels are written in Python, and a model repeats the same few calls.
        self._shortcuts: dict[Any, Callable[[Sequence[Any]], Any]] = {}

    def run(self, op: Op, args: Sequence[Any], kwargs: dict[str, Any], read: list[Traced], plain: bool) -> Any:
        """Runs an op of which some argument has no values. It is `plain` if none of them is of a subclass."""
        if not all(each.weightless for each in read):
            if any(not is_weightless(each) for each in op.among(op.written, args, kwargs)):
                return self._run_on_values(op, args, kwargs, keep_real=True)
            args, kwargs = _without_values(op, args, kwargs)
            plain = False
        key: Any = (op, _signature(args), *kwargs, _signature(kwargs.values())) if plain and op.recorded else None
        try:
            shortcut = self._shortcuts.get(key)
        except TypeError:
            key = shortcut = None
        if shortcut:
            return shortcut(args)
        try:
            result = (
                _grouped_product(*args, **kwargs) if op.name == "aten._grouped_mm" else op.function(*args, **kwargs)
            )
        except Exception as refusal:
            if op.composite:
                return TAKE_APART
            if not _may_lack_values(op, refusal):
                raise
            try:
                return self._run_on_values(op, args, kwargs, keep_real=op.name in _COPIES)
            except Error:
                raise
            except Exception as failure:
                raise refusal from failure
        if not plain and _has_symbols(result) and not _has_symbols(args):
            return self._run_on_values(op, args, kwargs, keep_real=False)
        if key and op.name != "aten.set_" and (shortcut := _shortcut(args, kwargs, key[1], result)):
            self._shortcuts[key] = shortcut
        return result

    def keep_real_arguments(
        self, args: Sequence[Any], kwargs: dict[str, Any], read: list[Traced], results: list[Traced | None]
    ) -> None:
        """Saves what a replay of the next call would need of its real arguments, which may yet change or be freed."""
        if all(each.weightless for each in read) or not any(each and each.weightless for each in results):
            return
        for tensor in tensors_in((args, kwargs)):
            if not is_weightless(tensor):
                traced = self._trace.read(tensor)
                with unobserved():
                    stays = traced.memory.first.origin in (Origin.PARAMETER, Origin.FROZEN)
                    kept = tensor.detach() if stays else tensor.detach().clone()
                self.replay.real_arguments[len(self._trace.calls), traced] = kept

    def _run_on_values(self, op: Op, args: Sequence[Any], kwargs: dict[str, Any], keep_real: bool) -> Any:
        originals: dict[int, Tensor] = {}

        def realize(value: Any, name: str) -> Any:
            def one(tensor: Tensor) -> Tensor:
                if not is_weightless(tensor):
                    return tensor
                traced = self._trace.read(tensor)
                decides = _DECIDING.get(op.name, name) == name
                real = self.replay.value(traced, op).clone() if decides else placeholder(traced)
                originals[id(real)] = tensor
                return real

            return map_tensors(value, one)

        with unobserved():
            real_args = [realize(value, name) for value, name in zip(args, op.argument_names, strict=False)]
            real_kwargs = {name: realize(value, name) for name, value in kwargs.items()}
            result = op.function(*real_args, **real_kwargs)
        if keep_real:
            return result
        like = next(iter(originals.values()))
        if op.name == "aten._pack_padded_sequence":
            return empty_beside(like, result[0]), result[1]
        return map_tensors(
            result, lambda real: originals[id(real)] if id(real) in originals else empty_beside(like, real)
        )


class LiteralKeeper(TorchFunctionMode):
    """Keeps the data of `torch.tensor(data, device="meta")`, which PyTorch drops before the dispatcher sees it."""

    def __init__(self, trace: Trace, replay: Replay) -> None:
        super().__init__()
        self._trace = trace
        self._replay = replay

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs) if kwargs else func(*args)
        if func is torch.tensor or func is torch.as_tensor or func is Tensor.new_tensor:
            data = kwargs["data"] if kwargs and "data" in kwargs else args[-1]
            if result.is_meta and not any(True for _ in tensors_in(data)):
                with unobserved():
                    values = torch.tensor(data, dtype=result.dtype, device="cpu")
                self._replay.examples[self._trace.read(result)] = values
        return result


def empty_beside(like: Tensor, real: Tensor) -> Tensor:
    """A tensor with the shape and the type of `real` that is meta or fake, as `like` is."""
    with getattr(like, "fake_mode", None) or contextlib.nullcontext():
        return torch.empty_strided(real.shape, real.stride(), dtype=real.dtype, device=like.device)


def _without_values(op: Op, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    like = next(each for each in tensors_in((args, kwargs)) if is_weightless(each))

    def move(value: Any, name: str) -> Any:
        if name in _HOST_ARGUMENTS:
            return value
        # A real mask gives `index` the size of its result as it is.
        if name == "indices" and op.name == "aten.index" and type(like) is Tensor:
            return value
        return map_tensors(value, lambda each: each if is_weightless(each) else empty_beside(like, each))

    moved = [move(value, name) for value, name in zip(args, op.argument_names, strict=False)]
    return moved, {name: move(value, name) for name, value in kwargs.items()}


def _may_lack_values(op: Op, refusal: Exception) -> bool:
    """Whether real tensors might do better, as opposed to the shapes being wrong."""
    if op.reads_values or op.name in _DECIDING or not op.name.startswith("aten."):
        return True
    kind = type(refusal).__name__
    return isinstance(refusal, NotImplementedError) or kind.startswith(("DataDep", "DynamicOutput", "UnsupportedOp"))


def _grouped_product(first: Tensor, second: Tensor, offs: Tensor | None = None, *_: Any, **__: Any) -> Tensor:
    """The result of `_grouped_mm`, whose meta kernel takes only the types and the alignments that a GPU does."""
    if first.shape[-1] != second.shape[-2]:
        raise RuntimeError(f"grouped_mm cannot multiply {tuple(first.shape)} by {tuple(second.shape)}")
    rows, columns = first.shape[-2], second.shape[-1]
    if first.dim() != second.dim():
        return first.new_empty((rows, columns))
    return first.new_empty((len(first if offs is None else offs), rows, columns))


def _has_symbols(value: Any) -> bool:
    """A fake mode with a shape environment answers a question about values with a symbol."""
    if isinstance(value, _SYMBOLS):
        return True
    return any(isinstance(size, _SYMBOLS) for each in tensors_in(value) for size in each.shape)


def _signature(values: Iterable[Any]) -> tuple[Any, ...]:
    """All that a meta kernel can see of its arguments. Types are included, since 1, 1.0 and True are equal."""
    parts: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is int or value is None:
            parts.append(value)
        elif kind is list or kind is tuple:
            parts.append(_signature(value))
        elif isinstance(value, Tensor):
            parts.append((value.shape, value.stride(), value.dtype) if value.layout is torch.strided else object())
        else:
            parts.append((kind, value))
    return tuple(parts)


def _shortcut(
    args: Sequence[Any], kwargs: dict[str, Any], signature: tuple[Any, ...], result: Any
) -> Callable[[Sequence[Any]], Any] | None:
    """A way to give the same result without the kernel, if it is the first argument unchanged or all new tensors."""
    if args and result is args[0]:
        return (lambda again: again[0]) if _signature(args[:1]) == signature[:1] else None
    several = type(result) is tuple
    results = result if several else (result,)
    if not all(type(each) is Tensor and each.is_meta and each.layout is torch.strided for each in results):
        return None
    storages = {id(each.untyped_storage()) for each in results}
    arguments = (each for each in tensors_in((args, kwargs)) if each.layout is torch.strided)
    if len(storages) < len(results) or any(id(each.untyped_storage()) in storages for each in arguments):
        return None
    layouts = [(each.shape, each.stride(), each.dtype) for each in results]
    if several:
        return lambda _: tuple(torch.empty_strided(*each[:2], dtype=each[2], device=_META) for each in layouts)
    shape, strides, dtype = layouts[0]
    return lambda _: torch.empty_strided(shape, strides, dtype=dtype, device=_META)
