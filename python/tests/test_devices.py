"""Devices and measured times in the API, without a framework."""

import json
import sys
from pathlib import Path

import pytest

import flopwise


def test_a_name_is_a_built_in_gpu_and_a_path_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sheet = {"format_version": 1, "name": "Slow", "method": "roofline", "peak_flops": 1e9, "bandwidth": 1e9}
    Path("h200").write_text(json.dumps(sheet))
    assert flopwise.predict("resnet18", device="h200").basis == "predicted"
    assert flopwise.predict("resnet18", device=Path("h200")).basis == "lower bound"


def test_correlate_joins_a_table_with_its_counts(tmp_path):
    table = tmp_path / "times.csv"
    table.write_text("model,milliseconds\nresnet18,10\nresnet50,30\n")
    found = flopwise.correlate(table, file=tmp_path / "found.json")
    assert json.loads((tmp_path / "found.json").read_text()) == found.to_dict()
    assert sorted(row["flops"] for row in found.rows()) == [flopwise.count(x).flops for x in ("resnet18", "resnet50")]
    assert found.totals["seconds"] == pytest.approx(0.04)


def test_calibrate_says_that_it_needs_pytorch(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(flopwise.Error, match="pip install torch"):
        flopwise.calibrate(file=tmp_path / "gpu.json")
