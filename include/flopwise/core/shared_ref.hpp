#pragma once

#include <cstddef>
#include <utility>

namespace flopwise {

/// Shared ownership of a constant object, safe to copy across threads. Any smart pointer converts to it.
/// It stands in for `std::shared_ptr`, whose header would add a third to the core's compile time, and iostream.
template <class T>
class SharedRef {
 public:
  SharedRef() = default;
  SharedRef(std::nullptr_t) {}

  template <class Pointer>
  requires requires(Pointer& pointer, const T* object) {
    typename Pointer::element_type;
    object = pointer.get();
  }
  SharedRef(Pointer pointer) : object_(pointer.get()), owner_(new Holder<Pointer>(std::move(pointer))) {}

  /// A new object of the type `Derived`.
  template <class Derived, class Argument>
  static SharedRef make(const Argument& argument) {
    SharedRef made;
    auto* holder = new Holder<Derived>(argument);
    made.object_ = &holder->held;
    made.owner_ = holder;
    return made;
  }

  SharedRef(const SharedRef& other) : object_(other.object_), owner_(other.owner_) {
    if (owner_ != nullptr) __atomic_add_fetch(&owner_->users, 1, __ATOMIC_RELAXED);
  }
  SharedRef(SharedRef&& other) noexcept
      : object_(std::exchange(other.object_, nullptr)), owner_(std::exchange(other.owner_, nullptr)) {}
  SharedRef& operator=(SharedRef other) noexcept {
    std::swap(object_, other.object_);
    std::swap(owner_, other.owner_);
    return *this;
  }
  [[gnu::noinline]] ~SharedRef() {
    if (owner_ != nullptr && __atomic_sub_fetch(&owner_->users, 1, __ATOMIC_ACQ_REL) == 0) delete owner_;
  }

  [[nodiscard]] const T* get() const { return object_; }
  const T* operator->() const { return object_; }
  const T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  friend bool operator==(const SharedRef& a, const SharedRef& b) { return a.object_ == b.object_; }

 private:
  struct Owner {
    std::size_t users = 1;
    virtual ~Owner() = default;
  };
  template <class Held>
  struct Holder final : Owner {
    template <class Argument>
    Holder(Argument&& argument) : held(std::forward<Argument>(argument)) {}
    Held held;
  };

  const T* object_ = nullptr;
  Owner* owner_ = nullptr;
};

}  // namespace flopwise
