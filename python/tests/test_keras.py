"""Live Keras models, in Keras 2 and 3. Expected values are arithmetic on the layers' sizes, or Keras's own."""

import gc
import logging
import weakref

import pytest

import flopwise

tf = pytest.importorskip("tensorflow")
np = pytest.importorskip("numpy")


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    module = pytest.importorskip(request.param)
    if request.param == "keras" and module.backend.backend() != "tensorflow":
        pytest.skip("Keras runs on another backend")
    return module


def was_traced(report):
    return any("was traced" in note for note in report.notes)


def perceptron(keras, middle=()):
    return keras.Sequential([keras.Input((8,)), keras.layers.Dense(16), *middle, keras.layers.Dense(4)], name="mlp")


PERCEPTRON_MACS = 8 * 16 + 16 * 4
PERCEPTRON_PARAMS = PERCEPTRON_MACS + 16 + 4


def subclassed(keras):
    class Twice(keras.Model):
        def __init__(self):
            super().__init__()
            self.first = keras.layers.Dense(16)
            self.norm = keras.layers.BatchNormalization()
            self.again = keras.layers.Dense(16)

        def call(self, x, training=False, repeats=2):
            x = self.norm(self.first(x), training=training)
            for _ in range(repeats):
                x = self.again(x)
            return x

    return Twice()


TWICE_MACS = 8 * 16 + 2 * 16 * 16


def test_a_stock_model_is_counted_from_its_config_at_batch_one(keras):
    report = flopwise.count(perceptron(keras))
    assert (report.macs, report.params, report.complete) == (PERCEPTRON_MACS, PERCEPTRON_PARAMS, True)
    assert not was_traced(report)
    assert str(report).startswith("mlp: ")


@pytest.mark.parametrize("traced", [False, True])
def test_examples_shapes_and_batch_agree(keras, traced):
    model = perceptron(keras, [keras.layers.Lambda(lambda x: x * 2)] if traced else [])
    reports = [
        flopwise.count(model, np.zeros((5, 8))),
        flopwise.count(model, tf.zeros((5, 8))),
        flopwise.count(model, tf.TensorSpec((5, 8))),
        flopwise.count(model, input=(5, 8)),
        flopwise.count(model, input=("N", 8), dim={"N": 5}),
        flopwise.count(model, batch=5),
        flopwise.count(model, np.zeros((2, 8)), batch=5),
    ]
    assert {(r.macs, r.flops, was_traced(r)) for r in reports} == {
        (5 * PERCEPTRON_MACS, 5 * (2 * PERCEPTRON_MACS + 16 + 4 + 16 * traced), traced)
    }
    assert [row["macs"] for row in flopwise.count(model, batch=[1, 3]).rows()] == [PERCEPTRON_MACS, 3 * PERCEPTRON_MACS]
    assert flopwise.formula(model, batch="B").macs == f"{PERCEPTRON_MACS}*B"


@pytest.mark.parametrize("name", ["MobileNetV3Small", "ResNet50V2"])
def test_an_application_has_the_same_cost_by_config_and_by_trace(keras, name):
    model = getattr(keras.applications, name)(weights=None, input_shape=(64, 64, 3))
    model.layers[-1].trainable = False
    by_config, by_trace = flopwise.count(model), flopwise.count(model, kwargs={"mask": None})
    assert (was_traced(by_config), was_traced(by_trace)) == (False, True)
    for report in (by_config, by_trace):
        assert report.complete
        assert report.params == sum(np.prod(weight.shape) for weight in model.trainable_weights)
        assert report.params + report.buffers == model.count_params()
    assert by_config.macs == by_trace.macs > 0


def test_a_subclass_is_traced_and_left_as_it_was(keras):
    model = subclassed(keras)
    report = flopwise.count(model, np.ones((3, 8)))
    assert (report.macs, report.buffers, report.complete) == (3 * TWICE_MACS, 2 * 16, True)
    assert report.params + report.buffers == model.count_params()
    before = model.get_weights()
    training = flopwise.count(model, np.ones((3, 8)), kwargs={"training": True, "repeats": 3})
    assert training.macs == 3 * (TWICE_MACS + 16 * 16)
    assert all((old == new).all() for old, new in zip(before, model.get_weights()))


def test_a_subclass_that_has_run_knows_its_shapes(keras):
    model = subclassed(keras)
    with pytest.raises(flopwise.Error, match="no example input"):
        flopwise.count(model)
    model = subclassed(keras)
    model(tf.zeros((7, 8)))
    assert flopwise.count(model).macs == TWICE_MACS


