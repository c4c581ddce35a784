#pragma once

#include <cstdint>

namespace coexec {

/// How a scope handles an exception from one of its children.
enum class OnFailure : std::uint8_t {
  /// The body and the other children receive a stop request, and the scope rethrows the exception.
  Stop,
  /// The scope continues. The exception goes to onUnhandledException, unless the child's future is read.
  Report,
};

}  // namespace coexec
