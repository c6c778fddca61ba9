// The product of a layer's input with its kernel, and the lookup in its table: plain, with LoRA, or quantized.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "flopwise/import/keras/layer_call.hpp"
#include "flopwise/import/lower/quantize_steps.hpp"

namespace flopwise::detail::keras {

// A kernel, and how it meets an input.
struct Projection {
  AnyOp op;         // A `Linear` without a bias, or an `Einsum` whose second operand is the kernel.
  Dims kernel{};    // Its shape.
  Dims summed{-1};  // The axes of the input that the result lacks.
  Dims columns{};   // The kernel's sizes on the last axes of the result, with 1 where it has none.
  Dims own_axes{};  // The axes of the result that only the kernel has.

  static Projection dense(Dim inputs, Dim units) {
    return {Linear<>(units, {.bias = false}), {inputs, units}, {-1}, {units}, {-1}};
  }

  [[nodiscard]] Value of(const Value& x, const Value& weight) const {
    if (op.as<Einsum>() == nullptr) return apply_layer(op, x, {weight});
    return x.lowering().apply_all(op, {x, weight}, {}, {}, accumulator_of(x))[0];
  }
};

// With LoRA the kernel is frozen, and two thin factors give what is added to it.
struct Adapter {
  Value down, up;
  double scale = 1;

  Adapter(const LayerCall& call, Dims kernel) {
    const Dim rank = call.size("lora_rank"), columns = std::exchange(kernel.at(kernel.size() - 1), rank);
    down = call.weight("lora_kernel_a", kernel, true, ElementType::float32);
    up = call.weight("lora_kernel_b", {rank, columns}, true, ElementType::float32);
    scale = call.number({"lora_alpha", "lora_rank"}, 1) / static_cast<double>(rank);
  }
};

inline bool is_adapted(const LayerCall& call) { return call.size("lora_rank", 0) != 0; }

// The kernel of a layer that is not quantized. With LoRA, each call adds the scaled product of the factors to it.
inline Value float_kernel(const LayerCall& call, const Dims& shape) {
  if (!is_adapted(call)) return call.weight("kernel", shape);
  const Adapter adapter(call, shape);
  const Value change = unary(Unary::scale, matmul(adapter.down, adapter.up), adapter.scale);
  return call.weight("kernel", shape, false) + change;
}

// A mode such as "gptq/4/128", with what the layer's `quantization_config` adds to it.
struct Scheme {
  std::string method;
  Dim bits = 8;
  Dim block = -1;  // The rows that share a scale; -1 for all.
  bool quantizes_inputs = false;

  Scheme(const LayerCall& call, const std::string& mode) : method(mode.substr(0, mode.find('/'))) {
    std::string list = mode.substr(method.size());
    std::ranges::replace(list, '/', ',');
    const Json parsed = Json::parse("[0" + list + "]", nullptr, false);
    const Dims numbers = parsed.is_array() ? part(sizes_of(parsed), 1) : Dims{0, 0, 0};
    const bool calibrated = method == "gptq" || method == "awq";
    const std::size_t most = calibrated ? 2 : method == "int4" ? 1 : 0;
    if (!has_word("int8 int4 float8 ternary gptq awq", method) || numbers.size() > most ||
        (calibrated && numbers.size() != most))
      throw Uncountable(unknown_key("dtype", Json(mode)));
    bits = calibrated ? numbers[0] : method == "int4" ? 4 : method == "ternary" ? 2 : 8;
    if (!numbers.empty()) block = numbers.back();
    quantizes_inputs = method == "int8";
    const Json& config = member(call.option("quantization_config"), "config");
    if (calibrated || !config.is_object()) return;
    const Settings given({"activation_quantizer block_size", "weight_quantizer"}, config, no_json(), no_json());
    if (config.contains("block_size")) block = given.size("block_size", -1);
    const Json& quantizer = given.option("activation_quantizer");
    quantizes_inputs = !quantizer.is_null();
    if (quantizes_inputs && (class_of(quantizer) != "AbsMaxQuantizer" || is_marked_custom(quantizer)))
      throw Uncountable(unknown_key("activation_quantizer", Json(class_of(quantizer))));
  }

