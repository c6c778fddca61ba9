"""Writes blocks.txt: what small modules of transformers hold, count and compute. Needs torch and transformers 4.57.

A line has a name, the parameters, FlopCounterMode's total and the output. The input and the weights are waves, numbered
in the order in which flopwise's layer declares its weights; blocks_test.cpp makes the same ones. It also prints the
figures of Mamba 130M that mamba_test.cpp records.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode
from transformers import masking_utils
from transformers.models.deepseek_v3 import modeling_deepseek_v3 as deepseek
from transformers.models.gpt_oss import modeling_gpt_oss as gpt_oss
from transformers.models.llama4 import modeling_llama4 as llama4
from transformers.models.mamba import modeling_mamba as mamba
from transformers.models.mamba2 import modeling_mamba2 as mamba2
from transformers.models.qwen2_moe import modeling_qwen2_moe as qwen2
from transformers.models.qwen3_next import modeling_qwen3_next as qwen3

BATCH, STEPS, WIDTH = 2, 7, 4
POSITIONS = torch.arange(STEPS)[None]
Block = tuple[Any, Callable[[Any], Any]]


class Waves:
    def __init__(self) -> None:
        self.number = 0

    def __call__(self, *shape: int) -> Any:
        self.number += 1
        i = torch.arange(torch.Size(shape).numel(), dtype=torch.float64)
        return torch.sin(self.number + 0.7 * i * i).reshape(shape).float()

    def fill(self, *weights: Any) -> None:
        for weight in weights:
            weight.copy_(self(*weight.shape))


def interleaved(heads: int, *parts: Any) -> Any:
    """Joins the rows of several projections head by head."""
    return torch.cat([part.reshape(heads, -1, part.shape[-1]) for part in parts], 1).flatten(0, 1)


def mask_of(visible: Callable[..., Any]) -> Any:
    rows = [[bool(visible(0, 0, torch.tensor(q), torch.tensor(k))) for k in range(STEPS)] for q in range(STEPS)]
    return torch.where(torch.tensor(rows), 0.0, -torch.inf)[None, None]


def mamba_block(wave: Waves) -> Block:
    config = transformers.MambaConfig(hidden_size=WIDTH, state_size=3, conv_kernel=3, time_step_rank=2)
    m = mamba.MambaMixer(config, 0)
    x = wave(8, WIDTH)
    wave.fill(m.conv1d.weight, m.conv1d.bias)
    step = wave(2, 8)
    wave.fill(m.dt_proj.weight, m.dt_proj.bias)
    m.x_proj.weight.copy_(torch.cat([step, wave(3, 8), wave(3, 8)]))
    wave.fill(m.A_log, m.D)
    m.in_proj.weight.copy_(torch.cat([x, wave(8, WIDTH)]))
    wave.fill(m.out_proj.weight)
    return m, m


def mamba2_block(wave: Waves) -> Block:
    config = transformers.Mamba2Config(
        hidden_size=WIDTH, num_heads=4, head_dim=2, state_size=3, n_groups=2, conv_kernel=3, chunk_size=4
    )
    m = mamba2.Mamba2Mixer(config, 0)
    x = wave(8, WIDTH), wave(8, 1, 3), wave(8)
    step = wave(4, WIDTH)
    wave.fill(m.dt_bias)
    b, c = ((wave(6, WIDTH), wave(6, 1, 3), wave(6)) for _ in range(2))
    projection, taps, bias = (torch.cat(parts) for parts in zip(x, b, c, strict=True))
    m.conv1d.weight.copy_(taps)
    m.conv1d.bias.copy_(bias)
    wave.fill(m.A_log, m.D)
    m.in_proj.weight.copy_(torch.cat([wave(8, WIDTH), projection, step]))
    wave.fill(m.norm.weight, m.out_proj.weight)
    return m, m


def delta_block(wave: Waves) -> Block:
    config = transformers.Qwen3NextConfig(
        hidden_size=WIDTH,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        linear_key_head_dim=3,
        linear_value_head_dim=2,
        linear_conv_kernel_dim=3,
    )
    m = qwen3.Qwen3NextGatedDeltaNet(config, 0)
    q, k, v = ((wave(rows, WIDTH), wave(rows, 1, 3)) for rows in (6, 6, 8))
    m.conv1d.weight.copy_(torch.cat([q[1], k[1], v[1]]))
    step = wave(4, WIDTH)
    wave.fill(m.dt_bias)
    m.A_log.copy_(wave(4).abs().log())
    m.in_proj_ba.weight.copy_(interleaved(2, wave(4, WIDTH), step))
    wave.fill(m.norm.weight)
    m.in_proj_qkvz.weight.copy_(interleaved(2, q[0], k[0], v[0], wave(8, WIDTH)))
    wave.fill(m.out_proj.weight)
    return m, m


def latent_block(wave: Waves, query_rank: int | None) -> Block:
    config = transformers.DeepseekV3Config(
        hidden_size=WIDTH,
        num_attention_heads=2,
        num_key_value_heads=2,
        q_lora_rank=query_rank,
        kv_lora_rank=5,
        qk_nope_head_dim=3,
        qk_rope_head_dim=4,
        v_head_dim=2,
        attention_bias=query_rank is not None,
        attn_implementation="eager",
    )
    m = deepseek.DeepseekV3Attention(config, 0)
    if query_rank:
        wave.fill(m.q_a_proj.weight, m.q_a_proj.bias, m.q_a_layernorm.weight)
    query = m.q_b_proj if query_rank else m.q_proj
    query.weight.copy_(interleaved(2, wave(6, query.in_features), wave(8, query.in_features)))
    down = list(m.kv_a_proj_with_mqa.parameters())
    wave.fill(*(part[:5] for part in down), m.kv_a_layernorm.weight, *(part[5:] for part in down))
    m.kv_b_proj.weight.copy_(interleaved(2, wave(6, 5), wave(4, 5)))
    wave.fill(*m.o_proj.parameters())
    angles = deepseek.DeepseekV3RotaryEmbedding(config)(torch.zeros(1), POSITIONS)
    return m, lambda x: m(x, angles, mask_of(masking_utils.causal_mask_function))[0]


def sink_block(wave: Waves) -> Block:
    config = transformers.GptOssConfig(
        hidden_size=WIDTH, num_attention_heads=4, num_key_value_heads=2, head_dim=2, attn_implementation="eager"
    )
    config.rope_scaling = None
    m = gpt_oss.GptOssAttention(config, 0)
    wave.fill(*m.q_proj.parameters(), *m.k_proj.parameters(), *m.v_proj.parameters(), m.sinks, *m.o_proj.parameters())
    angles = gpt_oss.GptOssRotaryEmbedding(config)(torch.zeros(1), POSITIONS)
    return m, lambda x: m(x, angles, mask_of(masking_utils.sliding_window_causal_mask_function(3)))[0]


def chunk_block(wave: Waves) -> Block:
    """With heads of one pair, Llama 4's neighbouring pairs are also the halves that other models turn."""
    config = transformers.Llama4TextConfig(
        hidden_size=WIDTH, num_attention_heads=4, num_key_value_heads=2, head_dim=2, use_qk_norm=False
    )
    config._attn_implementation = "eager"
    m = llama4.Llama4TextAttention(config, 0)
    wave.fill(m.q_proj.weight, m.k_proj.weight, m.v_proj.weight, m.o_proj.weight)
    angles = llama4.Llama4TextRotaryEmbedding(config)(torch.zeros(1), POSITIONS)
    mask = mask_of(masking_utils.chunked_causal_mask_function(3, torch.zeros(1, dtype=torch.long)))
    return m, lambda x: m(x, angles, mask)[0]


