"""Names a model's example inputs, and makes them where a user gives only their shapes."""

from __future__ import annotations

import inspect
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from .._errors import UsageError
from .scopes import unwrapped
from .tensors import is_weightless

_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_INTEGER_NAME = re.compile(r"(^|_)(ids?|idx|tokens?|indices|labels|attention_mask)$")


def signature_of(model: Any) -> inspect.Signature | None:
    try:
        if isinstance(model, Module):
            inner = unwrapped(model)
            return inspect.signature(inner.call if is_keras(inner) else inner.forward)
        return inspect.signature(model)
    except (TypeError, ValueError):
        return None


def is_keras(model: Any) -> bool:
    return any(base.__module__.startswith("keras.") for base in type(model).__mro__)


def gives_all_weights(model: Any) -> bool:
    """Whether it is a module or an exported program of which a capture can read every weight."""
    if isinstance(model, Module):
        if is_keras(model) or any("_packed_params" in vars(each) for each in model.modules()):
            return False
    elif not isinstance(model, torch.export.ExportedProgram):
        return False
    return not any(is_weightless(each) or each.is_complex() for each in (*model.parameters(), *model.buffers()))


def positional_names(signature: inspect.Signature | None, count: int) -> list[str]:
    parameters = signature.parameters.values() if signature else ()
    names = [each.name for each in parameters if each.kind in _BY_POSITION][:count]
    return names + ["input" if count == 1 else f"input_{at}" for at in range(len(names), count)]


def shapes_by_name(shapes: Any, signature: inspect.Signature | None) -> dict[str, list[int | str]]:
    """Reads `input=`: one shape, a list of them, or a dict of them by name. A size is a number or a name."""
    if isinstance(shapes, Mapping):
        return {name: _sizes_of(shape) for name, shape in shapes.items()}
    several = isinstance(shapes, (list, tuple)) and shapes and all(isinstance(each, (list, tuple)) for each in shapes)
    listed = shapes if several else [shapes]
    return dict(zip(positional_names(signature, len(listed)), map(_sizes_of, listed), strict=True))


def has_named_sizes(shapes: Any) -> bool:
    return any(isinstance(size, str) for sizes in shapes_by_name(shapes, None).values() for size in sizes)


def example_of(name: str, sizes: Sequence[Any], module: Module | None, first: bool) -> Tensor:
    """Ones for what looks like tokens, and otherwise seeded noise, in the type and on the device of the weights."""
    layers = [] if module is None else [each for each in module.modules() if each._parameters]
    weight = next((each for layer in layers for each in layer.parameters(False) if each.is_floating_point()), None)
    device, dtype = (torch.device("cpu"), None) if weight is None else (weight.device, weight.dtype)
    if _INTEGER_NAME.search(name) or (
        first and layers and isinstance(layers[0], torch.nn.Embedding) and len(sizes) < 3
    ):
        return torch.ones(sizes, dtype=torch.int64, device=device)
    if device.type == "meta":
        return torch.empty(sizes, dtype=dtype, device=device)
    return torch.rand(sizes, generator=torch.Generator().manual_seed(0), device="cpu").to(device, dtype)


def _sizes_of(shape: Any) -> list[int | str]:
    def size_of(entry: Any) -> int | str:
        if isinstance(entry, str) and entry.isidentifier():
            return entry
        size = int(entry) if isinstance(entry, str) else operator.index(entry)
        if size < 0:
            raise ValueError
        return size

    try:
        entries = shape.rstrip(",").split("," if "," in shape else "x") if isinstance(shape, str) else shape
        return [size_of(entry) for entry in entries]
    except (TypeError, ValueError):
        raise UsageError(
            f"input takes a shape with a number for each axis, such as (1, 3, 224, 224), not {shape!r:.80}"
        ) from None
