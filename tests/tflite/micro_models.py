"""Small .tflite files, written with the schema that ships with TensorFlow Lite Micro."""

from __future__ import annotations

import io
import random
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema


def made(kind: str, **fields: Any) -> Any:
    table = getattr(schema, kind + "T")()
    for name, value in fields.items():
        setattr(table, name, value)
    return table


class Subgraph:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.index = len(model.subgraphs)
        self.table = made("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.subgraphs.append(self.table)

    def shape(self, tensor: int) -> list[int]:
        return list(self.table.tensors[tensor].shape)

    def tensor(self, shape: Sequence[int], kind: str = "float32", buffer: int = 0, scale: float = 0.05) -> int:
        quantization = made("QuantizationParameters", scale=[scale], zeroPoint=[0]) if kind != "float32" else None
        name = f"t{self.index}_{len(self.table.tensors)}"
        code = getattr(schema.TensorType, kind.upper())
        self.table.tensors.append(
            made("Tensor", name=name, shape=list(shape), type=code, buffer=buffer, quantization=quantization)
        )
        return len(self.table.tensors) - 1

    def input(self, shape: Sequence[int], kind: str = "float32") -> int:
        self.table.inputs.append(self.tensor(shape, kind))
        return int(self.table.inputs[-1])

    def constant(self, values: Any, kind: str = "int32", scale: float = 0.05) -> int:
        array = np.asarray(values, kind)
        self.model.buffers.append(made("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(array.shape, kind, len(self.model.buffers) - 1, scale)

    def op(self, name: str, inputs: list[int], outputs: list[int], options: str = "", /, **fields: Any) -> int:
        """Adds a builtin op or, for a name that is none, a custom op. Returns its first result, or -1."""
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        op = made("Operator", opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=outputs)
        entry = made("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        if code == schema.BuiltinOperator.CUSTOM:
            entry.customCode, op.customOptions = name, list(flexbuffers.Dumps(fields))
        elif options:
            op.builtinOptionsType, op.builtinOptions = getattr(schema.BuiltinOptions, options), made(options, **fields)
        self.model.operatorCodes.append(entry)
        self.table.operators.append(op)
        return outputs[0] if outputs else -1

    def handle(self, name: str) -> int:
        return self.op("VAR_HANDLE", [], [self.tensor([], "resource")], "VarHandleOptions", sharedName=name)

    def file(self, *outputs: int) -> bytes:
        self.table.outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def first_subgraph() -> Subgraph:
    return Subgraph(made("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[made("Buffer")]))


def dense(graph: Subgraph, x: int, units: int, dice: random.Random) -> int:
    rows, width = graph.shape(x)
    weights = graph.constant([[dice.uniform(-1, 1) / width for _ in range(width)] for _ in range(units)], "float32")
    return graph.op("FULLY_CONNECTED", [x, weights, -1], [graph.tensor([rows, units])], "FullyConnectedOptions")


def grow(graph: Subgraph, rows: list[int], dice: random.Random) -> int:
    """One more layer on some of these tensors, each of which has two rows."""
    x, other = dice.choice(rows[-3:]), dice.choice(rows)
    width = graph.shape(x)[1]
    kind = dice.choice(["dense", "dense", "join", "sum", "pad", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
    if kind == "dense":
        return dense(graph, x, dice.randint(2, 40), dice)
    if kind == "join":
        joined = graph.tensor([2, width + graph.shape(other)[1]])
        return graph.op("CONCATENATION", [x, other], [joined], "ConcatenationOptions", axis=1)
    if kind == "sum":
        return graph.op("ADD_N", [x, dense(graph, other, width, dice), x], [graph.tensor([2, width])])
    if kind == "pad":
        return graph.op(
            "MIRROR_PAD", [x, graph.constant([[0, 0], [1, 1]])], [graph.tensor([2, width + 2])], "MirrorPadOptions"
        )
    reduced = graph.op(kind, [x, graph.constant([1])], [graph.tensor([2, 1])], "ReducerOptions", keepDims=True)
    return graph.op("SUB", [x, reduced], [graph.tensor([2, width])], "SubOptions")


def random_network(dice: random.Random) -> bytes:
    """Layers with long skips. Half of them also have two IF ops that share their branches."""
    graph = first_subgraph()
    rows = [graph.input([2, dice.randint(2, 30)]) for _ in range(dice.randint(1, 2))]
    branches = [Subgraph(graph.model) for _ in range(dice.choice([0, 2]))]
    for branch in branches:
        inner = [branch.input([2, 6])]
        for _ in range(dice.randint(1, 4)):
            inner.append(grow(branch, inner, dice))
        branch.table.outputs = [dense(branch, inner[-1], 6, dice)]
    for step in range(dice.randint(8, 24)):
        rows.append(grow(graph, rows, dice))
        if branches and step in (2, 7):
            operands = [graph.input([1], "bool"), dense(graph, rows[-1], 6, dice)]
            rows.append(
                graph.op("IF", operands, [graph.tensor([2, 6])], "IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=2)
            )
    return graph.file(rows[-1], rows[len(rows) // 2])


def streaming_network(dice: random.Random) -> bytes:
    """Layers that each keep their last result in a resource variable, as a streaming keyword spotter does."""
    graph = first_subgraph()
    initializer = Subgraph(graph.model)
    graph.op("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=1)
    x = graph.input([2, 8])
    names = [f"state{layer}" for layer in range(4)]
    for name, state in zip(names, [graph.handle(name) for name in names], strict=True):
        shape = [2, dice.randint(2, 40)]
        zeros = initializer.constant(np.zeros(shape), "float32")
        initializer.op("ASSIGN_VARIABLE", [initializer.handle(name), zeros], [])
        before = graph.op("READ_VARIABLE", [state], [graph.tensor(shape)])
        x = graph.op("SUB", [dense(graph, x, shape[1], dice), before], [graph.tensor(shape)], "SubOptions")
        graph.op("ASSIGN_VARIABLE", [state, x], [])
    return graph.file(x)


def transposed_convolution(kind: str, bias: str) -> bytes:
    graph = first_subgraph()
    weights = graph.constant(np.arange(45 * 4 * 2).reshape(45, 2, 2, 2) % 7 - 3, "int8")
    operands = [graph.constant([1, 6, 6, 45]), weights, graph.input([1, 3, 3, 2], kind)]
    operands.append(graph.constant(np.arange(45), bias, scale=0.05 * 0.05))
    result = graph.tensor([1, 6, 6, 45], kind)
    return graph.file(graph.op("TRANSPOSE_CONV", operands, [result], "TransposeConvOptions", strideW=2, strideH=2))


def integer_reduction(op: str, kind: str) -> bytes:
    graph = first_subgraph()
    operands = [graph.input([1, 2, 1, 3, 50], kind), graph.constant([1, 3])]
    return graph.file(graph.op(op, operands, [graph.tensor([1, 1, 50], kind)], "ReducerOptions"))


def placeholder_result(op: str) -> bytes:
    """An op whose result is stored with a size of 1 on each axis."""
    graph = first_subgraph()
    x, result = graph.input([2, 4, 4, 8]), graph.tensor([1] * 4)
    real_shape = {"DEPTH_TO_SPACE": [2, 8, 8, 2], "SPACE_TO_DEPTH": [2, 2, 2, 32], "L2_POOL_2D": [2, 2, 2, 8]}
    if op in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"):
        graph.op(op, [x], [result], op.title().replace("_", "") + "Options", blockSize=2)
    elif op == "L2_POOL_2D":
        graph.op(op, [x], [result], "Pool2DOptions", strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    else:
        graph.op(op, [x, graph.input([3] if op == "GATHER" else [3, 1], "int32")], [result])
    return graph.file(graph.op("NEG", [result], [graph.tensor(real_shape.get(op, [3, 4, 4, 8]))]))


def real_fft() -> bytes:
    graph = first_subgraph()
    x, result = graph.input([100], "int16"), graph.tensor([130], "int16")
    return graph.file(graph.op("SignalRfft", [x], [result], T=schema.TensorType.INT16, fft_length=128))


def detection() -> bytes:
    graph = first_subgraph()
    operands = [graph.input([1, 21, 4]), graph.input([1, 21, 8]), graph.constant(np.ones([21, 4]), "float32")]
    results = [graph.tensor(shape) for shape in ([1, 5, 4], [1, 5], [1, 5], [1])]
    scales = {f"{axis}_scale": 10.0 for axis in "xyhw"}
    limits = {"nms_score_threshold": -100.0, "nms_iou_threshold": 1.0, "max_classes_per_detection": 1}
    graph.op("TFLite_Detection_PostProcess", operands, results, max_detections=5, num_classes=7, **scales, **limits)
    return graph.file(*results)


def with_labels(model: bytes) -> bytes:
    """As TensorFlow Lite's metadata tools append them."""
    file = io.BytesIO(model)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "yes\nno\n")
        archive.writestr("more labels.txt", "up\ndown\n")
    return file.getvalue()


def all_models(networks: int) -> Iterator[tuple[str, bytes]]:
    for seed in range(networks):
        yield f"network_{seed}", random_network(random.Random(seed))
    yield "streaming", streaming_network(random.Random(0))
    for kind, bias in (("int8", "int32"), ("int16", "int16"), ("int16", "int64")):
        yield f"transposed_{kind}_{bias}", transposed_convolution(kind, bias)
    for op, kind in (("MEAN", "int8"), ("MEAN", "int16"), ("SUM", "int8"), ("REDUCE_MAX", "int8")):
        yield f"{op}_{kind}", integer_reduction(op, kind)
    for op in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "L2_POOL_2D", "GATHER", "GATHER_ND"):
        yield f"placeholder_{op}", placeholder_result(op)
    yield "real_fft", real_fft()
    yield "detection", with_labels(detection())
