#pragma once

#include <coexec/runtime/waitable.hpp>
#include <coexec/task/work.hpp>

#include <cstdint>

namespace coexec {

/// Whether a batch call waits for the tasks that it has cancelled to exit.
enum class Stragglers : std::uint8_t {
  /// It waits, so the tasks may refer to the caller's variables.
  Wait,
  /// It does not wait, as in Java. Only for tasks that own everything they use.
  Abandon,
};

/// A range of work items. An lvalue range is copied from, so one of move-only items needs std::move.
template <typename Range>
concept WorkRange = std::ranges::input_range<Range> && Work<detail::ElementOf<Range>>;

}  // namespace coexec
