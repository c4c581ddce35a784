#pragma once

#include <coexec/runtime/waitable.hpp>

namespace coexec {
namespace detail {

template <Waitable W>
using TimeoutWait = Wait<TimeoutOperation<OperationOf<W>>, OperationOf<W>, Deadline>;

}  // namespace detail

/// Waits for `waitable`, and sends it a stop request if `timeout` expires first.
///
/// After the timeout, a Task or an operation is still waited for until it has stopped, and its value is
/// returned if it succeeds anyway. On a future the timeout is exact: an lvalue future is not affected, and an
/// rvalue future is cancelled but not waited for.
/// @param waitable The operation to wait for.
/// @param timeout Measured from the start of the wait.
/// @returns A waitable that returns or throws what `waitable` does.
/// @throws TimeoutException From the wait, if the timeout interrupted `waitable`.
template <Waitable W>
detail::TimeoutWait<W> withTimeout(W&& waitable, Duration timeout) {
  return detail::TimeoutWait<W>(std::in_place, toOperation(std::forward<W>(waitable)),
                                detail::Deadline(timeout));
}
COEXEC_OTHERWISE(withTimeout, "withTimeout takes a waitable and then a duration; " COEXEC_ADVISE_WAITABLE);

/// Like withTimeout, with a point in time instead of a duration.
/// @param waitable The operation to wait for.
/// @param deadline When `waitable` receives a stop request.
/// @returns A waitable that returns or throws what `waitable` does.
/// @throws TimeoutException From the wait, if the deadline interrupted `waitable`.
template <Waitable W>
detail::TimeoutWait<W> withDeadline(W&& waitable, TimePoint deadline) {
  return detail::TimeoutWait<W>(std::in_place, toOperation(std::forward<W>(waitable)),
                                detail::Deadline(deadline));
}
COEXEC_OTHERWISE(withDeadline,
                 "withDeadline takes a waitable and then a steady_clock time; " COEXEC_ADVISE_WAITABLE);

}  // namespace coexec
