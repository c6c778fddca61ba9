"""Captures a PyTorch model anew at each size that `input`, `batch` and `dim` ask for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from . import _core, _torch
from ._calls import Call
from ._errors import UsageError


def source_of(model: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], options: dict[str, Any]) -> _core.Source:
    """The source of a module or a function."""
    given = options.get("input")
    batched: list[tuple[str, torch.Tensor]] = []
    if given is None and options.get("batch", options.get("batch_size")) is not None:
        Call(args, kwargs).map(lambda leaf, name: batched.append((name, leaf)) if _has_axes(leaf) else None)
    captured: list[_core.Source] = []

    def capture(shapes: list[list[int]] | None) -> _core.Source:
        if shapes is None:
            raise UsageError(
                "a formula needs sizes that are left open, and a PyTorch model runs at one size; "
                "export it with torch.export and dynamic shapes first"
            )
        call = Call(args, kwargs)
        sizes: dict[str, Any] = {}
        if batched:
            rows = iter(shape[0] for shape in shapes)
            call = call.map(lambda leaf, _: _with_rows(leaf, next(rows)) if _has_axes(leaf) else leaf)
        elif given is not None:
            sizes["input"] = dict(zip(given, shapes, strict=True)) if isinstance(given, Mapping) else shapes
        captured.append(_torch.source_of(model, call.args, dict(call.kwargs), options | sizes))
        return captured[-1]

    return _core.traced_source("", [(name, list(tensor.shape)) for name, tensor in batched], capture)


def _has_axes(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.ndim > 0


def _with_rows(example: torch.Tensor, rows: int) -> torch.Tensor:
    """The example's own rows, in turn, so that tokens and masks stay valid."""
    if rows == len(example):
        return example
    if len(example) == 0:
        raise UsageError("an example input with no rows cannot be repeated to another batch size")
    return example.detach()[torch.arange(rows) % len(example)].requires_grad_(example.requires_grad)
