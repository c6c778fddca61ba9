"""Models that ask for the values of meta and fake tensors."""

import contextlib

import pytest

import flopwise

torch = pytest.importorskip("torch")
nn = torch.nn

from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

ROW_MACS = 8 * 4


class Chooser(nn.Module):
    """Applies a linear layer to the rows that a function picks."""

    def __init__(self, pick):
        super().__init__()
        self.layer, self.pick = nn.Linear(8, 4), pick

    def forward(self, x, mask):
        return self.layer(self.pick(x, mask))


@pytest.fixture(params=["meta", "fake", "fake with symbols"])
def weightless(request):
    if request.param == "meta":
        return torch.device("meta")
    return FakeTensorMode(shape_env=ShapeEnv() if "symbols" in request.param else None)


def after_writes(x, mask):
    counts = torch.zeros(4, dtype=torch.long, device=x.device)
    counts[1:3] += 1
    before = counts.sum()
    counts.add_(mask.sum())
    # The later sum is asked for first, so the earlier one must not see the write.
    return x[: int(counts[0]) + int(counts[1]) - int(before)]


PICKS = {
    "item": lambda x, mask: x[: mask.sum().item()],
    "bool": lambda x, mask: x if mask.all() else x[:2],
    "mask": lambda x, mask: x[mask],
    "nonzero": lambda x, mask: x[torch.where(~mask)[0]],
    "unique": lambda x, mask: x[: len(mask.long().unique())],
    "repeat": lambda x, mask: x.repeat_interleave(mask.long() + 1, dim=0),
    "literal": lambda x, mask: x[: int(torch.tensor([2, 3], device=x.device).prod())],
    "shape only": lambda x, mask: x[: int(torch.ones_like(x)[0].sum())],
    "writes": after_writes,
}


def guesses(report):
    return [note for note in report.notes if " needs " in note]


@pytest.mark.parametrize("name", PICKS)
def test_values_that_follow_from_real_inputs_are_exact(name, weightless):
    x, mask = torch.randn(10, 8), torch.arange(10) < 3
    with weightless:
        model = Chooser(PICKS[name])
    report = flopwise.count(model, x, mask)
    assert report.macs == len(PICKS[name](x, mask)) * ROW_MACS
    assert not guesses(report)


def test_lists_and_arrays_of_meta_tensors():
    with torch.device("meta"):
        model = Chooser(lambda x, mask: x[: sum(mask.tolist()) + int(mask.cpu().sum())])
    assert flopwise.count(model, torch.randn(10, 8), torch.arange(10) < 3).macs == 6 * ROW_MACS


def test_a_mask_without_data_is_ones_and_noted(weightless):
    with weightless:
        model, x, mask = Chooser(PICKS["mask"]), torch.empty(10, 8), torch.empty(10, dtype=torch.bool)
    report = flopwise.count(model, x, mask)
    assert report.macs == 10 * ROW_MACS
    assert guesses(report) == ["aten.index needs the values of mask, which has no data; they were taken as ones"]


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.router, self.experts = nn.Linear(8, 3), nn.ModuleList(nn.Linear(8, 8) for _ in range(3))

    def forward(self, x):
        chosen, result = self.router(x).topk(2).indices, torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            rows = (chosen == number).any(1).nonzero()[:, 0]
            result.index_add_(0, rows, expert(x[rows]))
        return result


def test_each_token_goes_to_as_many_experts_as_with_weights(weightless):
    with weightless:
        model = Experts()
    x, random_state = torch.randn(20, 8), torch.get_rng_state()
    report = flopwise.count(model, x)
    assert report.macs == 20 * (8 * 3 + 2 * 8 * 8)
    assert len(guesses(report)) == 1
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_loop_that_waits_for_values_ends(monkeypatch):
    monkeypatch.setattr("flopwise._torch.replay._MOST_GUESSES", 50)

    def converge(x):
        while (x := x * 0.5).abs().max() >= 0:
            pass

    with pytest.raises(flopwise.Error, match="keeps asking for values"):
        flopwise.count(converge, torch.empty(2, device="meta"))


def test_repeated_calls_keep_their_own_types():
    def scale(x):
        assert [(x * factor).dtype for factor in (1, 1.0, 1, 1.0)] == [torch.int64, torch.float32] * 2
        return x

    flopwise.count(scale, torch.empty(4, dtype=torch.int64, device="meta"))


def test_code_that_refuses_the_meta_device():
    class InFloat(nn.Linear):
        def forward(self, x):
            with torch.autocast(x.device.type, enabled=False):
                return super().forward(x)

    model = InFloat(8, 4, device="meta")
    report = flopwise.count(model, torch.empty(2, 8, device="meta"))
    assert (report.macs, report.params) == (2 * ROW_MACS, ROW_MACS + 4)
    assert model.weight.is_meta


@pytest.mark.parametrize("inside", [False, True])
def test_a_fake_mode_may_be_active_or_not(inside):
    with FakeTensorMode() as mode:
        model, x = nn.Linear(8, 4), torch.randn(2, 8)
    with mode if inside else contextlib.nullcontext():
        assert flopwise.count(model, x).macs == 2 * ROW_MACS
