"""Writes a small model, a variant with one more layer, a loop, and real profiles. Needs onnx and onnxruntime."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser

HERE = Path(__file__).parent
SHAPES = {"w1": (16, 3, 3, 3), "w2": (16, 16, 1, 1), "w3": (16, 12), "b3": (12,), "gain": (12,), "shift": (12,)}
NORM = dict.fromkeys(["scale", "offset", "mean", "variance"], (16,))
NUMBERS = {"root_two": 2**0.5, "one": 1.0, "half": 0.5, "two": 2.0, "epsilon": 1e-5}
TEXT = """
<ir_version: 8, opset_import: ["": 14]>
small (float[batch, 3, 8, 8] image) => (float[batch, 12] scores) {
  [conv1] c1 = Conv <pads = [1, 1, 1, 1]> (image, w1)
  [norm1] n1 = BatchNormalization(c1, scale, offset, mean, variance)
  [relu1] r1 = Relu(n1)
  [conv2] c2 = Conv(r1, w2)
  [skip] s2 = Add(c2, r1)
  [relu2] r2 = Relu(s2)
  [pool] p = GlobalAveragePool(r2)
  [flatten] f = Flatten(p)
  [dense] d = MatMul(f, w3)
  [bias] x = Add(d, b3)
  [gelu_div] g1 = Div(x, root_two)
  [gelu_erf] g2 = Erf(g1)
  [gelu_add] g3 = Add(g2, one)
  [gelu_mul] g4 = Mul(x, g3)
  [gelu_half] g = Mul(g4, half)
  [centre] m = ReduceMean <axes = [-1]> (g)
  [centred] z = Sub(g, m)
  [square] q = Pow(z, two)
  [spread] v = ReduceMean <axes = [-1]> (q)
  [guard] e = Add(v, epsilon)
  [root] r = Sqrt(e)
  [divide] u = Div(z, r)
  [gained] y = Mul(u, gain)
  [shifted] scores = Add(y, shift)
}
"""
LOOP = """
<ir_version: 8, opset_import: ["": 14]>
looping (float[batch, 3, 8, 8] image) => (float[batch, 3, 8, 8] last) {
  trips = Constant <value = int64 {3}> ()
  always = Constant <value = bool {1}> ()
  [loop] last = Loop(trips, always, image) <body = trip (int64 i, bool go, float[batch, 3, 8, 8] a) => (bool on, b) {
    on = Identity(go)
    [step] b = MatMul(a, w)
  }>
}
"""


def save(name: str, text: str, shapes: dict[str, tuple[int, ...]]) -> None:
    """Saves a model with seeded weights."""
    model = parser.parse_model(text)
    random = np.random.default_rng(0)
    values = {key: random.random(shape) for key, shape in shapes.items()} | {k: np.array(v) for k, v in NUMBERS.items()}
    model.graph.initializer.extend(numpy_helper.from_array(v.astype(np.float32), k) for k, v in values.items())
    onnx.save(model, HERE / name)


def profile(name: str, output: str) -> None:
    """Runs the model once at batch 1 and four times at batch 2, and keeps what a reader needs, an event a line."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(HERE / name, options)
    for batch in (1, 2, 2, 2, 2):
        session.run(None, {"image": np.ones((batch, 3, 8, 8), np.float32)})
    written = Path(session.end_profiling())
    events = json.loads(written.read_text())
    written.unlink()
    kept = {"op_name", "provider", "node_index", "input_type_shape", "output_type_shape"}
    for event in events:
        event["args"] = {key: value for key, value in event["args"].items() if key in kept}
    lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
    (HERE / output).write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    save("small.onnx", TEXT, SHAPES | NORM)
    longer = TEXT.replace("[dense] d = MatMul(f, w3)", "[extra] h = MatMul(f, w4)\n  [dense] d = MatMul(h, w3)")
    save("longer.onnx", longer, SHAPES | NORM | {"w4": (16, 16)})
    save("loop.onnx", LOOP, {"w": (8, 8)})
    profile("small.onnx", "profile.json")
    profile("loop.onnx", "loop.json")
