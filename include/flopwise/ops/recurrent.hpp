// One recurrent layer over a whole sequence, and the history that lets a convolution run on a stream.
#pragma once

#include <cstdint>
#include <optional>

#include "flopwise/ops/axes.hpp"
#include "flopwise/ops/pointwise.hpp"

namespace flopwise {

/// What a recurrent layer computes at each step.
enum class Cell : std::uint8_t { rnn, lstm, gru };

/// Which way a recurrent layer runs through the sequence. Each of two directions has its own weights.
enum class TimeDirection : std::uint8_t { forward, reverse, both };

/// How the gates are stacked in the weights. It changes values, not counts.
enum class GateOrder : std::uint8_t {
  pytorch,  ///< input, forget, candidate, output; reset, update, candidate
  onnx,     ///< input, output, forget, candidate; update, reset, candidate
  keras,    ///< input, forget, candidate, output; update, reset, candidate
};

/// Options of `Recurrent`. The defaults are PyTorch's, but for `batch_first`.
template <class D = Dim>
struct RecurrentOptions {
  TimeDirection direction = TimeDirection::forward;
  int biases = 2;                       ///< For each gate: 0, 1, or one with each of the two products.
  bool batch_first = true;              ///< Sequences are [batch, steps, features], or else [steps, batch, features].
  std::optional<Size<D>> projection{};  ///< An LSTM's output is projected to this size.
  bool streaming = false;               ///< The states persist between calls, and count as `state_bytes`.
  bool final_states = true;             ///< The last states are outputs too.
  bool reset_after = true;              ///< A GRU's reset gate scales the hidden product, not the state before it.
  bool peepholes = false;               ///< An LSTM's gates see its cell: input, output and forget, in that order.
  std::optional<Pointwise> activation = Pointwise{Unary::tanh};          ///< Of the candidate, and of an LSTM's cell.
  std::optional<Pointwise> gate_activation = Pointwise{Unary::sigmoid};  ///< `std::nullopt` stands for none.
  double clip = 0;  ///< If positive, bounds what goes into the gates and the candidate.
  GateOrder gate_order = GateOrder::pytorch;
};

/// The sizes of one use of `Recurrent`, and its products.
template <class D>
struct RecurrentSizes {
  D steps;
  D batch;
  D inputs;
  D hidden;
  D outputs;  ///< Of one direction: the projection's size, or else `hidden`.
  int gates;  ///< The candidate included.
  int directions;
  bool projected;

  /// How many times the cell runs.
  template <class N>
  [[nodiscard]] constexpr N cells() const {
    return N(steps) * N(batch) * N(directions);
  }
  template <class N>
  [[nodiscard]] constexpr N input_macs() const {
    return cells<N>() * N(gates) * N(hidden) * N(inputs);
  }
  template <class N>
  [[nodiscard]] constexpr N hidden_macs() const {
    return cells<N>() * N(gates) * N(hidden) * N(outputs);
  }
  /// The part of `hidden_macs` that works on the initial state.
  template <class N>
  [[nodiscard]] constexpr N first_hidden_macs() const {
    return N(minimum(steps, D(1))) * N(batch) * N(directions) * N(gates) * N(hidden) * N(outputs);
  }
  template <class N>
  [[nodiscard]] constexpr N projection_macs() const {
    return projected ? cells<N>() * N(hidden) * N(outputs) : N(0);
  }
};

/// One recurrent layer; `RNN`, `LSTM` and `GRU` stack it. It takes a sequence, with or without a batch axis, and
/// optionally the initial hidden state and cell as [directions, batch, size]. It gives a list: the sequence of outputs
/// with the directions side by side, then the last hidden state and, for an LSTM, the last cell. The first step's
/// hidden product counts even if the state is zero. Reports print the op as RNN, LSTM or GRU.
template <class D = Dim>
struct Recurrent {
  static constexpr Arity arity{1, 3};

  Cell cell;
  Size<D> hidden;
  RecurrentOptions<D> options;

  constexpr Recurrent(Cell kind, const Size<D>& units, const std::type_identity_t<RecurrentOptions<D>>& chosen = {})
      : cell(kind), hidden(units), options(chosen) {}

  [[nodiscard]] constexpr const char* name() const {
    if (cell == Cell::rnn) return "RNN";
    return cell == Cell::lstm ? "LSTM" : "GRU";
  }
  /// The hidden state, and an LSTM's cell.
  [[nodiscard]] constexpr std::size_t state_count() const { return cell == Cell::lstm ? 2 : 1; }
  [[nodiscard]] constexpr std::size_t output_count() const { return options.final_states ? 1 + state_count() : 1; }

  /// The sizes on a sequence that the op accepts.
  template <class E>
  [[nodiscard]] constexpr RecurrentSizes<E> sizes(const Shape<E>& x) const {
    const bool batched = x.rank() > 2;
    const int gated = cell == Cell::lstm ? 4 : 3;
    return {.steps = x[batched && options.batch_first ? 1 : 0],
            .batch = batched ? x[options.batch_first ? 0 : 1] : E(1),
            .inputs = x[-1],
            .hidden = E(hidden),
            .outputs = E(options.projection.value_or(hidden)),
            .gates = cell == Cell::rnn ? 1 : gated,
            .directions = options.direction == TimeDirection::both ? 2 : 1,
            .projected = options.projection.has_value()};
  }

