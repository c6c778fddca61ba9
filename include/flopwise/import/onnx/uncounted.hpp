// Lists a node as uncounted, and finds shapes for its results so that what follows it is counted all the same.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/onnx/outlines.hpp"
#include "flopwise/import/onnx/stated_shapes.hpp"

namespace flopwise::detail::onnx {

class UncountedNode {
 public:
  /// `assumption` is the last assumed size that the node follows from.
  UncountedNode(Session& session, StatedShapes& stated, const OnnxNode& node, Assumption assumption)
      : session_(session), stated_(stated), node_(node), context_(node.context()), assumption_(assumption) {}

  /// Such an attribute may change the shapes too, so only those that are stated are sure.
  void for_attribute(std::string_view name) { list("the attribute " + in_quotes(name) + " is not supported", {}); }

  /// For a rule that gave up. If it lacked only the shape of its result, `retry` runs it again with one.
  void for_obstacle(const Uncountable& obstacle, const std::function<void()>& retry) {
    std::vector<TensorSpec<>> known = obstacle.outputs;
    const std::optional<Outline> outline = known.empty() && node_.wants(0) ? outline_of(node_) : std::nullopt;
    if (!outline) return list(obstacle.what(), known);
    const std::string_view name = context_.node.outputs[0];
    const std::optional<Dims> given = stated_.given(name);
    std::optional<TensorSpec<>> spec = stated_.spec(name, outline->type);
    if (outline->is_whole() && stated_.supply(name) == nullptr) spec = spec_of(outline->shape, outline->type);
    const bool stands_in = !spec && session_.probing;
    if (!spec) add_missing(name, outline->shape, settling_flags());
    if (stands_in) {
      spec = spec_of(stand_in_shape(node_, outline->shape), outline->type);
      session_.assumed.push_back({name, -1});
    }
    if (!spec) return list(obstacle.what(), known);
    const bool is_new = context_.given_shape == nullptr && (given || stands_in);
    if (!is_new || !succeeds_with({spec->shape.begin(), spec->shape.end()}, retry)) list(obstacle.what(), {*spec});
  }

  /// A node that does not fit an assumed size may well fit the real one. False for any other: that is an error.
  bool for_misfit(const Error& misfit) {
    if (assumption_ == 0) return false;
    const std::string_view tensor = session_.assumed[assumption_ - 1].tensor;
    list("it does not fit the upper bound of " + in_quotes(tensor) +
             ", whose size --input can give: " + misfit.message(),
         {});
    return true;
  }

  /// For the outputs that the file names and the rule has not set.
  void for_missing_outputs() {
    for (std::size_t i = 0; i < node_.output_count(); ++i)
      if (node_.wants(i) && !context_.outputs[i])
        context_.outputs[i] =
            context_.lowering.uncounted("output " + std::to_string(i) + " of this op is not supported", {},
                                        {stated_.spec(context_.node.outputs[i])})[0];
  }

  /// A result of unknown shape takes a stated one. Without any it is missing, unless another tensor `explains` it.
  Value with_stated_shape(const Value& value, std::string_view name, bool explained) {
    if (const auto spec = stated_.spec(name))
      return context_.lowering.uncounted(why_unknown(value), {value}, {spec})[0];
    if (!explained && stated_.type_of(name)) add_missing(name, stated_.declared(name), {});
    return value;
  }

  /// A size that the user gives wins over the upper bound that a result follows from. If it is the bound that it
  /// replaces, the next walk takes it there, so that all the nodes in between have it too.
  Value with_given_size(const Value& value, std::string_view name) {
    constexpr int most_walks = 4;
    std::optional<Dims> given = stated_.given(name);
    if (!given || (given->size() != value.rank() && stated_.supply(name) == nullptr)) return value;
    const AssumedSize& bound = session_.assumed[assumption_ - 1];
    for (std::size_t i = 0; i < given->size() && given->size() == value.rank(); ++i) {
      const Dim inferred = value.dims()[i];
      Dim& size = (*given)[i];
      if (size < 0) size = inferred;
      if (size < inferred && inferred == bound.size && session_.findings.walks < most_walks) {
        session_.findings.sizes.emplace(bound.tensor, size);
        session_.findings.sizing.insert(name);
      }
    }
    if (*given == value.dims()) return value;
    return context_.lowering.uncounted("it was given the shape " + dims_text(*given) + " in place of " +
                                           dims_text(value.dims()) + ", which follows from an upper bound",
                                       {value}, {spec_of(*given, value.type())})[0];
  }

 private:
  void list(const std::string& reason, const std::vector<TensorSpec<>>& known) {
    std::vector<std::optional<TensorSpec<>>> specs;
    for (const std::string_view name : context_.node.outputs) {
      const bool is_known = specs.size() < known.size();
      specs.push_back(is_known ? known[specs.size()] : stated_.spec(name));
      if (is_known && stated_.supply(name) != nullptr) session_.used_supplies.insert(name);
    }
    context_.outputs = context_.lowering.uncounted(reason, context_.inputs, specs);
  }

  bool succeeds_with(const Dims& shape, const std::function<void()>& retry) {
    context_.given_shape = &shape;
    bool succeeded = true;
    try {
      retry();
    } catch (const Refusal&) {
      throw;
    } catch (const Error&) {
      succeeded = false;
    }
    context_.given_shape = nullptr;
    return succeeded;
  }

  /// The inputs of a Range or a ConstantOfShape decide its shape. Of the other ops, all but the first do.
  [[nodiscard]] std::string settling_flags() const {
    std::vector<TensorId> deciding;
    for (std::size_t i = has_word("Range ConstantOfShape", node_.op()) ? 0 : 1; i < node_.inputs().size(); ++i)
      if (node_.has_input(i) && !node_.input(i).has_values()) deciding.push_back(Lowering::entered(node_.input(i)));
    return value_flags(context_.lowering.graph(), std::move(deciding));
  }

  void add_missing(std::string_view name, std::optional<Dims> shape, std::string values) {
    if (stated_.in_function || context_.lowering.trial() != nullptr) return;
    // After a stand-in or a bound, the sizes that seem known may not be.
    if (shape && assumption_ != 0) std::ranges::fill(*shape, -1);
    session_.missing.add(name, {std::string(name), shape.has_value(), shape.value_or(Dims{}), std::move(values)});
  }

  Session& session_;
  StatedShapes& stated_;
  const OnnxNode& node_;
  OnnxNode::Context& context_;
  Assumption assumption_;
};

}  // namespace flopwise::detail::onnx
