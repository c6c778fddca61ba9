// One call of an ATen op, as its mapping sees it.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwise/import/torch/tensors.hpp"
#include "flopwise/model/given_work.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise::detail::aten {

/// An argument, by its position or by its name in the schema. Names with "|" between them are alternatives.
struct Key {
  Key(int at) : position(at) {}
  Key(const char* wanted) : names(wanted) {}

  int position = -1;
  std::string_view names{};

  [[nodiscard]] bool matches(std::string_view name) const {
    for (std::string_view rest = names; !rest.empty();)
      if (take_word(rest, "|") == name) return true;
    return false;
  }
};

class Call {
 public:
  using Kind = Argument::Kind;

  Call(const TracedCall& traced, TensorTable& tensors, Lowering& lowering)
      : traced_(traced), tensors_(tensors), lowering_(lowering), results_(traced.results.size()) {}

  [[nodiscard]] Lowering& lowering() const { return lowering_; }
  /// Whether the op's name has that part.
  [[nodiscard]] bool named(std::string_view part) const { return traced_.op.find(part) != std::string::npos; }

  /// Of the kind `none` if it was left out.
  [[nodiscard]] const Argument& argument(Key key) const {
    static const Argument absent;
    const std::vector<Argument>& all = traced_.arguments;
    if (key.position >= 0) return key.position < std::ssize(all) ? all[static_cast<std::size_t>(key.position)] : absent;
    const auto found = std::ranges::find_if(all, [&](const Argument& given) { return key.matches(given.name); });
    return found == all.end() ? absent : *found;
  }
  [[nodiscard]] bool has(Key key) const { return argument(key).kind != Kind::none; }
  [[nodiscard]] bool is_tensor(Key key) const { return argument(key).kind == Kind::tensor; }

  /// A tensor that must be there.
  [[nodiscard]] Value tensor(Key key = 0) const { return tensors_.value(index_of(key)); }
  /// No value if it is None.
  [[nodiscard]] Value optional(Key key) const { return is_tensor(key) ? tensor(key) : Value{}; }
  /// What the trace says of it. This reads no value, and so makes no node.
  [[nodiscard]] const TracedTensor& traced(Key key) const { return tensors_[index_of(key)]; }
  [[nodiscard]] TensorSpec<> spec(Key key) const { return graph_spec(traced(key)); }
  /// A list, in which a None has no value.
  [[nodiscard]] Values tensors(Key key) const {
    Values list;
    for (const Argument& item : argument(key).items)
      list.push_back(item.kind == Kind::tensor ? tensors_.value(item.tensor) : Value{});
    return list;
  }
  /// Every tensor that it reads.
  [[nodiscard]] Values operands() const {
    Values list;
    for (const Argument& given : traced_.arguments)
      if (given.name != "out" || named("backward"))
        for_each_tensor(given, [&](TensorIndex index) { list.push_back(tensors_.value(index)); });
    return list;
  }

  /// A factor of a product, and whether it is to be read transposed.
  [[nodiscard]] std::pair<Value, bool> matrix(Key key) const {
    const auto source = tensors_.transposes(index_of(key));
    return {source ? tensors_.value(*source) : tensor(key), source.has_value()};
  }
  /// Gives the transpose of the first argument, which is a matrix, as a view. False if the result is a copy.
  bool put_off_transpose() {
    const TensorIndex from = index_of(0), to = *traced_.results.at(0);
    put_off_ = from != to && tensors_[from].memory == tensors_[to].memory && !tensors_.transposes(from);
    if (put_off_) tensors_.put_off_transpose(to, from);
    return put_off_;
  }

  /// A tensor or a number, as a tensor of that type. A single element needs no conversion.
  [[nodiscard]] Value operand(Key key, ElementType wanted) const {
    if (!is_tensor(key)) return number(real(key), wanted);
    const Value x = tensor(key);
    return x.rank() == 0 && rank() > 0 && is_float(x.type()) == is_float(wanted) ? x : cast(x, wanted);
  }
  /// The same in the type of the result.
  [[nodiscard]] Value operand(Key key = 0) const { return operand(key, type()); }
  [[nodiscard]] Value number(double value, ElementType wanted) const {
    const bool whole = !is_float(wanted);
    return opaque(lowering_.constant(
        whole ? Constant::scalar(truncated(value)) : Constant::real(value, Constant::Kind::float64), wanted));
  }

