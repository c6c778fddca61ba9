"""Writes the models with packed weights, caches and QONNX ops, in the form that make.py describes.

Needs numpy, onnx, onnxruntime and qonnx. `nchwc.onnx` is as onnxruntime saves it, which depends on the processor, and
holds no expected values.
"""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from make import HEADER, random_tensor, write
from onnx import numpy_helper
from qonnx.custom_op.registry import getCustomOp

FOLDER = Path(__file__).parent

MODELS = {
    "block_products": """g (float[2,48] x, uint8[5,2,16] W, float[10] S, uint8[5] Z, uint8[18] V, float[3] T)
        => (float[?,?] y, float[?,?] z) {
        y = com.microsoft.MatMulNBits <K = 48, N = 5, bits = 4, block_size = 32> (x, W, S, Z)
        z = com.microsoft.MatMulBnb4 <K = 5, N = 7, block_size = 16, quant_type = 1> (y, V, T) }""",
    "block_table": """g (int64[3] ids, uint8[6,2,8] W, float[6,2] S, uint8[6,1] Z) => (float[?,?] y) {
        shape = Constant <value = int64[2] {6, 16}> ()
        table = Reshape (W, shape)
        rows = com.microsoft.GatherBlockQuantized <bits = 4, block_size = 16> (table, ids, S, Z)
        y = com.microsoft.MatMulNBits <K = 32, N = 6, bits = 4, block_size = 16> (rows, W, S, Z) }""",
    "block_table_centred": """g (int64[2,2] ids, uint8[5,16] W, float[5,2] S, float[5,1] T)
        => (float[?,?,?] y, float[?,?,?] z) {
        y = com.microsoft.GatherBlockQuantized <bits = 4, block_size = 16> (W, ids, S)
        z = com.microsoft.GatherBlockQuantized <bits = 8, block_size = 16> (W, ids, T) }""",
    "shared_buffer": """g (float[1,2,32] q, float[1,2,16] k, float[1,2,16] v, float[1,2,9,8] keys,
        float[1,2,9,8] values) => (float[?,?,?] y) {
        last = Constant <value = int32[1] {4}> ()
        total = Constant <value = int32 {5}> ()
        y, new_keys, new_values = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2>
            (q, k, v, keys, values, last, total) }""",
    "odd_windows": """g (float[1,2,5,5] x, float[2,2,1,1] W) => (float[?,?,?,?] y) {
        a = MaxPool <auto_pad = "VALID", ceil_mode = 1, kernel_shape = [2,2], strides = [2,2]> (x)
        y = ConvTranspose <auto_pad = "SAME_UPPER", strides = [3,2]> (a, W) }""",
}

QONNX_MODELS = {
    "qonnx_integers": """g (float[2,3,4] x) => (float[2,3,4] a, float[2,3,4] b, float[2,3,4] c, float[2,3,4] d,
        float[2,3,4] e)
        <float[3,1] scales = {0.11, 0.23, 0.07}, float[3,4] grid = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12},
         float step = {0.03125}, float coarse = {0.125}, float zero = {0}, float two = {2}, float three = {3},
         float eight = {8}> {
        a = qonnx.custom_op.general.Quant <signed = 1, narrow = 1> (x, scales, zero, three)
        b = qonnx.custom_op.general.IntQuant <signed = 0, narrow = 0> (x, scales, two, three)
        c = qonnx.custom_op.general.BipolarQuant (x, grid)
        d = qonnx.custom_op.general.Trunc <rounding_mode = "FLOOR"> (x, step, zero, eight, coarse, three)
        e = qonnx.custom_op.general.Trunc <rounding_mode = "FLOOR"> (x, step, zero, eight, three) }""",
    "qonnx_thresholds": """g (float[1,2,3,3] x) => (float[1,2,3,3] y)
        <float[2,3] levels = {-0.5, 0, 0.5, -0.2, 0.1, 0.7}> {
        y = qonnx.custom_op.general.MultiThreshold <out_scale = 2.0, out_bias = -3.0> (x, levels) }""",
}

BLOCKED = """g (float[1,3,4,4] x, float[20,3,1,1] A, float[20] Bias, float[20,1,3,3] B, float[16,20,1,1] C,
    float[16,16,1,1] D, float[5,16,1,1] E) => (float[?,?,?,?] y) <float[4] twice = {1, 1, 2, 2}> {
    a = Conv (x, A, Bias)
    r = Relu (a)
    b = Conv <group = 20, pads = [1,1,1,1]> (r, B)
    c = Conv (b, C)
    p = MaxPool <kernel_shape = [2,2], strides = [2,2]> (c)
    d = Conv (p, D)
    s = Add (d, p)
    u = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (s, , twice)
    y = Conv (u, E) }"""


def write_qonnx(name: str, text: str) -> None:
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 18, "qonnx.custom_op.general" : 2]>' + text)
    graph = model.graph
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    tensors["x"] = random_tensor(graph.input[0], np.random.default_rng(1))
    graph.initializer.append(numpy_helper.from_array(tensors["x"], "given:x"))
    for node in graph.node:
        version = 1 if node.op_type != "Trunc" or len(node.input) == 5 else 2
        getCustomOp(node, onnx_opset_version=version).execute_node(tensors, graph)
        result = np.asarray(tensors[node.output[0]], np.float32)
        graph.initializer.append(numpy_helper.from_array(result, f"expected:{node.output[0]}"))
    onnx.save(model, FOLDER / f"{name}.onnx")


def write_blocked() -> None:
    model = onnx.parser.parse_model(HEADER + BLOCKED)
    random = np.random.default_rng(1)
    for info in list(model.graph.input)[1:]:
        model.graph.initializer.append(numpy_helper.from_array(random_tensor(info, random), info.name))
        model.graph.input.remove(info)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(FOLDER / "nchwc.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)


if __name__ == "__main__":
    for model_name, model_text in MODELS.items():
        write(model_name, model_text)
    for model_name, model_text in QONNX_MODELS.items():
        write_qonnx(model_name, model_text)
    write_blocked()
