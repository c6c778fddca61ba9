"""Varied models of torchvision, timm and transformers, with random weights. The tests and the benchmark share them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Case:
    library: str
    build: Callable[[], Any]
    inputs: Callable[[], dict]
    # The work depends on the weights' values, as a detector's does, so the meta device cannot give the same count.
    needs_values: bool = False

    def make(self, device="cpu"):
        """Returns the model in eval mode, its arguments and its keyword arguments."""
        torch.manual_seed(0)
        with torch.device(device):
            model = self.build().eval()
        kwargs = self.inputs()
        return model, kwargs.pop("args", ()), kwargs


CASES = {}


def images(*shape):
    return lambda: {"args": (torch.rand(shape),)}


def vision(name, inputs=None, needs_values=False, **options):
    def build():
        import torchvision

        return torchvision.models.get_model(name, **options)

    CASES[name] = Case("torchvision", build, inputs or images(1, 3, 96, 96), needs_values)


def detector(name, **options):
    sizes = {} if name.startswith("ssd") else {"min_size": 96, "max_size": 128}
    vision(name, lambda: {"args": ([torch.rand(3, 96, 128)],)}, True, weights_backbone=None, **sizes, **options)


def timm_model(name, size=224, **options):
    def build():
        import timm

        return timm.create_model(name, **options)

    CASES[name] = Case("timm", build, images(1, 3, size, size))


def hub(name, inputs, needs_values=False, **config):
    def build():
        import transformers

        model_class = getattr(transformers, name)
        return model_class(model_class.config_class(**config))

    CASES[name] = Case("transformers", build, inputs, needs_values)


def tokens():
    return {"input_ids": torch.randint(3, 500, (2, 24))}


def padded_tokens():
    return {**tokens(), "attention_mask": (torch.arange(24) < torch.tensor([[24], [17]])).long()}


def decoder_tokens():
    return {"decoder_input_ids": torch.randint(3, 500, (2, 9))}


def token_pairs():
    return {**padded_tokens(), **decoder_tokens()}


def pixels(*shape):
    return lambda: {"pixel_values": torch.rand(shape)}


def waveform():
    return {"input_values": torch.randn(1, 8000)}


for plain in (
    "alexnet",
    "resnet18",
    "resnext50_32x4d",
    "densenet121",
    "squeezenet1_1",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "shufflenet_v2_x0_5",
    "mnasnet0_5",
    "efficientnet_b0",
    "convnext_tiny",
    "swin_t",
    "swin_v2_t",
):
    vision(plain)
vision("googlenet", init_weights=False)
vision("inception_v3", images(1, 3, 299, 299), init_weights=False)
vision("vit_b_32", images(1, 3, 224, 224))
vision("maxvit_t", images(1, 3, 224, 224))
vision("lraspp_mobilenet_v3_large", weights_backbone=None)
vision("deeplabv3_mobilenet_v3_large", images(2, 3, 96, 96), weights_backbone=None)
vision("r2plus1d_18", images(1, 3, 4, 48, 48))
vision("s3d", images(1, 3, 16, 224, 224))
vision("swin3d_t", images(1, 3, 4, 64, 64))
vision("raft_small", lambda: {"args": (torch.rand(1, 3, 128, 128), torch.rand(1, 3, 128, 128), 2)})
detector("fasterrcnn_mobilenet_v3_large_320_fpn")
detector("maskrcnn_resnet50_fpn", rpn_post_nms_top_n_test=20, box_detections_per_img=5, box_score_thresh=0.0)
detector("keypointrcnn_resnet50_fpn", rpn_post_nms_top_n_test=20, box_detections_per_img=2, box_score_thresh=0.0)
detector("retinanet_resnet50_fpn")
detector("fcos_resnet50_fpn")
detector("ssdlite320_mobilenet_v3_large")

for plain in ("hrnet_w18_small", "ghostnet_100", "resnest14d", "nf_resnet26", "tf_efficientnet_lite0", "mobileone_s0"):
    timm_model(plain, 96)
for plain in (
    "deit_tiny_distilled_patch16_224",
    "levit_128s",
    "xcit_nano_12_p16_224",
    "poolformer_s12",
    "gmlp_ti16_224",
    "coat_lite_tiny",
    "pvt_v2_b0",
    "eva02_tiny_patch14_224",
    "efficientvit_b0",
    "convnextv2_atto",
):
    timm_model(plain)
timm_model("mobilevit_xxs", 128)
timm_model("halonet26t", 256)
timm_model("edgenext_xx_small", 128)
timm_model("sequencer2d_s", 56)

SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
TEXT = {**SMALL, "vocab_size": 512, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = {**TEXT, "num_key_value_heads": 2}
PAIR = {
    "d_model": 64,
    **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in (("layers", 2), ("attention_heads", 4))},
    "encoder_ffn_dim": 128,
    "decoder_ffn_dim": 128,
}
IMAGE = {**SMALL, "image_size": 64, "patch_size": 16}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
SPEECH = {**SMALL, "conv_dim": (32,) * 7}

hub("BertForMaskedLM", padded_tokens, **TEXT)
hub("RobertaModel", padded_tokens, **TEXT)
hub("AlbertModel", padded_tokens, **TEXT)
hub("DebertaV2Model", padded_tokens, **TEXT, relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=8)
hub("ModernBertModel", padded_tokens, **TEXT, cls_token_id=1, sep_token_id=2, local_attention=8)
hub("FNetModel", tokens, **TEXT)
hub("GPT2LMHeadModel", tokens, n_embd=64, n_layer=2, n_head=4, vocab_size=512, bos_token_id=1, eos_token_id=2)
hub("BloomForCausalLM", padded_tokens, hidden_size=64, n_layer=2, n_head=4, vocab_size=512)
hub("GPTNeoXForCausalLM", tokens, **TEXT)
hub("OPTForCausalLM", padded_tokens, **TEXT, ffn_dim=128, word_embed_proj_dim=64)
hub("FalconForCausalLM", tokens, **TEXT)
hub("LlamaForCausalLM", padded_tokens, **DECODER)
hub("MistralForCausalLM", tokens, **DECODER, sliding_window=8)
hub("Qwen3ForCausalLM", tokens, **DECODER, head_dim=16)
hub("Gemma2ForCausalLM", tokens, **DECODER, head_dim=16)
hub("Phi3ForCausalLM", tokens, **DECODER)
hub("MixtralForCausalLM", tokens, **DECODER, num_local_experts=4)
hub("Qwen3MoeForCausalLM", tokens, **DECODER, **EXPERTS, experts_implementation="eager")
hub("GptOssForCausalLM", tokens, **DECODER, head_dim=16, num_local_experts=4, num_experts_per_tok=2)
hub(
    "DeepseekV3ForCausalLM",
    tokens,
    **TEXT,
    num_key_value_heads=4,
    n_routed_experts=8,
    num_experts_per_tok=2,
    n_group=2,
    topk_group=1,
    moe_intermediate_size=32,
    first_k_dense_replace=1,
    q_lora_rank=32,
    kv_lora_rank=16,
)
hub("MambaForCausalLM", tokens, hidden_size=64, num_hidden_layers=2, vocab_size=512)
hub("Mamba2ForCausalLM", tokens, **TEXT, num_heads=8, head_dim=16, n_groups=2, state_size=16, chunk_size=8)
hub("JambaForCausalLM", tokens, **DECODER, num_experts=4, attn_layer_period=2, attn_layer_offset=1)
hub("RwkvForCausalLM", tokens, hidden_size=64, num_hidden_layers=2, vocab_size=512)
hub("T5ForConditionalGeneration", token_pairs, d_model=64, d_kv=16, d_ff=128, num_layers=2, num_heads=4)
hub("BartForConditionalGeneration", token_pairs, **PAIR, vocab_size=512)
hub("WhisperModel", lambda: {"input_features": torch.randn(2, 80, 3000), **decoder_tokens()}, **PAIR)
hub("Wav2Vec2ForCTC", waveform, **SPEECH)
hub("WavLMModel", waveform, **SPEECH)
hub("Wav2Vec2ConformerModel", waveform, **SPEECH)
hub("ASTModel", lambda: {"input_values": torch.randn(1, 100, 128)}, **SMALL, max_length=100)
hub("Dinov2Model", pixels(1, 3, 96, 96), **IMAGE)
hub("SegformerForSemanticSegmentation", pixels(1, 3, 128, 128))
hub("YolosForObjectDetection", pixels(1, 3, 96, 128), **SMALL)
hub("VideoMAEModel", pixels(1, 4, 3, 64, 64), **IMAGE, num_frames=4)
hub("TimesformerModel", pixels(1, 4, 3, 64, 64), **IMAGE, num_frames=4)
hub("CLIPModel", lambda: {**tokens(), **pixels(2, 3, 64, 64)()}, text_config=TEXT, vision_config=IMAGE)
