"""Predictions for a GPU of live PyTorch modules."""

import pytest

import flopwise

torch = pytest.importorskip("torch")


def on_meta(*shape):
    return torch.empty(shape, dtype=torch.bfloat16, device="meta")


def test_a_live_module_runs_as_pytorch_does_unless_told_otherwise():
    with torch.device("meta"):
        model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.GELU(), torch.nn.Linear(512, 512)).bfloat16()
    usual = flopwise.predict(model, on_meta(64, 512), device="h200")
    fused = flopwise.predict(model, on_meta(64, 512), device="h200", engine="fused")
    assert (usual.to_dict()["engine"], usual.totals["launches"]) == ("pytorch", 3)
    assert (fused.to_dict()["engine"], fused.totals["launches"]) == ("fused", 2)


def test_operands_that_lie_differently_are_slower():
    def seconds(function):
        return flopwise.predict(function, on_meta(8192, 8192), on_meta(8192, 8192), device="h200").seconds

    assert seconds(lambda a, b: a.T + b.T) == pytest.approx(seconds(lambda a, b: a + b))
    assert seconds(lambda a, b: a + b.T) > 1.5 * seconds(lambda a, b: a + b)


def test_a_write_in_place_moves_only_its_updates():
    def write(cache, new):
        cache[:, 5:6] = new
        return cache

    # Reading the whole 512 MiB at 4,800 GB/s would take 112 microseconds.
    assert 0 < flopwise.predict(write, on_meta(256, 8192, 128), on_meta(256, 1, 128), device="h200").seconds < 10e-6
