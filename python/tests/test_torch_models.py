"""Real models, against FlopCounterMode. bench/python_torch.py runs all of them."""

import pytest

import flopwise

torch = pytest.importorskip("torch")

from torch_models import CASES
from torch_peer import peer_flops

REPRESENTATIVE = [
    "resnet18",
    "shufflenet_v2_x0_5",
    "r2plus1d_18",
    "raft_small",
    "fasterrcnn_mobilenet_v3_large_320_fpn",
    "xcit_nano_12_p16_224",
    "efficientvit_b0",
    "BertForMaskedLM",
    "GPT2LMHeadModel",
    "LlamaForCausalLM",
    "MixtralForCausalLM",
    "Qwen3MoeForCausalLM",
    "MambaForCausalLM",
    "RwkvForCausalLM",
    "T5ForConditionalGeneration",
    "Wav2Vec2ForCTC",
    "CLIPModel",
]


def make(name, device="cpu"):
    pytest.importorskip(CASES[name].library)
    return CASES[name].make(device)


@pytest.mark.parametrize("name", REPRESENTATIVE)
def test_equals_the_corrected_counter_with_and_without_weights(name):
    model, args, kwargs = make(name)
    report = flopwise.count(model, *args, kwargs=kwargs, convention="pytorch")
    with torch.no_grad():
        expected = peer_flops(model, *args, **kwargs)
    assert report.complete
    assert report.flops == expected
    assert report.params == sum(each.numel() for each in model.parameters() if each.requires_grad)
    if not CASES[name].needs_values:
        weightless = flopwise.count(make(name, "meta")[0], *args, kwargs=kwargs, convention="pytorch")
        assert (weightless.complete, weightless.flops, weightless.params) == (True, expected, report.params)


def test_a_model_too_large_for_memory():
    transformers = pytest.importorskip("transformers")
    width, inner, layers, heads, shared_heads, words, tokens = 16384, 53248, 8, 128, 8, 128256, 512
    config = transformers.LlamaConfig(
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=shared_heads,
        vocab_size=words,
    )
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(config).eval()
    report = flopwise.count(model, input=(1, tokens), convention="pytorch")
    head = width // heads
    products = layers * (2 * width * width + 2 * width * shared_heads * head + 3 * width * inner) + width * words
    attention = layers * 2 * tokens * width
    rotary_table = head // 2
    assert report.flops == 2 * tokens * (products + attention + rotary_table)
    assert report.params == products + width * words + (2 * layers + 1) * width


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_decoding_step_leaves_its_cache_as_it_was(device):
    model, _, kwargs = make("MistralForCausalLM")
    with torch.no_grad():
        cache = model(input_ids=kwargs["input_ids"][:, :5]).past_key_values
    keys = cache.layers[0].keys
    step = {"input_ids": kwargs["input_ids"][:, 5:6], "past_key_values": cache}
    report = flopwise.count(make("MistralForCausalLM", device)[0], kwargs=step, convention="pytorch")
    assert cache.get_seq_length() == 5
    assert cache.layers[0].keys is keys
    with torch.no_grad():
        assert report.flops == peer_flops(model, **step)


def test_generation_is_counted_through_a_method():
    model, _, kwargs = make("LlamaForCausalLM")
    settings = {**kwargs, "min_new_tokens": 3, "max_new_tokens": 3, "do_sample": False}
    report = flopwise.count(model.generate, kwargs=settings, convention="pytorch")
    assert report.complete
    assert report.flops == peer_flops(model.generate, **settings)


def test_routing_without_weights_is_noted():
    model, _, kwargs = make("Qwen3MoeForCausalLM", "meta")
    assert any("seeded random" in note and "experts" in note for note in flopwise.count(model, kwargs=kwargs).notes)


def test_a_real_mask_needs_no_guess_and_one_without_data_is_noted():
    model, _, kwargs = make("LlamaForCausalLM", "meta")
    assert not any("needs" in note for note in flopwise.count(model, kwargs=kwargs).notes)
    notes = flopwise.count(model, kwargs={name: each.to("meta") for name, each in kwargs.items()}).notes
    assert any("attention_mask" in note and "ones" in note for note in notes)
