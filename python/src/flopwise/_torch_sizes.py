"""Captures a PyTorch model anew at each shape that `input` takes under `batch` and `dim`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from . import _core, _torch


def _add_training_defaults(model: Any, options: dict[str, Any]) -> None:
    """A live model is trained by PyTorch, and checkpoints its blocks if transformers or timm was told to."""
    if options.get("engine") is None:
        options["engine"] = "pytorch"
    modules = model.modules() if hasattr(model, "modules") else []
    switches = ("gradient_checkpointing", "grad_checkpointing")
    if options.get("checkpoint") is None and any(vars(each).get(name) for each in modules for name in switches):
        options["checkpoint"] = True


def source_of(model: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], options: dict[str, Any]) -> _core.Source:
    """The source of a module or a function."""
    if options.get("train") is not None:
        _add_training_defaults(model, options)
    given = options.get("input")
    if given is None and options.get("batch") is not None:
        return _torch.source_of(model, args, dict(kwargs), options)
    if given is not None and args and _torch.has_named_sizes(given):
        return _torch.source_with_open_sizes(model, args, dict(kwargs), given)
    unsized = {key: value for key, value in options.items() if key not in ("batch", "dim")}
    captured: list[_core.Source] = []

    @functools.cache
    def exported() -> _core.Source:
        return _torch.source_with_open_sizes(model, args, dict(kwargs), given)

    def capture(shapes: list[list[int]] | None) -> _core.Source:
        if shapes is None:
            return exported()
        sized = dict(zip(given, shapes, strict=True)) if isinstance(given, Mapping) else shapes or None
        captured.append(_torch.source_of(model, args, dict(kwargs), unsized | {"input": sized}))
        return captured[-1]

    return _core.traced_source("", [], capture)
