"""Captures a PyTorch model anew at each shape that `input` takes under `batch` and `dim`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _core, _torch
from ._errors import UsageError


def source_of(model: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], options: dict[str, Any]) -> _core.Source:
    """The source of a module or a function."""
    given = options.get("input")
    if given is None and options.get("batch") is not None:
        return _torch.source_of(model, args, dict(kwargs), options)
    unsized = {key: value for key, value in options.items() if key not in ("batch", "dim")}
    captured: list[_core.Source] = []

    def capture(shapes: list[list[int]] | None) -> _core.Source:
        if shapes is None:
            raise UsageError(
                "a formula needs sizes that are left open, and a PyTorch model runs at one size; "
                "export it with torch.export and dynamic shapes first"
            )
        sized = dict(zip(given, shapes, strict=True)) if isinstance(given, Mapping) else shapes or None
        captured.append(_torch.source_of(model, args, dict(kwargs), unsized | {"input": sized}))
        return captured[-1]

    return _core.traced_source("", [], capture)
