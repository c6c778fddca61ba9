"""Writes the small models in this folder. Needs numpy, onnx and onnxruntime.

Each file also holds, as initializers that no node reads, a seeded input (`given:NAME`) and what onnxruntime computes
from it (`expected:NAME`).
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

HEADER = '<ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1, "local" : 1]>'

# A graph's inputs whose names start with a capital become its weights.
MODELS = {
    "classifier": """g (float[batch,3,8,8] image, float[4,3,3,3] Filter, float[4] Bias, float[10,64] Head)
        => (float[?,?] scores) {
        ["/features/conv/Conv"] a = Conv <pads = [1,1,1,1]> (image, Filter, Bias)
        ["/features/relu/Relu"] b = Relu (a)
        ["/features/pool/MaxPool"] pooled = MaxPool <kernel_shape = [2,2], strides = [2,2]> (b)
        ["/head/Flatten"] c = Flatten (pooled)
        ["/head/Gemm"] scores = Gemm <transB = 1> (c, Head) }""",
    "fused_conv": """g (float[1,2,5,5] x, float[3,2,3,3] W, float[3] B, float[4,27] V, float[4] C) => (float[?,?] y) {
        a = com.microsoft.FusedConv <activation = "LeakyRelu", activation_params = [0.2]> (x, W, B)
        b = Flatten (a)
        y = com.microsoft.FusedGemm <activation = "Tanh", transB = 1> (b, V, C) }""",
    "fused_encoder": """g (int32[2,3] ids, float[5,8] Words, float[6,8] Places, float[8] G, float[8] B, float[8,24] W,
        float[24] C, float[8,8] V) => (float[?,?,?] y, float[?,?,?] total) {
        a, count = com.microsoft.EmbedLayerNormalization (ids, , Words, Places, , G, B)
        b = com.microsoft.Attention <num_heads = 2> (a, W, C)
        c, mean, spread, total = com.microsoft.SkipLayerNormalization <epsilon = 0.00001> (b, a, G, B, B)
        d = com.microsoft.FusedMatMul <alpha = 0.5, transB = 1> (c, V)
        e = com.microsoft.BiasGelu (d, B)
        f = com.microsoft.FastGelu (e, G)
        y = com.microsoft.QuickGelu (f) }""",
    "masked_attention": """g (float[2,3,8] x, float[8,24] W, float[24] C, float[2,5,8] memory) => (float[?,?,?] y) {
        mask = Constant <value = int32[2,3] {1,1,0,1,1,1}> ()
        lengths = Constant <value = int32[2] {4,2}> ()
        a = com.microsoft.Attention <num_heads = 2> (x, W, C, mask)
        y = com.microsoft.MultiHeadAttention <num_heads = 2> (a, memory, memory, C, lengths) }""",
    "fused_decoder": """g (float[1,1,32] x, float[32] G, uint8[96,2,8] Packed, float[192] Scales, float[1,2,3,16] keys,
        float[1,2,3,16] values, float[8,8] Cos, float[8,8] Sin) => (float[?,?,?] y, float[?,?,?,?] new_keys) {
        a = SimplifiedLayerNormalization <axis = -1, epsilon = 0.00001> (x, G)
        b = com.microsoft.SkipSimplifiedLayerNormalization <epsilon = 0.00001> (a, x, G)
        c = com.microsoft.MatMulNBits <K = 32, N = 96, bits = 4, block_size = 16> (b, Packed, Scales)
        k, v, half = Split <axis = 2, num_outputs = 3> (c)
        q = Concat <axis = 2> (half, a)
        last = Constant <value = int32[1] {3}> ()
        length = Constant <value = int32 {4}> ()
        d, new_keys, new_values = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
            (q, k, v, keys, values, last, length, Cos, Sin)
        place = Constant <value = int64[1] {2}> ()
        y = com.microsoft.RotaryEmbedding (d, place, Cos, Sin) }""",
    "fused_quantized": """g (float[1,2,4,4] x, uint8[3,2,3,3] W, uint8[3,5] V, uint8[5,2] U) => (float[?,?] y) {
        s = Constant <value = float {0.02}> ()
        t = Constant <value = float {0.11}> ()
        z = Constant <value = uint8 {128}> ()
        a = QuantizeLinear (x, s, z)
        b = QLinearConv (a, s, z, W, s, z, t, z)
        c = com.microsoft.QLinearAdd (b, t, z, b, t, z, t, z)
        d = com.microsoft.QLinearGlobalAveragePool <channels_last = 0> (c, t, z, t, z)
        e = Flatten (d)
        f = com.microsoft.QGemm (e, t, z, V, s, z)
        y = com.microsoft.DynamicQuantizeMatMul (f, U, s, z) }""",
    "quantized_lstm": """g (float[3,1,2] x, uint8[2,2,4] W, uint8[2,1,4] R, float[2,8] B) => (float[?,?,?,?] y) {
        s = Constant <value = float[2,4] {0.001, 0.0004, 0.0007, 0.0002, 0.0003, 0.0009, 0.0005, 0.0008}> ()
        t = Constant <value = float[2] {0.002, 0.001}> ()
        z = Constant <value = uint8[2] {128, 100}> ()
        zeros = Constant <value = uint8[2,4] {120, 120, 120, 120, 120, 120, 120, 120}> ()
        y = com.microsoft.DynamicQuantizeLSTM <hidden_size = 1, direction = "bidirectional">
            (x, W, R, B, , , , , s, zeros, t, z) }""",
    "functions": """g (float[2,4] x, float[4,4] W) => (float[?,?] y) {
        [first] a = local.Block <slope = 0.3> (x, W)
        [second] y = local.Block (a, W) }
        <domain: "local", opset_import: ["" : 18]>
        Block <slope: float = 0.1> (p, w) => (r) {
        q = MatMul (p, w)
        r = LeakyRelu <alpha: float = @slope> (q) }""",
    "loop": """g (float[2,4] x, float[4,4] W) => (float[?,?] y, float[?,?,?] all) {
        trips = Constant <value = int64 {3}> ()
        y, all = Loop (trips, , x) <body = b (int64 i, bool go, float[2,4] h) => (bool on, float[2,4] next, float[2,4] each) {
            on = Identity (go)
            next = MatMul (h, W)
            each = Relu (next) }> }""",
    "scan": """g (float[2,4] h0, float[2,5,3] steps, float[3,4] W) => (float[?,?] y, float[?,?,?] all) {
        y, all = Scan (h0, steps) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1],
            scan_input_directions = [1], body = b (float[2,4] h, float[2,3] x) => (float[2,4] next, float[2,4] each) {
            p = MatMul (x, W)
            next = Add (h, p)
            each = Tanh (next) }> }""",
}


def random_tensor(info: onnx.ValueInfoProto, random: np.random.Generator) -> Any:
    shape = [axis.dim_value or 1 for axis in info.type.tensor_type.shape.dim]
    dtype = helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
    if dtype.kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    return random.integers(0, 256 if dtype == np.uint8 else 5, shape).astype(dtype)


def write(name: str, text: str) -> None:
    model = onnx.parser.parse_model(HEADER + text)
    graph = model.graph
    random = np.random.default_rng(1)
    given = {}
    for info in list(graph.input):
        if info.name[0].isupper():
            graph.initializer.append(numpy_helper.from_array(random_tensor(info, random), info.name))
            graph.input.remove(info)
        else:
            given[info.name] = random_tensor(info, random)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(None, given)
    graph.initializer.extend(numpy_helper.from_array(value, f"given:{key}") for key, value in given.items())
    for info, value in zip(graph.output, results, strict=True):
        graph.initializer.append(numpy_helper.from_array(value, f"expected:{info.name}"))
    onnx.save(model, Path(__file__).parent / f"{name}.onnx")


if __name__ == "__main__":
    for model_name, model_text in MODELS.items():
        write(model_name, model_text)
