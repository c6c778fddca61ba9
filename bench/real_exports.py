"""Exports real networks of torchvision, timm and transformers to ONNX, at batch 1 with random weights.

    python bench/real_exports.py FOLDER [dev|test|NAME ...]

FOLDER/dev is for choosing what a latency model looks at. FOLDER/test plays no part in that, and is what
bench/real_accuracy.py reports on. It needs torch, torchvision, timm, transformers, onnx and onnxruntime.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from onnxruntime import quantization


@dataclass(frozen=True)
class Network:
    """How to build a network, what to feed it, and how to quantize its file."""

    build: Callable[[], Any]
    shape: tuple[int, ...]
    tokens: bool = False
    quantized: str = ""

    def example(self) -> torch.Tensor:
        return torch.randint(5, 900, self.shape) if self.tokens else torch.randn(self.shape)


class FirstOutput(torch.nn.Module):
    """Keeps the first result of a module that returns several."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: torch.Tensor) -> Any:
        # Without a mask, a decoder looks for packed sequences with an op that ONNX lacks.
        decoder = getattr(getattr(self.module, "config", None), "model_type", "") in ("gpt2", "llama", "qwen2")
        result = self.module(x, attention_mask=torch.ones_like(x)) if decoder else self.module(x)
        return next(iter(result.values())) if isinstance(result, dict) else result


class Tagger(torch.nn.Module):
    """Gives each frame of a sequence a class, from recurrent layers."""

    def __init__(self, layers: torch.nn.RNNBase) -> None:
        super().__init__()
        self.layers = layers
        self.head = torch.nn.Linear(layers.hidden_size * (1 + layers.bidirectional), 40)

    def forward(self, x: torch.Tensor) -> Any:
        return self.head(self.layers(x)[0])


def vision(name: str, side: int = 224, quantized: str = "", **options: Any) -> Network:
    return Network(lambda: torchvision.models.get_model(name, **options), (1, 3, side, side), quantized=quantized)


def segmenter(name: str, side: int) -> Network:
    return vision(name, side, weights_backbone=None)


def of_timm(name: str, side: int = 224, quantized: str = "") -> Network:
    return Network(lambda: timm.create_model(name), (1, 3, side, side), quantized=quantized)


def text(kind: str, tokens: int, quantized: str = "", **options: Any) -> Network:
    def build() -> Any:
        config = transformers.AutoConfig.for_model(kind, use_cache=False, **options)
        return transformers.AutoModel.from_config(config, attn_implementation="eager")

    return Network(build, (1, tokens), tokens=True, quantized=quantized)


def segformer() -> Any:
    return transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig(num_labels=19))


def sizes(width: int, layers: int, heads: int, hidden: int) -> dict[str, Any]:
    return {
        "hidden_size": width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "intermediate_size": hidden,
    }


