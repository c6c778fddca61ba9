// The tensors that kernels work on.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "flopwise/core/checker.hpp"
#include "flopwise/core/tensor_spec.hpp"
#include "flopwise/eigen/contract.hpp"
#include "flopwise/eigen/cursor.hpp"
#include "flopwise/eigen/meter.hpp"

namespace flopwise {

/// Evenly spaced elements as an Eigen array. `S` is const for those that are only read.
template <class S>
using Strip = Eigen::Map<std::conditional_t<std::is_const_v<S>, const Eigen::ArrayX<std::remove_const_t<S>>,
                                            Eigen::ArrayX<std::remove_const_t<S>>>,
                         Eigen::Unaligned, Eigen::InnerStride<>>;

/// A tensor with its values, in row-major order. Every element is an `S`, whatever the element type that it stands
/// for: integers are whole values, and booleans 0 or 1. A copy has its own values; a `view` shares them.
template <class S>
class NdArray {
 public:
  NdArray() = default;

  /// Zeros.
  explicit NdArray(const TensorSpec<>& spec) : spec_(spec), storage_(std::make_shared<Storage>(spec.shape)) {
    data_ = storage_->values.data();
  }
  /// The given values, one for each element.
  NdArray(const TensorSpec<>& spec, const std::vector<S>& values) : NdArray(spec) {
    require_elements(static_cast<Dim>(values.size()));
    std::copy(values.begin(), values.end(), data_);
  }
  /// The same of type float32, for a shape in braces: `NdArray<float>({2, 2}, {1, 2, 3, 4})`.
  explicit NdArray(const Shape<>& shape) : NdArray(TensorSpec<>(shape)) {}
  NdArray(const Shape<>& shape, const std::vector<S>& values) : NdArray(TensorSpec<>(shape), values) {}

  NdArray(const NdArray& other) {
    if (!other) return;
    *this = NdArray(other.spec_);
    std::copy(other.begin(), other.end(), data_);
  }
  NdArray(NdArray&& other) noexcept { swap(other); }
  NdArray& operator=(NdArray other) noexcept { return swap(other), *this; }
  ~NdArray() = default;

  /// False for one that was never given a shape.
  explicit operator bool() const { return storage_ != nullptr; }

  [[nodiscard]] const TensorSpec<>& spec() const { return spec_; }
  [[nodiscard]] const Shape<>& shape() const { return spec_.shape; }
  [[nodiscard]] ElementType type() const { return spec_.type; }
  [[nodiscard]] int rank() const { return spec_.rank(); }
  [[nodiscard]] Dim size() const { return spec_.elements(); }
  /// The size of an axis; a negative one counts from the end.
  [[nodiscard]] Dim size(int axis) const { return spec_.shape[axis]; }

  S* data() { return data_; }
  S* begin() { return data_; }
  S* end() { return data_ + size(); }
  S& operator[](Dim offset) { return data_[offset]; }
  [[nodiscard]] const S* data() const { return data_; }
  [[nodiscard]] const S* begin() const { return data_; }
  [[nodiscard]] const S* end() const { return data_ + size(); }
  const S& operator[](Dim offset) const { return data_[offset]; }

  /// All elements as one Eigen array.
  Strip<S> array() { return {data_, size(), Eigen::InnerStride<>(1)}; }
  [[nodiscard]] Strip<const S> array() const { return {data_, size(), Eigen::InnerStride<>(1)}; }

  /// Matrix number `index` of the consecutive ones of that size.
  MatrixView<S> matrix(Dim rows, Dim cols, Dim index = 0) { return {data_ + index * rows * cols, rows, cols}; }
  [[nodiscard]] MatrixView<const S> matrix(Dim rows, Dim cols, Dim index = 0) const {
    return {data_ + index * rows * cols, rows, cols};
  }

  /// How many lines run along an axis.
  [[nodiscard]] Dim lines(int axis) const { return shape().with(axis, 1).elements(); }
  /// One of those lines, which are numbered in the row-major order of the other axes.
  Strip<S> line(int axis, Dim index) { return strip(data_, axis, index); }
  [[nodiscard]] Strip<const S> line(int axis, Dim index) const { return strip(data(), axis, index); }

  /// The same memory in another shape of as many elements.
  [[nodiscard]] NdArray view(const Shape<>& sizes) const { return view(spec_.with(sizes)); }
  [[nodiscard]] NdArray view(const TensorSpec<>& seen_as) const {
    NdArray result;
    result.spec_ = seen_as;
    result.require_elements(size());
    result.storage_ = storage_;
    result.data_ = data_;
    return result;
  }

  /// Holds bytes on a meter until this memory is freed. For the executor.
  void hold(const std::shared_ptr<detail::Meter>& meter, Count bytes) { storage_->activation.emplace(meter, bytes); }

 private:
  struct Storage {
    explicit Storage(const Shape<>& shape)
        : memory(detail::Metering::current(), Count(elements_of(shape)) * sizeof(S)),
          values(static_cast<std::size_t>(shape.elements())) {}

    detail::Lease memory;
    std::optional<detail::Lease> activation;
    std::vector<S> values;
  };

  static Dim elements_of(const Shape<>& shape) {
    if (!shape.possible()) detail::fail("no tensor can have the shape " + to_string(shape));
    return shape.elements();
  }

  void require_elements(Dim count) const {
    if (count != elements_of(shape()))
      detail::fail(std::to_string(count) + " values do not fill the shape " + to_string(shape()));
  }

  template <class T>
  Strip<T> strip(T* first, int axis, Dim index) const {
    const Dim length = size(axis);
    const Dim step = shape().elements(axis_index(axis, rank()) + 1, rank());
    return {length == 0 ? first : first + index / step * step * length + index % step, length,
            Eigen::InnerStride<>(step)};
  }

  void swap(NdArray& other) noexcept {
    std::swap(spec_, other.spec_);
    std::swap(storage_, other.storage_);
    std::swap(data_, other.data_);
  }

  TensorSpec<> spec_{Shape<>(0)};
  std::shared_ptr<Storage> storage_;
  S* data_ = nullptr;
};

}  // namespace flopwise
