"""Steps that are worked out from a forward pass or a config, against steps that PyTorch really runs."""

import pytest

import flopwise

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
torchvision = pytest.importorskip("torchvision")

from torch_peer import corrected_counter, peer_peak

SIZES = {
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "intermediate_size": 192,
    "vocab_size": 300,
}
EXPERTS = {"num_experts": 8, "num_experts_per_tok": 4, "moe_intermediate_size": 32}


def later_peak(model, loss, *alive):
    """The peak of a step of AdamW, once the first has made its state."""
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], fused=True)

    def step():
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    step()
    return peer_peak(step, model, optimizer, *alive)


def language_model(model_type, folder, checkpoint, **more):
    config = transformers.AutoConfig.for_model(model_type, **SIZES, **more)
    model = transformers.AutoModelForCausalLM.from_config(config).train()
    if checkpoint:
        model.gradient_checkpointing_enable()
    config.architectures = [type(model).__name__]
    config.save_pretrained(folder)
    return model, torch.randint(300, (2, 128))


@pytest.mark.parametrize("checkpoint", [False, True])
@pytest.mark.parametrize(
    ("model_type", "more"),
    [("llama", {}), ("qwen3", {}), ("mistral", {"sliding_window": 32}), ("gemma", {}), ("qwen3_moe", EXPERTS)],
)
def test_a_config_peaks_as_its_model_does(tmp_path, model_type, more, checkpoint):
    model, x = language_model(model_type, tmp_path, checkpoint, **more)
    model.to(torch.bfloat16)
    report = flopwise.count(
        tmp_path, input=x.shape, type="bfloat16", train="adamw", engine="pytorch", checkpoint=checkpoint
    )
    peak = later_peak(model, lambda: model(x, labels=x, use_cache=False).loss, x)
    assert report.memory_bytes == pytest.approx(peak, rel=0.05)


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_config_has_the_products_of_a_real_step(tmp_path, checkpoint):
    model, x = language_model("llama", tmp_path, checkpoint)
    with corrected_counter() as counter:
        model(x, labels=x, use_cache=False).loss.backward()
    rotary_table = sum(counter.get_flop_counts().get("LlamaForCausalLM.model.rotary_emb", {}).values())
    report = flopwise.count(
        tmp_path, input=x.shape, train="sgd", checkpoint=checkpoint, keep_scores=True, convention="pytorch"
    )
    assert report.totals["step_flops"] == counter.get_total_flops() - rotary_table


def test_a_live_model_checkpoints_if_it_was_told_to(tmp_path):
    model, x = language_model("llama", tmp_path, checkpoint=True)
    keywords = {"labels": x, "use_cache": False}
    report = flopwise.count(model, x, kwargs=keywords, train="adamw")
    assert report.memory_bytes == pytest.approx(later_peak(model, lambda: model(x, **keywords).loss, x), rel=0.03)


def test_types_and_lists_of_patterns_are_keywords():
    spelled = flopwise.count(
        "resnet18", train="sgd", autocast="bfloat16", checkpoint="stage1|stage2", freeze="stem|head"
    )
    given = flopwise.count(
        "resnet18", train="sgd", autocast=torch.bfloat16, checkpoint=["stage1", "stage2"], freeze=["stem", "head"]
    )
    assert given.totals == spelled.totals


@pytest.mark.parametrize("frozen", [False, True])
def test_a_live_module_peaks_as_its_step_does(frozen):
    model = torchvision.models.shufflenet_v2_x0_5(num_classes=10)
    for part in (model.conv1, model.stage2):
        part.requires_grad_(not frozen)
    x, y = torch.randn(8, 3, 64, 64), torch.randint(10, (8,))
    report = flopwise.count(model, x, train="adamw")
    assert report.to_dict()["training"]["engine"] == "pytorch"
    # MemTracker cannot follow a parameter that is frozen, but it can a buffer.
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            if not weight.requires_grad:
                delattr(module, name)
                module.register_buffer(name, weight.data)
    peak = later_peak(model, lambda: torch.nn.functional.cross_entropy(model(x), y), x, y)
    assert report.memory_bytes == pytest.approx(peak, rel=0.02)
