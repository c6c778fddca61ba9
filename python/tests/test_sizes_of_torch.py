"""The options of the command on a live PyTorch model, and Keras on that backend."""

import gc
import importlib.util
import os
import subprocess
import sys
import weakref

import pytest

import flopwise

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        ([torch.zeros(2, 8)], {"batch": [1, 5]}),
        ([], {"input": (2, 8), "batch": [1, 5]}),
        ([], {"input": "Nx8", "dim": {"N": [1, 5]}}),
        ([], {"input": {"input": ("N", 8)}, "dim": {"N": [1, 5]}}),
    ],
)
def test_each_point_of_a_sweep_is_captured_at_its_size(inputs, options):
    sweep = flopwise.count(torch.nn.Linear(8, 4), *inputs, **options)
    assert [row["macs"] for row in sweep.rows()] == [8 * 4, 5 * 8 * 4]


def test_a_shape_serves_a_live_model_and_a_built_in_one():
    change = flopwise.diff(torch.nn.Conv2d(3, 2, 1), "resnet18", input=(1, 3, 32, 32))
    assert change.before["macs"] == 3 * 2 * 32 * 32
    assert change.after["macs"] == flopwise.count("resnet18", input=(1, 3, 32, 32)).macs


def test_sizes_that_cannot_apply_are_refused():
    model, x = torch.nn.Linear(8, 4), torch.zeros(2, 8)
    with pytest.raises(flopwise.Error, match="names no axis"):
        flopwise.count(model, x, dim={"T": 4})
    with pytest.raises(flopwise.UsageError, match="formula"):
        flopwise.formula(model, x)


def test_types_by_their_objects():
    assert flopwise.count(torch.nn.Linear(8, 4), input=torch.Size([1, 8]), type=torch.bfloat16).weight_bytes == 2 * 36


def test_a_report_does_not_keep_its_model_alive():
    model = torch.nn.Linear(8, 4)
    report, alive = flopwise.count(model, input=(1, 8)), weakref.ref(model.weight)
    del model
    gc.collect()
    assert alive() is None
    assert report.to_dict()["totals"]["macs"] == 8 * 4


KERAS_PROGRAM = """
import keras, numpy, flopwise
layers = keras.layers

class Own(keras.Model):
    def __init__(self):
        super().__init__()
        frozen = layers.Dense(4, trainable=False)
        self.steps = [layers.Dense(16), layers.BatchNormalization(), layers.Dropout(0.5), frozen]

    def call(self, x):
        for step in self.steps:
            x = step(x)
        return x

listed = keras.Sequential([keras.Input((8,)), *Own().steps, layers.Lambda(lambda x: x * 2)])
own = Own()
reports = [flopwise.count(own, numpy.zeros((3, 8))), flopwise.count(own, batch=3), flopwise.count(listed, batch=3)]
found = {(report.macs, report.params, report.buffers, report.complete) for report in reports}
assert found == {(3 * (8 * 16 + 16 * 4), 8 * 16 + 16 + 2 * 16, 2 * 16 + 16 * 4 + 4, True)}, found
"""


def test_keras_is_traced_through_pytorch():
    if not importlib.util.find_spec("keras"):
        pytest.skip("could not import 'keras'")
    subprocess.run([sys.executable, "-c", KERAS_PROGRAM], env=os.environ | {"KERAS_BACKEND": "torch"}, check=True)
