// The cases of ops that view, copy or index.
#pragma once

#include "cases.hpp"
#include "windows.hpp"

namespace op_cases {

inline Axes some_axes(Draw& d, int rank) {
  Axes axes;
  for (int axis = 0; axis < rank; ++axis)
    if (d.flag()) axes.push_back(d.flag() ? axis : axis - rank);
  return axes;
}

inline Sample permuting(Draw& d) {
  const Shape<> input = d.shape(0, 4);
  Axes order;
  while (order.size() < input.rank())
    if (const int axis = d.axis(input.rank()); !order.contains(axis_index(axis, input.rank()), input.rank()))
      order.push_back(axis);
  return {Permute(order), {input}};
}

inline Sample joining(Draw& d) {
  const Shape<> shape = d.shape(1, 3);
  const int axis = d.axis(shape.rank());
  Sample sample{Concat{axis}, {}};
  for (Dim left = d.size(); left > 0; --left) sample.inputs.emplace_back(shape.with(axis, d.size(0, 3)));
  return sample;
}

inline Sample splitting(Draw& d) {
  const Shape<> input = d.shape(1, 3);
  const int axis = d.axis(input.rank());
  const Dim first = d.size(0, input[axis]);
  return {d.flag() ? Split<>(d.size(1, 3), axis) : Split<>({first, input[axis] - first}, axis), {input}};
}

inline Sample slicing(Draw& d) {
  const Shape<> input = d.shape(1, 3);
  const Axes axes = some_axes(d, input.rank());
  Slice<> op;
  for (int i = 0; i < axes.size(); ++i) {
    const Dim low = d.size(0, input[axes[i]]);
    const Dim high = d.size(low, input[axes[i]]);
    const Dim step = d.size(1, 3);
    const auto axis = static_cast<int>(axes[i]);
    op = d.flag() ? op.also(axis, low, high, step) : op.also(axis, high - 1, low - 1, -step);
  }
  return {op, {input}};
}

inline Sample padding(Draw& d) {
  const Shape<> input = d.shape(1, 3);
  const Axes axes = some_axes(d, input.rank());
  Pad<> op;
  op.mode = static_cast<PadMode>(d.size(0, 4));
  for (int i = 0; i < axes.size(); ++i) {
    const Dim before = d.size(-2, 5);
    op = op.also(static_cast<int>(axes[i]), before, d.size(-2, 5));
  }
  return {op, {input}};
}

inline void add_movement_cases(Cases& cases) {
  cases.section = "Views, copies and indexing";
  cases.add({.op = "Identity"}, [](Draw& d) { return Sample{Identity{}, {d.shape(0, 3)}}; });
  cases.add({.op = "Dropout"}, [](Draw& d) { return Sample{Dropout{}, {d.shape(0, 3)}}; });
  cases.add({.op = "Flatten"}, [](Draw& d) { return Sample{Flatten{d.axis(3), d.axis(4)}, {d.shape(1, 4)}}; });
  cases.add({.op = "Reshape"}, [](Draw& d) {
    const Shape<> input = d.shape(1, 4);
    return Sample{d.flag() ? Reshape<>(d.size(), -1) : Reshape<>(1, input.elements()), {input}};
  });
  cases.add({.op = "Permute"}, permuting);
  cases.add({.op = "Expand"}, [](Draw& d) {
    const Shape<> full = d.shape(0, 4);
    return Sample{Expand<>(narrowed(d, full)), {narrowed(d, full)}};
  });
  cases.add({.op = "Tile"}, [](Draw& d) {
    const int rank = d.number(0, 2);
    return Sample{Tile(d.shape(rank, rank)), {d.shape(rank, rank)}};
  });
  cases.add({.op = "Concat"}, joining);
  cases.add({.op = "Split"}, splitting);
  cases.add({.op = "Slice"}, slicing);
  cases.add({.op = "Pad"}, padding);
  cases.add({.op = "Triangle"}, [](Draw& d) { return Sample{Triangle{d.flag(), d.size(-3, 3)}, {d.shape(2, 3)}}; });
  cases.add({.op = "Zeros"}, [](Draw& d) { return Sample{Zeros<>(d.shape(0, 3)), {}}; });
  cases.add({.op = "Parameter"}, [](Draw& d) { return Sample{Parameter<>(d.shape(0, 3)), {}}; });
  cases.add({.op = "Cast"}, [](Draw& d) {
    return Sample{Cast{d.one_of({ElementType::float16, ElementType::int4, ElementType::boolean})}, {d.shape(0, 3)}};
  });
  cases.add({.op = "Where"}, [](Draw& d) {
    const Shape<> full = d.shape(0, 3);
    return Sample{Where{}, {{narrowed(d, full), ElementType::boolean}, narrowed(d, full), narrowed(d, full)}};
  });
}

// Data, which is not empty because no index would fit it, and indices.
inline std::vector<TensorSpec<>> indexed(Draw& d, const Gather& op) {
  const Shape<> data = Shape<>::generate(d.number(1, 3), [&](int) { return d.size(); });
  Shape<> indices;
  if (op.indexing == Indexing::elements) {
    indices = d.shape(data.rank(), data.rank());
  } else {
    for (int axis = 0; axis < op.batch_axes; ++axis) indices.push_back(data[axis]);
    for (const Dim size : d.shape(0, 2)) indices.push_back(size);
    if (op.indexing == Indexing::tuples) indices.push_back(d.size(0, data.rank()));
  }
  return {data, {indices, ElementType::int64}};
}

inline Sample scattering(Draw& d, std::optional<Binary> combine) {
  const Gather reading{d.axis(2), static_cast<Indexing>(d.size(0, 2))};
  Sample sample{Scatter{reading.axis, reading.indexing, combine}, indexed(d, reading)};
  const bool fits = try_cost(reading, sample.inputs[0], sample.inputs[1]).has_value();
  sample.inputs.emplace_back(fits ? output_shape(reading, sample.inputs[0], sample.inputs[1]) : Shape<>());
  sample.symbols = {{"u", sample.inputs[2].elements()}};
  return sample;
}

inline void add_indexing_cases(Cases& cases) {
  cases.add({.op = "Gather"}, [](Draw& d) {
    const Gather op{d.axis(3), static_cast<Indexing>(d.size(0, 2)), d.number(0, 1)};
    return Sample{op, indexed(d, op)};
  });
  cases.add({.op = "OneHot"}, [](Draw& d) {
    return Sample{OneHot{d.size(), d.axis(3)}, {{d.shape(0, 2), ElementType::int64}}};
  });
  cases.add({.op = "Scatter"}, [](Draw& d) { return scattering(d, std::nullopt); });
  cases.add({.op = "Scatter that adds", .adds = "u", .where = "`u`: updates; the other functions likewise"},
            [](Draw& d) { return scattering(d, Binary::add); });
}

}  // namespace op_cases
