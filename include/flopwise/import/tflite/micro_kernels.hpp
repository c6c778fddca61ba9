// What the reference kernels of TensorFlow Lite Micro run, and the scratch buffers that they ask for.
#pragma once

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "flopwise/import/lower/sizes.hpp"
#include "flopwise/import/tflite/file.hpp"

namespace flopwise::detail::tflite {

inline bool micro_has_kernel(std::string_view op) {
  constexpr std::string_view custom = "CUSTOM:";
  if (op.starts_with(custom))
    return has_word(
        "BasicClassifier CIRCULAR_BUFFER SignalDelay SignalEnergy SignalFftAutoScale SignalFilterBank "
        "SignalFilterBankLog SignalFilterBankSpectralSubtraction SignalFilterBankSquareRoot SignalFramer SignalIrfft "
        "SignalOverlapAdd SignalPCAN SignalRfft SignalStacker SignalWindow TFLM_DECODE TFLite_Detection_PostProcess",
        op.substr(custom.size()));
  return has_word(
      "ABS ADD ADD_N ARG_MAX ARG_MIN ASSIGN_VARIABLE AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND BROADCAST_ARGS "
      "BROADCAST_TO CALL_ONCE CAST CEIL CONCATENATION CONV_2D COS CUMSUM DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
      "DIV DYNAMIC_UPDATE_SLICE ELU EMBEDDING_LOOKUP EQUAL EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD "
      "FULLY_CONNECTED GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH IF L2_NORMALIZATION L2_POOL_2D LEAKY_RELU "
      "LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM "
      "MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2 PRELU QUANTIZE READ_VARIABLE REDUCE_ALL REDUCE_MAX REDUCE_MIN RELU "
      "RELU6 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT SELECT_V2 SHAPE SIN SLICE SOFTMAX "
      "SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM "
      "SVDF TANH TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK VAR_HANDLE WHILE ZEROS_LIKE",
      op);
}

/// These kernels work out their result's shape before the arena is planned. All others trust the stored one.
inline bool micro_resizes_result(std::string_view op) {
  return has_word("DEPTH_TO_SPACE GATHER GATHER_ND L2_POOL_2D SPACE_TO_DEPTH", op);
}

/// A tensor as Micro sees it.
struct MicroTensor {
  Dims shape;
  TensorType type = TensorType::float32;

  [[nodiscard]] Dim elements() const {
    if (rank() > 64) fail_import("it has more than 64 axes");
    return element_count(shape);
  }
  [[nodiscard]] Dim rank() const { return std::ssize(shape); }
  [[nodiscard]] Dim dim(Dim axis) const { return shape[normal_axis(axis, shape.size())]; }

  /// An element narrower than a byte takes a whole one.
  [[nodiscard]] Dim bytes() const {
    if (const auto plain = element_type(type)) return product(elements(), std::max(1, bit_size(*plain) / 8));
    if (type == TensorType::int2) return elements();
    if (type == TensorType::resource) return product(elements(), 4);
    if (type == TensorType::complex64) return product(elements(), 8);
    if (type == TensorType::complex128) return product(elements(), 16);
    fail_import("its type has no fixed size");
  }
};

/// An integer among a custom op's options. The library's own conversion would need its compiled part, to parse text.
inline Dim custom_integer(const Operator& op, std::string_view key) {
  struct Options : flexbuffers::Map {
    [[nodiscard]] Dim integer(std::size_t at) const {
      return flexbuffers::ReadInt64(data_ + at * byte_width_, byte_width_);
    }
  };
  // The copy is aligned. Real options are a few hundred bytes, and longer ones fail to verify when they are cut.
  const std::string_view kept = op.custom_options.substr(0, 4096);
  const std::vector<std::uint8_t> bytes(kept.begin(), kept.end());
  std::vector<std::uint8_t> visited;
  if (flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited) && flexbuffers::GetRoot(bytes).IsMap()) {
    const Options options{flexbuffers::GetRoot(bytes).AsMap()};
    for (std::size_t at = 0; at < std::min(options.size(), options.Keys().size()); ++at) {
      const flexbuffers::Type type = options.Values()[at].GetType();
      if (options.Keys()[at].AsKey() == key && (type == flexbuffers::FBT_INT || type == flexbuffers::FBT_UINT))
        return options.integer(at);
    }
  }
  fail_import("its options lack " + std::string(key));
}