def fill_experts(wave: Waves, router: Any, experts: Any, shared: Any) -> None:
    wave.fill(router.weight)
    for name in ("up_proj", "down_proj", "gate_proj"):
        weights = [getattr(expert, name).weight for expert in experts]
        for weight, values in zip(weights, wave(len(weights), *weights[0].shape), strict=True):
            weight.copy_(values)
    wave.fill(shared.gate_proj.weight, shared.up_proj.weight, shared.down_proj.weight)


def qwen_experts(wave: Waves) -> Block:
    config = transformers.Qwen2MoeConfig(
        hidden_size=WIDTH,
        num_experts=4,
        num_experts_per_tok=2,
        moe_intermediate_size=3,
        shared_expert_intermediate_size=5,
        norm_topk_prob=True,
    )
    m = qwen2.Qwen2MoeSparseMoeBlock(config)
    fill_experts(wave, m.gate, m.experts, m.shared_expert)
    wave.fill(m.shared_expert_gate.weight)
    return m, lambda x: m(x)[0]


def deepseek_experts(wave: Waves) -> Block:
    """With one active expert and no scale, DeepSeek's sigmoid router gives it the weight 1, as a softmax does."""
    config = transformers.DeepseekV3Config(
        hidden_size=WIDTH,
        n_routed_experts=4,
        num_experts_per_tok=1,
        n_shared_experts=2,
        moe_intermediate_size=3,
        n_group=1,
        topk_group=1,
        routed_scaling_factor=1.0,
    )
    m = deepseek.DeepseekV3MoE(config)
    fill_experts(wave, m.gate, m.experts, m.shared_experts)
    return m, m


