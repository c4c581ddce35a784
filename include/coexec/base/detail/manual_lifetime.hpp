#pragma once

#include <coexec/base/detail/assert.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace coexec::detail {

/// Storage for one T, which the owner constructs and destroys explicitly. It aligns an over-aligned T at run
/// time, because compilers do not over-align coroutine frames.
template <typename T>
class ManualLifetime {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): "= default" would let `{}` zero the bytes
  ManualLifetime() noexcept {}
  ManualLifetime(const ManualLifetime&) = delete;
  ManualLifetime& operator=(const ManualLifetime&) = delete;

  /// Constructs the value from the result of `make`, without a move.
  void emplace(std::invocable auto&& make) { ::new (getAddress()) T(make()); }

  T& value() noexcept { return *std::launder(static_cast<T*>(getAddress())); }
  T take() { return std::move(value()); }
  void destroy() noexcept { std::destroy_at(std::addressof(value())); }

 private:
  static constexpr std::size_t kGuaranteedAlignment =
      alignof(T) < alignof(std::max_align_t) ? alignof(T) : alignof(std::max_align_t);

  void* getAddress() noexcept {
    if constexpr (alignof(T) == kGuaranteedAlignment) return bytes_.data();
    return bytes_.data() + (0 - reinterpret_cast<std::uintptr_t>(bytes_.data())) % alignof(T);
  }

  alignas(kGuaranteedAlignment) std::array<std::byte, sizeof(T) + alignof(T) - kGuaranteedAlignment> bytes_;
};

template <>
class ManualLifetime<void> {
 public:
  static void emplace(std::invocable auto&& make) { make(); }
  static void value() noexcept {}
  static void take() noexcept {}
  static void destroy() noexcept {}
};

/// A ManualLifetime that records whether it contains a value, and destroys it.
template <typename T>
class OptionalStorage {
 public:
  OptionalStorage() noexcept = default;
  ~OptionalStorage() {
    if (hasValue_) storage_.destroy();
  }

  void emplace(std::invocable auto&& make) {
    storage_.emplace(make);
    hasValue_ = true;
  }

  [[nodiscard]] bool hasValue() const noexcept { return hasValue_; }
  std::add_lvalue_reference_t<T> value() noexcept {
    COEXEC_ASSERT(hasValue_);
    return storage_.value();
  }
  T take() { return storage_.take(); }

 private:
  [[no_unique_address]] ManualLifetime<T> storage_;
  bool hasValue_ = false;
};

}  // namespace coexec::detail
