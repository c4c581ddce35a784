#pragma once

#include <coexec/base/count.hpp>

#include <cstdint>
#include <iosfwd>
#include <memory>

namespace coexec {

class ThreadPoolExecutor;

namespace detail {
class TraceBuffers;
}

/// Records what each of a pool's workers runs, from its construction until stop() or its destruction.
///
/// Each run is one event, which is recorded when the run ends. Each worker has its own buffer and never
/// waits: an event that does not fit is dropped and counted. All members may be called from any thread, and a
/// Trace may outlive its pool.
class Trace {
 public:
  /// Starts recording.
  /// @param pool The pool to trace.
  /// @param eventsPerWorker The capacity of each worker's buffer. An event takes 32 bytes.
  /// @throws std::invalid_argument If `eventsPerWorker` is not from 1 to 100 million.
  /// @throws std::logic_error If `pool` is being traced already.
  /// @throws RejectedExecutionException If `pool` was inherited through a fork.
  explicit Trace(ThreadPoolExecutor& pool, Count eventsPerWorker = 65536);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  /// Stops recording, and drops the events that were not written.
  ~Trace();

  /// Stops recording. The buffered events can still be written.
  void stop() noexcept;

  /// Writes the buffered events as one JSON document in the Chrome trace format, which Perfetto opens, and
  /// removes them from the buffers.
  /// @param out The stream to write to. It is flushed.
  /// @returns The number of events written.
  /// @throws std::ios_base::failure If `out` fails.
  std::size_t write(std::ostream& out);

  /// Counts the dropped events.
  /// @returns The number of events whose buffer was full, or could not be allocated.
  [[nodiscard]] std::uint64_t dropped() const noexcept;

 private:
  std::unique_ptr<detail::TraceBuffers> buffers_;
};

}  // namespace coexec
