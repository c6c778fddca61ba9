"""Finds the tensors in what a model is given and what it returns: lists, dicts, dataclasses, caches and the like."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

_DEEPEST = 8
_CLOSED = (str, bytes, int, float, type(None), type, types.ModuleType, types.FunctionType, torch.nn.Module)
# Their objects lead to the state of the whole process, which no count may put back.
_SHARED_STATE = ("logging", "threading", "queue", "multiprocessing", "concurrent", "asyncio")


def tensors_in(value: Any) -> Iterator[Tensor]:
    """The tensors among the arguments or the results of an op."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, dict):
        yield from tensors_in(list(value.values()))


def map_tensors(value: Any, change: Callable[[Tensor], Any]) -> Any:
    """An argument or a result of an op, with each tensor changed."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, (list, tuple)):
        items = [map_tensors(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def walk(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Every tensor and container inside a value, once, with a name such as "cache.layers.0.keys"."""
    seen: set[int] = set()

    def visit(item: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
        if _is_closed(item) or id(item) in seen:
            return
        seen.add(id(item))
        yield path, item
        if depth < _DEEPEST and not isinstance(item, Tensor):
            for key, child in _children(item):
                yield from visit(child, f"{path}.{key}" if path else str(key), depth + 1)

    return visit(value, name, 0)


def replace_tensors(value: Any, change: Callable[[Tensor], Tensor], depth: int = 0) -> Any:
    """Changes the tensors inside a value. A tuple is made anew, and all other containers are changed in place."""
    if isinstance(value, Tensor):
        return change(value)
    if _is_closed(value) or depth >= _DEEPEST:
        return value
    children = list(_children(value))
    items = [replace_tensors(child, change, depth + 1) for _, child in children]
    changes = {key: item for (key, child), item in zip(children, items, strict=True) if item is not child}
    if changes and isinstance(value, tuple):
        return tuple.__new__(type(value), items) if hasattr(value, "_fields") else type(value)(items)
    for key, item in changes.items():
        if isinstance(value, (list, dict)):
            value[key] = item
        elif key in getattr(value, "__dict__", ()):
            vars(value)[key] = item
    return value


def _is_closed(value: Any) -> bool:
    return isinstance(value, _CLOSED) or type(value).__module__.partition(".")[0] in _SHARED_STATE


def _children(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return zip(value._fields, value, strict=True)
    if isinstance(value, (list, tuple)):
        return enumerate(value)
    if isinstance(value, dict):
        return list(value.items())
    if hasattr(value, "__dict__"):
        return list(vars(value).items())
    if isinstance(value, Mapping):
        return list(value.items())
    return [(key, getattr(value, key, None)) for key in getattr(value, "__dataclass_fields__", ())]
