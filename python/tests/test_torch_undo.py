"""A count changes nothing, and one that fails says why and leaves nothing behind."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

import flopwise

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    yield
    assert not torch.utils._python_dispatch._get_current_dispatch_mode_stack()
    assert not torch.overrides._get_current_function_mode_stack()
    assert not nn.modules.module._global_forward_pre_hooks
    assert not nn.modules.module._global_forward_hooks
    assert (torch.ones(1, requires_grad=True) * 2).requires_grad


def assert_same_state(model, original):
    torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=0)


def test_statistics_flags_and_random_state():
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.InstanceNorm2d(4, track_running_stats=True), nn.Dropout()
    )
    original, x = copy.deepcopy(model), torch.randn(2, 3, 8, 8)
    random_state = torch.get_rng_state()
    flopwise.count(model, x)
    assert_same_state(model, original)
    assert model.training
    assert all(each.grad is None for each in model.parameters())
    assert torch.equal(torch.get_rng_state(), random_state)


def test_several_threads_count_one_model():
    model = nn.Sequential(*(nn.BatchNorm1d(4) for _ in range(20)))
    original, x = copy.deepcopy(model), torch.randn(3, 4)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: flopwise.count(model, x).params, range(12))) == {20 * 8}
    assert_same_state(model, original)


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.scale = nn.Parameter(torch.ones(4)), nn.Parameter(torch.ones(4))
        self.register_buffer("grown", torch.ones(2))
        self.register_buffer("replaced", torch.ones(2))
        self.is_rescaled, self.history = False, []

    def forward(self, x, fail=False):
        self.weight.data[:2].mul_(3)
        self.scale.data = self.scale.data * 2
        self.grown.resize_(9).fill_(5)
        self.replaced = self.replaced + 1
        self.is_rescaled, self.table = True, x * 2
        self.history.append(x)
        x.add_(self.weight).unsqueeze_(0)
        if fail:
            raise KeyError("late")
        return x


@pytest.mark.parametrize("fail", [False, True])
def test_writes_to_weights_attributes_and_inputs(fail):
    model, x = Restless(), torch.zeros(4)
    assert (flopwise.try_count(model, x, fail) is None) == fail
    assert_same_state(model, Restless())
    assert (model.is_rescaled, model.history, hasattr(model, "table")) == (False, [], False)
    assert torch.equal(x, torch.zeros(4))


def test_a_training_step_is_taken_back():
    model = nn.Linear(4, 2)
    model.bias.grad = torch.ones(2)
    original, optimizer = copy.deepcopy(model), torch.optim.AdamW(model.parameters())

    def step(x):
        model(x).sum().backward()
        optimizer.step()

    assert flopwise.count(step, torch.randn(3, 4)).macs == 2 * (3 * 4 * 2)
    assert_same_state(model, original)
    assert model.weight.grad is None
    assert torch.equal(model.bias.grad, torch.ones(2))
    assert not optimizer.state


def test_a_count_between_forward_and_backward():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)), torch.randn(3, 4)
    twin = copy.deepcopy(model)
    loss = model(x).square().sum()
    flopwise.count(model, torch.randn(5, 4))
    loss.backward()
    twin(x).square().sum().backward()
    assert torch.equal(model[0].weight.grad, twin[0].weight.grad)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_wrong_input_names_the_layer_and_the_shape(device):
    model = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Linear(8, 4, device=device)))
    with pytest.raises(
        flopwise.Error, match=r"(?s)Sequential failed in 1/0 with RuntimeError.*input: float32 2x7"
    ) as raised:
        flopwise.count(model, torch.randn(2, 7))
    assert isinstance(raised.value.__cause__, RuntimeError)


def test_an_input_that_is_no_tensor():
    with pytest.raises(flopwise.Error, match=r"given input: str"):
        flopwise.count(nn.Linear(8, 4), "text")
    with pytest.raises(flopwise.UsageError, match=r"given a tuple; for a shape, write input=\(1, 8\)$"):
        flopwise.count(nn.Linear(8, 4), (1, 8))
    with pytest.raises(flopwise.UsageError, match="from_numpy"):
        flopwise.count(nn.Linear(8, 4), torch.ones(1, 8).numpy())


@pytest.mark.parametrize("options", [{}, {"batch": 4}])
@pytest.mark.parametrize("layer", [nn.BatchNorm1d(4), nn.Dropout(0.5)])
def test_a_note_says_that_a_model_is_in_training_mode(layer, options):
    def is_noted(model, **more):
        return "call eval()" in str(flopwise.count(model, torch.ones(2, 8), **options, **more))

    model = nn.Sequential(nn.Linear(8, 4), layer)
    assert is_noted(model.train())
    assert not is_noted(model, train="sgd")
    assert not is_noted(model.eval())
    assert not is_noted(nn.Sequential(nn.Linear(8, 4), nn.Dropout(0)))


def test_a_missing_input():
    with pytest.raises(flopwise.UsageError, match="Linear needs example inputs"):
        flopwise.count(nn.Linear(8, 4))


def test_a_wrong_shape():
    with pytest.raises(flopwise.UsageError, match="for each axis"):
        flopwise.count(nn.Linear(8, 4), input=(None, 8))


@pytest.mark.parametrize("thing", [torch.ones(3), nn.Linear(2, 2).state_dict(), len])
def test_an_object_that_is_no_model(thing):
    with pytest.raises(flopwise.UsageError, match="no model"):
        flopwise.count(thing, torch.ones(3))


def test_a_lazy_module_stays_lazy():
    model = nn.Sequential(nn.LazyLinear(4))
    with pytest.raises(flopwise.UsageError, match="0/weight is lazy"):
        flopwise.count(model, torch.randn(1, 8))
    model(torch.randn(1, 6))
    assert flopwise.count(model, torch.randn(1, 6)).macs == 6 * 4


def test_an_interrupt_passes_through():
    class Interrupted(nn.BatchNorm1d):
        def forward(self, x):
            super().forward(x)
            raise KeyboardInterrupt

    model = Interrupted(4)
    with pytest.raises(KeyboardInterrupt):
        flopwise.count(model, torch.randn(3, 4))
    assert_same_state(model, nn.BatchNorm1d(4))


def test_an_error_in_a_block_passes_through():
    with pytest.raises(RuntimeError, match="cannot be multiplied"), flopwise.counting():
        nn.Linear(8, 4)(torch.randn(1, 7))


def test_what_a_function_changes_before_it_calls_its_model():
    model = nn.Sequential(nn.Linear(4, 4), nn.Dropout())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model(torch.ones(4)).sum().backward()
    gradient = model[0].weight.grad

    def step(x):
        optimizer.zero_grad()
        model.eval().double()(x.double()).sum().backward()

    flopwise.count(step, torch.ones(4))
    assert model[0].weight.grad is gradient
    assert (model.training, model[0].weight.dtype, gradient.dtype) == (True, torch.float32, torch.float32)


def test_hooks_strides_and_frozen_weights():
    class Meddling(nn.Linear):
        def forward(self, x):
            self.register_forward_hook(lambda module, args, y: 2 * y)
            return x.t_() @ self.weight.requires_grad_(False)

    model, x = Meddling(2, 2), torch.arange(4.0).view(2, 2)
    flopwise.count(model, x)
    assert x.tolist() == [[0, 1], [2, 3]]
    assert model.weight.requires_grad
    assert not model._forward_hooks


def test_a_step_that_asks_for_autograd_runs_once_and_with_it():
    model, batches = nn.Linear(4, 2), iter([torch.ones(3, 4), torch.ones(100, 4)])

    def step():
        loss = model(next(batches)).sum()
        if loss.requires_grad:
            loss.backward()

    assert flopwise.count(step).macs == 2 * 3 * 4 * 2