BLOCKS: dict[str, Callable[[Waves], Block]] = {
    "mamba": mamba_block,
    "mamba2": mamba2_block,
    "gated_delta_net": delta_block,
    "latent": lambda wave: latent_block(wave, None),
    "latent_query_rank": lambda wave: latent_block(wave, 3),
    "sinks": sink_block,
    "chunks": chunk_block,
    "qwen2_experts": qwen_experts,
    "deepseek_experts": deepseek_experts,
}


def parameters(module: Any) -> int:
    return sum(weight.numel() for weight in module.parameters())


def line_of(name: str) -> str:
    wave = Waves()
    x = wave(BATCH, STEPS, WIDTH)
    module, run = BLOCKS[name](wave)
    with FlopCounterMode(display=False) as counter:
        y = run(x)
    values = " ".join(f"{value:.6g}" for value in y.flatten().tolist())
    return f"{name} {parameters(module)} {counter.get_total_flops()} {values}\n"


def print_mamba_130m() -> None:
    model = transformers.MambaForCausalLM(transformers.MambaConfig(num_hidden_layers=24)).eval()
    print("Mamba 130M:", parameters(model), "parameters")
    for shape in ((1, 64), (2, 5)):
        with FlopCounterMode(display=False) as counter:
            cache = model(torch.zeros(shape, dtype=torch.long), use_cache=True).cache_params
        print(shape, counter.get_total_flops(), counter.get_flop_counts()["Global"])
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(2, 1, dtype=torch.long), cache_params=cache, cache_position=torch.tensor([5]), use_cache=True)
    states = [sum(state.numel() for state in kind) for kind in (cache.ssm_states, cache.conv_states)]
    print("one step of batch 2:", counter.get_total_flops(), "states", states)
    with torch.enable_grad():
        logits = model(torch.zeros(2, 5, dtype=torch.long), use_cache=False).logits
        with FlopCounterMode(display=False) as counter:
            logits.sum().backward()
    print("backward of (2, 5):", counter.get_flop_counts()["Global"])


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    versions = f"# torch {torch.__version__}, transformers {transformers.__version__}; written by make.py\n"
    (Path(__file__).parent / "blocks.txt").write_text(versions + "".join(map(line_of, BLOCKS)))
    print_mamba_130m()
