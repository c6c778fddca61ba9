"""Keras 2 and 3. A model is counted from its config where that tells enough, and else traced through its backend."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import FunctionType
from typing import Any

from . import _core
from ._calls import Call, Slot, blaming, traced, with_slots
from ._errors import Error, UsageError
from ._models import KERAS_PACKAGES

_TRACEABLE_BACKENDS = {"tensorflow": "TensorFlow", "torch": "PyTorch"}


def source_of(model: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], options: dict[str, Any]) -> _core.Source:
    """The source of a Keras model or layer."""
    own = _own_inputs(model)
    call = with_slots(Call(args, kwargs))
    has_examples = bool(args or call.slots())
    if has_examples and options.get("input") is not None:
        raise UsageError("give example inputs or input=, not both")
    examples = _matched(model, call, own) if has_examples else {}
    if not has_examples:
        call = replace(own, kwargs={**own.kwargs, **call.kwargs})
    elif examples:
        call = call.map(lambda leaf, _: examples.get(leaf, leaf) if isinstance(leaf, Slot) else leaf)

    backend = _backend(model)
    trace = None
    if backend in _TRACEABLE_BACKENDS:
        trace = traced(model.name, call, lambda sized: _trace(model, backend, sized, options))
    plain_call = all(key == "training" and not value for key, value in kwargs.items()) and examples is not None
    config = _config(model, can_trace=trace is not None) if plain_call else None
    if config is None:
        if trace is None:
            raise Error(
                f"{model.name} must be traced, since its config does not tell what this call computes, and the "
                f"{backend} backend cannot be; set KERAS_BACKEND to tensorflow or torch"
            )
        return trace
    source = _core.keras_source(model.name, config)
    if examples:
        source = source.with_inputs(
            [(slot.name if _is_functional(model) else "", _sizes(slot)) for slot in examples.values()]
        )
    elif options.get("input") is None and _kept_its_batch(model, own):
        source = source.with_inputs([("", _sizes(slot)) for slot in own.slots()])
    return _core.config_or_trace(source, trace, [slot.name for slot in own.slots()], _weight_counts(model))


def _backend(model: Any) -> str:
    is_keras3 = hasattr(model, "stateless_call")
    return str(sys.modules["keras"].backend.backend()) if is_keras3 else "tensorflow"


def _is_stock(kind: type) -> bool:
    return kind.__module__.startswith(KERAS_PACKAGES)


def _has_stock_base(layer: Any, name: str) -> bool:
    return any(base.__name__ == name and _is_stock(base) for base in type(layer).__mro__)


def _is_functional(model: Any) -> bool:
    return _has_stock_base(model, "Functional") and not _has_stock_base(model, "Sequential")


def _runs_its_layers(model: Any) -> bool:
    """Whether a model is a graph or a list of layers, with no `call` of its own."""
    users_classes = [base for base in type(model).__mro__ if _is_users(base.__module__)]
    own_code = any({"call", "__call__"} & vars(base).keys() for base in users_classes)
    return (_has_stock_base(model, "Functional") or _has_stock_base(model, "Sequential")) and not own_code


def _is_users(module: str) -> bool:
    return not module.startswith((*KERAS_PACKAGES, "tensorflow.", "torch.", "builtins"))


def _layers(model: Any) -> Iterator[Any]:
    """A model, and the layers in it at any depth."""
    yield model
    for layer in getattr(model, "layers", None) or filter(None, [getattr(model, "layer", None)]):
        yield from _layers(layer)


def _config(model: Any, can_trace: bool) -> str | None:
    """The model's JSON, unless it would hide some of the model's work."""
    if not _runs_its_layers(model):
        return None
    for layer in _layers(model):
        if "call" in vars(layer) and _is_replaced(layer):
            return None
        if _has_users_activation(layer):
            return None
        if can_trace and not _is_stock(type(layer)) and not _runs_its_layers(layer):
            return None
        if _has_stock_base(layer, "Model") and not _runs_its_layers(layer):
            return None
    try:
        text: str = model.to_json()
    except Exception:  # noqa: BLE001 - a custom layer may have no config, and Keras has no one error for that
        return None
    return text if '"layers"' in text else None


def _has_users_activation(layer: Any) -> bool:
    """A config keeps only a function's name, which may be that of one of Keras's own."""
    owners = (layer, getattr(layer, "cell", None))
    functions = (getattr(owner, name, None) for owner in owners for name in ("activation", "recurrent_activation"))
    return any(isinstance(each, FunctionType) and _is_users(each.__module__ or "") for each in functions)


def _is_replaced(layer: Any) -> bool:
    """Whether the `call` of one layer was assigned a function from outside Keras."""
    function = getattr(layer.call, "__func__", layer.call)
    code = getattr(function, "__code__", None)
    return code is None or _is_users(function.__globals__.get("__name__", ""))


def _weight_counts(model: Any) -> tuple[int, int] | None:
    """How many weights are trained, and how many are not. Quantized kernels are packed and never trained."""
    if not model.built or any(getattr(layer, "quantization_mode", None) for layer in _layers(model)):
        return None
    trained = {id(weight): math.prod(weight.shape) for weight in model.trainable_weights}
    every = {id(weight): math.prod(weight.shape) for weight in model.weights}
    return sum(trained.values()), sum(size for key, size in every.items() if key not in trained)


def _own_inputs(model: Any) -> Call:
    """The inputs that a model declares, or else those that it was built for, with the batch left open."""
    if _has_stock_base(model, "Functional") or _has_stock_base(model, "Sequential"):
        inputs = getattr(model, "input", None) if _is_functional(model) else getattr(model, "inputs", None)
        if inputs is not None:
            inputs = inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs
            return with_slots(Call((inputs,)).map(lambda x, _: Slot(_layer_name(x), _own_shape(model, x), x.dtype)))
    note = "the inputs have the shapes that the model was built for"
    if recorded := hasattr(model, "save_spec") and model.save_spec(dynamic_batch=True):
        return with_slots(Call(tuple(recorded[0]), recorded[1], [note]))
    built_for = (model.get_build_config() if hasattr(model, "get_build_config") else None) or {}
    shapes = [built_for["input_shape"]] if "input_shape" in built_for else built_for.get("shapes_dict", {}).values()
    inputs = tuple(_slots_of_shapes(shape) for shape in shapes if shape is not None)
    return with_slots(Call(inputs, {}, [f"{note}, and were taken as float32"] if inputs else []))


def _own_shape(model: Any, tensor: Any) -> tuple[int | None, ...]:
    """A Sequential model keeps the batch of its first call, which binds only the state of a recurrent layer."""
    if _is_functional(model) or any(getattr(layer, "stateful", False) for layer in _layers(model)):
        return tuple(tensor.shape)
    return (None, *tensor.shape[1:])


def _kept_its_batch(model: Any, own: Call) -> bool:
    """Whether the config has a batch size that `own` leaves open."""
    pairs = zip(own.slots(), getattr(model, "inputs", None) or [])
    return not _is_functional(model) and any(slot.shape != tuple(tensor.shape) for slot, tensor in pairs)


def _layer_name(tensor: Any) -> str:
    return str(tensor._keras_history[0].name)


def _slots_of_shapes(shapes: Any) -> Any:
    if isinstance(shapes, Mapping):
        return {key: _slots_of_shapes(shape) for key, shape in shapes.items()}
    if all(size is None or isinstance(size, int) for size in shapes):
        return Slot("", (None, *shapes[1:]) if len(shapes) else (), "float32")
    return [_slots_of_shapes(shape) for shape in shapes]


def _matched(model: Any, call: Call, own: Call) -> dict[Slot, Slot] | None:
    """Each example under the name and type of the input that it is for, or None if only Keras can pair them."""
    given, declared = call.slots(), own.slots()
    if len(call.args) != 1 or not given:
        return None
    if own.notes or not declared:
        return {slot: replace(slot, dtype=_float32_for_double(slot.dtype)) for slot in given}
    if len(given) != len(declared):
        raise UsageError(f"{model.name} takes {len(declared)} input(s), but was given {len(given)}")
    if isinstance(call.args[0], Mapping):
        keys = list(own.args[0]) if isinstance(own.args[0], Mapping) else [slot.name for slot in declared]
        if sorted(keys) != sorted(slot.name for slot in given):
            return None
        declared = [declared[keys.index(slot.name)] for slot in given]
    elif isinstance(own.args[0], Mapping):
        return None
    for example, slot in zip(given, declared):
        sizes, wanted = example.shape or (), slot.shape or ()
        if abs(len(sizes) - len(wanted)) == 1 and max(sizes, wanted, key=len)[-1] == 1:
            return None  # Keras adds or drops a last axis of 1
        if len(sizes) == len(wanted) and all(n in (None, size) for size, n in zip(sizes[1:], wanted[1:])):
            continue
        if not _is_functional(model):
            return None  # a Sequential model may run at other sizes than it was built for
        raise UsageError(f'the input "{slot.name}" of {model.name} has the shape {wanted}, but the example has {sizes}')
    return {example: replace(slot, shape=example.shape) for example, slot in zip(given, declared)}


def _float32_for_double(dtype: Any) -> Any:
    """NumPy's arrays are float64 by default, and Keras casts them before any work."""
    return "float32" if str(dtype) == "float64" else dtype


