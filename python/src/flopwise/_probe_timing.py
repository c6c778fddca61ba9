"""Times the probes on one device of PyTorch, and leaves PyTorch's settings and random numbers as they were."""

from __future__ import annotations

import contextlib
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ._errors import Error, UsageError
from ._probes import Call, Limits, Row, Shapes, call_of

# The fit leaves out a family with fewer than four timings, and cross-validation holds back a third of them.
LEAST_ROUNDS = 6
MOST_ROUNDS = 200


class CpuTimer:
    """Runs the same probes where there is no GPU, to try calibration out."""

    limits = Limits(macs=2e6, elements=2e5)
    half: str | None = "bfloat16"
    tf32 = False
    byte: str | None = None

    def heading(self) -> Row:
        return {"gpu": "CPU through PyTorch", "sheet": {"multiprocessors": torch.get_num_threads(), "hertz": 3e9}}

    def seconds(self, call: Call) -> tuple[float, float]:
        times = []
        for _ in range(4):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        return min(times), min(times)


class CudaTimer:
    """Replays CUDA graphs between two events, so that the host's time to launch a kernel is not measured."""

    def __init__(self, device: torch.device) -> None:
        self._properties = torch.cuda.get_device_properties(device)
        generation = (self._properties.major, self._properties.minor)
        self.half = "bfloat16" if generation >= (8, 0) else "float16" if generation >= (7, 0) else None
        self.tf32 = generation >= (8, 0)
        self.byte = "float8" if generation >= (8, 9) else "int8" if generation >= (7, 5) else None
        self.limits = Limits(macs=5e10, elements=min(2e8, torch.cuda.mem_get_info(device)[0] / 80))
        self._l2_bytes = int(getattr(self._properties, "L2_cache_size", 0))
        self._filler = torch.ones(max(self._l2_bytes, 32 << 20) // 2, device=device)
        self._stream = torch.cuda.Stream(device)
        self._flush_seconds = self._replayed(self._flush, 20)

    def heading(self) -> Row:
        sheet = {"multiprocessors": self._properties.multi_processor_count, "l2_bytes": self._l2_bytes}
        return {"gpu": self._properties.name, "sheet": sheet | {"memory_bytes": self._properties.total_memory}}

    def seconds(self, call: Call) -> tuple[float, float]:
        """With L2 flushed before each call, and without."""

        def after_flushing() -> None:
            self._flush()
            call()

        once = self._replayed(call, 1)
        if once > 5e-4:
            return once, once
        warm = self._replayed(call, 20)
        return max(warm, self._replayed(after_flushing, 20) - self._flush_seconds), warm

    def _flush(self) -> None:
        # It reads twice the cache's size. Writing would leave lines that the next kernel must first write back.
        self._filler.sum()

    def _replayed(self, call: Call, calls: int) -> float:
        # Libraries choose their kernels and take their workspace on a first call, which cannot be captured.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            call()
        self._stream.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            for _ in range(calls):
                call()
        times = []
        for _ in range(3):
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            # The GPU is busy with this replay while the host queues the timed one.
            graph.replay()
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            times.append(float(start.elapsed_time(end)) / 1000 / calls)
        return statistics.median(times)


def device_named(name: Any) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cuda", "cpu"):
        raise UsageError(f'calibrate takes device="cuda", "cuda:N" or "cpu", not {name!r}')
    if device.type == "cpu":
        return device
    if not torch.cuda.is_available():
        raise Error(f"PyTorch {torch.__version__} finds no CUDA device to calibrate; the built-in GPUs need none")
    if (device.index or 0) >= torch.cuda.device_count():
        raise Error(f"there is no {device}: PyTorch finds {torch.cuda.device_count()} CUDA device(s)")
    return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)


@contextlib.contextmanager
def _multiplying_in_tf32(allowed: bool) -> Iterator[None]:
    # PyTorch refuses to read its older switch once the newer one has been set.
    if hasattr(torch.backends.cudnn, "conv"):
        holders, name = [torch.backends.cuda.matmul, torch.backends.cudnn.conv], "fp32_precision"
        wanted: str | bool = "tf32" if allowed else "ieee"
    else:
        holders, name, wanted = [torch.backends.cuda.matmul, torch.backends.cudnn], "allow_tf32", allowed
    before = [getattr(holder, name) for holder in holders]
    try:
        for holder in holders:
            setattr(holder, name, wanted)
        yield
    finally:
        for holder, value in zip(holders, before, strict=True):
            setattr(holder, name, value)


def timed_probes(device: torch.device, seconds: float, progress: Callable[[float], None]) -> list[Row]:
    """The lines of a file of timed kernels: the device, and then rounds of probes until the time is spent."""
    with contextlib.ExitStack() as settings:
        on_gpu = device.type == "cuda"
        if on_gpu:
            settings.enter_context(torch.cuda.device(device))
        settings.enter_context(torch.random.fork_rng([device.index] if on_gpu else []))
        settings.enter_context(torch.autocast(device.type, enabled=False))
        settings.enter_context(torch.no_grad())
        timer = CudaTimer(device) if on_gpu else CpuTimer()
        shapes, lines, started = Shapes(timer.limits), [timer.heading()], time.monotonic()
        failures: dict[str, str] = {}
        for rounds in range(1, MOST_ROUNDS + 1):
            for row in shapes.round(timer.half, timer.tf32, timer.byte):
                try:
                    with _multiplying_in_tf32(row["type"] == "tf32"):
                        cold, warm = timer.seconds(call_of(row, device))
                    lines.append(row | {"cold_seconds": cold, "warm_seconds": warm})
                # An older PyTorch lacks some ops, and another program may hold the memory.
                except (RuntimeError, AttributeError, TypeError) as failure:
                    failures.setdefault(f"{row['op']} in {row['type']}", str(failure).partition("\n")[0])
            done = min(rounds / LEAST_ROUNDS, max((time.monotonic() - started) / seconds, rounds / MOST_ROUNDS), 1)
            progress(done)
            if done == 1:
                break
    for probe, reason in failures.items():
        warnings.warn(f"a probe of {probe} could not run: {reason}", stacklevel=3)
    return lines
