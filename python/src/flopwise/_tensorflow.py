"""Traces a TensorFlow function into a MetaGraph in memory. Variables go in as shapes, so no weight is copied."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from . import _core
from ._calls import Call, Slot, blaming, traced, with_slots
from ._errors import UsageError
from ._reach import named_objects

# The values of a float constant above this size decide no shape, so they are left out.
_LARGEST_COPIED_CONSTANT = 1 << 16


class Weight(NamedTuple):
    """A variable, as its owner sees it. Keras knows better names and roles than the variable does."""

    variable: Any
    name: str
    trained: bool
    owned: bool = True  # If not, it counts only if it is read.


def source_of(model: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], options: dict[str, Any]) -> _core.Source:
    """The source of a `tf.Module`, a loaded SavedModel, a `tf.Graph`, or a function of any kind."""
    name = _name_of(model)
    call = with_slots(Call(args, kwargs))
    if isinstance(model, tf.Graph):
        if args or kwargs:
            raise UsageError("a tf.Graph takes no example inputs; give shapes, as in input={'image': (1, 224, 224, 3)}")
        return _core.tensorflow_source(name, model.as_graph_def().SerializeToString())
    function = _function_of(model, name, options, has_examples=bool(args or kwargs))

    def weights() -> list[Weight]:
        # A variable does not know that its Keras layer is frozen, so the layers that can be found come first.
        layers = (each for each in named_objects(getattr(model, "python_function", model)) if _is_layer(each))
        found = [weight for layer in layers for weight in weights_of_layer(layer)]
        if isinstance(model, tf.Module):
            return found + [weight_of(variable) for variable in model.variables]
        return [weight._replace(owned=False) for weight in found]

    if not args and not call.slots():
        if isinstance(function, tf.types.experimental.ConcreteFunction):
            return _source_of_concrete(name, function, weights())
        if signature := getattr(function, "input_signature", None):
            call = with_slots(Call(tuple(signature), kwargs))
        elif len(restored := getattr(function, "concrete_functions", [])) == 1:
            return _source_of_concrete(name, restored[0], weights())
    return traced(name, call, lambda sized: trace(name, function, sized, weights))


def trace(name: str, function: Callable[..., Any], call: Call, weights: Callable[[], Sequence[Weight]]) -> _core.Source:
    """The source of one call. `weights` is asked afterwards, since a model may make them in its first call."""
    slots = call.slots()
    specs = [tf.TensorSpec(slot.shape, _dtype(slot), _node_name(slot.name)) for slot in slots]
    has_scalars = any(slot.scalar is not None for slot in slots)

    def run(*tensors: Any) -> Any:
        given = [x if slot.scalar is None else tf.constant(slot.scalar, x.dtype) for slot, x in zip(slots, tensors)]
        filled = call.filled(given)
        return function(*filled.args, **filled.kwargs)

    with blaming(name, call):
        # A signature would keep its open sizes, so such a function is called from a new one.
        if hasattr(function, "get_concrete_function") and not (
            has_scalars or getattr(function, "input_signature", None)
        ):
            filled = call.filled(specs)
            concrete = function.get_concrete_function(*filled.args, **filled.kwargs)
        else:
            concrete = tf.function(run).get_concrete_function(*specs)
    return _source_of_concrete(name, concrete, weights())


def _name_of(model: Any) -> str:
    name = getattr(model, "__name__", None) or getattr(model, "name", None)
    return name if isinstance(name, str) else type(model).__name__.lstrip("_")


def _function_of(model: Any, name: str, options: dict[str, Any], has_examples: bool) -> Any:
    signatures = getattr(model, "signatures", None) or {}
    wanted = options.pop("signature", None)
    if wanted is None and signatures and not (has_examples and callable(model)):
        wanted = next(iter(signatures)) if len(signatures) == 1 else "serving_default"
    if wanted is not None:
        if wanted not in signatures:
            raise UsageError(f"{name} has no signature {wanted!r}; it has {', '.join(signatures) or 'none'}")
        return signatures[wanted]
    if not callable(model):
        raise UsageError(f"{name} cannot be called; count one of its methods instead")
    return model.__call__ if hasattr(model.__call__, "get_concrete_function") else model


def _dtype(slot: Slot) -> Any:
    return tf.as_dtype(str(slot.dtype).removeprefix("torch.") if "torch" in type(slot.dtype).__module__ else slot.dtype)


def _node_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_./-]", "_", name).lstrip("_/-") or "input"


def weight_of(variable: Any) -> Weight:
    if hasattr(variable, "path"):  # a variable of Keras 3 wraps TensorFlow's
        return Weight(variable.value, variable.path, variable.trainable)
    return Weight(variable, variable.name.removesuffix(":0"), variable.trainable)


def weights_of_layer(layer: Any) -> list[Weight]:
    """Those of a Keras layer or model. The states of a recurrent layer are variables too, but are never trained."""
    trained = {id(weight) for weight in layer.trainable_weights}
    states = tf.nest.flatten([getattr(inner, "states", None) for inner in layer._flatten_layers()])
    variables = [*layer.weights, *(state for state in states if isinstance(state, tf.Variable))]
    return [weight_of(variable)._replace(trained=id(variable) in trained) for variable in variables]


def _is_layer(value: Any) -> bool:
    return hasattr(type(value), "_flatten_layers") and value.built


def _handles(variable: Any) -> list[Any]:
    """A mirrored variable has a handle on each device."""
    return [copy.handle for copy in getattr(variable, "values", None) or [variable]]


def _source_of_concrete(name: str, concrete: Any, weights: Sequence[Weight]) -> _core.Source:
    graph = concrete.graph
    meta = tf.compat.v1.MetaGraphDef()
    meta.graph_def.CopyFrom(graph.as_graph_def())
    captured = dict(zip((tensor.op.name for tensor in graph.internal_captures), concrete.captured_inputs))
    signature = meta.signature_def["serving_default"]
    for tensor in graph.inputs:
        if tensor.op.name not in captured:
            signature.inputs[tensor.op.name].name = tensor.name

    owned = _declare_variables(meta, captured, [*weights, *map(weight_of, graph.variables)])
    for node in meta.graph_def.node:
        if node.op == "Placeholder" and node.name in captured and captured[node.name].dtype != tf.resource:
            _make_constant(node, captured[node.name])

    # Updates of variables run although no output reads them, and a weight belongs to the model even if it is not used.
    end = meta.graph_def.node.add(name=graph.unique_name("end", mark_as_used=False), op="NoOp")
    end.input.extend(f"^{node}" for node in [*(op.name for op in graph.control_outputs), *owned])
    for index, output in enumerate([*(tensor.name for tensor in graph.outputs), end.name]):
        signature.outputs[f"output_{index:06}"].name = output
    return _core.tensorflow_source(name, meta.SerializeToString())


def _declare_variables(meta: Any, captured: Mapping[str, Any], weights: Sequence[Weight]) -> list[str]:
    """Adds a node for each variable, and makes the placeholders that stood for it read that node."""
    placeholders: dict[int, list[Any]] = {}
    for node in meta.graph_def.node:
        if node.name in captured:
            placeholders.setdefault(id(captured[node.name]), []).append(node)
    taken = {node.name for node in meta.graph_def.node}
    seen: set[int] = set()
    names: list[str] = []
    for variable, wanted, trained, owned in weights:
        handles = [id(handle) for handle in _handles(variable)]
        if not seen.isdisjoint(handles) or (not owned and placeholders.keys().isdisjoint(handles)):
            continue
        seen.update(handles)
        name = stem = _node_name(wanted)
        while name in taken:
            name = f"{stem}_{len(taken)}" if name == stem else name + "_"
        taken.add(name)
        names.append(name)
        node = meta.graph_def.node.add(name=name, op="VarHandleOp")
        node.attr["dtype"].type = getattr(variable, "true_dtype", variable.dtype).as_datatype_enum
        node.attr["shape"].shape.CopyFrom(variable.shape.as_proto())
        meta.collection_def["variables"].node_list.value.append(name)
        if trained:
            meta.collection_def["trainable_variables"].node_list.value.append(name)
        for placeholder in (found for handle in handles for found in placeholders.get(handle, ())):
            placeholder.op = "Identity"
            placeholder.ClearField("attr")
            placeholder.attr["T"].type = tf.resource.as_datatype_enum
            placeholder.input.append(name)
    return names


def _make_constant(node: Any, tensor: Any) -> None:
    node.op = "Const"
    node.ClearField("attr")
    node.attr["dtype"].type = tensor.dtype.as_datatype_enum
    value = node.attr["value"].tensor
    if tensor.dtype.is_floating and tensor.shape.num_elements() > _LARGEST_COPIED_CONSTANT:
        value.dtype = tensor.dtype.as_datatype_enum
        value.tensor_shape.CopyFrom(tensor.shape.as_proto())
    else:
        value.CopyFrom(tf.make_tensor_proto(tensor))