def _sizes(slot: Slot) -> list[int]:
    if slot.shape is None or None in slot.shape[1:]:
        raise UsageError(f"the input {slot.name} has an open size; give each, as in input=(1, 224, 224, 3)")
    return [1 if size is None else size for size in slot.shape]


def _trace(model: Any, backend: str, call: Call, options: dict[str, Any]) -> _core.Source:
    source = _trace_in_tensorflow(model, call) if backend == "tensorflow" else _trace_in_torch(model, call, options)
    return source.with_notes([f"the model was traced, so its ops are those of {_TRACEABLE_BACKENDS[backend]}"])


def _trace_in_tensorflow(model: Any, call: Call) -> _core.Source:
    from . import _tensorflow

    return _tensorflow.trace(model.name, model, call, lambda: _tensorflow.weights_of_layer(model))


def _trace_in_torch(model: Any, call: Call, options: dict[str, Any]) -> _core.Source:
    from . import _torch

    slots = call.slots()
    if any(slot.shape is None or None in slot.shape for slot in slots):
        raise Error(f"{model.name} must be traced, and a trace in PyTorch has no open sizes for a formula")
    ops = sys.modules["keras"].ops
    with blaming(model.name, call):
        filled = call.filled([ops.zeros(slot.shape, slot.dtype) for slot in slots])
        if not model.built:
            # The making of weights is no part of the count. Outside training, this call changes none of them.
            with sys.modules["torch"].no_grad():
                model(*filled.args, **{key: value for key, value in filled.kwargs.items() if key != "training"})
    unsized = {key: value for key, value in options.items() if key not in ("input", "batch", "dim")}
    return _torch.source_of(model, filled.args, dict(filled.kwargs), unsized)
