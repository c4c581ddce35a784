#pragma once

#include <coexec/executor/executor.hpp>

namespace coexec {

/// Runs one task at a time, in order, on another executor's threads. A coroutine has exclusive access until
/// it suspends, so state that only these tasks access needs no lock between two awaits.
///
/// A task that blocks on a later task of the same SerialExecutor waits indefinitely; co_await it instead.
class SerialExecutor final : public Executor {
 public:
  /// Constructs an executor that runs on `parent`.
  /// @param parent Provides the threads, the clock and the handler of unhandled exceptions. It must outlive
  ///   this executor.
  explicit SerialExecutor(Executor& parent);
  explicit SerialExecutor(SerialExecutor& parent) : SerialExecutor(static_cast<Executor&>(parent)) {}
  /// Calls close().
  ~SerialExecutor() override { close(); }

 private:
  void doExecute(Runnable task) override { execute(std::move(task)); }
};

}  // namespace coexec
