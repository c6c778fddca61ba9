"""Random ops of PyTorch for calibration, each described as a line of the file that `calibrate --from` reads."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.nn import functional

Row = dict[str, Any]
Call = Callable[[], Any]

ROW_OPS = ("add", "relu", "gelu", "silu", "mul_row", "softmax", "layer_norm", "rms_norm", "mean", "transpose", "concat")
IMAGE_OPS = ("add_bias", "batch_norm", "max_pool_3x3_s2", "avg_pool_2x2_s2", "global_avg_pool")


class Limits(NamedTuple):
    """The largest probe: its multiply-accumulates in 32 bits, and the elements of any one of its tensors."""

    macs: float
    elements: float


class Shapes:
    """Draws sizes like those of real networks, the same on every run."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._random = random.Random(0)

    def round(self, half: str | None, tf32: bool, byte: str | None) -> Iterator[Row]:
        """One probe of each family of kernels, in the types that the device has."""
        plain = ["float32"] + ([half] if half else [])
        for type_name in plain + (["tf32"] if tf32 else []) + ([byte] if byte else []):
            for _ in range(3):
                yield self._within_limits(self._linear, type_name)
        for type_name in plain:
            for draw in (self._batched, self._attention, self._decoding):
                yield self._within_limits(draw, type_name)
            for op in (*ROW_OPS, "cast"):
                yield {"op": op} | self._within_limits(self._matrix, type_name)
            for op in IMAGE_OPS:
                yield {"op": op} | self._within_limits(self._image, type_name)
        for type_name in ["tf32" if tf32 else "float32", *plain[1:]]:
            for draw in (self._dense, self._dense, self._pointwise, self._stem, self._grouped, self._depthwise):
                yield self._within_limits(draw, type_name)

    def _within_limits(self, draw: Callable[[], tuple[Row, float, float]], type_name: str) -> Row:
        most_macs = self._limits.macs * (1 if type_name == "float32" else 8)
        while True:
            row, macs, elements = draw()
            # Rows of 8-bit products are loaded 16 at a time, and PyTorch refuses other sizes.
            if type_name in ("float8", "int8"):
                row |= {size: 32 * math.ceil(row[size] / 32) for size in "mnk"} | {"bias": False}
            if macs <= most_macs and elements <= self._limits.elements:
                return row | {"type": type_name}

    def _size(self, least: int, most: int, multiple: int = 1) -> int:
        size = math.exp(self._random.uniform(math.log(least), math.log(most)))
        return max(1, round(size / multiple)) * multiple

    def _width(self, least: int, most: int) -> int:
        return self._size(least, most, self._random.choice([1, 8, 32, 64, 64, 128]))

    def _linear(self) -> tuple[Row, float, float]:
        m, n, k = self._size(1, 65536), self._width(32, 32768), self._width(32, 16384)
        row = {"op": "linear", "m": m, "n": n, "k": k, "bias": self._random.random() < 0.5}
        return row, m * n * k, max(m * k, n * k, m * n)

    def _batched(self) -> tuple[Row, float, float]:
        batch, m, n, k = self._size(2, 2048), self._size(1, 4096), self._width(16, 4096), self._width(16, 4096)
        row = {"op": "bmm", "batch": batch, "m": m, "n": n, "k": k}
        return row, batch * m * n * k, batch * max(m * k, n * k, m * n)

    def _attention(self, decoding: bool = False) -> tuple[Row, float, float]:
        batch, heads, keys = self._size(1, 128), self._size(2, 64, 2), self._size(32, 16384, 8)
        queries, size = 1 if decoding else keys, self._random.choice([32, 64, 128])
        causal = not decoding and self._random.random() < 0.5
        row = {"op": "attention", "batch": batch, "heads": heads, "kv_heads": heads, "queries": queries, "keys": keys}
        # Where PyTorch has no fused kernel, it stores the scores.
        elements = batch * heads * keys * max(size, queries / 4)
        return row | {"head_size": size, "causal": causal}, 2 * batch * heads * queries * keys * size, elements

    def _decoding(self) -> tuple[Row, float, float]:
        return self._attention(decoding=True)

    def _convolution(self, channels: int, filters: int, window: int, groups: int) -> tuple[Row, float, float]:
        batch, side = self._size(1, 256), self._size(7, 224 if channels == 3 else 112, 7)
        stride = 2 if channels == 3 or (window > 1 and self._random.random() < 0.3) else 1
        row = {"op": "conv2d", "batch": batch, "channels": channels, "side": side, "filters": filters}
        weights = filters * channels / groups * window**2
        elements = max(weights, batch * side**2 * max(channels, filters))
        macs = batch * (side / stride) ** 2 * weights
        return row | {"kernel": window, "stride": stride, "groups": groups}, macs, elements

    def _dense(self) -> tuple[Row, float, float]:
        return self._convolution(self._size(16, 1024, 16), self._size(16, 1024, 16), self._random.choice([3, 3, 5]), 1)

    def _pointwise(self) -> tuple[Row, float, float]:
        return self._convolution(self._size(16, 2048, 8), self._size(16, 2048, 8), 1, 1)

    def _stem(self) -> tuple[Row, float, float]:
        return self._convolution(3, self._size(16, 128, 8), self._random.choice([3, 7]), 1)

    def _grouped(self) -> tuple[Row, float, float]:
        groups = self._size(2, 64, 2)
        channels = groups * self._random.choice([4, 8, 16, 24, 32, 48])
        return self._convolution(channels, channels, 3, groups)

    def _depthwise(self) -> tuple[Row, float, float]:
        channels = self._size(32, 2048, 8)
        return self._convolution(channels, channels, self._random.choice([3, 5, 7]), channels)

    def _matrix(self) -> tuple[Row, float, float]:
        rows, columns = self._size(2, 1 << 20), self._width(32, 16384)
        return {"rows": rows, "columns": columns}, 0, 2 * rows * columns

    def _image(self) -> tuple[Row, float, float]:
        batch, channels, side = self._size(1, 256), self._size(16, 2048, 8), self._size(4, 224)
        return {"batch": batch, "channels": channels, "side": side}, 0, batch * channels * side**2


