"""Counting one call of a PyTorch module or function. Expected values are arithmetic on the layers' sizes."""

import collections
import dataclasses
import threading
import weakref

import pytest

import flopwise

torch = pytest.importorskip("torch")
nn = torch.nn

from torch_peer import peer_flops

PERCEPTRON_MACS = 8 * 16 + 16 * 4
PERCEPTRON_PARAMS = PERCEPTRON_MACS + 16 + 4


def perceptron():
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4)).eval()


def layer_names(report):
    return [row["name"] for row in report.rows("layer")]


def is_noted(report, words):
    return any(words in note for note in report.notes)


def test_a_module():
    report = flopwise.count(perceptron(), torch.randn(3, 8))
    assert (report.complete, report.macs, report.params) == (True, 3 * PERCEPTRON_MACS, PERCEPTRON_PARAMS)


def test_modules_are_scopes():
    model = nn.Sequential(collections.OrderedDict(body=perceptron(), head=nn.Linear(4, 2)))
    macs = {row["name"]: row["macs"] for row in flopwise.count(model, torch.randn(1, 8)).rows("layer") if row["macs"]}
    assert [(name.removesuffix("/linear"), n) for name, n in macs.items()] == [
        ("body/0", 128),
        ("body/2", 64),
        ("head", 8),
    ]


def test_a_function_finds_the_modules_that_it_calls():
    first, second = perceptron(), perceptron()
    report = flopwise.count(lambda x: first(x) + second(x) + first(x), torch.randn(1, 8))
    assert (report.macs, report.params) == (3 * PERCEPTRON_MACS, 2 * PERCEPTRON_PARAMS)
    assert {"Sequential", "Sequential_1"} <= {name.split("/")[0] for name in layer_names(report)}


@pytest.mark.parametrize("shape", [(3, 8), "3x8", [(3, 8)], {"input": (3, 8)}])
def test_inputs_from_shapes(shape):
    assert flopwise.count(perceptron().double(), input=shape).macs == 3 * PERCEPTRON_MACS


def test_a_shape_for_an_embedding_gives_tokens():
    assert flopwise.count(nn.Sequential(nn.Embedding(10, 8), perceptron()), input=(2, 5)).macs == 10 * PERCEPTRON_MACS


def test_batch_sizes_are_captured_one_by_one():
    sweep = flopwise.count(perceptron(), torch.randn(2, 8), batch=[1, 5])
    assert [row["macs"] for row in sweep.rows()] == [PERCEPTRON_MACS, 5 * PERCEPTRON_MACS]


def test_tensors_are_found_in_any_nest():
    @dataclasses.dataclass
    class Pair:
        left: object
        right: object

    def multiply(pair):
        return {"both": Pair(pair.left @ pair.right[0], [pair.left.T @ pair.left])}

    pair = Pair(torch.randn(2, 3), [torch.randn(3, 5)])
    assert flopwise.count(multiply, pair).macs == 2 * 3 * 5 + 3 * 2 * 3
    assert flopwise.count(multiply, pair, output="both.right.0").macs == 3 * 2 * 3


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("tie", [lambda w: w, nn.Parameter, lambda w: nn.Parameter(w.detach().T)])
def test_tied_weights_count_once(tie, device):
    model = nn.Sequential(*(nn.Linear(6, 6, bias=False, device=device) for _ in range(2)))
    model[1].weight = tie(model[0].weight)
    report = flopwise.count(model, torch.randn(1, 6))
    assert (report.params, report.macs) == (36, 2 * 36)


def test_weights_that_lie_side_by_side_in_one_storage_all_count():
    model = nn.Sequential(nn.Linear(6, 6, bias=False), nn.Linear(6, 6, bias=False))
    model[0].weight, model[1].weight = map(nn.Parameter, torch.randn(2, 6, 6))
    assert flopwise.count(model, torch.randn(1, 6)).params == 2 * 36


def test_weights_that_are_not_read_count():
    model = nn.Linear(8, 4)
    model.spare = nn.Linear(3, 3)
    assert flopwise.count(model, torch.randn(1, 8)).params == 8 * 4 + 4 + 3 * 3 + 3


