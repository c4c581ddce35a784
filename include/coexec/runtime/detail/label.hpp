#pragma once

#include <coexec/base/detail/assert.hpp>

#include <bit>
#include <cstdint>
#include <source_location>
#include <string>

namespace coexec::detail {

/// The type of a user's callable, as the compiler spells it inside a function's signature.
struct CallableName {
  const char* signature;
};

template <typename W>
constexpr const char* getSignatureWithType() noexcept {
  return __PRETTY_FUNCTION__;
}

template <typename W>
inline constexpr CallableName kCallableName{getSignatureWithType<W>()};

/// The name of a task in dumps and traces: its callable's type, or a source location. It is one word that
/// points to static data, so setting it costs one store.
class Label {
 public:
  /// The pointer that std::source_location wraps. A default argument of that class would enlarge a
  /// coroutine's frame.
  using RawLocation = const void*;

  constexpr Label() noexcept = default;
  explicit Label(RawLocation location) noexcept : word_(reinterpret_cast<std::uintptr_t>(location)) {}
  explicit Label(const CallableName& work) noexcept
      : word_(reinterpret_cast<std::uintptr_t>(&work) + kIsWork) {}
  explicit Label(std::source_location location) noexcept : word_(std::bit_cast<std::uintptr_t>(location)) {}

  explicit operator bool() const noexcept { return word_ != 0; }

  /// Returns null unless the label names a callable.
  [[nodiscard]] const CallableName* getCallableName() const noexcept {
    return (word_ & kIsWork) != 0 ? reinterpret_cast<const CallableName*>(word_ - kIsWork) : nullptr;
  }
  /// Requires a label that does not name a callable.
  [[nodiscard]] std::source_location getLocation() const noexcept {
    COEXEC_ASSERT(getCallableName() == nullptr);
    return std::bit_cast<std::source_location>(word_);
  }

  [[nodiscard]] std::uintptr_t getId() const noexcept { return word_; }
  friend bool operator==(Label, Label) noexcept = default;

 private:
  static constexpr std::uintptr_t kIsWork = 1;

  std::uintptr_t word_ = 0;
};

/// Returns a callable's type, or "function at file:line", or an empty string for an empty label.
std::string formatLabel(Label label);

}  // namespace coexec::detail
