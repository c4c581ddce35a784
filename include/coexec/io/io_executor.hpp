#pragma once

#include <coexec/base/count.hpp>
#include <coexec/base/cpus.hpp>
#include <coexec/executor/executor_service.hpp>

namespace coexec {

/// Runs coroutines on I/O threads, each of which performs the I/O of its own tasks without a context switch.
/// Submitted and spawned tasks are distributed over the threads, and each then stays on its thread. The
/// threads start on first use.
///
/// A long computation delays every task on its thread: submit it to a ThreadPoolExecutor and co_await the
/// future. A get() that would block an I/O thread throws std::logic_error.
class IoExecutor final : public ExecutorService {
 public:
  /// Creates the executor, and starts no thread yet.
  /// @param threads The number of I/O threads.
  /// @param onUnhandledException Receives each exception that no code reads. By default, one line is written
  ///   to stderr.
  /// @throws std::invalid_argument If `threads` is less than 1.
  explicit IoExecutor(Count threads = availableCpus(), ExceptionHandler onUnhandledException = {});
};

}  // namespace coexec
