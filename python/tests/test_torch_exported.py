"""Programs of torch.export, and formulas of live modules."""

import gc
import tempfile

import pytest

import flopwise

torch = pytest.importorskip("torch")
nn = torch.nn


def convolutions():
    return nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Conv2d(4, 5, 1)).eval()


PIXEL_MACS = 3 * 4 * 9 + 4 * 5


def test_an_exported_program_at_other_sizes(tmp_path, monkeypatch):
    program = torch.export.export(
        convolutions(), (torch.randn(2, 3, 6, 6),), dynamic_shapes=({0: torch.export.Dim("n")},)
    )
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert flopwise.count(program, batch=7).macs == 7 * 36 * PIXEL_MACS
    assert flopwise.count(program, torch.randn(3, 3, 6, 6)).macs == 3 * 36 * PIXEL_MACS
    gc.collect()
    assert not list(tmp_path.glob("flopwise-*"))


@pytest.mark.parametrize("examples", [(), (torch.randn(2, 3, 8, 6),)])
def test_the_formula_of_a_live_module(examples):
    formula = flopwise.formula(convolutions(), *examples, input=("B", 3, "H", "W"))
    assert eval(formula.macs, {"B": 3, "H": 50, "W": 7}) == 3 * 50 * 7 * PIXEL_MACS


def test_a_module_that_export_cannot_trace():
    class Branching(nn.Module):
        def forward(self, x):
            return x if x.sum() > 0 else -x

    with pytest.raises(flopwise.Error, match="cannot trace Branching"):
        flopwise.formula(Branching(), input=("B", 3))


def test_an_example_that_would_fix_a_named_axis():
    with pytest.raises(flopwise.UsageError, match="2 or more"):
        flopwise.formula(convolutions(), torch.randn(1, 3, 8, 8), input=("B", 3, 8, 8))
