"""Live modules and functions of TensorFlow."""

import pytest

import flopwise

tf = pytest.importorskip("tensorflow")


class Affine(tf.Module):
    def __init__(self):
        super().__init__(name="affine")
        self.kernel = tf.Variable(tf.ones((8, 4)), name="kernel")
        self.offset = tf.Variable(tf.ones(4), name="offset", trainable=False)

    def __call__(self, x):
        return x @ self.kernel + self.offset

    @tf.function(input_signature=[tf.TensorSpec((None, 8), name="rows")])
    def serve(self, x):
        return self(x)


def summary(report):
    return report.flops, report.params, report.buffers, report.complete


def affine_at(batch):
    return batch * (2 * 8 * 4 + 4), 8 * 4, 4, True


def test_a_module_and_every_kind_of_function_agree():
    model, x = Affine(), tf.zeros((3, 8))
    concrete = tf.function(model).get_concrete_function(tf.TensorSpec((None, 8)))
    reports = [
        flopwise.count(model, x),
        flopwise.count(model, input=(3, 8)),
        flopwise.count(model.serve, x),
        flopwise.count(model.serve, batch=3),
        flopwise.count(model.serve, input={"rows": (3, 8)}),
        flopwise.count(tf.function(model, jit_compile=True), x),
        flopwise.count(lambda rows: model(rows), kwargs={"rows": x}),
        flopwise.count(concrete, batch=3),
        flopwise.count(concrete, x),
    ]
    assert [summary(report) for report in reports] == [affine_at(3)] * len(reports)
    assert summary(flopwise.count(model.serve)) == affine_at(1)
    assert flopwise.formula(model.serve, batch="B").macs == "32*B"
    assert {row["name"] for row in reports[0].rows("weights")} == {"kernel", "offset"}


def test_a_loaded_saved_model_equals_its_folder(tmp_path):
    model = Affine()
    tf.saved_model.save(model, str(tmp_path), signatures={"score": model.serve})
    loaded = tf.saved_model.load(str(tmp_path))
    for source in (tmp_path, loaded, loaded.serve, loaded.signatures["score"]):
        assert summary(flopwise.count(source, batch=2)) == affine_at(2)
    assert summary(flopwise.count(loaded, tf.zeros((2, 8)))) == affine_at(2)
    with pytest.raises(flopwise.UsageError, match="no signature 'other'; it has score"):
        flopwise.count(loaded, signature="other")


def test_a_graph_of_tensorflow_1():
    with tf.Graph().as_default() as graph:
        tf.compat.v1.placeholder(tf.float32, (None, 8)) @ tf.compat.v1.get_variable("w", (8, 4))
    assert flopwise.count(graph, batch=2).macs == 2 * 8 * 4


def test_python_control_flow_on_tensors_and_captured_constants():
    table = tf.ones((300, 300))

    def power(x):
        for _ in tf.range(5):
            x = x @ table
        return x

    report = flopwise.count(power, tf.zeros((1, 300)))
    assert (report.macs, report.params, report.complete) == (5 * 300 * 300, 300 * 300, True)


def test_an_example_that_decides_a_size_keeps_its_value():
    def repeat(x, times):
        for _ in tf.range(times):
            x = x @ x
        return x

    assert flopwise.count(repeat, tf.zeros((2, 2)), tf.constant(7)).macs == 7 * 2 * 2 * 2
    assert flopwise.count(repeat, tf.zeros((2, 2)), 3).macs == 3 * 2 * 2 * 2


def test_a_training_step_that_returns_nothing_counts_and_does_not_run():
    model = Affine()

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x) ** 2)
        model.kernel.assign_sub(tape.gradient(loss, model.kernel))

    assert flopwise.count(step, tf.ones((3, 8))).macs == 2 * 3 * 8 * 4  # forward, and the kernel's gradient
    assert (model.kernel.numpy() == 1).all()


def test_mirrored_variables_count_once():
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        model = Affine()
        assert summary(flopwise.count(model, tf.zeros((3, 8)))) == affine_at(3)


def test_an_op_without_a_price_warns():
    with pytest.warns(flopwise.IncompleteWarning, match="MatrixInverse"):
        report = flopwise.count(lambda x: tf.linalg.inv(x) @ x, tf.eye(3))
    assert (report.macs, report.complete) == (3 * 3 * 3, False)


def test_mistakes_name_their_cause():
    with pytest.raises(
        flopwise.Error, match=r"(?s)affine failed on inputs of shape \(1, 9\).*Dimensions must be equal"
    ):
        flopwise.count(Affine(), tf.zeros((1, 9)))
    with pytest.raises(flopwise.UsageError, match="cannot be called"):
        flopwise.count(tf.Module(name="bag"))
    with pytest.raises(flopwise.UsageError, match="is no model"):
        flopwise.count(tf.zeros(3))
