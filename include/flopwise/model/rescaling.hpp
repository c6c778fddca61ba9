// An op on quantized tensors, which does the conversions around it by itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/model/any_op.hpp"

namespace flopwise::detail {

// What a further operand of a rescaled op is.
enum class Term : std::uint8_t { scale, zero_point, addend };

// What an op took over from the nodes around it. `node.as<Rescaling>()` gives it, and `node.as<Conv<2>>()` and its kin
// still give the op. The node's weights are those of the op, and then the terms.
struct Rescaling {
  // One of those nodes. It takes the tensor that it converts, and then its terms.
  struct Step {
    AnyOp op{};
    std::size_t operand = 0;  // Before the op, a position among its inputs and then its weights; after it, an output.
    Shape<> shape{};          // In which the step sees the operand, if it comes before the op.
    std::vector<std::size_t> terms{};
    bool counted = false;  // A bias is arithmetic of the model. Converting is not.
  };
  struct TermSlot {
    Term kind = Term::scale;
    Shape<> shape{};
  };

  AnyOp op{};
  std::vector<Step> before{};
  std::vector<Step> after{};
  std::vector<TermSlot> terms{};
  std::vector<ElementType> output_types{};
};

constexpr const char* slot_name(Term kind) {
  return kind == Term::scale ? "scale" : kind == Term::zero_point ? "zero_point" : "addend";
}

// The rules of the op inside, with the terms as further weights.
class RescaledRules final : public OpRules {
 public:
  explicit RescaledRules(Rescaling parts) : parts_(std::move(parts)) {}

  [[nodiscard]] const void* find(const void* tag) const override {
    return tag == &type_tag<Rescaling> ? &parts_ : inner().find(tag);
  }
  [[nodiscard]] std::string_view name() const override { return inner().name(); }
  [[nodiscard]] bool aliases() const override { return false; }
  [[nodiscard]] bool in_place() const override { return inner().in_place(); }
  [[nodiscard]] bool macs_without_weights() const override { return inner().macs_without_weights(); }

  std::vector<TensorSpec<>> infer(Checker<Dim>& check, Specs<Dim> in, const Precision& types) const override {
    std::vector<TensorSpec<>> out = inner().infer(check, in, types);
    for (std::size_t i = 0; i < out.size() && i < parts_.output_types.size(); ++i)
      out[i] = {out[i].shape, parts_.output_types[i]};
    return out;
  }

  void weights(WeightList& own, Specs<Dim> in) const override {
    inner().weights(own, in);
    for (const Rescaling::TermSlot& term : parts_.terms) {
      if (term.kind == Term::addend)
        own.bias(slot_name(term.kind), term.shape);
      else
        own.buffer(slot_name(term.kind), term.shape);
    }
  }

  // A bias that was taken over is one add for each result.
  [[nodiscard]] BasicCost<Wide> measure(Specs<Dim> in, Specs<Dim> out, const WeightTotals<Wide>& own) const override {
    BasicCost<Wide> cost = inner().measure(in, out, own);
    for (const Rescaling::Step& step : parts_.after)
      if (step.counted) cost.adds += Wide(out[step.operand].elements());
    return cost;
  }

  void statistics(Statistics& named, Specs<Dim> in, Specs<Dim> out) const override {
    inner().statistics(named, in, out);
  }

 private:
  [[nodiscard]] const OpRules& inner() const { return parts_.op.rules(); }

  Rescaling parts_;
};

inline AnyOp rescaled_op(const Rescaling& parts) { return AnyOp(SharedRef<OpRules>::make<RescaledRules>(parts)); }

}  // namespace flopwise::detail