  [[nodiscard]] Length length(Key key, Length otherwise = 0) const {
    const Argument& given = argument(key);
    return given.kind == Kind::integer ? given.integer : given.kind == Kind::real ? truncated(given.real) : otherwise;
  }
  [[nodiscard]] Dim integer(Key key, Dim otherwise = 0) const { return length(key, otherwise).fixed(); }
  [[nodiscard]] bool flag(Key key, bool otherwise = false) const { return integer(key, otherwise ? 1 : 0) != 0; }
  /// A number that changes values only, so that a formula does not depend on it.
  [[nodiscard]] double real(Key key, double otherwise = 0) const {
    const Argument& given = argument(key);
    if (given.kind == Kind::integer) return static_cast<double>(given.integer.sample());
    return given.kind == Kind::real ? given.real : otherwise;
  }
  /// Whether a factor or a term such as `alpha` is left out, or is that number at all sizes.
  [[nodiscard]] bool is_usual(Key key, double usual) const {
    return !is_tensor(key) && !argument(key).integer.varies() && real(key, usual) == usual;
  }
  [[nodiscard]] std::string_view text(Key key, std::string_view otherwise = {}) const {
    return argument(key).kind == Kind::text ? argument(key).text : otherwise;
  }
  /// A list of integers. A single one is a list of one.
  [[nodiscard]] Lengths lengths(Key key) const {
    const Argument& given = argument(key);
    Lengths list;
    if (given.kind == Kind::integer) list.push_back(given.integer);
    for (const Argument& item : given.items) list.push_back(item.integer);
    return list;
  }
  [[nodiscard]] Dims integers(Key key) const { return lengths(key).fixed(); }
  /// One for each of so many axes. A single number serves them all.
  [[nodiscard]] Dims per_axis(Key key, std::size_t axes, const Dims& otherwise) const {
    Dims list = integers(key);
    if (list.empty()) list = otherwise;
    if (list.size() == 1) list.assign(axes, Dim{list[0]});
    if (list.size() != axes) fail_import("an argument does not have one number for each spatial axis");
    return list;
  }

  [[nodiscard]] std::size_t result_count() const { return results_.size(); }
  /// Whether there is a tensor at that place of the results.
  [[nodiscard]] bool gives(std::size_t place) const { return place < results_.size() && traced_.results[place]; }
  /// Whether that result is read later.
  [[nodiscard]] bool needs(std::size_t place) const {
    return gives(place) && tensors_.is_read(*traced_.results[place]);
  }
  [[nodiscard]] const TracedTensor& traced_result(std::size_t place = 0) const {
    if (!gives(place)) fail_import("it lacks a result");
    return tensors_[*traced_.results[place]];
  }
  [[nodiscard]] Lengths shape(std::size_t place = 0) const { return graph_shape(traced_result(place)); }
  [[nodiscard]] std::size_t rank() const { return traced_result().shape.size(); }
  [[nodiscard]] ElementType type(std::size_t place = 0) const { return traced_result(place).type; }

  /// It is then reshaped and cast to what the trace says. A result that is not given is a by-product of the others.
  void result(Value value, std::size_t place = 0) {
    if (gives(place)) results_[place] = std::move(value);
  }
  /// The same for the result that is that tensor.
  void result_for(TensorIndex index, Value value) {
    if (places_.empty())
      for (std::size_t place = 0; place < results_.size(); ++place)
        if (gives(place)) places_.emplace(*traced_.results[place], place);
    if (const auto found = places_.find(index); found != places_.end()) results_[found->second] = std::move(value);
  }
  /// Gives all results by one op on all operands.
  void results_of(GivenWork op) {
    for (std::size_t place = 0; place < results_.size(); ++place)
      if (gives(place)) op.results.push_back(spec_of(shape(place).fixed(), type(place)));
    const Values made = lowering_.apply_all(op, operands());
    for (std::size_t place = 0, next = 0; place < results_.size(); ++place)
      if (gives(place)) results_[place] = made[next++];
  }

  Value apply(const AnyOp& op, const Values& inputs) const { return lowering_.apply(op, inputs); }
  /// For an op that has the sizes of the first result among its settings.
  Value apply_sized(const AnyOp& op, const Values& inputs, const Lengths& sizes) const {
    return lowering_.apply_sized(
        op, inputs, [&] { return sizes; }, {}, type())[0];
  }

  Values& results() { return results_; }
  [[nodiscard]] bool is_put_off() const { return put_off_; }

 private:
  [[nodiscard]] TensorIndex index_of(Key key) const {
    if (!is_tensor(key)) fail_import("an argument that should be a tensor is none");
    return argument(key).tensor;
  }

  const TracedCall& traced_;
  TensorTable& tensors_;
  Lowering& lowering_;
  Values results_;
  std::unordered_map<TensorIndex, std::size_t> places_;
  bool put_off_ = false;
};

/// How PyTorch runs an op.
enum class Form : std::uint8_t {
  one_kernel,       ///< What our nodes pass to each other reaches no memory.
  several_kernels,  ///< Each of our nodes is a kernel.
  copy,             ///< One kernel without arithmetic.
  view,             ///< Its results share the memory of its input where they can, and are copies where they cannot.
  allocation,       ///< It writes nothing.
};

/// The mapping of some ops, whose names have spaces between them. Each also serves the op's in-place form.
struct Rule {
  std::string_view names;
  void (*lower)(Call&);
  Form form = Form::one_kernel;
};

}  // namespace flopwise::detail::aten
