// Stacks of recurrent layers, and convolutions that run on a stream.
#pragma once

#include <optional>

#include "flopwise/model/operators.hpp"
#include "flopwise/ops/conv.hpp"
#include "flopwise/ops/input_sizes.hpp"
#include "flopwise/ops/recurrent.hpp"

namespace flopwise {

/// Options of `RNN`, `LSTM` and `GRU`. `Recurrent` has the variants of other frameworks.
template <class D = Dim>
struct RecurrentStackOptions {
  Size<Dim> layers = 1;
  bool bidirectional = false;           ///< The outputs of the two directions lie side by side.
  bool bias = true;                     ///< Two for each gate, as in PyTorch.
  bool batch_first = true;              ///< Sequences are [batch, steps, features], or else [steps, batch, features].
  std::optional<Size<D>> projection{};  ///< An LSTM's output is projected to this size.
  bool streaming = false;               ///< The states persist between calls, and count as `state_bytes`.
  Pointwise activation{Unary::tanh};    ///< Of the candidate, and of an LSTM's cell.
};

namespace detail {

template <Cell Kind, class D>
struct RecurrentStack {
  Size<D> hidden;
  RecurrentStackOptions<D> options;

  /// The last layer's output at every step, with the directions side by side.
  template <TensorHandle X>
  constexpr X operator()(X x) const {
    require_layers(x);
    for (Dim done = 0; done < options.layers && x.ok(); ++done) x = call(layer(false), x)[0];
    return x;
  }

  /// The output, then the last hidden states and an LSTM's last cells, as [layers * directions, batch, size].
  template <TensorHandle X>
  [[nodiscard]] constexpr auto with_states(const X& x) const {
    std::array<X, Kind == Cell::lstm ? 3 : 2> result;
    std::array<SmallVector<X>, Kind == Cell::lstm ? 2 : 1> states;
    result.fill(x);
    require_layers(x);
    for (Dim done = 0; done < options.layers && x.ok(); ++done) {
      const auto out = call(layer(true), result[0]);
      for (std::size_t i = 0; i < result.size(); ++i) result[i] = out[i];
      for (std::size_t i = 0; i < states.size(); ++i) states[i].push_back(out[i + 1]);
    }
    for (std::size_t i = 0; i < states.size(); ++i)
      if (states[i].size() > 1) result[i + 1] = concat(states[i], 0);
    return result;
  }

 private:
  constexpr void require_layers(const TensorHandle auto& x) const {
    require(x, options.layers > 0, "a recurrent stack cannot have {0} layers", options.layers);
  }

  [[nodiscard]] constexpr Recurrent<D> layer(bool final_states) const {
    return Recurrent<D>(Kind, hidden,
                        {.direction = options.bidirectional ? TimeDirection::both : TimeDirection::forward,
                         .biases = options.bias ? 2 : 0,
                         .batch_first = options.batch_first,
                         .projection = options.projection,
                         .streaming = options.streaming,
                         .final_states = final_states,
                         .activation = options.activation});
  }
};

// For the constructors that take PyTorch's arguments.
template <class Hidden>
constexpr Dim refuse_input_size(Hidden /*units*/) {
  static_assert(never<Hidden>, "layers take no input size: give the hidden size, as in LSTM(20, {.layers = 2})");
  return 1;
}

}  // namespace detail

/// Plain recurrent layers: `x | RNN(64, {.layers = 2})`. They take [batch, steps, features] or [steps, features], and
/// give the last layer's output at every step. They have the weights of PyTorch's layers, but the batch comes first by
/// default.
template <class D = Dim>
struct RNN : detail::RecurrentStack<Cell::rnn, D> {
  constexpr explicit RNN(const Size<D>& units, const std::type_identity_t<RecurrentStackOptions<D>>& chosen = {})
      : detail::RecurrentStack<Cell::rnn, D>{units, chosen} {}
  template <detail::Integer Hidden, class... Rest>
  constexpr RNN(Dim /*inputs*/, Hidden units, Rest...) : RNN(detail::refuse_input_size(units)) {}
};

/// Long short-term memory layers, used like `RNN`.
template <class D = Dim>
struct LSTM : detail::RecurrentStack<Cell::lstm, D> {
  constexpr explicit LSTM(const Size<D>& units, const std::type_identity_t<RecurrentStackOptions<D>>& chosen = {})
      : detail::RecurrentStack<Cell::lstm, D>{units, chosen} {}
  template <detail::Integer Hidden, class... Rest>
  constexpr LSTM(Dim /*inputs*/, Hidden units, Rest...) : LSTM(detail::refuse_input_size(units)) {}
};

/// Layers of gated recurrent units, used like `RNN`.
template <class D = Dim>
struct GRU : detail::RecurrentStack<Cell::gru, D> {
  constexpr explicit GRU(const Size<D>& units, const std::type_identity_t<RecurrentStackOptions<D>>& chosen = {})
      : detail::RecurrentStack<Cell::gru, D>{units, chosen} {}
  template <detail::Integer Hidden, class... Rest>
  constexpr GRU(Dim /*inputs*/, Hidden units, Rest...) : GRU(detail::refuse_input_size(units)) {}
};

template <class T>
RNN(T, RecurrentStackOptions<DimOf<T>> = {}) -> RNN<DimOf<T>>;
template <class T>
LSTM(T, RecurrentStackOptions<DimOf<T>> = {}) -> LSTM<DimOf<T>>;
template <class T>
GRU(T, RecurrentStackOptions<DimOf<T>> = {}) -> GRU<DimOf<T>>;

/// One step of a causal convolution on a stream, from [batch, channels, new frames] to
/// [batch, filters, new frames / stride]. The new frames must be a multiple of the stride. It keeps the
/// `(kernel - 1) * dilation + 1 - stride` frames before them, which count as `state_bytes`. It takes the options of
/// `Conv1D`, without padding.
template <class D = Dim>
struct StreamingConv1D {
  Size<D> filters;
  Dim kernel;
  ConvOptions<1, D> options;

  constexpr StreamingConv1D(const Size<D>& count, Size<Dim> taps,
                            const std::type_identity_t<ConvOptions<1, D>>& chosen = {})
      : filters(count), kernel(taps), options(chosen) {}

  template <TensorHandle X>
  constexpr X operator()(const X& x) const {
    const auto& padding = options.padding;
    const Dim stride = options.stride[0];
    Dim reach = 0;
    require(x, padding.rule == PaddingRule::given && padding.before[0] == 0 && padding.after[0] == 0,
            "a streaming convolution takes no padding");
    // Conv1D names what is wrong with a window that has no history.
    if (kernel < 1 || stride < 1 || options.dilation[0] < 1 ||
        detail::product_overflows(kernel - 1, options.dilation[0], reach))
      return x | Conv1D<D>(filters, kernel, options);
    const History history(maximum(reach - (stride - 1), 0), options.layout == Layout::channels_first ? -1 : 1, stride);
    return x | history | Conv1D<D>(filters, kernel, options);
  }
};

template <class T>
StreamingConv1D(T, Size<Dim>, ConvOptions<1, DimOf<T>> = {}) -> StreamingConv1D<DimOf<T>>;

}  // namespace flopwise
