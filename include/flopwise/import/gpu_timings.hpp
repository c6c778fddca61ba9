// Reads one op of PyTorch that was timed on a GPU, from a JSON object.
// docs/reference/formats/timings.md lists the keys. Images are channels-last in 16 bits, and otherwise channels-first.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <variant>

#include "flopwise/core/error.hpp"
#include "flopwise/latency/gpu/fit.hpp"
#include "flopwise/text/escape.hpp"

namespace flopwise::detail::gpu {

class TimedOp {
 public:
  /// Throws an `Error` that names a missing or unusable value.
  static TimedKernel read(const nlohmann::json& row) {
    const TimedOp op(row);
    const double cold = op.number("cold_seconds", 1e-9, 1e4), warm = op.number("warm_seconds", 1e-9, 1e4);
    // In a network a kernel finds its input in L2, but not its weights or its cache: one that has such is taken to be
    // halfway between the two times.
    TimedKernel timed{{}, Library::pytorch, (cold + warm) / 2};
    if (op.name_ == "linear" || op.name_ == "bmm")
      timed.kernel = op.product();
    else if (op.name_ == "conv2d")
      timed.kernel = op.convolution();
    else if (op.name_ == "attention" || op.name_ == "attention_flash")
      timed.kernel = op.attention();
    else
      timed.kernel = op.stream();
    if (std::holds_alternative<Stream>(timed.kernel) && !op.name_.ends_with("_norm")) timed.seconds = warm;
    return timed;
  }

 private:
  explicit TimedOp(const nlohmann::json& row) : row_(row), name_(text("op")) {
    const std::string type = text("type");
    if (type == "float32" || type == "tf32")
      math_ = type == "tf32" ? Math::tf32 : Math::float32, bytes_ = 4;
    else if (type == "float8" || type == "int8")
      math_ = Math::byte, bytes_ = 1;
    else if (type != "bfloat16" && type != "float16")
      throw Error("the type '" + printable(type) + "' is not float32, tf32, bfloat16, float16, float8 or int8");
  }

  [[nodiscard]] std::string text(const std::string& key) const {
    if (!row_.contains(key) || !row_[key].is_string()) throw Error("'" + key + "' is missing, or is not text");
    return row_[key].get<std::string>();
  }

  [[nodiscard]] double number(const std::string& key, double least, double most) const {
    if (!row_.contains(key) || !row_[key].is_number()) throw Error("'" + key + "' is missing, or is not a number");
    const double value = row_[key].get<double>();
    if (!(value >= least && value <= most)) throw Error("'" + key + "' is out of range (" + row_[key].dump() + ")");
    return value;
  }

  [[nodiscard]] double size(const std::string& key) const {
    const double value = number(key, 1, 1e10);
    if (value != std::floor(value)) throw Error("'" + key + "' is not a whole number");
    return value;
  }

  [[nodiscard]] bool flag(const std::string& key) const {
    if (row_.contains(key) && !row_[key].is_boolean()) throw Error("'" + key + "' is not true or false");
    return row_.value(key, false);
  }

  [[nodiscard]] Product product() const {
    const bool linear = name_ == "linear";
    return {linear ? 1 : size("batch"), size("m"), size("n"),   size("k"), math_, bytes_, bytes_,
            std::max(bytes_, 2.0),      linear,    flag("bias")};
  }

  // Square, and padded by half its window.
  [[nodiscard]] Convolution convolution() const {
    const double side = size("side"), window = size("kernel"), stride = size("stride"), groups = size("groups");
    const double output = std::floor((side + 2 * std::floor(window / 2) - window) / stride) + 1;
    if (std::fmod(size("channels"), groups) != 0 || std::fmod(size("filters"), groups) != 0)
      throw Error("'groups' does not divide the channels and the filters");
    return {size("batch"), size("channels"), size("filters"), groups, window * window,
            side * side,   output * output,  stride,          math_,  bytes_};
  }

  [[nodiscard]] Attention attention() const {
    if (std::fmod(size("heads"), size("kv_heads")) != 0) throw Error("'kv_heads' does not divide the heads");
    return {size("batch"),
            size("heads"),
            size("kv_heads"),
            size("queries"),
            size("keys"),
            size("head_size"),
            flag("causal"),
            0,
            math_,
            bytes_,
            name_ == "attention_flash"};
  }

  [[nodiscard]] Stream stream() const {
    struct RowOp {
      std::string_view name;
      StreamKind kind;
      double passes;
    };
    constexpr std::array<RowOp, 10> row_ops{{{"add", StreamKind::elementwise, 3},
                                             {"relu", StreamKind::elementwise, 2},
                                             {"gelu", StreamKind::activation, 2},
                                             {"silu", StreamKind::activation, 2},
                                             {"mul_row", StreamKind::broadcast, 2},
                                             {"softmax", StreamKind::softmax, 2},
                                             {"layer_norm", StreamKind::layer_norm, 2},
                                             {"rms_norm", StreamKind::rms_norm, 2},
                                             {"mean", StreamKind::reduction, 1},
                                             {"transpose", StreamKind::transpose, 2}}};
    const auto moving = [&](StreamKind kind, double rows, double columns, double elements) {
      return Stream{kind, rows, columns, bytes_, elements * bytes_};
    };
    const auto matrix = [&] { return size("rows") * size("columns"); };
    for (const RowOp& op : row_ops)
      if (op.name == name_) return moving(op.kind, size("rows"), size("columns"), op.passes * matrix());
    if (name_ == "concat") return moving(StreamKind::concat, size("rows"), 2 * size("columns"), 4 * matrix());
    // Between 16 and 32 bits, either way.
    if (name_ == "cast") return moving(StreamKind::cast, size("rows"), size("columns"), 6 / bytes_ * matrix());

    const auto image = [&](StreamKind kind, double output_side) {
      const double positions = size("batch") * output_side * output_side, channels = size("channels");
      Stream stream =
          moving(kind, positions, channels, (size("batch") * size("side") * size("side") + positions) * channels);
      stream.images = size("batch");
      return stream;
    };
    if (name_ == "add_bias") return image(StreamKind::broadcast, size("side"));
    if (name_ == "batch_norm") return image(StreamKind::batch_norm, size("side"));
    if (name_ == "max_pool_3x3_s2") return image(StreamKind::max_pool, std::ceil(size("side") / 2));
    if (name_ == "avg_pool_2x2_s2") return image(StreamKind::average_pool, std::max(1.0, std::floor(size("side") / 2)));
    if (name_ != "global_avg_pool")
      throw Error("'" + printable(name_) + "' is not an op that the model of a GPU knows");
    const double planes = size("batch") * size("channels"), positions = size("side") * size("side");
    return moving(StreamKind::global_pool, planes, positions, planes * (positions + 1));
  }

  const nlohmann::json& row_;
  std::string name_;
  Math math_ = Math::half;
  double bytes_ = 2;
};

}  // namespace flopwise::detail::gpu