def test_a_model_with_layers_and_a_call_of_its_own_is_traced(keras):
    class Doubled(keras.Sequential):
        def call(self, x, training=None, mask=None):
            return self.layers[0](self.layers[0](x))

    inner = Doubled([keras.Input((8,)), keras.layers.Dense(8)])
    assert flopwise.count(inner).macs == 2 * 8 * 8
    assert flopwise.count(keras.Sequential([keras.Input((8,)), inner])).macs == 2 * 8 * 8


def test_a_custom_layer_with_the_name_of_a_stock_one_is_traced(keras):
    class Dense(keras.layers.Dense):
        def call(self, x):
            return super().call(super().call(x))

    assert flopwise.count(perceptron(keras, [Dense(16)])).macs == PERCEPTRON_MACS + 2 * 16 * 16


def test_a_call_that_was_replaced_on_one_layer_is_traced(keras):
    model = perceptron(keras, [keras.layers.Dense(16)])
    layer = model.layers[1]
    usual = layer.call
    layer.call = lambda x: usual(usual(x))
    assert flopwise.count(model).macs == PERCEPTRON_MACS + 2 * 16 * 16


def test_a_layer_that_two_nested_models_share_counts_once(keras):
    shared = keras.layers.Dense(8)
    towers = [keras.Sequential([keras.Input((8,)), shared]) for _ in range(2)]
    x = keras.Input((8,))
    report = flopwise.count(keras.Model(x, towers[1](towers[0](x))))
    assert (report.macs, report.params) == (2 * 8 * 8, 8 * 8 + 8)


def test_recurrent_and_attention_layers_trace_to_the_macs_of_their_config(keras):
    tokens = keras.Input((6,), dtype="int32")
    x = keras.layers.Embedding(50, 8)(tokens)
    x = keras.layers.Bidirectional(keras.layers.LSTM(4, return_sequences=True))(x)
    x = keras.layers.GRU(8, return_sequences=True)(keras.layers.Dropout(0.1)(x))
    model = keras.Model(tokens, keras.layers.MultiHeadAttention(2, 4)(x, x))
    lstm, gru, attention = 2 * 6 * 4 * 4 * (8 + 4), 6 * 3 * 8 * (8 + 8), 4 * 6 * 8 * 8 + 2 * 6 * 6 * 8
    for report in (flopwise.count(model), flopwise.count(model, kwargs={"mask": None})):
        assert (report.macs, report.params, report.complete) == (lstm + gru + attention, model.count_params(), True)


@pytest.mark.parametrize("traced", [False, True])
def test_several_inputs_by_position_and_by_name(keras, traced):
    a, b = keras.Input((None, 3), name="z"), keras.Input((None, 5), name="y")
    outputs = [keras.layers.Dense(2)(a), keras.layers.Dense(7)(b)]
    examples = {"z": np.zeros((1, 10, 3)), "y": np.zeros((1, 100, 5))}
    extra = {"kwargs": {"mask": None}} if traced else {}
    by_list, by_dict = keras.Model([a, b], outputs), keras.Model({"z": a, "y": b}, outputs)
    reports = [
        flopwise.count(by_list, list(examples.values()), **extra),
        flopwise.count(by_list, examples, **extra),
        flopwise.count(by_dict, examples, **extra),
        flopwise.count(by_dict, input={name: x.shape for name, x in examples.items()}, **extra),
        flopwise.count(by_list, input=[x.shape for x in examples.values()], **extra),
    ]
    assert [report.macs for report in reports] == [10 * 3 * 2 + 100 * 5 * 7] * 5
    with pytest.raises(flopwise.Error, match="is dynamic"):
        flopwise.count(by_list, **extra)


def test_a_report_does_not_keep_its_model_alive(keras):
    model = perceptron(keras)
    report, alive = flopwise.count(model), weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
    assert sum(row["macs"] for row in report.rows("layer")) == PERCEPTRON_MACS


@pytest.mark.parametrize("traced", [False, True])
def test_a_list_of_layers_does_not_keep_the_sizes_of_its_first_call(keras, traced):
    model = keras.Sequential([keras.layers.Dense(4), *[keras.layers.Lambda(lambda x: x * 2)] * traced])
    model(tf.zeros((7, 5, 8)))
    assert flopwise.count(model).macs == 5 * 8 * 4
    assert flopwise.count(model, batch=3).macs == 3 * 5 * 8 * 4
    assert flopwise.count(model, input=(2, 5, 8)).macs == 2 * 5 * 8 * 4


