"""Reads the shape, the element type and the storage of every kind of tensor."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.nn.parameter import UninitializedTensorMixin
from torch.utils._python_dispatch import _disable_current_modes

_PLAIN_TYPES = frozenset(
    ["bool", "bfloat16", "float16", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)
_OTHER_TYPES = {"qint8": "int8", "quint8": "uint8", "qint32": "int32", "quint4x2": "uint4"}


def unobserved() -> Any:
    """A context in which ops run on real tensors, and no dispatch mode sees them."""
    return _disable_current_modes()


def is_weightless(tensor: torch.Tensor) -> bool:
    """Whether it has a shape but no values."""
    return isinstance(tensor, FakeTensor) or tensor.is_meta


def is_wrapper(tensor: torch.Tensor) -> bool:
    """Whether its class runs each op in a way of its own, as quantized weights and distributed tensors do."""
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ and not isinstance(tensor, FakeTensor)


@functools.cache
def element_type(dtype: torch.dtype) -> tuple[str, bool]:
    """The library's name for a type, or for each part of it, and whether it is complex."""
    name = str(dtype).removeprefix("torch.")
    if dtype.is_complex:
        return f"float{dtype.itemsize * 4}", True
    if name in _PLAIN_TYPES:
        return name, False
    # The rest are the kinds of float8, and types that pack several values into one element.
    return _OTHER_TYPES.get(name) or ("float8" if dtype.is_floating_point else f"uint{dtype.itemsize * 8}"), False


def shape_and_storage(tensor: torch.Tensor, note: Callable[[str], None]) -> tuple[Sequence[int], object]:
    """Of any tensor. One that has no storage stands for its own."""
    if isinstance(tensor, UninitializedTensorMixin):
        return (0,), tensor
    if tensor.is_nested:
        note("nested tensors are counted as if each of their sequences were as long as the longest")
        return _padded_shape(tensor), tensor
    shape = torch.Size(map(int, tensor.shape))
    if tensor.layout != torch.strided:
        if not tensor.is_mkldnn:
            note("sparse tensors are counted as dense ones, in arithmetic and in bytes")
        return shape, tensor
    if is_wrapper(tensor):
        note(
            f"tensors of the class {type(tensor).__name__} are counted at the shape and the element type that they "
            "show; how they are stored, and the work of unpacking or exchanging them, are not seen"
        )
    try:
        return shape, tensor.untyped_storage()
    except RuntimeError:
        return shape, tensor


def _padded_shape(nested: Any) -> Sequence[int]:
    with unobserved():
        if nested.layout == torch.strided:
            sizes = nested._nested_tensor_size()
            return (len(sizes), *sizes.amax(0).tolist()) if sizes.numel() else (nested.size(0),)
        lengths = nested.offsets().diff() if nested.lengths() is None else nested.lengths()
        return tuple(size if isinstance(size, int) else int(lengths.max()) for size in nested.shape)


def byte_span(tensor: torch.Tensor, storage: object) -> tuple[int, int]:
    """Where in its storage a tensor starts and ends."""
    if storage is tensor:
        return 0, 0
    if tensor.is_contiguous():
        reach = tensor.numel()
    else:
        reach = 1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    start, width = int(tensor.storage_offset()), tensor.element_size()
    return start * width, (start + int(reach)) * width


def values_of(tensor: torch.Tensor | None, real: bool) -> bytes | None:
    """Its elements in row-major order, as float64 or int64, or None if it is gone or has none to give."""
    if tensor is None or is_weightless(tensor) or tensor.is_nested or tensor.is_complex():
        return None
    with unobserved():
        plain = tensor.detach()
        if plain.is_quantized:
            plain = plain.int_repr()
        data = bytearray(8 * plain.numel())
        if data:
            into = torch.frombuffer(data, dtype=torch.float64 if real else torch.int64)
            into.view(plain.shape).copy_(plain.to_dense())
    return bytes(data)


def shape_text(tensor: torch.Tensor) -> str:
    """As in "float32 1x3x224x224", for a message."""
    sizes = "nested" if tensor.is_nested else "x".join(map(str, tensor.shape)) or "scalar"
    return f"{str(tensor.dtype).removeprefix('torch.')} {sizes}"
