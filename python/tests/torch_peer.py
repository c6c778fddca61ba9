"""What PyTorch's own tools say a model costs. Nothing here uses flopwise."""

import contextlib
import math

import torch
from torch.distributed._tools.mem_tracker import MemTracker
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

aten = torch.ops.aten


def grouped_products(first, second, *_, out_shape, **__):
    """Each row meets one group's matrix. In a weight gradient, the groups share out the contracted axis."""
    return 2 * math.prod(out_shape[-2:] if len(first) == len(second) == 2 else out_shape) * first[-1]


def convolution_gradients(
    gradient, x, weight, _bias, _stride, _padding, _dilation, transposed, _extra, _groups, wanted, **_
):
    """Each gradient costs what the convolution does. PyTorch counts a weight's once for each group."""
    forward = 2 * x[0] * math.prod((x if transposed else gradient)[2:]) * math.prod(weight)
    return forward * (wanted[0] + wanted[1])


CORRECTIONS = {
    aten.mv: lambda matrix, *_, **__: 2 * math.prod(matrix),
    aten.addmv: lambda _bias, matrix, *_, **__: 2 * math.prod(matrix),
    aten.dot: lambda vector, *_, **__: 2 * vector[0],
    aten.convolution_backward: convolution_gradients,
}
if hasattr(aten, "_grouped_mm"):
    CORRECTIONS[aten._grouped_mm] = grouped_products


@contextlib.contextmanager
def corrected_counter():
    """FlopCounterMode, with formulas for the products that it skips and without the fused kernels that it cannot see."""
    fast_path, mkldnn = torch.backends.mha.get_fastpath_enabled(), torch.backends.mkldnn.enabled
    torch.backends.mha.set_fastpath_enabled(False)
    torch.backends.mkldnn.enabled = False
    try:
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False, custom_mapping=CORRECTIONS) as counter:
            yield counter
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)
        torch.backends.mkldnn.enabled = mkldnn


def peer_flops(model, *args, **kwargs):
    with corrected_counter() as counter:
        model(*args, **kwargs)
    return counter.get_total_flops()


def peer_peak(step, *alive):
    """The most bytes that are allocated during `step()`, with the modules, optimizers and tensors in `alive`."""
    tracker = MemTracker()
    tracker.track_external(*alive)
    with tracker:
        step()
    return sum(device["Total"] for device in tracker.get_tracker_snapshot("peak").values())
