"""Models that TensorFlow converts here, against the shapes that its interpreter gives every tensor in a run."""

from math import prod

import pytest

import flopwise

tf = pytest.importorskip("tensorflow")
np = pytest.importorskip("numpy")

pytestmark = pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter is deprecated")

IMAGES, TOKENS, SOUND = (2, 6, 8, 4), (2, 7, 8), (2, 1600)


def random(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def positions(x):
    """Integers below 3 that depend on data."""
    return tf.cast(tf.abs(x), tf.int32) % 3


def segmenter(x):
    fine = tf.nn.relu6(tf.nn.conv2d(x, random(3, 3, 4, 32), 1, "SAME"))
    coarse = tf.nn.separable_conv2d(fine, random(3, 3, 32, 1), random(1, 1, 32, 32), [1, 2, 2, 1], "SAME")
    learned = tf.nn.conv2d_transpose(coarse, random(3, 3, 32, 32), tf.shape(fine), 2)
    joined = tf.concat([learned, tf.image.resize(coarse, IMAGES[1:3])], -1)
    return tf.argmax(tf.nn.atrous_conv2d(joined, random(3, 3, 64, 3), 2, "SAME"), -1)


def attention(x):
    x += tf.gather(random(3, 8), positions(x[..., 0]))
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    heads = tf.einsum("btd,dhk->bhtk", (x - mean) * tf.math.rsqrt(variance + 1e-3), random(8, 2, 4))
    mixed = tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True)) @ heads
    return tf.math.top_k(tf.nn.gelu(tf.einsum("bhtk,hkd->btd", mixed, random(2, 4, 9)), approximate=True), 3)


def mel_spectrogram(x):
    spectrum = tf.abs(tf.signal.stft(x, 400, 160, 512, pad_end=True))
    return tf.math.log(tf.tensordot(spectrum, random(257, 20) ** 2, 1) + 1e-6)


def rearranging(x):
    return [
        x[:, 1:-1:2, ::-1],
        x[-1, None, ..., -3:],
        *tf.split(x, [1, -1, 2], 1),
        tf.stack(tf.unstack(x, axis=3), 1),
        tf.pad(x, [[0, 0], [1, 2], [2, 1], [0, 0]], "REFLECT"),
        tf.tile(x, [1, 2, 1, 3]),
        tf.nn.depth_to_space(x, 2),
        tf.gather(x, positions(x[:, :3, 0, 0]), axis=2, batch_dims=1),
        tf.one_hot(positions(x[:, 0]), 5, axis=1),
        tf.cumsum(x, 1),
        tf.math.unsorted_segment_sum(x, positions(x[:, 0, 0, 0]), 3),
        tf.nn.conv3d(x[..., None], random(2, 3, 2, 1, 5), [1, 2, 1, 1, 1], "VALID"),
    ]


def decoder_step(x):
    at = positions(x[0, 0, 0])
    return [tf.slice(x, [0, at, 0], [-1, 2, -1]) @ random(8, 2), x[1:, at] @ random(8, 3), x[:, at : at + 3] * 2]


def converted(function, shape, form):
    spec = tf.TensorSpec((None, *shape[1:]) if form == "free batch" else shape)
    concrete = tf.function(function, autograph=False).get_concrete_function(spec)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module())
    if form not in ("float32", "free batch"):
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if form in ("int8", "int16x8"):
        converter.representative_dataset = lambda: [[random(*shape)]]
    if form == "int16x8":
        wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, tf.lite.OpsSet.TFLITE_BUILTINS]
    return converter.convert()


def macs_of(name, inputs, output):
    """By the definition of each product, from the shapes that it ran with. No model here transposes a left operand."""
    match name:
        case "CONV_2D" | "FULLY_CONNECTED":
            return prod(output) * prod(inputs[1][1:])
        case "DEPTHWISE_CONV_2D":
            return prod(output) * prod(inputs[1][1:3])
        case "CONV_3D":
            return prod(output) * prod(inputs[1][:4])
        case "TRANSPOSE_CONV":
            return prod(inputs[2]) * prod(inputs[1][:3])
        case "BATCH_MATMUL":
            return prod(output) * inputs[0][-1]
    return 0


def interpreted(contents, shape):
    """The shape of each real tensor that an op makes, by name, and the MACs."""
    interpreter = tf.lite.Interpreter(
        model_content=contents,
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    source = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(source, shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(source, random(*shape))
    interpreter.invoke()
    tensors = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
    shapes, macs = {}, 0
    for op in interpreter._get_ops_details():
        inputs, outputs = ([tensors[i] for i in op[side] if i >= 0] for side in ("inputs", "outputs"))
        shapes |= {each["name"]: each["shape"].tolist() for each in outputs if each["dtype"] != np.complex64}
        macs += macs_of(op["op_name"], [each["shape"].tolist() for each in inputs], outputs[0]["shape"].tolist())
    return shapes, macs


@pytest.mark.parametrize(
    ("function", "shape", "form"),
    [
        *((segmenter, IMAGES, form) for form in ("float32", "float16", "dynamic", "int8", "int16x8", "free batch")),
        *((attention, TOKENS, form) for form in ("float32", "int8", "free batch")),
        *((mel_spectrogram, SOUND, form) for form in ("float32", "free batch")),
        *((rearranging, IMAGES, form) for form in ("float32", "free batch")),
        (decoder_step, TOKENS, "free batch"),
    ],
)
def test_shapes_and_macs_are_the_interpreters(function, shape, form, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(converted(function, shape, form))
    if form == "free batch":
        shape = (3, *shape[1:])
    shapes, macs = interpreted(path.read_bytes(), shape)

    report = flopwise.count(path, input=shape)
    assert (report.complete, report.macs) == (True, macs)
    assert macs > 0
    results = flopwise.count(path, input=shape, output=list(shapes)).to_dict()["outputs"]
    assert {result["name"]: result["shape"] for result in results} == shapes


@pytest.mark.parametrize("join", ["sum", "max", "min", "prod"])
def test_of_segments_only_sums_are_exported(join, tmp_path):
    """The graph starts each segment from zeros, which would give the others wrong values."""
    segments = getattr(tf.math, f"unsorted_segment_{join}")
    path, written = tmp_path / "model.tflite", tmp_path / "model.onnx"
    path.write_bytes(converted(lambda x: segments(x, [2, 0], 3), TOKENS, "float32"))
    assert flopwise.count(path).complete
    if join == "sum":
        flopwise.export(path, written)
        assert flopwise.count(written).flops == prod(TOKENS)
    else:
        with pytest.raises(flopwise.Error, match="its cost, but not its values"):
            flopwise.export(path, written)
        assert not written.exists()
