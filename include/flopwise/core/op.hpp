// The op concept, and the one place that calls an op's rules.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "flopwise/core/checker.hpp"
#include "flopwise/core/cost.hpp"
#include "flopwise/core/ledgers.hpp"
#include "flopwise/core/narrow.hpp"
#include "flopwise/core/small_vector.hpp"

namespace flopwise {

/// How many inputs an op takes.
struct Arity {
  std::size_t least = 1;
  std::size_t most = least;
};

/// For `Arity::most`: no limit.
inline constexpr std::size_t any_number = ~std::size_t{0};

/// An op descriptor: a small value with these members, the rules being const templates on the dimension type `D`
/// and the number type `N`.
///
///     name                         a string, or a function that returns one that outlives the op
///     shape(Checker<D>&, in)       gives a TensorSpec<D>, a std::array of them, or a SmallVector of output_count()
///     cost(Work<N>&, in, out)      the arithmetic; called only on inputs that the shape rule accepted
///
/// and, where they apply:
///
///     arity                        an Arity; one input if absent
///     weights(own, in)             own.param(name, shape), own.buffer(name, shape), own.state(name, shape);
///                                  own.bias(name, shape) is a parameter of the type `ElementTypes::biases`
///     traffic(Traffic<N>&, in, out)
///     statistics(Statistics&, in, out)
///     aliases                      true if the output is its first input's memory, seen in another shape
///     in_place                     true if the output may overwrite an input of its size
///     macs_without_weights         true if it has weights, but its MACs multiply other tensors
///     pure                         true lets `try_cost` run the rules after an error too, which is faster than asking
///
/// `in` and `out` are `Specs<D>`.
template <class T>
concept Op = requires(const T& op, Work<detail::Narrow>& work, Specs<Dim> specs) {
  &T::name;
  op.cost(work, specs, specs);
};

namespace detail {

template <class T>
constexpr std::string_view op_name(const T& op) {
  if constexpr (requires { op.name(); })
    return op.name();
  else
    return op.name;
}

template <class T>
inline constexpr Arity arity_of{};
template <class T>
requires requires { T::arity; }
inline constexpr Arity arity_of<T> = T::arity;

template <class T>
inline constexpr bool aliases = requires {
  requires T::aliases;
};
template <class T>
inline constexpr bool is_pure = requires {
  requires T::pure;
};
template <class T>
inline constexpr bool macs_without_weights = requires {
  requires T::macs_without_weights;
};
template <class T>
inline constexpr bool works_in_place = requires {
  requires T::in_place;
};

// A name is ambiguous in a probe exactly if the op has a member of that name, of whatever signature. An optional rule
// that is there but cannot be called must not pass for an absent one.
struct OptionalRules {
  int weights, traffic, statistics;
};
template <class T>
struct Probe : std::conditional_t<std::is_final_v<T>, Arity, T>, OptionalRules {};
template <class T>
concept LacksWeights = requires {
  &Probe<T>::weights;
};
template <class T>
concept LacksTraffic = requires {
  &Probe<T>::traffic;
};
template <class T>
concept LacksStatistics = requires {
  &Probe<T>::statistics;
};

// A shape rule's result as a list.
template <class D>
FLOPWISE_INLINE constexpr std::array<TensorSpec<D>, 1> as_list(const TensorSpec<D>& spec) {
  return {spec};
}
template <class List>
requires requires(const List& list) { list.size(); }
FLOPWISE_INLINE constexpr List as_list(const List& list) { return list; }

template <class T, class D>
using ShapeResult = decltype(std::declval<const T&>().shape(std::declval<Checker<D>&>(), Specs<D>{}));
template <class T, class D>
using OutputList = decltype(as_list(std::declval<ShapeResult<T, D>>()));

// Runs the shape rule and settles the outputs' types. The result means nothing unless `check.ok()`.
template <class T, class D>
FLOPWISE_INLINE constexpr OutputList<T, D> infer(const T& op, Checker<D>& check, Specs<D> in, const Precision& types) {
  constexpr Arity arity = arity_of<T>;
  const auto given = static_cast<Dim>(in.size());
  if (!check.that(given >= static_cast<Dim>(arity.least), "has {0} inputs but needs {1}", given,
                  static_cast<Dim>(arity.least)) ||
      !check.that(in.size() <= arity.most, "has {0} inputs but takes {1}", given, static_cast<Dim>(arity.most)))
    return {};
  auto out = as_list(op.shape(check, in));
  if (!check.ok()) return out;
  for_each_index(out, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
    TensorSpec<D>& spec = out[i];
    check.possible(spec.shape);
    if constexpr (aliases<T>)
      spec.type = in.empty() ? types.weights : spec.type;
    else
      spec.type = spec.explicit_type ? spec.type : types.activations;
  });
  return out;
}

template <class T, class Ledger, class D>
FLOPWISE_INLINE constexpr void declare_weights(const T& op, Ledger& own, Specs<D> in) {
  if constexpr (requires { op.weights(own, in); })
    op.weights(own, in);
  else
    static_assert(LacksWeights<T>, "write the rule as: template <class D> void weights(auto& own, Specs<D> in) const");
}

// The whole cost of one op that owns the weights summed in `own`.
template <class N, class T, class In, class Out>
FLOPWISE_INLINE constexpr BasicCost<N> measure(const T& op, const In& inputs, const Out& outputs,
                                               const WeightTotals<N>& own) {
  const std::span<const typename In::value_type> in(inputs);
  const std::span<const typename In::value_type> out(outputs);
  Work<N> work;
  op.cost(work, in, out);
  N read{};
  N written{};
  if constexpr (!aliases<T>) {
    Traffic<N> traffic(own.precision, read, written);
    if constexpr (requires { op.traffic(traffic, in, out); }) {
      op.traffic(traffic, in, out);
    } else {
      static_assert(LacksTraffic<T>,
                    "write the rule as a const template: void traffic(Traffic<N>&, Specs<D>, Specs<D>) const");
      read = own.weight_bytes + own.state_bytes;
      written = own.state_bytes;
      for_each_index(inputs, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA { traffic.read(inputs[i]); });
    }
    for_each_index(outputs, [&](std::size_t i) FLOPWISE_INLINE_LAMBDA {
      written += bytes_of(N(outputs[i].elements()), outputs[i].type);
    });
  }
  return {work.macs,   work.adds, work.multiplies, work.divides,     work.compares,  work.transcendentals, own.params,
          own.buffers, read,      written,         own.weight_bytes, own.state_bytes};
}

template <class N, class T, class D>
FLOPWISE_INLINE constexpr WeightTotals<N> weight_totals(const T& op, Specs<D> in, const Precision& types, bool frozen) {
  WeightTotals<N> own{types};
  declare_weights(op, own, in);
  if (frozen) {
    own.buffers += own.params;
    own.params = N{};
  }
  return own;
}

// The exact counts, which are required to be whole and not negative.
constexpr Cost settle(const BasicCost<Wide>& wide, bool possible_weights, StructureChecker& check) {
  check.that(possible_weights, "a weight or state tensor has a negative size, or 2^63 elements or more");
  Cost cost;
  Cost::for_each_field(
      [&](const char*, Count& exact, const Wide& field) {
        check.that(field.overflow == 0, "a count does not fit in 128 bits");
        check.that(field.value >= 0, "the cost rule gives a negative count");
        exact = field.value;
      },
      cost, wide);
  return cost;
}

}  // namespace detail

/// A list of op types, for code that reads a `Graph`.
template <class... Ops>
struct OpList {
  template <class... Others>
  friend constexpr OpList<Ops..., Others...> operator+(OpList /*first*/, OpList<Others...> /*second*/) {
    return {};
  }
};

namespace detail {

// T, spelled so that the compiler leaves it alone until the enclosing template is used. `Deferred` is void.
template <class T, class Deferred>
using Later = std::conditional_t<std::is_void_v<Deferred>, T, Deferred>;

// The `Deferred` of a template with these parameters. Clang sees through `std::void_t`.
template <class... Parameters>
using DeferredBy = std::enable_if_t<std::is_class_v<OpList<Parameters...>>>;

}  // namespace detail
}  // namespace flopwise