def call_of(row: Row, device: torch.device) -> Call:
    """Makes the operands of a probe, and returns the call that is to be timed."""
    op, type_name = row["op"], row["type"]
    dtype = {"bfloat16": torch.bfloat16, "float16": torch.float16}.get(type_name, torch.float32)

    def tensor(*shape: int) -> torch.Tensor:
        # Real values, as multiplying zeros takes less power and so runs at a higher clock.
        return torch.randn(shape, dtype=dtype, device=device)

    def images(*shape: int) -> torch.Tensor:
        values = tensor(*shape)
        return values if dtype == torch.float32 else values.contiguous(memory_format=torch.channels_last)

    if op == "linear":
        return _linear(row, tensor(row["m"], row["k"]), tensor(row["n"], row["k"]), tensor(row["n"]))
    if op == "bmm":
        left, right = tensor(row["batch"], row["m"], row["k"]), tensor(row["batch"], row["k"], row["n"])
        return lambda: torch.bmm(left, right)
    if op == "attention":
        lengths = (row["queries"], row["keys"], row["keys"])
        queries, keys, values = (tensor(row["batch"], row["heads"], length, row["head_size"]) for length in lengths)
        return lambda: functional.scaled_dot_product_attention(queries, keys, values, is_causal=row["causal"])
    if "rows" in row:
        shape = (row["rows"], row["columns"])
        return _on_rows(op, tensor(*shape), tensor(*shape), tensor(row["columns"]))
    x = images(row["batch"], row["channels"], row["side"], row["side"])
    if op == "conv2d":
        window, groups = row["kernel"], row["groups"]
        weight = images(row["filters"], row["channels"] // groups, window, window)
        return lambda: functional.conv2d(x, weight, None, row["stride"], window // 2, 1, groups)
    return _on_images(op, x, tensor(row["channels"]).abs() + 1)


def _linear(row: Row, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Call:
    # PyTorch has no public function for either product of bytes.
    if row["type"] == "float8":
        one = torch.ones((), device=x.device)
        x, weight = x.to(torch.float8_e4m3fn), weight.to(torch.float8_e4m3fn)
        return lambda: torch._scaled_mm(x, weight.t(), scale_a=one, scale_b=one, out_dtype=torch.bfloat16)
    if row["type"] == "int8":
        x, weight = (20 * x).to(torch.int8), (20 * weight).to(torch.int8)
        return lambda: torch._int_mm(x, weight.t())
    return lambda: functional.linear(x, weight, bias if row["bias"] else None)


def _on_rows(op: str, x: torch.Tensor, other: torch.Tensor, vector: torch.Tensor) -> Call:
    calls: dict[str, Call] = {
        "add": lambda: x + other,
        "relu": x.relu,
        "gelu": lambda: functional.gelu(x),
        "silu": lambda: functional.silu(x),
        "mul_row": lambda: x * vector,
        "softmax": lambda: x.softmax(-1),
        "layer_norm": lambda: functional.layer_norm(x, vector.shape, vector, vector),
        "rms_norm": lambda: functional.rms_norm(x, vector.shape, vector),
        "mean": lambda: x.mean(-1),
        "transpose": lambda: x.t().contiguous(),
        "concat": lambda: torch.cat([x, other], -1),
        "cast": lambda: x.to(torch.float16 if x.dtype == torch.float32 else torch.float32),
    }
    return calls[op]


def _on_images(op: str, x: torch.Tensor, vector: torch.Tensor) -> Call:
    calls: dict[str, Call] = {
        "add_bias": lambda: x + vector.view(-1, 1, 1),
        "batch_norm": lambda: functional.batch_norm(x, vector, vector, vector, vector),
        "max_pool_3x3_s2": lambda: functional.max_pool2d(x, 3, 2, 1),
        "avg_pool_2x2_s2": lambda: functional.avg_pool2d(x, 2),
        "global_avg_pool": lambda: functional.adaptive_avg_pool2d(x, 1),
    }
    return calls[op]
