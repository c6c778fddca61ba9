"""Calibration through PyTorch, on the CPU. No test here depends on how fast the probes ran."""

import json

import pytest

import flopwise

torch = pytest.importorskip("torch")

from flopwise._probes import Limits, Shapes, call_of  # noqa: E402


def test_the_cpu_gives_a_device_file_that_predict_takes(tmp_path, capfd):
    state = torch.get_rng_state()
    probes = tmp_path / "probes.jsonl"
    found = flopwise.calibrate(
        "cpu", tmp_path / "mine.json", seconds=0.01, name="Mine", probes=probes, sheet={"link_bandwidth": 7e9}
    )
    printed = capfd.readouterr()
    assert printed.out == ""
    assert printed.err.splitlines()[0] == "Measuring cpu: 0%"
    assert printed.err.splitlines()[-1] == "Measuring cpu: 100%"
    assert torch.equal(torch.get_rng_state(), state)

    lines = [json.loads(line) for line in probes.read_text().splitlines()[1:]]
    assert f"Mine: {len(lines)} kernels" in str(found)
    device = json.loads(found.file.read_text())
    assert (device["method"], device["sheet"]["link_bandwidth"]) == ("gpu", 7e9)
    assert device["fits"]["softmax_float32"]["timings"] == 6
    assert "float8" not in device["sheet"]

    prediction = flopwise.predict(torch.nn.Linear(256, 256), torch.ones(512, 256), device=found)
    assert prediction.seconds >= 2 * 512 * 256 * 256 / device["sheet"]["float32"]


def test_each_probe_does_the_work_that_its_line_describes():
    for row in Shapes(Limits(macs=1e6, elements=1e5)).round(None, False, None):
        if row["op"] == "conv2d":
            side = -(-row["side"] // row["stride"])
            expected = row["batch"] * side**2 * row["filters"] * row["channels"] // row["groups"] * row["kernel"] ** 2
        elif row["op"] in ("linear", "bmm"):
            expected = row.get("batch", 1) * row["m"] * row["n"] * row["k"]
        else:
            continue
        call = call_of(row, torch.device("cpu"))
        with flopwise.counting() as report:
            call()
        assert report.macs == expected, row


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"device": "h100"}, 'takes device="cuda"'),
        ({"device": "cuda:99"}, "CUDA device"),
        ({"seconds": 0}, "above zero"),
        ({"file": "absent/gpu.json"}, "folder does not exist"),
        ({"file": "gpu.svg"}, "gpu.svg"),
        ({"sheet": {"bandwith": 1e12}}, "^a GPU's 'sheet' has no 'bandwith'"),
        ({"sheet": {"l2_bytes": 50}}, "'l2_bytes' is too small"),
        ({"sheet": {"half": 989}}, "'half' is too small"),
    ],
)
def test_a_mistake_is_reported_before_measuring(arguments, message, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(flopwise.Error, match=message):
        flopwise.calibrate(**{"device": "cpu"} | arguments)
    assert capfd.readouterr().err == ""
    assert list(tmp_path.iterdir()) == []