/// An op with the tensors of its subgraph. Reading an operand that it lacks throws `Error`.
struct MicroCall {
  const Operator& op;
  const std::vector<MicroTensor>& tensors;

  [[nodiscard]] bool has_input(std::size_t at) const { return at < op.inputs.size() && op.inputs[at] != absent; }
  [[nodiscard]] const MicroTensor& input(std::size_t at) const { return operand(op.inputs, at); }
  [[nodiscard]] const MicroTensor& output() const { return operand(op.outputs, 0); }

  /// Micro has no kernels for dynamic-range or float16 weights.
  [[nodiscard]] bool widens_weights() const {
    if (op.name == "DEQUANTIZE") return has_input(0) && input(0).type == TensorType::float16;
    return has_word("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED SVDF UNIDIRECTIONAL_SEQUENCE_LSTM", op.name) &&
           has_input(0) && has_input(1) && input(0).type == TensorType::float32 && input(1).type != TensorType::float32;
  }

 private:
  [[nodiscard]] const MicroTensor& operand(const Dims& list, std::size_t at) const {
    if (at >= list.size() || list[at] == absent) fail_import("an operand is missing");
    return tensors[static_cast<std::size_t>(list[at])];
  }
};

inline Dims detection_scratch(const MicroCall& call) {
  const Dim boxes = call.input(0).dim(1);
  const Dim detections = custom_integer(call.op, "max_detections");
  const auto words = [&](Dim each_box) { return element_count(Dims{4, boxes, each_box}); };
  const Dim scores = element_count(Dims{4, call.input(1).dim(1), call.input(1).dim(2)});
  const Dim sorting = words(std::max(custom_integer(call.op, "num_classes"), detections));
  return {boxes,
          words(4),
          scores,
          words(1),
          words(1),
          words(detections),
          words(detections),
          words(1),
          words(detections),
          sorting,
          words(std::min(boxes, detections))};
}

/// The bytes of each scratch buffer, in the order in which the kernel asks for them.
inline Dims micro_scratch(const MicroCall& call) {
  using enum TensorType;
  const std::string_view op = call.op.name;
  const auto words = [](Dim count) { return product(4, count); };
  if (has_word("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", op))
    return call.input(1).type == int4 ? Dims{call.input(1).elements()} : Dims{};
  if (has_word("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_ALL", op)) {
    const bool sums = (op == "MEAN" || op == "SUM") && (call.input(0).type == int8 || call.input(0).type == int16);
    return joined({sums ? Dims{words(call.output().elements())} : Dims{},
                   {words(call.input(0).rank()), words(call.input(1).elements())}});
  }
  if (op == "TRANSPOSE_CONV" && call.input(2).type == int8) return {words(call.output().elements())};
  if (op == "TRANSPOSE_CONV" && call.input(2).type == int16) {
    const bool widens_bias = call.has_input(3) && call.input(3).type == int16;
    return joined(
        {widens_bias ? Dims{product(8, call.input(3).elements())} : Dims{}, {product(8, call.output().elements())}});
  }
  if (op == "SVDF")
    return joined({{words(product(call.input(0).dim(0), call.input(1).dim(0)))},
                   call.input(0).type == int8 ? Dims{words(call.output().elements())} : Dims{}});
  if (op == "UNIDIRECTIONAL_SEQUENCE_LSTM") return Dims(4, call.input(19).bytes());
  if (op == "MIRROR_PAD") return Dims(2, words(call.input(0).rank()));
  // A pointer for each input, as on a 64-bit host. A 32-bit board needs no more.
  if (op == "ADD_N") return {8 * std::ssize(call.op.inputs)};
  // The result has a real and an imaginary part for each of half the frequencies and one more.
  if (op == "CUSTOM:SignalRfft") return {MicroTensor{{call.output().dim(-1) - 2}, call.input(0).type}.bytes()};
  if (op == "CUSTOM:TFLite_Detection_PostProcess") return detection_scratch(call);
  return {};
}

}  // namespace flopwise::detail::tflite
