"""Calibration through PyTorch, on the CPU. No test here depends on how fast the probes ran."""

import contextlib
import json
import types
from unittest import mock

import pytest

import flopwise

torch = pytest.importorskip("torch")

from flopwise._probe_timing import CudaTimer
from flopwise._probes import Limits, Shapes, call_of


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
    assert (torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32) == (True, False)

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


class StandInForCuda:
    """A GPU whose clock moves only when a graph is replayed: 30 us for a flush, and 4 us for a call or 7 after one."""

    def __init__(self):
        self.now = 0.0
        self.captured = None
        self.flushed = False

    def run(self, microseconds):
        if self.captured is not None:
            self.captured.append(microseconds)

    def flush(self):
        self.run(30)
        self.flushed = True

    def call(self):
        self.run(7 if self.flushed else 4)
        self.flushed = False

    def CUDAGraph(self):
        graph = types.SimpleNamespace(kernels=[])
        graph.replay = lambda: setattr(self, "now", self.now + sum(graph.kernels))
        return graph

    @contextlib.contextmanager
    def graph(self, graph, stream):
        self.captured = graph.kernels
        yield
        self.captured = None

    def Event(self, enable_timing):
        event = mock.Mock(spec=["record", "synchronize", "elapsed_time"])
        event.record = lambda: setattr(event, "milliseconds", self.now / 1000)
        event.elapsed_time = lambda end: end.milliseconds - event.milliseconds
        return event


def test_the_timer_of_a_gpu_takes_the_flush_out_of_its_cold_time(monkeypatch):
    gpu, cuda = StandInForCuda(), mock.create_autospec(torch.cuda)
    cuda.CUDAGraph, cuda.graph, cuda.Event = gpu.CUDAGraph, gpu.graph, gpu.Event
    cuda.Stream = cuda.stream = mock.MagicMock()
    cuda.mem_get_info.return_value = (8e9, 16e9)
    cuda.get_device_properties.return_value = types.SimpleNamespace(
        name="T4", major=7, minor=5, multi_processor_count=40, L2_cache_size=4 << 20, total_memory=16 << 30
    )
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr(CudaTimer, "_flush", lambda _: gpu.flush())
    timer = CudaTimer(torch.device("cpu"))
    assert timer.seconds(gpu.call) == pytest.approx((7e-6, 4e-6))
    assert (timer.half, timer.tf32, timer.byte) == ("float16", False, "int8")
    assert timer.heading()["sheet"] == {"multiprocessors": 40, "l2_bytes": 4 << 20, "memory_bytes": 16 << 30}
