// The cases of the ops of convolutional and fully connected networks.
#pragma once

#include "cases.hpp"
#include "movement.hpp"
#include "windows.hpp"

namespace op_cases {

inline Row standardising(std::string op, std::string sets) {
  return {.op = std::move(op),
          .adds = "(3 + shift) x + s",
          .multiplies = "(2 + scale) x",
          .divides = "3 s",
          .transcendentals = "s",
          .where = "`s`: " + std::move(sets)};
}

template <class Options>
Sample normalizing(const AnyOp& op, const Options& options, const Shape<>& input, Dim sets) {
  return {op, {input}, {{"s", sets}, {"scale", options.scale}, {"shift", options.shift}}};
}

inline void add_normalization_cases(Cases& cases) {
  cases.section = "Normalization";
  const auto batch_norm = [](bool training, bool stored) {
    return [=](Draw& d) {
      const BatchNorm op{training || (!stored && d.flag()), d.flag(), d.flag(), stored, d.layout()};
      const Shape<> input = d.shape(2, 4);
      return normalizing(op, op, input, input[channel_axis(op.layout, input.rank())]);
    };
  };
  const auto instance_norm = [](bool stored) {
    return [=](Draw& d) {
      const InstanceNorm op{d.flag(), d.flag(), stored, d.layout()};
      const Shape<> input = d.shape(3, 4);
      return normalizing(op, op, input, input[0] * input[channel_axis(op.layout, input.rank())]);
    };
  };
  const std::string prepared =
      "the factors are [prepared at load time](../explanation/validation.md#what-is-not-counted)";
  cases.add({.op = "BatchNorm at inference", .adds = "x", .multiplies = "x", .where = prepared},
            batch_norm(false, true));
  cases.add({.op = "BatchNorm in training",
             .adds = "(3 + shift) x + 5 s",
             .multiplies = "(2 + scale) x + 2 s",
             .divides = "3 s",
             .transcendentals = "s",
             .where = "`s`: channels"},
            batch_norm(true, true));
  cases.add(standardising("BatchNorm without stored statistics", "channels"), batch_norm(false, false));
  cases.add(standardising("InstanceNorm", "batch × channels"), instance_norm(false));
  cases.add({.op = "InstanceNorm with stored statistics", .adds = "x", .multiplies = "x"}, instance_norm(true));
  cases.add(standardising("GroupNorm", "batch × groups"), [](Draw& d) {
    const GroupNorm<> op(d.size(1, 3), {d.flag(), d.flag(), d.layout()});
    const Shape<> input = image(d, d.number(0, 2), op.groups * d.size(1, 2), op.options.layout);
    return normalizing(op, op.options, input, input[0] * op.groups);
  });
  const std::string leading = "the product of the axes that are not normalized";
  cases.add(standardising("LayerNorm", leading), [](Draw& d) {
    const Shape<> input = d.shape(1, 4);
    const LayerNorm op{d.number(1, input.rank()), d.flag(), d.flag()};
    return normalizing(op, op, input, input.elements(0, input.rank() - op.axes));
  });
  cases.add({.op = "RMSNorm",
             .adds = "x + s",
             .multiplies = "(2 + scale) x",
             .divides = "2 s",
             .transcendentals = "s",
             .where = "`s`: " + leading},
            [](Draw& d) {
              const Shape<> input = d.shape(1, 4);
              const RMSNorm op{d.number(1, input.rank()), d.flag()};
              return Sample{op, {input}, {{"s", input.elements(0, input.rank() - op.axes)}, {"scale", op.scale}}};
            });
  cases.add({.op = "LocalResponseNorm",
             .adds = "(k + 1) x",
             .multiplies = "2 x",
             .divides = "x",
             .transcendentals = "x",
             .where = "`k`: channels in the window"},
            [](Draw& d) {
              const LocalResponseNorm op{.size = d.size(1, 6), .layout = d.layout()};
              return Sample{op, {d.shape(3, 4)}, {{"k", op.size}}};
            });
}

inline void add_reduction_cases(Cases& cases) {
  cases.section = "Along axes";
  const auto reduce = [](std::vector<Reduction> kinds) {
    return [kinds = std::move(kinds)](Draw& d) {
      const Shape<> input = d.shape(0, 4);
      const Reduction kind = kinds[static_cast<std::size_t>(d.size(0, std::ssize(kinds) - 1))];
      return Sample{Reduce{kind, some_axes(d, input.rank()), d.flag()}, {input}};
    };
  };
  cases.add({.op = "ReduceSum, ReduceL1", .adds = "x"}, reduce({Reduction::sum, Reduction::l1}));
  cases.add({.op = "ReduceMean", .adds = "x", .divides = "y"}, reduce({Reduction::mean}));
  cases.add({.op = "ReduceMax, ReduceMin", .compares = "x"}, reduce({Reduction::max, Reduction::min}));
  cases.add({.op = "ReduceProduct", .multiplies = "x"}, reduce({Reduction::product}));
  cases.add({.op = "ReduceSumOfSquares", .adds = "x", .multiplies = "x"}, reduce({Reduction::sum_of_squares}));
  cases.add({.op = "ReduceL2", .adds = "x", .multiplies = "x", .transcendentals = "y"}, reduce({Reduction::l2}));
  cases.add({.op = "ReduceLogSum", .adds = "x", .transcendentals = "y"}, reduce({Reduction::log_sum}));
  cases.add({.op = "ReduceLogSumExp", .adds = "2 x + y", .compares = "x", .transcendentals = "x + y"},
            reduce({Reduction::log_sum_exp}));
  cases.add({.op = "ReduceAny, ReduceAll"}, reduce({Reduction::any, Reduction::all}));
  cases.add({.op = "Softmax", .adds = "2 x", .divides = "x", .compares = "x", .transcendentals = "x"}, [](Draw& d) {
    return Sample{Softmax{d.axis(3)}, {d.shape(1, 4)}};
  });
  cases.add({.op = "LogSoftmax",
             .adds = "3 x",
             .compares = "x",
             .transcendentals = "x + s",
             .where = "`s`: lines along the axis"},
            [](Draw& d) {
              const Shape<> input = d.shape(1, 4);
              const int axis = d.axis(input.rank());
              return Sample{LogSoftmax{axis}, {input}, {{"s", input.with(axis, 1).elements()}}};
            });
  cases.add({.op = "ArgMax, ArgMin", .compares = "x"}, [](Draw& d) {
    return Sample{ArgMax{d.axis(3), d.flag(), d.flag(), d.flag()}, {d.shape(1, 4)}};
  });
  cases.add({.op = "CumSum", .adds = "x"}, [](Draw& d) {
    return Sample{CumSum{d.axis(3), d.flag(), d.flag()}, {d.shape(1, 4)}};
  });
  cases.add({.op = "TopK", .compares = "k x", .where = "`k`: elements selected"}, [](Draw& d) {
    const TopK op{d.size(0, 4), d.axis(3), d.flag()};
    return Sample{op, {d.shape(1, 4)}, {{"k", op.k}}};
  });
}

inline void add_resize_cases(Cases& cases) {
  cases.section = "Resizing";
  const auto resize = [](Interpolation mode) {
    return [mode](Draw& d) {
      const ResizeOptions options{mode, static_cast<Alignment>(d.size(0, 2)),
                                  static_cast<NearestRounding>(d.size(0, 3)), d.layout()};
      const int rank = d.number(1, 3);
      Sample sample{{},
                    {image(d, rank, d.size(1, 2), options.layout)},
                    {{"k", Dim{1} << (mode == Interpolation::cubic ? 2 * rank : rank)}}};
      if (d.flag())
        sample.op = Resize<>(d.shape(rank, rank), options);
      else
        sample.op = Upsample(Factor{d.size(1, 3), d.size(2, 3)}, options);
      return sample;
    };
  };
  cases.add({.op = "Resize, Upsample: nearest"}, resize(Interpolation::nearest));
  cases.add({.op = "Resize, Upsample: linear",
             .adds = "k y",
             .multiplies = "k y",
             .where = "`k`: 2, 4 or 8 neighbours in 1D, 2D or 3D"},
            resize(Interpolation::linear));
  cases.add(
      {.op = "Resize, Upsample: cubic", .adds = "k y", .multiplies = "k y", .where = "`k`: 4, 16 or 64 neighbours"},
      resize(Interpolation::cubic));
}

// These rows are written from the table that the cost rules read.
inline Row function_row(const detail::FunctionFacts& facts, const std::string& elements) {
  const auto times = [&](int count) {
    return count == 0 ? "" : count == 1 ? elements : std::to_string(count) + " " + elements;
  };
  return {facts.name,
          "",
          times(facts.adds),
          times(facts.multiplies),
          times(facts.divides),
          times(facts.compares),
          times(facts.transcendentals)};
}

inline void add_elementwise_cases(Cases& cases) {
  cases.section = "Activations and other functions of one tensor";
  for (int i = 0; i < detail::unary_count; ++i) {
    const auto function = static_cast<Unary>(i);
    cases.add(function_row(detail::facts(function), "x"), [function](Draw& d) {
      return Sample{Pointwise{function, d.one_of({0.0, 0.2, 1.0, 2.0}), d.one_of({0.0, 0.5, 3.0})}, {d.shape(0, 3)}};
    });
  }
  cases.add({.op = "PReLU", .multiplies = "x", .compares = "x"}, [](Draw& d) {
    return Sample{PReLU{d.flag(), d.layout()}, {d.shape(0, 4)}};
  });
  cases.add({.op = "TrainingDropout", .multiplies = "x", .compares = "x"}, [](Draw& d) {
    return Sample{TrainingDropout{d.one_of({0.0, 0.3, 1.0})}, {d.shape(0, 3)}};
  });

  cases.section = "Functions of two tensors";
  for (int i = 0; i < detail::binary_count; ++i) {
    const auto function = static_cast<Binary>(i);
    cases.add(function_row(detail::facts(function), "y"), [function](Draw& d) {
      const Shape<> full = d.shape(0, 3);
      const ElementType type = d.one_of({ElementType::float32, ElementType::int32, ElementType::uint8});
      return Sample{Elementwise{function}, {{narrowed(d, full), type}, {narrowed(d, full), type}}};
    });
  }
  cases.add({.op = "Add of more tensors", .adds = "(n - 1) y", .where = "`n`: inputs; the other functions likewise"},
            [](Draw& d) {
              const Shape<> full = d.shape(0, 3);
              const Dim count = d.size(3, 5);
              Sample sample{Add{}, {}, {{"n", count}}};
              for (Dim i = 0; i < count; ++i) sample.inputs.emplace_back(narrowed(d, full));
              return sample;
            });
}

inline void add_basic_cases(Cases& cases) {
  add_contraction_cases(cases);
  add_pooling_cases(cases);
  add_normalization_cases(cases);
  add_reduction_cases(cases);
  add_resize_cases(cases);
  add_elementwise_cases(cases);
  add_movement_cases(cases);
  add_indexing_cases(cases);
}

}  // namespace op_cases
