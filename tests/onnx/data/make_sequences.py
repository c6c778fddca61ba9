"""Writes the models of linear attention and of attention sinks, in the form that make.py describes.

The expected values are onnxruntime's for its own ops, and those of ONNX's reference evaluator for the standard one.
"""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from make import random_tensor
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

STANDARD = '<ir_version: 10, opset_import: ["" : 29]>'
FUSED = '<ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>'
LENGTHS = "last = Constant <value = int32[1] {2}> () total = Constant <value = int32 {3}> ()"

MODELS = {
    "linear_plain": STANDARD
    + """g (float[2,3,8] q, float[2,3,4] k, float[2,3,6] v) => (float[?,?,?] y, float[?,?,?,?] last) {
        y, last = LinearAttention <q_num_heads = 4, kv_num_heads = 2, update_rule = "linear"> (q, k, v) }""",
    "linear_gated": STANDARD
    + """g (float[2,3,4] q, float[2,3,4] k, float[2,3,6] v, float[2,3,4] decay)
        => (float[?,?,?] y, float[?,?,?,?] last) {
        y, last = LinearAttention <q_num_heads = 2, kv_num_heads = 2, update_rule = "gated", scale = 1.0>
            (q, k, v, , decay) }""",
    "linear_delta": STANDARD
    + """g (float[2,3,4] q, float[2,3,4] k, float[2,3,6] v, float[2,2,2,3] first, float[2,3,1] rate)
        => (float[?,?,?] y, float[?,?,?,?] last) {
        y, last = LinearAttention <q_num_heads = 2, kv_num_heads = 2, update_rule = "delta">
            (q, k, v, first, , rate) }""",
    "linear_gated_delta": STANDARD
    + """g (float[2,3,4] q, float[2,3,4] k, float[2,3,12] v, float[2,4,2,3] first, float[2,3,4] decay,
        float[2,3,4] rate) => (float[?,?,?] y, float[?,?,?,?] last, float[?,?,?,?,?] every) {
        y, last, every = LinearAttention <q_num_heads = 2, kv_num_heads = 2, v_num_heads = 4>
            (q, k, v, first, decay, rate) }""",
    "linear_fused": FUSED
    + """g (float[2,3,4] q, float[2,3,4] k, float[2,3,12] v, float[2,4,2,3] first, float[2,3,4] decay,
        float[2,3,4] rate) => (float[?,?,?] y, float[?,?,?,?] last) {
        y, last = com.microsoft.LinearAttention <q_num_heads = 2, kv_num_heads = 4> (q, k, v, first, decay, rate) }""",
    "head_sink": FUSED
    + f"""g (float[1,3,16] q, float[1,3,8] k, float[1,3,8] v, float[2] Sinks) => (float[?,?,?] y) {{ {LENGTHS}
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
            (q, k, v, , , last, total, , , , , Sinks) }}""",
    "smooth_softmax": FUSED
    + f"""g (float[1,3,16] q, float[1,3,8] k, float[1,3,8] v) => (float[?,?,?] y) {{ {LENGTHS}
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1, smooth_softmax = 1>
            (q, k, v, , , last, total) }}""",
    "head_sink_scores": FUSED
    + f"""g (float[1,3,16] q, float[1,3,8] k, float[1,3,8] v, float[2] Sinks)
        => (float[?,?,?] y, float[?,?,?,?] shares) {{ {LENGTHS}
        y, keys, values, shares = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1, qk_output = 2>
            (q, k, v, , , last, total, , , , , Sinks) }}""",
}


def write(name: str, text: str) -> None:
    model = onnx.parser.parse_model(text)
    graph = model.graph
    random = np.random.default_rng(1)
    given = {info.name: random_tensor(info, random) for info in graph.input}
    for info in [info for info in graph.input if info.name[0].isupper()]:
        graph.initializer.append(numpy_helper.from_array(given.pop(info.name), info.name))
        graph.input.remove(info)
    standard = text.startswith(STANDARD)
    engine = ReferenceEvaluator(model) if standard else onnxruntime.InferenceSession(model.SerializeToString())
    results = engine.run(None, given)
    graph.initializer.extend(numpy_helper.from_array(value, f"given:{key}") for key, value in given.items())
    for info, value in zip(graph.output, results, strict=True):
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), f"expected:{info.name}"))
    onnx.save(model, Path(__file__).parent / f"{name}.onnx")


if __name__ == "__main__":
    for model_name, model_text in MODELS.items():
        write(model_name, model_text)
