"""The layers of `torch.ao.quantization`, whose weights are no tensors but objects that only their kernels can read."""

from __future__ import annotations

import re
from typing import Any

import torch

from .ops import Op
from .tensors import unobserved
from .trace import Trace, Traced

_LAYER = re.compile(r"quantized\.(linear|conv[123]d)(_relu)?(_dynamic)?")
_LINEAR = Op("aten.linear", ["input", "weight", "bias"])
_CONVOLUTION = ["input", "weight", "bias", "stride", "padding", "dilation", "groups"]
_RELU = Op("aten.relu_", ["self"])


class PackedWeights:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # By the hash of a packed object, which is its address. The object is kept so that no other can have it.
        self._unpacked: dict[int, tuple[object, list[Any]]] = {}

    def record(self, op: Op, arguments: list[Any], results: list[Traced | None]) -> bool:
        """Writes a quantized layer into the trace as the plain one on its unpacked weights, if it is of a known kind."""
        match = _LAYER.fullmatch(op.name)
        if not match:
            self._trace.note(f"the weights of {op.name} are packed, and are not among the parameters")
            return False
        kind, packed = match[1], arguments[1]
        if hash(packed) not in self._unpacked:
            self._unpacked[hash(packed)] = packed, self._unpack(kind, packed)
        plain = _LINEAR if kind == "linear" else Op(f"aten.{kind}", _CONVOLUTION)
        self._trace.add_call(plain, [arguments[0], *self._unpacked[hash(packed)][1]], results)
        if match[2]:
            self._trace.add_call(_RELU, list(results), results)
        self._trace.note("quantized layers are counted as plain ones on their stored weights, without the rescaling")
        return True

    def _unpack(self, kind: str, packed: Any) -> list[Any]:
        with unobserved():
            weight, bias = torch.ops.quantized.linear_unpack(packed) if kind == "linear" else packed.unpack()
        prefix = self._trace.scope + "/" if self._trace.scope else ""
        stored = [
            self._trace.add_hidden_weight(weight, prefix + "weight"),
            None if bias is None else self._trace.add_hidden_weight(bias, prefix + "bias"),
        ]
        if kind == "linear":
            return stored
        return [*stored, packed.stride(), packed.padding(), packed.dilation(), packed.groups()]
