// The flopwise layer that stands for each attention, einsum, embedding and recurrent case of torch_ops.jsonl, and the
// zoo's transformers as torch_networks.json has them.
#pragma once

#include <flopwise/zoo.hpp>

#include "support/torch_cases.hpp"

namespace support {
namespace torch {

// PyTorch fixes sizes that flopwise takes from the input, and refuses an input that has others.
inline void require_width(const TorchCase& c, const char* name, std::size_t input) {
  if (c.has(name) && c.arg(name).get<Dim>() != c.input(input)[-1])
    throw Error(std::string(name) + " is not the input's width");
}

inline Graph trace_multi_head(const TorchCase& c) {
  require_width(c, "embed_dim", 0);
  const MultiHeadAttention layer(c.arg("num_heads").get<Dim>(),
                                 {.bias = c.arg("bias", true), .batch_first = c.arg("batch_first", false)});
  if (!c.arg("need_weights", true)) return trace(layer, c.input(0), c.input(1), c.input(2));
  return trace([&](auto q, auto k, auto v) { return layer.with_weights(q, k, v); }, c.input(0), c.input(1), c.input(2));
}

template <class Stack>
Graph trace_recurrent(const TorchCase& c) {
  require_width(c, "input_size", 0);
  RecurrentStackOptions<> options{c.arg<Dim>("num_layers", 1), c.arg("bidirectional", false), c.arg("bias", true),
                                  c.arg("batch_first", false)};
  if (c.has("proj_size")) options.projection = c.arg("proj_size").get<Dim>();
  if (c.arg<std::string>("nonlinearity", "tanh") == "relu") options.activation = ReLU{};
  const Stack stack(c.arg("hidden_size").get<Dim>(), options);
  return trace([&](auto x) { return stack.with_states(x); }, c.input());
}

}  // namespace torch

/// The graph of a case that `trace_basic_case` leaves out, or else nothing. Throws `flopwise::Error` if it is refused.
inline std::optional<flopwise::Graph> trace_sequence_case(const TorchCase& c) {
  using namespace flopwise;
  const std::string op = c.op();
  if (op == "scaled_dot_product_attention") {
    const Attention attend({.causal = c.arg("is_causal", false) ? Causal::top_left : Causal::none});
    return trace(attend, c.input(0), c.input(1), c.input(2));
  }
  if (op == "MultiheadAttention") return torch::trace_multi_head(c);
  if (op == "einsum") return trace(Einsum(c.arg("equation").get<std::string>()), c.input(0), c.input(1));
  if (op == "Embedding")
    return trace(Embedding(c.arg("num_embeddings").get<Dim>(), c.arg("embedding_dim").get<Dim>()),
                 TensorSpec(c.input(), ElementType::int64));
  if (op == "RNN") return torch::trace_recurrent<RNN<>>(c);
  if (op == "LSTM") return torch::trace_recurrent<LSTM<>>(c);
  if (op == "GRU") return torch::trace_recurrent<GRU<>>(c);
  return std::nullopt;
}

/// The graph of a transformer of torch_networks.json, by its name there, or else nothing.
inline std::optional<flopwise::Graph> trace_transformer(const std::string& name) {
  using namespace flopwise;
  const auto tokens = [](Dim count) { return TensorSpec(Shape{1, count}, ElementType::int64); };
  if (name == "vit_b_16") return trace(zoo::vit_b_16(), Shape{1, 3, 224, 224});
  if (name == "bert_base") return trace(zoo::bert_base(), tokens(128));
  if (name == "gpt2") return trace(zoo::gpt2(), tokens(1024));
  if (name == "llama3_8b_prefill") return trace(zoo::llama3_8b(), tokens(2048));
  if (name == "llama3_8b_decode") return trace(zoo::llama3_8b({.cached = 2047}), tokens(1));
  if (name == "mixtral_8x7b") return trace(zoo::mixtral_8x7b(), tokens(1));
  return std::nullopt;
}

}  // namespace support