def test_a_parametrization_counts_its_own_weights():
    model = nn.utils.parametrizations.weight_norm(nn.Linear(8, 4))
    report = flopwise.count(model, torch.randn(2, 8))
    assert (report.complete, report.macs, report.params) == (True, 2 * 8 * 4, 8 * 4 + 4 + 4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript():
    report = flopwise.count(torch.jit.script(perceptron()), torch.randn(1, 8))
    assert (report.macs, report.params) == (PERCEPTRON_MACS, PERCEPTRON_PARAMS)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_frozen_torchscript_is_noted():
    report = flopwise.count(torch.jit.freeze(torch.jit.script(perceptron())), torch.randn(1, 8))
    assert report.macs == PERCEPTRON_MACS
    assert is_noted(report, "frozen TorchScript")


def test_a_weight_whose_data_is_replaced_counts_once():
    class Binary(nn.Linear):
        def forward(self, x):
            self.weight.data = self.weight.data.sign()
            return super().forward(x)

    assert flopwise.count(Binary(8, 4), torch.randn(1, 8)).params == 9 * 4


def test_a_compiled_module_is_counted_and_stays_compiled():
    graphs = []
    compiled = torch.compile(perceptron(), backend=lambda graph, _: graphs.append(graph) or graph)
    assert flopwise.count(compiled, torch.randn(1, 8)).macs == PERCEPTRON_MACS
    function = torch.compile(lambda x: x @ x, backend=lambda graph, _: graphs.append(graph) or graph)
    assert flopwise.count(function, torch.randn(4, 4)).macs == 4**3
    assert not graphs
    compiled(torch.randn(1, 8))
    function(torch.randn(4, 4))
    assert len(graphs) == 2


def test_autocast_reaches_inside_composite_ops_and_keeps_no_cast():
    layer, x = nn.Linear(8, 4), torch.randn(2, 8)
    with torch.autocast("cpu"):
        report = flopwise.count(lambda x: torch.einsum("bi,bj->ij", layer(x), x), x)
        layer(x).sum().backward()
    assert report.macs == 2 * 8 * 4 + 2 * 4 * 8
    assert layer.weight.grad is not None


def test_a_function_that_needs_autograd():
    model = perceptron()

    def forces(x):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(model(x).sum(), x)

    assert flopwise.count(forces, torch.randn(1, 8)).macs == 2 * PERCEPTRON_MACS
    assert flopwise.count(torch.func.grad(lambda x: model(x).sum()), torch.randn(1, 8)).macs == 2 * PERCEPTRON_MACS


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_recurrent_layers(kind, device):
    gates = {nn.RNN: 1, nn.GRU: 3, nn.LSTM: 4}[kind]
    layer, x = kind(6, 5, device=device), torch.randn(7, 2, 6)
    assert flopwise.count(layer, x).macs == 7 * 2 * gates * 5 * (6 + 5)
    report = flopwise.count(
        lambda x, lengths: layer(nn.utils.rnn.pack_padded_sequence(x, lengths)), x, torch.tensor([7, 3])
    )
    assert report.macs == (7 + 3) * gates * 5 * (6 + 5)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_the_fast_path_of_transformer_layers():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2).eval()
    x, padding = torch.randn(2, 6, 16), torch.arange(6) >= torch.tensor([[6], [4]])
    with torch.no_grad():
        expected = peer_flops(model, x)
    assert flopwise.count(model, x, convention="pytorch").flops == expected
    report = flopwise.count(model, x, kwargs={"src_key_padding_mask": padding}, convention="pytorch")
    assert (report.complete, report.flops) == (True, expected)
    assert is_noted(report, "nested tensors")


def test_sparse_tensors_are_noted():
    report = flopwise.count(torch.mm, torch.eye(4).to_sparse(), torch.randn(4, 3))
    assert report.macs == 4 * 4 * 3
    assert is_noted(report, "sparse tensors are counted as dense")


@pytest.mark.filterwarnings("ignore")
def test_quantized_layers():
    model = torch.ao.quantization.quantize_dynamic(perceptron(), {nn.Linear})
    report = flopwise.count(model, torch.randn(1, 8))
    assert (report.complete, report.macs, report.params) == (True, PERCEPTRON_MACS, PERCEPTRON_PARAMS)
    assert report.weight_bytes == PERCEPTRON_MACS + 4 * (16 + 4)


def test_a_tensor_subclass_is_noted():
    from torch.testing._internal.two_tensor import TwoTensor

    layer = nn.Linear(8, 4, bias=False)
    layer.weight = nn.Parameter(TwoTensor(torch.randn(4, 8), torch.randn(4, 8)))
    report = flopwise.count(layer, torch.randn(1, 8))
    assert (report.macs, report.params) == (32, 32)
    assert is_noted(report, "TwoTensor")


def test_cond_counts_the_branch_that_is_taken():
    def choose(x):
        return torch.cond(x.sum() > 0, lambda x: x @ x, lambda x: x + 1, (x,))

    assert [flopwise.count(choose, sign * torch.ones(3, 3)).macs for sign in (1, -1)] == [27, 0]


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention():
    from torch.nn.attention.flex_attention import flex_attention

    report = flopwise.count(flex_attention, *torch.randn(3, 1, 2, 8, 16))
    assert (report.complete, report.macs) == (True, 2 * (2 * 8 * 8 * 16))


def test_a_kernel_outside_the_dispatcher_is_noted():
    def doubled(x, written):
        out = torch.empty_like(x)
        if written:
            torch.mul(x, 2, out=out)
        return out + 1

    assert is_noted(flopwise.count(doubled, torch.ones(4), False), "outside PyTorch's dispatcher")
    assert not is_noted(flopwise.count(doubled, torch.ones(4), True), "outside PyTorch's dispatcher")


def test_another_thread_does_not_leak_in_and_is_noted_if_it_runs_the_model():
    model, other = perceptron(), nn.Linear(50, 50)

    def with_helper(x, helped):
        result = model(x)
        helper = threading.Thread(target=lambda: helped(torch.randn(1, helped.in_features)))
        helper.start()
        helper.join()
        return result

    report = flopwise.count(with_helper, torch.randn(1, 8), other)
    assert (report.macs, report.params) == (PERCEPTRON_MACS, PERCEPTRON_PARAMS)
    assert not is_noted(report, "another thread")
    assert is_noted(flopwise.count(with_helper, torch.randn(1, 8), model[0]), "another thread")


def test_a_report_does_not_keep_the_weights():
    model = perceptron()
    weight = weakref.ref(model[0].weight.untyped_storage())
    report = flopwise.count(model, torch.randn(1, 8))
    del model
    assert weight() is None
    assert report.macs == PERCEPTRON_MACS


def test_export_warns_of_weights_without_values(tmp_path):
    with pytest.warns(UserWarning, match="from a seed"):
        flopwise.export(nn.Linear(5, 1, device="meta"), tmp_path / "layer.onnx", torch.randn(1, 5))


@pytest.mark.filterwarnings("error::UserWarning")
def test_export_writes_the_models_own_weights(tmp_path):
    layer = nn.Linear(5, 1, bias=False)
    flopwise.export(layer, tmp_path / "layer.onnx", torch.randn(1, 5))
    assert layer.weight.detach().numpy().tobytes() in (tmp_path / "layer.onnx").read_bytes()
