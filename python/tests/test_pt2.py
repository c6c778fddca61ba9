"""Files of torch.export, against FlopCounterMode on the models that they were made from."""

import math

import pytest

import flopwise

torch = pytest.importorskip("torch")


class FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens, use_cache=False)[0]


def shufflenet():
    return pytest.importorskip("torchvision").models.shufflenet_v2_x0_5()


def convnext():
    return pytest.importorskip("timm").create_model("convnext_atto", depths=(1, 1, 1, 1))


def llama():
    transformers = pytest.importorskip("transformers")
    config = transformers.LlamaConfig(
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=100,
        tie_word_embeddings=True,
    )
    return FirstOutput(transformers.LlamaForCausalLM(config))


def example(shape):
    return torch.ones(shape, dtype=torch.long if len(shape) == 2 else torch.float32)


def counted_by_pytorch(model, shape):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    # The counter does not know the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(example(shape))
    return counter.get_total_flops()


@pytest.mark.parametrize(
    ("make", "exported", "other", "symbols", "decomposed"),
    [
        (shufflenet, (2, 3, 64, 64), (5, 3, 64, 64), ("B", 3, 64, 64), False),
        (convnext, (2, 3, 64, 96), (3, 3, 160, 128), ("B", 3, "H", "W"), False),
        (llama, (2, 8), (3, 21), ("B", "T"), False),
        (llama, (2, 8), (3, 21), ("B", "T"), True),
    ],
)
def test_count_and_formula_at_other_sizes(make, exported, other, symbols, decomposed, tmp_path):
    model = make().eval()
    axes = {axis: torch.export.Dim.AUTO for axis, size in enumerate(symbols) if isinstance(size, str)}
    program = torch.export.export(model, (example(exported),), dynamic_shapes=(axes,))
    path = tmp_path / "model.pt2"
    torch.export.save(program.run_decompositions() if decomposed else program, path)

    for shape in (exported, other):
        report = flopwise.count(path, input=shape, convention="pytorch")
        assert report.complete
        assert report.flops == counted_by_pytorch(model, shape)
        assert report.params == sum(parameter.numel() for parameter in model.parameters())

    formula = flopwise.formula(path, input=symbols)
    names = {"floor": math.floor, **{symbols[axis]: other[axis] for axis in axes}}
    for name, term in {**formula.where, "macs": formula.macs}.items():
        names[name] = eval(term.replace("^", "**"), names)
    assert 2 * names["macs"] == counted_by_pytorch(model, other)


def test_a_model_without_weights(tmp_path):
    with torch.device("meta"):
        model = convnext().eval()
        torch.export.save(torch.export.export(model, (example((1, 3, 64, 64)),)), tmp_path / "meta.pt2")
        expected = counted_by_pytorch(model, (1, 3, 64, 64))
    report = flopwise.count(tmp_path / "meta.pt2", convention="pytorch")
    assert (report.flops, report.params) == (expected, sum(parameter.numel() for parameter in model.parameters()))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_other_files_of_pytorch_are_named(tmp_path):
    model = torch.nn.Linear(2, 2)
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    torch.jit.trace(model, torch.ones(2)).save(str(tmp_path / "script.pt"))
    for name, kind in (("weights.pt", "a PyTorch checkpoint"), ("script.pt", "a TorchScript archive")):
        with pytest.raises(flopwise.Error, match=kind):
            flopwise.count(tmp_path / name)