  template <class E>
  constexpr SmallVector<TensorSpec<E>, 3> shape(Checker<E>& check, Specs<E> in) const {
    const Shape<E>& x = in[0].shape;
    if (!check.that(x.rank() == 2 || x.rank() == 3, "the input has {0} axes but needs 2 or 3", x.rank())) return {};
    const RecurrentSizes<E> s = sizes(x);
    check_options(check, s);
    check.that(in.size() <= 1 + state_count(), "only an LSTM takes an initial cell");
    check.that(!options.streaming || in.size() == 1, "a streaming layer keeps its own states, and takes none");
    SmallVector<TensorSpec<E>, 3> out;
    out.push_back(in[0].with(x.with(-1, check.product(s.outputs, E(s.directions)))));
    for (std::size_t i = 1; i <= state_count(); ++i) {
      const E size = i == 1 ? s.outputs : s.hidden;
      const Shape<E> state = x.rank() > 2 ? Shape<E>(E(s.directions), s.batch, size) : Shape<E>(E(s.directions), size);
      if (options.final_states) out.push_back(in[0].with(state));
      if (i >= in.size() || !check.rank(in[i], state.rank())) continue;
      for (int axis = 0; axis < state.rank(); ++axis)
        check.equal(in[i].shape[axis], state[axis], "an initial state has size {0} where it needs {1}");
    }
    return out;
  }

  template <class E>
  constexpr void weights(auto& own, Specs<E> in) const {
    const RecurrentSizes<E> s = sizes(in[0].shape);
    const E directions(s.directions);
    const E rows = s.hidden * E(s.gates);
    own.param("weight_ih", Shape<E>(directions, rows, s.inputs));
    own.param("weight_hh", Shape<E>(directions, rows, s.outputs));
    if (options.biases > 0) own.bias("bias", Shape<E>(directions, E(options.biases), rows));
    if (options.peepholes) own.param("peephole", Shape<E>(directions, E(3), s.hidden));
    if (s.projected) own.param("weight_hr", Shape<E>(directions, s.outputs, s.hidden));
    if (options.streaming) own.state("hidden", Shape<E>(s.batch, s.outputs));
    if (options.streaming && cell == Cell::lstm) own.state("cell", Shape<E>(s.batch, s.hidden));
  }

  // Both products accumulate into the gates at every step, the first too. Then, for each unit:
  //   LSTM  c = f c + i g,  h = o activation(c)
  //   GRU   h = n + z (h - n), and the reset gate's multiply; after the product, it needs an add of its own
  template <class N, class E>
  constexpr void cost(Work<N>& work, Specs<E> in, Specs<E> /*out*/) const {
    const RecurrentSizes<E> s = sizes(in[0].shape);
    const N units = s.template cells<N>() * N(s.hidden);
    const int peepholes = options.peepholes ? 3 : 0;
    work.macs = s.template input_macs<N>() + s.template hidden_macs<N>() + s.template projection_macs<N>();
    work.adds = units * N(s.gates * options.biases);
    if (cell == Cell::lstm) {
      work.adds += units * N(1 + peepholes);
      work.multiplies = units * N(3 + peepholes);
    } else if (cell == Cell::gru) {
      work.adds += units * N(options.reset_after ? 3 : 2);
      work.multiplies = units * N(2);
    }
    if (options.clip > 0) work.compares = units * N(2 * s.gates);
    if (options.activation)
      detail::facts(options.activation->function).charge(work, units * N(cell == Cell::lstm ? 2 : 1));
    if (options.gate_activation) detail::facts(options.gate_activation->function).charge(work, units * N(s.gates - 1));
  }

 private:
  template <class E>
  constexpr void check_options(Checker<E>& check, const RecurrentSizes<E>& s) const {
    check.positive(s.hidden, "the hidden size is {0}, but must be positive");
    check.positive(s.outputs, "the projection's size is {0}, but must be positive");
    check.product(s.hidden, E(s.gates));
    check.that(options.biases >= 0 && options.biases <= 2, "a gate has 0, 1 or 2 biases, not {0}", options.biases);
    check.that(cell == Cell::lstm || (!s.projected && !options.peepholes),
               "only an LSTM has a projection or peepholes");
    check.that(!options.streaming || options.direction == TimeDirection::forward, "a stream can only run forward");
  }
};

template <class T>
Recurrent(Cell, T, RecurrentOptions<DimOf<T>> = {}) -> Recurrent<DimOf<T>>;

/// Puts the last `frames` positions of a stream, which it keeps as state, before the new ones. A convolution or pool
/// without padding that follows is then causal, and computes nothing twice. See `StreamingConv1D`.
struct History : detail::NoArithmetic {
  static constexpr const char* name = "History";

  Dim frames;
  int axis;
  Dim stride;  ///< Of the op that follows: the new positions must be a multiple of it.

  constexpr explicit History(Size<Dim> kept, int time_axis = -1, Size<Dim> step = 1)
      : frames(kept), axis(time_axis), stride(step) {}

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    if (!check.axis(axis, in[0].rank())) return {};
    check.that(frames >= 0, "a history cannot have {0} frames", frames);
    check.divisible(in[0].shape[axis], D(stride), "{0} new frames are not divisible by the stride {1}");
    return in[0].with(in[0].shape.with(axis, check.sum(in[0].shape[axis], D(frames))));
  }

  template <class D>
  constexpr void weights(auto& own, Specs<D> in) const {
    own.state("history", in[0].shape.with(axis, D(frames)));
  }
};

}  // namespace flopwise
