#pragma once

#include <coexec/base/time.hpp>

#include <stop_token>

namespace coexec {

class Executor;

/// Functions that refer to the running task, whether a plain function or a coroutine, and never to the
/// thread.
namespace this_task {

/// Checks for a stop request.
/// @returns True if the running task has a stop request. False outside any task.
[[nodiscard]] bool stopRequested() noexcept;

/// Returns the task's stop request as a token, to pass to other code or to attach a std::stop_callback to.
/// @returns The token. Outside any task, one that can never be stopped.
[[nodiscard]] std::stop_token stopToken();

/// Throws if stopRequested() is true.
/// @throws InterruptedException If the running task has a stop request.
void throwIfStopRequested();

/// Returns the executor that the task runs on.
/// @throws std::logic_error If the calling code is not running on an executor.
[[nodiscard]] Executor& executor();

/// Reads the clock of the task's executor, which is virtual on a ManualExecutor.
/// @returns The current time on that clock, or Clock::now() outside any task.
[[nodiscard]] Clock::time_point now() noexcept;

}  // namespace this_task

namespace detail {
class TaskContext;
std::stop_token getStopToken(TaskContext& context);
}  // namespace detail

}  // namespace coexec