def test_export_says_that_the_weights_are_not_the_models(keras, tmp_path):
    with pytest.warns(UserWarning, match="from a seed"):
        flopwise.export(perceptron(keras), tmp_path / "mlp.onnx")
    assert flopwise.count(tmp_path / "mlp.onnx").macs == PERCEPTRON_MACS


def test_a_single_layer_counts(keras):
    assert flopwise.count(keras.layers.Conv2D(4, 3), input=(1, 5, 5, 2)).macs == 3 * 3 * 4 * 3 * 3 * 2


def test_wrong_inputs_and_a_model_that_raises_name_the_cause(keras):
    x = keras.Input((8,))
    with pytest.raises(flopwise.UsageError, match=r"has the shape \(None, 8\), but the example has \(1, 9\)"):
        flopwise.count(keras.Model(x, keras.layers.Dense(2)(x)), np.zeros((1, 9)))
    with pytest.raises(flopwise.Error, match=r"failed on inputs of shape \(1, 9\)"):
        flopwise.count(perceptron(keras), np.zeros((1, 9)))
    with pytest.raises(flopwise.UsageError, match="`training`; keywords for the model go in kwargs"):
        flopwise.count(perceptron(keras), training=True)
    with pytest.raises(flopwise.UsageError, match="input is given a tensor"):
        flopwise.count(perceptron(keras), input=np.zeros((1, 8)))
    with pytest.raises(flopwise.UsageError, match="takes 1 input"):
        flopwise.count(perceptron(keras), [np.zeros((1, 8))] * 2)
    # The config alone would count another model, with a wider first kernel.
    with pytest.raises(flopwise.Error, match=r"failed on inputs of shape \(1, 9\)"):
        flopwise.count(perceptron(keras), input=(1, 9))

    class Broken(keras.layers.Layer):
        def call(self, x):
            raise KeyError("no such table")

    with pytest.raises(flopwise.Error, match="no such table") as caught:
        flopwise.count(Broken(), input=(1, 8))
    assert caught.value.__cause__ is not None
    assert tf.executing_eagerly()


@pytest.mark.parametrize("make", [perceptron, subclassed])
def test_the_callback_logs_once(keras, make):
    model, lines = make(keras), []
    callback = flopwise.keras_callback(log=lines.append, batch=2)
    model.compile("sgd", lambda truth, guess: tf.reduce_sum(guess))
    for _ in range(2):
        model.fit(np.zeros((4, 8), "float32"), np.zeros(4), epochs=2, verbose=0, callbacks=[callback])
    assert lines == [str(callback.report)]
    assert callback.report.macs == 2 * (PERCEPTRON_MACS if make is perceptron else TWICE_MACS)


def test_training_goes_on_if_the_callback_cannot_count(keras, caplog):
    model = perceptron(keras)
    model.compile("sgd", "mse")
    callback = flopwise.keras_callback(convention="nobody's")
    with caplog.at_level(logging.WARNING, "flopwise"):
        history = model.fit(np.zeros((4, 8)), np.zeros((4, 4)), epochs=2, verbose=0, callbacks=[callback])
    assert len(history.history["loss"]) == 2
    assert callback.report is None
    assert caplog.text.count("could not count") == 1


def test_an_activation_of_the_user_under_a_name_of_keras(keras):
    def relu(x):
        return x @ tf.ones((16, 16))

    assert flopwise.count(perceptron(keras, [keras.layers.Activation(relu)])).macs == PERCEPTRON_MACS + 16 * 16


def test_a_function_counts_the_layers_that_it_calls_in_their_roles(keras):
    models = [perceptron(keras), perceptron(keras)]
    models[0].layers[0].trainable = False
    report = flopwise.count(lambda x: models[0](x), tf.ones((1, 8)))
    assert (report.params, report.buffers) == (16 * 4 + 4, 8 * 16 + 16)


def test_the_states_of_a_traced_layer_are_no_parameters(keras):
    layer = keras.layers.LSTM(8, stateful=True)
    layer(tf.ones((2, 5, 8)))
    assert flopwise.count(layer, tf.ones((2, 5, 8))).params == 4 * 8 * (8 + 8 + 1)
