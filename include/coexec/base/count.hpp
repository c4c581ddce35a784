#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

namespace coexec {

/// A size, converted from any integer type. A negative value stays negative, so that it can be rejected.
class Count {
 public:
  /// Converts implicitly, so pass a plain integer.
  /// @param value The size. A value above INT64_MAX is treated as INT64_MAX.
  template <std::integral Integer>
  constexpr Count(Integer value) noexcept
      : value_(std::in_range<std::int64_t>(value) ? static_cast<std::int64_t>(value)
                                                  : std::numeric_limits<std::int64_t>::max()) {}

  /// For the library: returns the value, after validating it.
  /// @param minimum The smallest valid value.
  /// @param setting The name of the setting, for the exception's message.
  /// @returns The value.
  /// @throws std::invalid_argument If the value is below `minimum`.
  [[nodiscard]] std::size_t requireAtLeast(std::int64_t minimum, const char* setting) const;

 private:
  std::int64_t value_;
};

}  // namespace coexec