SETS = {
    "dev": {
        "resnet18": vision("resnet18"),
        "mobilenet_v2": vision("mobilenet_v2"),
        "efficientnet_b0": vision("efficientnet_b0"),
        "shufflenet_v2_x1_0": vision("shufflenet_v2_x1_0"),
        "densenet121": vision("densenet121", 160),
        "regnet_y_400mf": vision("regnet_y_400mf"),
        "squeezenet1_1": vision("squeezenet1_1"),
        "lraspp_mobilenet_v3_large": segmenter("lraspp_mobilenet_v3_large", 320),
        "convnext_atto": of_timm("convnext_atto"),
        "deit_tiny": of_timm("deit_tiny_patch16_224"),
        "swin_t": vision("swin_t"),
        "bert_mini": text("bert", 128, **sizes(256, 4, 4, 1024)),
        "gpt2_4_layers": text("gpt2", 64, n_embd=512, n_layer=4, n_head=8, vocab_size=8000),
        "gru": Network(lambda: Tagger(torch.nn.GRU(80, 256, 2, batch_first=True)), (1, 100, 80)),
        "qwen2_3_layers": text("qwen2", 96, vocab_size=8000, num_key_value_heads=2, **sizes(448, 3, 8, 2048)),
        "lstm": Network(lambda: Tagger(torch.nn.LSTM(40, 512, 2, batch_first=True)), (1, 60, 40)),
        "mobilenetv1_int8": of_timm("mobilenetv1_100", quantized="static"),
        "resnet18_int8": vision("resnet18", quantized="static"),
        "bert_mini_int8": text("bert", 128, "dynamic", **sizes(256, 4, 4, 1024)),
    },
    "test": {
        "resnet50": vision("resnet50"),
        "resnext50_32x4d": vision("resnext50_32x4d", 160),
        "alexnet": vision("alexnet"),
        "googlenet": vision("googlenet", aux_logits=False, init_weights=False),
        "regnet_x_800mf": vision("regnet_x_800mf"),
        "seresnet18": of_timm("seresnet18"),
        "dla34": of_timm("dla34"),
        "mobilenet_v3_small": vision("mobilenet_v3_small"),
        "mnasnet1_0": vision("mnasnet1_0"),
        "mobilenetv4_conv_small": of_timm("mobilenetv4_conv_small"),
        "efficientnet_lite0": of_timm("efficientnet_lite0"),
        "efficientnetv2_b0": of_timm("tf_efficientnetv2_b0", 192),
        "ghostnet_100": of_timm("ghostnet_100"),
        "convnextv2_femto": of_timm("convnextv2_femto"),
        "poolformer_s12": of_timm("poolformer_s12"),
        "mobilevit_xxs": of_timm("mobilevit_xxs", 256),
        "vit_small_patch32": of_timm("vit_small_patch32_224"),
        "pit_ti": of_timm("pit_ti_224"),
        "swin_tiny_timm": of_timm("swin_tiny_patch4_window7_224"),
        "mixer_s32": of_timm("mixer_s32_224"),
        "deeplabv3_mobilenet_v3_large": segmenter("deeplabv3_mobilenet_v3_large", 256),
        "segformer_b0": Network(segformer, (1, 3, 256, 256)),
        "distilbert": text("distilbert", 64),
        "minilm_l6": text("bert", 128, **sizes(384, 6, 12, 1536)),
        "electra_small": text("electra", 128),
        "llama_6_layers": text("llama", 64, vocab_size=8000, num_key_value_heads=3, **sizes(576, 6, 9, 1536)),
        "opt_4_layers": text("opt", 48, vocab_size=8000, num_hidden_layers=4),
        "bilstm": Network(
            lambda: Tagger(torch.nn.LSTM(120, 320, 3, batch_first=True, bidirectional=True)), (1, 80, 120)
        ),
        "mobilenet_v2_int8": vision("mobilenet_v2", quantized="static"),
        "minilm_l6_int8": text("bert", 128, "dynamic", **sizes(384, 6, 12, 1536)),
    },
}


def make_lifelike(module: torch.nn.Module, example: torch.Tensor) -> None:
    """Fresh weights have equal biases, which an exporter merges, and statistics under which activations vanish."""
    for parameter in module.parameters():
        if parameter.squeeze().dim() == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))
    norms = [layer for layer in module.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        module(torch.cat([example, torch.randn_like(example)]))
    module.eval()


class Samples:
    """What onnxruntime's static quantizer reads its inputs from."""

    def __init__(self, example: torch.Tensor) -> None:
        self.samples: Iterator[dict[str, Any]] = iter([{"input": example.numpy()}])

    def get_next(self) -> dict[str, Any] | None:
        return next(self.samples, None)


def export(network: Network, path: Path) -> None:
    torch.manual_seed(0)
    module, example = FirstOutput(network.build()).eval(), network.example()
    make_lifelike(module, example)
    draft = path.with_suffix(".draft")
    torch.onnx.export(module, (example,), str(draft), input_names=["input"], opset_version=17, dynamo=False)
    if network.quantized == "static":
        quantization.quantize_static(draft, draft, Samples(example), activation_type=quantization.QuantType.QUInt8)
    elif network.quantized == "dynamic":
        quantization.quantize_dynamic(draft, draft)
    draft.rename(path)


def main(folder: Path, wanted: list[str]) -> int:
    warnings.simplefilter("ignore")
    failures = 0
    for group, networks in SETS.items():
        (folder / group).mkdir(parents=True, exist_ok=True)
        for name, network in networks.items():
            path = folder / group / f"{name}.onnx"
            if path.exists() or (wanted and group not in wanted and name not in wanted):
                continue
            try:
                with torch.no_grad():
                    export(network, path)
                print(path, flush=True)
            except (RuntimeError, IndexError, TypeError, ValueError) as error:
                failures += 1
                print(f"{name} was not exported: {str(error)[:300]}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] else __doc__)
