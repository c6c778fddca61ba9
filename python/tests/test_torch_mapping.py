"""Users' own ops."""

import pytest

import flopwise

torch = pytest.importorskip("torch")


@torch.library.custom_op("flopwise_test::gram", mutates_args=())
def gram(x: torch.Tensor, scale: float) -> torch.Tensor:
    return x.T @ x * scale


@torch.library.custom_op("flopwise_test::accumulate", mutates_args=["total"])
def accumulate(total: torch.Tensor, x: torch.Tensor) -> None:
    total.add_(x)


@pytest.fixture(autouse=True)
def no_mappings():
    yield
    flopwise.map_op(gram, None)
    flopwise.map_op(accumulate, None)


def model(x):
    return gram(x, 2.0) @ x.T


GRAM_MACS, LATER_MACS = 3 * 5 * 3, 3 * 3 * 5


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_an_unknown_op_is_listed_and_the_count_goes_on(device):
    with pytest.warns(flopwise.IncompleteWarning, match="gram"):
        report = flopwise.count(model, torch.ones(5, 3, device=device))
    assert (report.complete, report.macs) == (False, LATER_MACS)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("name", [gram, "flopwise_test::gram", torch.ops.flopwise_test.gram.default])
def test_a_mapping_in_ordinary_ops(name, device):
    flopwise.map_op(name, lambda x, scale: x.T @ x * scale)
    report = flopwise.count(model, torch.ones(5, 3, device=device))
    assert (report.complete, report.macs) == (True, GRAM_MACS + LATER_MACS)
    assert report.flops == 2 * (GRAM_MACS + LATER_MACS) + 3 * 3


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_stated_work(device):
    @flopwise.map_op(gram)
    def cost(x, scale):
        return flopwise.Work(macs=x.numel() * x.shape[1], multiplies=7)

    report = flopwise.count(model, torch.ones(5, 3, device=device))
    assert (report.complete, report.macs) == (True, GRAM_MACS + LATER_MACS)
    assert report.flops == 2 * (GRAM_MACS + LATER_MACS) + 7


def test_the_op_itself_gives_the_values_and_its_result_is_freed():
    flopwise.map_op(gram, lambda x, scale: x.T @ x)
    x = torch.ones(5, 3)
    with flopwise.counting() as report:
        values = [gram(x, 2.0).tolist() for _ in range(3)]
    assert values[0] == [[10.0] * 3] * 3
    assert (report.macs, report.memory_bytes) == (3 * GRAM_MACS, 4 * (5 * 3 + 3 * 3))


def test_an_op_that_writes_in_place():
    @flopwise.map_op(accumulate)
    def add(total, x):
        total += x

    total = torch.zeros(6)
    assert flopwise.count(lambda total, x: accumulate(total, x) or total, total, torch.ones(6)).flops == 6
    assert not total.any()


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (lambda x, scale: x, "gives float32 5x3, but the op gives float32 3x3"),
        (lambda x, scale: 45, "must return the op's tensors or a flopwise.Work, not int"),
        (lambda x: x, "raised TypeError"),
        (lambda x, scale: flopwise.Work(macs=-1), "macs is -1"),
        (lambda x, scale: flopwise.Work(adds=2.5), "adds is 2.5"),
    ],
)
def test_a_wrong_mapping(mapping, message):
    flopwise.map_op(gram, mapping)
    with pytest.raises(flopwise.Error, match=message):
        flopwise.count(model, torch.ones(5, 3))


def test_a_plain_function_is_no_op():
    with pytest.raises(flopwise.UsageError, match="custom_op"):
        flopwise.map_op(model, model)
