// onnxruntime's ops on weights that are quantized in blocks, each block with a scale of its own.
#pragma once

#include <cstddef>
#include <iterator>
#include <vector>

#include "flopwise/import/lower/quantize_steps.hpp"
#include "flopwise/import/lower/weight_steps.hpp"
#include "flopwise/import/onnx/node.hpp"

namespace flopwise::detail::onnx {

/// The values in a tensor of `bits`-bit codes. Two 4-bit ones share a byte, unless the type itself has 4 bits.
inline Value block_codes(const Value& stored, Dim bits) {
  if (stored.type() != ElementType::uint8 || bits == 8) return stored;
  if (bits != 4) OnnxNode::give_up("only stored weights of 4 or 8 bits are supported");
  return unpack_nibbles(stored);
}

/// The first `size` positions along an axis of a stored tensor. The others only fill up a block or a byte.
inline Value without_padding(const Value& padded, Dim axis, Dim size) {
  if (padded.dim(axis) <= size) return padded;
  count_only(padded, product(padded.elements() / padded.dim(axis), size));
  return narrow(padded, axis, 0, size);
}

/// Without zero points, unsigned codes are centred on the middle of their range.
inline Value middle_codes(const Value& codes, const Value& scales) {
  return expand(whole(codes, Dim{1} << (bit_size(codes.type()) - 1)), scales.dims());
}

/// The weights are N rows of K values, each padded to whole blocks.
inline void lower_matmul_nbits(OnnxNode& node) {
  const Dim k = node.integer("K"), n = node.integer("N"), block = node.integer("block_size");
  if (node.has_input(4)) OnnxNode::give_up("g_idx is not supported");
  if (n < 1 || k < 1 || block < 1) fail_import("K, N and block_size must be positive");
  const Dim blocks = ceil_div(k, block), bits = node.integer("bits", 4);
  const Value padded = reshape(block_codes(node.input(1), bits), {n, product(blocks, block)});
  const Value codes = without_padding(padded, 1, k);
  const Value scales = reshape(node.input(2), {n, blocks});
  Value zero_points = node.has_input(3) ? block_codes(node.input(3), bits) : middle_codes(codes, scales);
  zero_points = without_padding(viewed(zero_points, {n, zero_points.elements() / n}), 1, blocks);
  const Value y = matmul(node.input(0), dequantize(codes, scales, zero_points, 1, block, scales.type()), false, true);
  node.output(node.has_input(5) ? y + node.input(5) : y);
}

/// Only the rows that are looked up are dequantized.
inline void lower_gather_block_quantized(OnnxNode& node) {
  const Dim bits = node.integer("bits", 4), block = node.integer("block_size", 128);
  const Value table = block_codes(node.input(0), bits), &indices = node.input(1);
  const int along = axis_of(table, node.integer("gather_axis", 0));
  const int blocked = axis_of(table, node.integer("quantize_axis", 1));
  if (block < 1) fail_import("block_size must be positive");
  const Dim blocks = ceil_div(table.dim(blocked), block);
  Dims each_block = table.dims();
  each_block[static_cast<std::size_t>(blocked)] = blocks;
  const Value scales = viewed(node.input(2), each_block);
  Value zero_points = node.optional_input(3);
  if (zero_points) zero_points = without_padding(block_codes(zero_points, bits), -1, each_block.back());

  // Where the blocks lie along the gathered axis, each index has the scale of its block.
  const Value places = along == blocked ? binary(Binary::floor_divide, indices, whole(indices, block)) : indices;
  const Value rows = gather(table, indices, along);
  const Value row_scales = gather(scales, places, along);
  if (zero_points)
    zero_points = gather(zero_points, places, along);
  else if (node.input(0).type() == ElementType::uint8)
    zero_points = middle_codes(rows, row_scales);
  const Dim axis = blocked < along ? blocked : blocked + static_cast<Dim>(indices.rank()) - 1;
  node.output(along == blocked ? dequantize(rows, row_scales, zero_points, 0, 1, scales.type())
                               : dequantize(rows, row_scales, zero_points, axis, block, scales.type()));
}

/// The numbers that the 16 codes of bitsandbytes stand for: its FP4, or its NF4, the quantiles of a normal variable.
inline std::vector<double> bnb4_levels(bool normal) {
  if (normal)
    return {-1.0,      -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.0910500, 0.0,
            0.0795803, 0.1609302,  0.2461123,  0.3379152,  0.4407098,  0.5626170,  0.7229568,  1.0};
  std::vector<double> levels;
  for (const double sign : {1.0, -1.0})
    for (const double size : {0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0}) levels.push_back(sign * size / 12);
  return levels;
}

/// The blocks run through the N x K weights as one list, and each has its largest magnitude as its scale.
inline void lower_matmul_bnb4(OnnxNode& node) {
  const Value& x = node.input(0);
  const Dim k = node.integer("K"), n = node.integer("N"), block = node.integer("block_size");
  if (n < 1 || k < 1 || block < 1) fail_import("K, N and block_size must be positive");
  const Value codes = without_padding(flat(unpack_nibbles(node.input(1), NibbleOrder::high_first)), 0, product(n, k));
  const std::vector<double> levels = bnb4_levels(node.integer("quant_type") == 1);
  const Value table = x.lowering().constant({Constant::Kind::float64, {std::ssize(levels)}, {}, levels}, x.type());
  const Value decoded = gather(table, codes, 0);
  const Value weights = dequantize(decoded, flat(node.input(2)), {}, 0, block, x.type());
  node.output(matmul(x, reshape(weights, {n, k}), false, node.flag("transB", true)));
}

inline constexpr Rule block_rules[] = {
    {"com.microsoft.MatMulNBits", lower_matmul_nbits},
    {"com.microsoft.GatherBlockQuantized", lower_gather_block_quantized},
    {"com.microsoft.MatMulBnb4", lower_matmul_bnb4},
};

}  // namespace flopwise::detail::onnx
