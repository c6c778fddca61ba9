// The cases of the scans, and of the ops that keep state beside them.
#pragma once

#include "cases.hpp"

namespace op_cases {

inline Sample draw_selective_scan(Draw& d) {
  const Dim batch = d.size(1, 2);
  const Dim steps = d.size(0, 3);
  const Dim state = d.size(1, 3);
  const Dim groups = d.size(1, 2);
  const Dim heads = groups * d.size(1, 2);
  SelectiveScanOptions<> o{.groups = groups, .skip = d.flag(), .streaming = d.flag(), .final_state = d.flag()};
  if (d.flag()) o.heads = heads;
  const Dim channels = o.heads ? heads * d.size(1, 3) : heads;
  const Shape b{batch, steps, groups * state};
  std::vector<TensorSpec<>> in{Shape{batch, steps, channels}, Shape{batch, steps, heads}, b, b};
  if (!o.streaming && d.flag()) in.emplace_back(Shape{batch, channels, state});
  const Dim decays = batch * steps * (o.heads ? heads : channels * state);
  return {SelectiveScan(state, o), in, {{"n", state}, {"d", decays}, {"skip", o.skip}}};
}

inline Sample draw_linear_attention(Draw& d) {
  const Dim batch = d.size(1, 2);
  const Dim steps = d.size(0, 3);
  const Dim k = d.size(1, 3);
  const Dim size = d.size(1, 3);
  const Dim key_heads = d.size(1, 2);
  const Dim value_heads = key_heads * d.size(1, 2);
  const Dim heads = d.flag() ? key_heads : value_heads * d.size(1, 2);
  LinearAttentionOptions<> o{
      .gated = d.flag(), .delta = d.flag(), .streaming = d.flag(), .final_state = d.flag(), .every_state = d.flag()};
  if (key_heads != heads) o.key_heads = key_heads;
  if (value_heads != key_heads) o.value_heads = value_heads;
  if (d.flag()) o.scale = d.one_of({1.0, 0.5});
  const Dim decays = o.gated ? value_heads * (d.flag() ? k : 1) : 0;
  std::vector<TensorSpec<>> in;
  for (const Dim width : {heads * k, key_heads * k, value_heads * size}) in.emplace_back(Shape{batch, steps, width});
  if (o.gated) in.emplace_back(Shape{batch, steps, decays});
  if (o.delta) in.emplace_back(Shape{batch, steps, d.flag() ? value_heads : 1});
  if (!o.streaming && d.flag()) in.emplace_back(Shape{batch, value_heads, k, size});
  return {LinearAttention(heads, o),
          in,
          {{"k", k},
           {"v", batch * steps * value_heads * size},
           {"d", batch * steps * decays},
           {"gated", o.gated},
           {"delta", o.delta},
           {"scale", o.scale != 1.0}}};
}

inline void add_scan_cases(Cases& cases) {
  cases.section = "Scans and caches";
  cases.add(
      {"SelectiveScan", "n x", "(n + skip) x", "(2 n + 1 + skip) x + d", "", "", "d",
       "n: state size; d: decays, which are n x, or with `heads` one for each head and step; skip: 1 with `skip`"},
      draw_selective_scan);
  cases.add({"LinearAttention", "k (y + delta v)", "(k + delta) v", "(k + gated k + delta) v + scale y", "", "", "d",
             "k: key size; v, d: elements of the values and of the decay; gated, delta: 1 with that option; scale: 0 "
             "if the scale is 1, or else 1"},
            draw_linear_attention);
  cases.add({.op = "CausalConv1D", .macs = "k x", .adds = "bias x", .where = "k: kernel size; bias: 1 with a bias"},
            [](Draw& d) {
              const Dim taps = d.size();
              const CausalConvOptions options{.bias = d.flag(), .streaming = d.flag()};
              return Sample{CausalConv1D(taps, options), {d.shape(3, 3)}, {{"k", taps}, {"bias", options.bias}}};
            });
  cases.add({.op = "SequenceCache"}, [](Draw& d) {
    const Dim cached = d.size(0, 3);
    return Sample{SequenceCache(cached), {d.shape(2, 4)}};
  });
}

}  // namespace op_cases
