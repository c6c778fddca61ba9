"""Blocks of PyTorch code, against FlopCounterMode and MemTracker."""

import functools

import pytest

import flopwise

torch = pytest.importorskip("torch")
nn = torch.nn

from torch.utils.checkpoint import checkpoint
from torch_peer import corrected_counter, peer_peak


def convolutional():
    layers = [
        nn.Conv2d(3, 16, 3),
        nn.BatchNorm2d(16),
        nn.ReLU(inplace=True),
        nn.Conv2d(16, 16, 3, groups=4),
        nn.MaxPool2d(2),
    ]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(16 * 14 * 14, 10)), torch.randn(8, 3, 32, 32)


def transformer():
    layers = [nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True) for _ in range(2)]
    return nn.Sequential(nn.Embedding(500, 64), *layers, nn.Linear(64, 500)), torch.randint(500, (4, 32))


def weight_heavy():
    return nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512), nn.Linear(512, 256)), torch.randn(2, 256)


class WithToken(nn.Module):
    """The token's gradient is a slice of that of the whole sequence."""

    def __init__(self):
        super().__init__()
        self.token = nn.Parameter(torch.zeros(1, 64))

    def forward(self, x):
        return torch.cat([self.token, x]).tanh().tanh()


def with_token():
    return WithToken(), torch.randn(100, 64)


OPTIMIZERS = {
    "sgd": functools.partial(torch.optim.SGD, lr=0.01, momentum=0.9),
    "adamw": torch.optim.AdamW,
    "foreach": functools.partial(torch.optim.AdamW, foreach=True),
    "fused": functools.partial(torch.optim.AdamW, fused=True),
}


def training(make, optimizer_name, device="cpu"):
    """A step, and all that is alive before it."""
    with torch.device(device):
        model, x = make()
    optimizer = OPTIMIZERS[optimizer_name](model.parameters())

    def step():
        loss = model(x).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step, (model, optimizer, x)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("make", [convolutional, transformer, weight_heavy])
def test_the_peak_of_the_first_and_a_later_step(make, optimizer):
    (step, _), (peer_step, alive) = training(make, optimizer), training(make, optimizer)
    for _ in range(2):
        with flopwise.counting() as report:
            step()
        assert report.complete
        assert report.memory_bytes == pytest.approx(peer_peak(peer_step, *alive), rel=0.02)


def test_an_optimizers_state_is_not_called_a_cache():
    step, _ = training(transformer, "adamw")
    step()
    with flopwise.counting() as report:
        step()
    assert "\nState " in str(report)
    assert "cache" not in str(report).lower()
    assert "\nCache " in str(flopwise.count("gpt2", dim={"cached": 4}))


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("make", [convolutional, transformer, weight_heavy])
def test_the_products_of_a_step(make, device):
    step, (model, _, _) = training(make, "sgd", device)
    with flopwise.counting(convention="pytorch") as report:
        step()
    with corrected_counter() as counter:
        training(make, "sgd")[0]()
    assert report.flops == counter.get_total_flops()
    assert report.params == sum(each.numel() for each in model.parameters())


def test_an_old_gradient_holds_all_of_its_storage():
    model, x = with_token()
    model(x).sum().backward()
    with flopwise.counting() as report, torch.no_grad():
        model(x)
    with torch.no_grad():
        assert report.memory_bytes == peer_peak(lambda: model(x), model, x)


def test_the_block_really_runs():
    results = []
    for counted in (True, False):
        torch.manual_seed(0)
        step, (model, _, _) = training(convolutional, "adamw")
        if counted:
            with flopwise.counting():
                step()
        else:
            step()
        results.append(model.state_dict())
    torch.testing.assert_close(*results)


def macs_under(report, scope):
    return sum(row["macs"] for row in report.rows("layer") if row["name"].startswith(scope))


def test_backward_ops_are_in_the_scopes_of_their_modules():
    step, _ = training(weight_heavy, "sgd")
    with flopwise.counting() as report:
        step()
    product = 2 * 256 * 512
    # The first layer's input needs no gradient.
    assert [macs_under(report, f"backward/Sequential/{at}") for at in (0, 3)] == [product, 2 * product]
    assert any(row["name"].startswith("optimizer") for row in report.rows("layer"))


def test_recomputation_counts():
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Tanh()), torch.randn(2, 8)
    with flopwise.counting() as report:
        checkpoint(model, x, use_reentrant=False).sum().backward()
    assert report.macs == 3 * (2 * 8 * 8)


def test_a_model_and_data_that_are_made_in_the_block():
    with flopwise.counting() as report, torch.no_grad():
        nn.Linear(300, 200)(torch.randn(2, 300))
    assert (report.macs, report.params) == (2 * 300 * 200, 301 * 200)
    assert report.memory_bytes == 4 * (301 * 200 + 2 * 300 + 2 * 200)


def test_a_lazy_module_is_initialized_in_the_block():
    model = nn.LazyLinear(4)
    with flopwise.counting() as report:
        model(torch.randn(2, 8))
    assert (report.macs, report.params) == (2 * 8 * 4, 9 * 4)


def test_weights_that_are_converted_in_the_block_count_once():
    model = nn.Linear(8, 4)
    with flopwise.counting() as report:
        model.double()(torch.randn(2, 8).double())
    assert report.params == 9 * 4
    assert any("replaces the data of weights" in note for note in report.notes)


def test_memory_is_held_until_it_is_freed():
    x = torch.ones(1000)
    with flopwise.counting() as held:
        kept = [x + n for n in range(5)]
    with flopwise.counting() as freed:
        for n in range(5):
            x + n
    assert (held.memory_bytes, freed.memory_bytes) == (4000 * (1 + len(kept)), 4000 * 2)
