"""Programs of `torch.export`, which keep sizes as symbols. They take the way of a .pt2 file."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from .. import _core
from .._errors import Error, UsageError
from .examples import example_of, positional_names, shapes_by_name, signature_of
from .nests import tensors_in
from .scopes import class_name, unwrapped
from .undo import Undo

# Where no example says otherwise. Export takes sizes of 0 and 1 for fixed, and most strides and windows divide 224.
_TRACED_BATCH, _TRACED_SIZE = 2, 224


def source_of_program(program: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> _core.Source:
    """Example inputs give only their shapes."""
    folder = tempfile.TemporaryDirectory(prefix="flopwise-")
    path = os.path.join(folder.name, "program.pt2")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.export.save(program, path)
    except Exception as error:
        folder.cleanup()
        raise Error(f"torch.export.save cannot write {name}: {type(error).__name__}: {error}") from error
    source = _core.torch_file_source(name, os.fsencode(path), _Remover(folder))
    shapes = [("", list(each.shape)) for each in tensors_in(args)]
    shapes += [(key, list(each.shape)) for key, each in kwargs.items() if isinstance(each, Tensor)]
    return source.with_inputs(shapes) if shapes else source


def source_with_open_sizes(model: Any, args: Sequence[Any], kwargs: dict[str, Any], shapes: Any) -> _core.Source:
    """Exports a live module with those axes left open that have a name in `shapes`, as `input=` gives them."""
    if shapes is None:
        raise UsageError('a formula of a PyTorch model needs its open sizes, as in input=("B", 3, "H", "W")')
    if not isinstance(model, Module):
        raise UsageError("a formula needs a torch.nn.Module, which torch.export can trace; wrap the function in one")
    model = unwrapped(model)
    name, signature = class_name(model), signature_of(model)
    given = dict(zip(positional_names(signature, len(args)), args, strict=True)) | kwargs
    open_axes: dict[int, dict[int, Any]] = {}
    by_position = list(args)
    for at, (key, sizes) in enumerate(shapes_by_name(shapes, signature).items()):
        if key not in given:
            traced = [_TRACED_SIZE if axis else _TRACED_BATCH for axis in range(len(sizes))]
            sample = [size if isinstance(size, int) else stand_in for size, stand_in in zip(sizes, traced, strict=True)]
            given[key] = example_of(key, sample, model, first=at == 0)
            if isinstance(shapes, Mapping):
                kwargs = {**kwargs, key: given[key]}
            else:
                by_position.append(given[key])
        if not isinstance(given[key], Tensor) or given[key].dim() != len(sizes):
            raise UsageError(f"input gives {key} {len(sizes)} axes, but its example is no tensor with that many")
        named = [axis for axis, size in enumerate(sizes) if isinstance(size, str)]
        if any(given[key].shape[axis] < 2 for axis in named):
            raise UsageError(
                f"an axis with a name needs a size of 2 or more in the example for {key}, or export fixes it"
            )
        open_axes[id(given[key])] = dict.fromkeys(named, torch.export.Dim.AUTO)
    dynamic = torch.export.ShapesCollection()
    for value in given.values():
        if id(value) in open_axes:
            dynamic[value] = open_axes[id(value)]
    undo = Undo()
    undo.keep_nest(list(given.values()))
    for module in model.modules():
        undo.keep_attributes(module)
    try:
        program = torch.export.export(model, tuple(by_position), kwargs, dynamic_shapes=dynamic, strict=False)
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip().partition(os.linesep)[0]}"
        raise Error(
            f"torch.export, which a formula needs, cannot trace {name}: {cause}; give example inputs that it can "
            "trace, or pass your own ExportedProgram"
        ) from error
    finally:
        undo.restore()
    return source_of_program(program, name, (), {})


class _Remover:
    """Removes a folder when the last source that reads it is gone."""

    def __init__(self, folder: tempfile.TemporaryDirectory[str]) -> None:
        self._folder = folder

    def __del__(self) -> None:
        self._folder.cleanup()
