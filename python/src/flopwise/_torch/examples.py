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


def positional_names(signature: inspect.Signature | None, count: int) -> list[str]:
    parameters = signature.parameters.values() if signature else ()
    names = [each.name for each in parameters if each.kind in _BY_POSITION][:count]
    return names + ["input" if count == 1 else f"input_{at}" for at in range(len(names), count)]


def inputs_of_shapes(
    shapes: Any, signature: inspect.Signature | None, module: Module | None
) -> tuple[tuple[Tensor, ...], dict[str, Tensor]]:
    """Arguments and keyword arguments for `input=`: one shape, a list of them, or a dict of them by name."""
    if isinstance(shapes, Mapping):
        return (), {name: _example(name, shape, module, False) for name, shape in shapes.items()}
    several = isinstance(shapes, (list, tuple)) and shapes and all(isinstance(each, Sequence) for each in shapes)
    listed = list(shapes) if several else [shapes]
    names = positional_names(signature, len(listed))
    embeds = module is not None and isinstance(_first_layer(module), torch.nn.Embedding)
    return tuple(
        _example(*pair, module, embeds and at == 0) for at, pair in enumerate(zip(names, listed, strict=True))
    ), {}


def _first_layer(module: Module) -> Module | None:
    return next((each for each in module.modules() if each._parameters), None)


def _example(name: str, shape: Any, module: Module | None, integers: bool) -> Tensor:
    """Ones for what looks like tokens, and otherwise seeded noise, in the type and on the device of the weights."""
    try:
        texts = re.split("[x,]", shape.rstrip(",")) if isinstance(shape, str) else None
        sizes = [int(text) for text in texts] if texts else [operator.index(size) for size in shape]
    except (TypeError, ValueError):
        sizes = [-1]
    if any(size < 0 for size in sizes):
        raise UsageError(
            f"input takes a shape with a number for each axis, such as (1, 3, 224, 224), not {shape!r:.80}"
        )
    weight = (
        next((each for each in module.parameters() if each.is_floating_point()), None) if module is not None else None
    )
    device = weight.device if weight is not None else torch.device("cpu")
    if integers or _INTEGER_NAME.search(name):
        return torch.ones(sizes, dtype=torch.int64, device="cpu" if device.type == "meta" else device)
    dtype = weight.dtype if weight is not None else None
    if device.type == "meta":
        return torch.empty(sizes, dtype=dtype, device=device)
    return torch.rand(sizes, generator=torch.Generator().manual_seed(0), device="cpu").to(device, dtype)
