#pragma once

#include <cstdint>

namespace coexec {

/// The state of a future. Once it has left Running, it never changes again.
enum class FutureState : std::uint8_t {
  /// Not done: its task may be queued, running or suspended.
  Running,
  /// It has a value.
  Success,
  /// It has an exception.
  Failed,
  /// It was cancelled, or its task was destroyed without being run.
  Cancelled,
};

}  // namespace coexec
