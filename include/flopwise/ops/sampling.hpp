// Ops that read an image between its elements, at positions that are data. Unlike a resize, they are charged for the
// positions and the weights. Finding the element that a position stands for, also past an edge, is addressing and free.
#pragma once

#include <cstdint>

#include "flopwise/ops/resize.hpp"

namespace flopwise {
namespace detail {

// Linear or cubic interpolation along so many axes.
struct Stencil {
  Interpolation mode;
  int axes;

  [[nodiscard]] constexpr Dim neighbours() const { return Dim{1} << (mode == Interpolation::cubic ? 2 * axes : axes); }

  // A coordinate gives its distances t and 1 - t to the elements on either side, which are the linear weights. Each of
  // the four cubic ones takes three multiplies more, and the inner two take two adds.
  template <class N>
  constexpr void weigh_coordinates(Work<N>& work, const N& coordinates) const {
    work.adds += coordinates * N(mode == Interpolation::cubic ? 6 : 2);
    if (mode == Interpolation::cubic) work.multiplies += coordinates * N(12);
  }

  // The weight of each neighbour of a point is the product of one weight from each axis.
  template <class N>
  constexpr void weigh_neighbours(Work<N>& work, const N& points) const {
    work.multiplies += points * N(neighbours() * (axes - 1));
  }

  // Each channel at each point is a weighted sum of its neighbours, those outside the image included.
  template <class N>
  constexpr void blend(Work<N>& work, const N& values) const {
    work.multiplies += values * N(neighbours());
    work.adds += values * N(neighbours());
  }
};

}  // namespace detail

/// What `GridSample` reads outside its input.
enum class GridPadding : std::uint8_t { zeros, border, reflection };

/// Takes [batch, channels, sides...] with 1 to 3 sides, and a grid of [batch, output sides..., coordinates]. It reads
/// each channel at each point of the grid, and gives [batch, channels, output sides...]. The coordinates run from -1 to
/// 1, and the first is along the last axis.
///
/// Working out the positions and their weights is counted, also where a file stores the grid. Finding the pixel for a
/// position past an edge is not, so the padding changes no count.
struct GridSample {
  static constexpr const char* name = "GridSample";
  static constexpr Arity arity{2};

  Interpolation mode = Interpolation::linear;
  GridPadding padding = GridPadding::zeros;
  bool align_corners = false;  ///< -1 and 1 are the centres of the outermost elements, not their edges.

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    const Shape<D>& x = in[0].shape;
    const Shape<D>& grid = in[1].shape;
    if (!check.that(x.rank() >= 3 && x.rank() <= 5, "the input has {0} axes but needs 3 to 5", x.rank()) ||
        !check.that(grid.rank() == x.rank(), "the grid has {0} axes but needs {1}", grid.rank(), x.rank()))
      return {};
    check.equal(x[0], grid[0], "the batch sizes {0} and {1} differ");
    check.equal(grid[-1], D(x.rank() - 2), "a point of the grid has {0} coordinates but needs {1}");
    for (int axis = 2; axis < x.rank(); ++axis) check.positive(x[axis], "an axis of size {0} cannot be sampled");
    return in[0].with(Shape<D>::generate(x.rank(), [&](int axis) { return axis < 2 ? x[axis] : grid[axis - 1]; }));
  }

  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    locate(work, in[1].shape);
    if (mode != Interpolation::nearest) detail::Stencil{mode, in[0].rank() - 2}.blend(work, N(out[0].elements()));
  }

  /// The work that all channels share. Each coordinate is scaled and shifted to a position, which gives the weights.
  template <class N, class D>
  constexpr void locate(Work<N>& work, const Shape<D>& grid) const {
    work.multiplies = work.adds = N(grid.elements());
    if (mode == Interpolation::nearest) return;
    const detail::Stencil stencil{mode, grid.rank() - 2};
    stencil.weigh_coordinates(work, N(grid.elements()));
    stencil.weigh_neighbours(work, N(grid.elements(0, grid.rank() - 1)));
  }
};

/// Options of `RoIAlign`, with torchvision's defaults.
struct RoIAlignOptions {
  double spatial_scale = 1;  ///< From the boxes' coordinates to the image's.
  bool aligned = false;      ///< Moves the boxes back by half a pixel. Without it, a box is at least one pixel wide.
};

/// Cuts each box of a batch of images into `size` bins, and averages `sampling_ratio` x `sampling_ratio` bilinear
/// samples in each: `RoIAlign(7, 2)`. It gives boxes x channels x bins. A box is (image, x1, y1, x2, y2), or only the
/// corners if a third input has the images' indices. The ratio has no default: torchvision's follows from each box, and
/// then the work depends on data. The boxes get no gradient.
struct RoIAlign {
  static constexpr const char* name = "RoIAlign";
  static constexpr Arity arity{2, 3};

  PerAxis<2> size;
  Dim sampling_ratio;
  RoIAlignOptions options;

  constexpr RoIAlign(PerAxis<2> bins, Size<Dim> ratio, RoIAlignOptions chosen = {})
      : size(bins), sampling_ratio(ratio), options(chosen) {}

  template <class D>
  constexpr TensorSpec<D> shape(Checker<D>& check, Specs<D> in) const {
    check.that(size[0] > 0 && size[1] > 0, "the output size is {0}x{1}, but must be positive", size[0], size[1]);
    check.that(sampling_ratio > 0, "the sampling ratio is {0}, but must be positive, or the work depends on the boxes",
               sampling_ratio);
    if (!check.ok() || !check.rank(in[0], 4) ||
        !check.that(in[1].rank() == 2, "the boxes have {0} axes but need 2", in[1].rank()))
      return {};
    const Shape<D>& x = in[0].shape;
    check.equal(in[1].shape[1], D(in.size() > 2 ? 4 : 5), "a box has {0} numbers but needs {1}");
    if (in.size() > 2 && check.that(in[2].rank() == 1, "the indices have {0} axes but need 1", in[2].rank()))
      check.equal(in[2].shape[0], in[1].shape[0], "there are {0} indices for {1} boxes");
    for (const int axis : {0, 2, 3}) check.positive(x[axis], "an axis of size {0} cannot be sampled");
    return in[0].with(Shape<D>(in[1].shape[0], x[1], size[0], size[1]));
  }

  // A box is scaled, and gives its extent and the step between samples along each axis. The samples lie on a grid, so
  // each row and each column has one position and one pair of weights. Each bin's sum is divided once.
  template <class N, class D>
  constexpr void cost(Work<N>& work, Specs<D> in, Specs<D> out) const {
    const N boxes(in[1].shape[0]);
    const N ratio(sampling_ratio);
    const N coordinates = boxes * (N(size[0]) + N(size[1])) * ratio;
    work.multiplies = boxes * N(4) + coordinates;
    work.adds = boxes * N(options.aligned ? 6 : 2) + coordinates;
    work.compares = boxes * N(options.aligned ? 0 : 2);
    work.divides = boxes * N(2) + N(out[0].elements());
    const detail::Stencil stencil{Interpolation::linear, 2};
    stencil.weigh_coordinates(work, coordinates);
    stencil.weigh_neighbours(work, boxes * size.template product<N>() * ratio * ratio);
    stencil.blend(work, N(out[0].elements()) * ratio * ratio);
  }
};

}  // namespace flopwise
