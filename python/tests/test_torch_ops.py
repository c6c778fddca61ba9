"""The mappings of single ATen ops."""

import itertools
import warnings

import pytest

import flopwise

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional
from torch_peer import peer_flops

aten = torch.ops.aten


@pytest.mark.parametrize(
    ("function", "per_element", "more"),
    [
        (lambda x: x + x, 1, 0),
        (lambda x: torch.add(x, x, alpha=2), 2, 0),
        (lambda x: torch.addcmul(x, x, x), 2, 0),
        (lambda x: x**2, 1, 0),
        (lambda x: x**3, 2, 0),
        (lambda x: x.clamp(0, 1), 2, 0),
        (lambda x: x.lerp(x, 0.5), 3, 0),
        (lambda x: x.mean(1), 1, 4),
        (lambda x: x.var(1), 1 + 1 + 2, 2 * 4),  # the sum, the differences, their squares summed; two divides a row
        (lambda x: x.softmax(1), 5, 0),
        (lambda x: x.max(1), 1, 0),
        (lambda x: x.sort(1), 4, 0),  # 16 elements are halved 4 times
        (lambda x: x[x > 0], 1, 0),
        (lambda x: x.t().reshape(-1).flip(0)[::2].repeat(3), 0, 0),
        (lambda x: x.index_add(0, torch.tensor([1, 1]), x[:2]), 0, 2 * 16),
        (lambda x: torch.view_as_complex(x.view(4, 8, 2)) * torch.view_as_complex(x.view(4, 8, 2)), 6 // 2, 0),
        (lambda x: x.view(2, 2, 2, 2, 2, 2, 1, 1, 1).transpose(0, 5).reshape(-1).exp(), 1, 0),
    ],
)
def test_the_arithmetic_of_an_op(function, per_element, more):
    assert flopwise.count(function, torch.randn(4, 16)).flops == per_element * 4 * 16 + more


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Linear(8, 5), (2, 3, 8)),
        (lambda: nn.Conv2d(4, 6, 3, padding="same", groups=2), (2, 4, 7, 7)),
        (lambda: nn.ConvTranspose1d(4, 6, 3, stride=2), (4, 7)),
        (lambda: nn.BatchNorm2d(4), (2, 4, 3, 3)),
        (lambda: nn.GroupNorm(2, 4), (2, 4, 3)),
        (lambda: nn.LayerNorm(8), (3, 8)),
        (lambda: nn.MaxPool2d(3, 2, ceil_mode=True), (1, 2, 8, 8)),
        (lambda: nn.AdaptiveAvgPool2d(1), (1, 2, 5, 5)),
        (lambda: nn.Upsample(scale_factor=2, mode="bilinear"), (1, 2, 4, 4)),
        (lambda: nn.LSTM(8, 6, num_layers=2, bidirectional=True), (5, 2, 8)),
        (lambda: nn.SELU(), (3, 8)),
        (lambda: nn.PReLU(4), (3, 4, 2)),
    ],
)
def test_a_layer_costs_the_same_whole_and_as_its_kernels(make, shape):
    layer, x = make().eval(), torch.randn(shape)
    with flopwise.counting() as kernels:
        layer(x)
    whole = flopwise.count(layer, x)
    assert (kernels.flops, kernels.params) == (whole.flops, whole.params)
    assert 2 * whole.macs == peer_flops(layer, x)


@pytest.mark.parametrize(
    "kernel",
    [
        lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
        lambda q, k, v: aten._scaled_dot_product_flash_attention(q, k, v, 0.0, True),
        lambda q, k, v: aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, True),
        lambda q, k, v: aten._scaled_dot_product_efficient_attention(q, k, v, None, True, 0.0, True),
        lambda q, k, v: aten._scaled_dot_product_cudnn_attention(q, k, v, None, True, 0.0, True),
    ],
)
def test_attention_by_each_kernel(kernel):
    q, k, v = (torch.empty(2, 3, 10, 8, device="meta", requires_grad=True) for _ in range(3))
    visible_pairs, all_pairs = 2 * 3 * (10 * 11 // 2), 2 * 3 * 10 * 10
    assert flopwise.count(kernel, q, k, v).macs == visible_pairs * 2 * 8
    with flopwise.counting(convention="pytorch") as step:
        result = kernel(q, k, v)
        (result[0] if isinstance(result, tuple) else result).sum().backward()
    assert step.flops == 2 * all_pairs * 8 * (2 + 4)


def test_the_recurrent_kernel_of_gpus():
    layer = nn.LSTM(8, 6, num_layers=2, batch_first=True, device="meta")
    x, state = torch.empty(3, 5, 8, device="meta"), torch.empty(2, 3, 6, device="meta")

    def kernel(x, state, *weights):
        return aten._cudnn_rnn(x, weights, 4, None, state, state, 2, 6, 0, 2, True, 0.0, False, False, [], None)

    assert flopwise.count(kernel, x, state, *layer.parameters()).macs == 3 * 5 * 4 * 6 * ((8 + 6) + (6 + 6))


def test_a_packed_batch_counts_only_its_steps():
    packed = nn.utils.rnn.pack_padded_sequence(torch.randn(5, 3, 8), [5, 2, 1])
    assert flopwise.count(nn.GRU(8, 6), packed).macs == (5 + 2 + 1) * 3 * 6 * (8 + 6)


def test_an_einsum_follows_its_path():
    a, b, c = torch.randn(20, 30), torch.randn(30, 40), torch.randn(40, 2)
    report = flopwise.count(lambda *factors: aten.einsum("ij,jk,kl", factors, path=[1, 2, 0, 1]), a, b, c)
    assert report.macs == 30 * 40 * 2 + 20 * 30 * 2


@pytest.mark.parametrize("form", [{"foreach": False}, {"foreach": True}, {"fused": True}])
def test_momentum_costs_the_same_in_each_form(form):
    weight = nn.Parameter(torch.randn(100))
    weight.grad = torch.randn(100)
    optimizer = torch.optim.SGD([weight], lr=0.1, momentum=0.9, **form)
    optimizer.step()
    with flopwise.counting() as report:
        optimizer.step()
    assert report.flops == 4 * 100
    assert report.memory_bytes == 3 * 4 * 100


# These have samples that are listed as uncounted: norms of a matrix other than Frobenius's, and some axes of size 0 or 1.
PARTLY_MAPPED = (
    "norm",
    "linalg.norm",
    "linalg.matrix_norm",
    "inner",
    "tensordot",
    "nonzero_static",
    "nn.functional.pad",
)


def test_no_mapping_fails_on_pytorchs_own_samples():
    """Each result is held to the shape that PyTorch gives, so a mapping that misreads an argument is not complete."""
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.utils._pytree import tree_leaves

    def call(x, args, kwargs):
        return op.op(x, *args, **kwargs)

    failures, counted = [], 0
    for op in op_db:
        if op.name in PARTLY_MAPPED or "sparse" in op.name or torch.float32 not in op.supported_dtypes("cpu"):
            continue
        for sample in itertools.islice(op.sample_inputs("cpu", torch.float32), 0, 8, 4):
            given = (sample.input, sample.args, sample.kwargs)
            if not any(isinstance(each, torch.Tensor) for each in tree_leaves(given)):
                continue
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                report = flopwise.try_count(call, *given)
            if report is not None:
                counted += report.complete
                failures += [(op.name, each) for each in report.uncounted if "no mapping" not in each["reason"]]
    assert failures == []
    assert counted > 700
