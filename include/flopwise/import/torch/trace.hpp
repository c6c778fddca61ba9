// The calls that a PyTorch program makes at the dispatcher. A live capture, a .pt2 file and a LibTorch module all
// become one of these, which the front end then reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flopwise/core/cost.hpp"
#include "flopwise/import/lower/lazy_constant.hpp"
#include "flopwise/import/lower/value.hpp"

namespace flopwise::detail::aten {

/// A position in `Trace::tensors`.
using TensorIndex = std::size_t;

/// Where a tensor comes from. All but `made` exist before the first call.
enum class Origin : std::uint8_t {
  made,
  input,
  parameter,  ///< An `nn.Parameter` that is trained.
  frozen,     ///< One that is not.
  buffer,
  constant,  ///< Any other tensor that the program finds, such as a plain attribute of a module.
};

/// A tensor object. A call that changes one in place may give the same index as its result, or a new one with the same
/// `memory`. A tensor whose shape is changed in place needs a new one.
struct TracedTensor {
  Origin origin = Origin::made;
  std::string name{};  ///< Of one that is not made.
  Lengths shape{};
  ElementType type = ElementType::float32;  ///< Of each part, if it is complex.
  bool complex = false;
  std::size_t memory = 0;  ///< Tensors with the same number share their storage. It is below the count of tensors.
  Folder load{};           ///< Gives the values of a weight or constant, which only an export or a run reads.
  /// Of a result that a profiler did not record: it has the shape that its mapping gives, and `shape` only its rank.
  bool open_shape = false;
};

/// What a call is given. Flags are integers. Element types, devices, layouts and memory formats may be `none`.
struct Argument {
  enum class Kind : std::uint8_t { none, integer, real, text, tensor, list };

  std::string name{};  ///< As in the op's schema; empty inside a list.
  Kind kind = Kind::none;
  Length integer{};
  double real = 0;
  std::string text{};
  TensorIndex tensor = 0;
  std::vector<Argument> items{};
};

/// One call of an op.
struct TracedCall {
  std::string op{};                   ///< Without its overload: "aten.add_", "torchvision.nms".
  std::string scope{};                ///< The modules around it, such as "layer1/0/conv1".
  std::vector<Argument> arguments{};  ///< Those that are left out have their defaults.
  /// The tensors that it returns, with lists flattened. A place where it returns None holds no index. A call that
  /// returns nothing has the tensors that it writes to instead.
  std::vector<std::optional<TensorIndex>> results{};
  std::optional<Work<Dim>> stated{};  ///< Its arithmetic, if a user gave that. It replaces any mapping.
};

/// The freeing of a storage, which came after so many calls.
struct Release {
  std::size_t memory = 0;
  std::size_t calls = 0;
};

/// A tensor that the program returns.
struct TracedOutput {
  std::string name{};
  TensorIndex tensor = 0;
};

struct Trace {
  std::string name = "model";
  std::vector<TracedTensor> tensors{};  ///< Weights that no call reads are counted too. A tied one is listed once.
  std::vector<TracedCall> calls{};
  std::vector<TracedOutput> outputs{};
  std::vector<std::string> notes{};  ///< What the capture assumed.
  /// If set, each storage lives until it is released here, or to the end, as it did in the real run. Otherwise it
  /// lives until its last use.
  std::optional<std::vector<Release>> releases{};
};

}  // namespace flopwise::detail::aten