  [[nodiscard]] Dim blocks(Dim rows) const { return block > 0 ? ceil_div(rows, block) : 1; }
};

// The codes of a quantized kernel, which Keras stores as a matrix with whole bytes in each row.
inline Value stored_codes(const LayerCall& call, const Scheme& scheme, const Dims& shape, Dim columns) {
  const bool packed = scheme.bits == 4 || scheme.bits == 2;
  const Dim elements = element_count(shape);
  if (scheme.bits == 2)
    call.lowering.note("kernels of fewer than 4 bits are counted as int4, the narrowest type; the file holds less");
  if (scheme.bits == 4 && columns % 2 != 0)
    if (const Dim spare = elements / columns * ceil_div(columns, 2) - ceil_div(elements, 2); spare > 0)
      call.keep({call.weight("kernel_padding", {spare}, false, ElementType::uint8)});
  // A quantized kernel is not trained, but it stays one of the model's parameters unless LoRA has frozen it.
  return call.weight("kernel", shape, !is_adapted(call), packed ? ElementType::int4 : ElementType::int8);
}

// Keras keeps the kernel in its float type, and rounds the inputs through float8 by a scale that it tracks.
inline Value float8_product(const LayerCall& call, const Policy& policy, const Projection& projection, const Value& x) {
  const auto tracked = [&](const char* label, const Dims& shape) {
    return call.weight(label, shape, false, ElementType::float32);
  };
  const Value scale = tracked("inputs_scale", {});
  call.keep({tracked("kernel_scale", {}), tracked("outputs_grad_scale", {}),
             tracked("amax_histories", {3, policy.amax_history})});
  const Value rounded = dequantize(quantize(x, scale, {}, 0, 0, ElementType::float8), scale, {}, 0, 0, x.type());
  return projection.of(rounded, call.weight("kernel", projection.kernel));
}

// Only "int8" applies its scales to the result. The other modes dequantize the kernel, which is work on weights alone.
inline Value integer_product(const LayerCall& call, const Scheme& scheme, const Projection& projection,
                             const Value& x) {
  const Dim columns = element_count(projection.columns),
            rows = exact_quotient(element_count(projection.kernel), columns);
  const Value codes = stored_codes(call, scheme, projection.kernel, columns);
  Value input = x, divisor;
  if (scheme.quantizes_inputs) {
    const Value largest = reduce(Reduction::max, unary(Unary::abs, x), projection.summed, true);
    divisor = call.constant({}) / unary(Unary::shift, largest, 1e-7);
    input = call.apply(Quantize{ElementType::int8}, x * divisor);
    if (scheme.method != "int8") input = cast(input, x.type());
  }
  Value y = projection.of(input, codes);
  if (y.type() != x.type()) y = cast(y, x.type());
  if (divisor) {
    Lengths lines = y.lengths();
    for (const Dim axis : projection.own_axes) lines[normal_axis(axis, lines.size())] = 1;
    divisor = viewed(divisor, lines);
  }
  if (scheme.method == "ternary") return y * call.weight("kernel_scale", {}, false);
  if (scheme.method == "int8") {
    const Value scale = call.weight("kernel_scale", projection.columns, false);
    return y / (divisor ? divisor * scale : scale);
  }
  const Dims scales{scheme.blocks(rows), columns};
  call.keep({call.weight("kernel_scale", scales, false)});
  if (scheme.method != "int4" || scheme.block > 0)
    call.keep({call.weight("zero_point", scales, false, ElementType::int8),
               call.weight("g_idx", {rows}, false, ElementType::float32)});
  if (scheme.method == "awq") call.keep({call.weight("awq_scales", {rows}, false)});
  return divisor ? y / divisor : y;
}

// The product without a bias. A quantized layer applies its LoRA factors to the input, one after the other.
inline Value projected(const LayerCall& call, const Policy& policy, const Projection& projection, const Value& x) {
  const bool dense = projection.op.as<Einsum>() == nullptr;
  if (policy.mode.empty()) {
    const Value kernel = float_kernel(call, projection.kernel);
    return dense ? matmul(x, kernel) : call.apply(projection.op, {x, kernel});
  }
  const Scheme scheme(call, policy.mode);
  Value y = scheme.method == "float8" ? float8_product(call, policy, projection, x)
                                      : integer_product(call, scheme, projection, x);
  if (!is_adapted(call)) return y;
  if (!dense) {
    call.leave_out(unknown_key("lora_rank", call.option("lora_rank")) + " beside quantization");
    return y;
  }
  const Adapter adapter(call, projection.kernel);
  return y + unary(Unary::scale, matmul(matmul(x, adapter.down), adapter.up), adapter.scale);
}

// A Dense layer before its activation, or one of the projections inside attention.
inline Value dense_product(const LayerCall& call, const Policy& policy, const Value& x, Dim units) {
  const bool bias = call.flag("use_bias", true);
  if (policy.mode.empty() && !is_adapted(call)) return call.apply(Linear<>(units, {.bias = bias}), x);
  const Value y = projected(call, policy, Projection::dense(x.dim(-1), units), x);
  return bias ? y + call.weight("bias", {units}) : y;
}

// A quantized table has a scale for each row, or for each block of a row. The rows that are picked are dequantized.
inline Values embedding(LayerCall& call) {
  const Value ids = call.input();
  const Dim count = call.size("input_dim"), width = call.size("output_dim");
  const Embedding<> lookup(count, width);
  const Policy policy = call.policy();
  if (policy.mode.empty())
    return {is_adapted(call) ? gather(float_kernel(call, {count, width}), ids, 0) : call.apply(lookup, ids)};
  const Scheme scheme(call, policy.mode);
  if (scheme.method != "int8" && scheme.method != "int4") throw Uncountable(unknown_key("dtype", Json(policy.mode)));
  const Value table = stored_codes(call, scheme, {count, width}, width);
  const Value codes = call.lowering.apply_all(lookup, {ids}, {table}, {}, table.type())[0];
  const Dims scales{count, scheme.blocks(width)};
  const Value scale = gather(call.weight("embeddings_scale", scales, false), ids, 0);
  Value zero;
  if (scheme.block > 0) {
    zero = gather(call.weight("embeddings_zero", scales, false, ElementType::int8), ids, 0);
    call.keep({call.weight("g_idx", {width}, false, ElementType::float32)});
  }
  const Value y = dequantize(codes, scale, zero, -1, scheme.block > 0 ? scheme.block : width, call.compute_type());
  if (!is_adapted(call)) return {y};
  const Adapter adapter(call, {count, width});
  return {y + unary(Unary::scale, matmul(gather(adapter.down, ids, 0), adapter.up), adapter.scale)};
}

}  // namespace flopwise::detail::keras
