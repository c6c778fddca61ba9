// Ops on the patches under a sliding window: DeformConv and Col2Im.
#pragma once

#include "flopwise/import/onnx/window_rules.hpp"

namespace flopwise::detail::onnx {

inline void lower_deform_conv(OnnxNode& node) {
  const Value &x = node.input(0), &filter = node.input(1);
  const Sliding window = stated_window(node, spatial_dims(filter), spatial_lengths(x).size());
  Values sources{x, node.input(2)};
  if (node.has_input(4)) sources.push_back(node.input(4));
  node.output(deformed_convolution(sources, filter, node.has_input(3) ? node.input(3) : Value{}, window,
                                   node.integer("group", 1), node.integer("offset_group", 1)));
}

inline void lower_col2im(OnnxNode& node) {
  const Lengths image = input_lengths(node, 1);
  if (image.empty()) fail_import("the image has no axes");
  node.output(fold_into(image, node.input(0), stated_window(node, node.input_integers(2), image.size())));
}

inline constexpr Rule patch_rules[] = {{"DeformConv", lower_deform_conv}, {"Col2Im", lower_col2im}};

}  // namespace flopwise::detail::onnx
