"""Tells what kind of model an object is, without importing a framework that is not loaded yet."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

from . import _core
from ._errors import UsageError
from ._flags import file_word

KERAS_PACKAGES = ("keras.", "tf_keras.", "tensorflow.python.keras.")


def resolve(
    model: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], options: dict[str, Any]
) -> str | _core.Source:
    """The word that names a file or a built-in model, or the source of a live one. Options that it uses are removed."""
    if isinstance(model, (str, bytes, os.PathLike, _core.Source)):
        if args or kwargs:
            raise UsageError("example inputs are for live models; give a shape instead, as in input=(1, 3, 224, 224)")
        return model if isinstance(model, (str, _core.Source)) else file_word(model)
    if isinstance(model, type):
        raise UsageError(f"{model.__name__} is a class; make a model of it first, as in {model.__name__}()")
    # A Keras model is also a module of its backend, so it is looked for first.
    if _is_instance(model, KERAS_PACKAGES, "Layer"):
        from . import _keras

        return _keras.source_of(model, args, kwargs, options)
    if _is_tensorflow(model, args, kwargs):
        from . import _tensorflow

        return _tensorflow.source_of(model, args, kwargs, options)
    if _is_instance(model, "torch.", "ExportedProgram"):
        from . import _torch

        return _torch.source_of(model, args, dict(kwargs), options)
    if "torch" in sys.modules and callable(model):
        from . import _torch_sizes

        return _torch_sizes.source_of(model, args, kwargs, options)
    raise UsageError(
        f"an object of type {type(model).__name__} is no model: give a path, the name of a built-in model, "
        "or a model or function of PyTorch, Keras or TensorFlow"
    )


def _is_tensorflow(model: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
    """Whether it is one of TensorFlow's objects or their methods, or a plain function that is given its tensors."""
    if "tensorflow" not in sys.modules:
        return False
    tf = sys.modules["tensorflow"]
    owner = getattr(model, "__self__", model)
    if _is_instance(owner, "tensorflow.", "Trackable", "Graph"):
        return True
    if not callable(model) or _is_instance(owner, "torch.", "Module"):
        return False
    leaves = tf.nest.flatten([args, dict(kwargs)])
    return "torch" not in sys.modules or any(tf.is_tensor(x) or isinstance(x, tf.TypeSpec) for x in leaves)


def _is_instance(value: Any, packages: str | tuple[str, ...], *names: str) -> bool:
    return any(base.__name__ in names and base.__module__.startswith(packages) for base in type(value).__mro__)
