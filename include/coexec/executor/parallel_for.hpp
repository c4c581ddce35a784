#pragma once

#include <coexec/executor/detail/executor_scope.hpp>
#include <coexec/executor/executor.hpp>

#include <iterator>

namespace coexec {

/// An integer, or a random-access iterator.
template <typename T>
concept LoopIndex = std::integral<T> || std::random_access_iterator<T>;

namespace detail {

/// Distributes a loop's offsets, from 0 to `count`, among the tasks that run it. Each task claims one chunk
/// at a time, with a CAS on `nextOffset_`.
class ChunkPartitioner {
 public:
  /// One task's current range of offsets. Chunks grow while they finish quickly, which makes claiming cheap,
  /// and shrink when they are slow, so that a stop request is noticed soon. They also shrink near the end of
  /// the loop, so that the tasks finish together.
  struct Chunk {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    Clock::time_point claimedAt{};
  };

  ChunkPartitioner(std::uint64_t count, std::size_t taskCount) noexcept
      : count_(count), taskCount_(taskCount) {}

  /// Replaces `chunk` with the next one. Returns false if no offset is left. Otherwise throws
  /// InterruptedException if the calling task has a stop request.
  bool claimChunk(Chunk& chunk);

 private:
  const std::uint64_t count_;
  const std::size_t taskCount_;
  Atomic<std::uint64_t> nextOffset_{0};
};

/// The body of parallelFor's scope. It outlives the scope's children, which refer to its members.
template <LoopIndex Index, typename Body>
class ParallelLoop {
 public:
  template <typename Source>
  ParallelLoop(Index first, Index last, Source&& body) : first_(first), body_(std::forward<Source>(body)) {
    if constexpr (std::integral<Index>) {
      // Unsigned, since `last - first` can overflow.
      if (first < last) count_ = static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first);
    } else {
      if (first < last) count_ = static_cast<std::uint64_t>(last - first);
    }
  }
  ParallelLoop(ParallelLoop&& other) noexcept(std::is_nothrow_move_constructible_v<Body>)
      : first_(other.first_), count_(other.count_), body_(std::move(other.body_)) {}

  Task<> operator()(ExecutorScope& scope) {
    const std::size_t taskCount = count_ < scope.getParallelism() ? count_ : scope.getParallelism();
    if (taskCount == 0) co_return;
    partitioner_.emplace(count_, taskCount);
    InFlightJobQueue inFlight(scope);
    while (inFlight.size() < taskCount) inFlight.spawn(makeJob([this] { return runChunks(); }));
    // Once one task has found no chunk left, those that have not started are not needed, and the destructor
    // of `inFlight` cancels them. The scope waits for the others.
    co_await inFlight.awaitOldest();
    inFlight.takeOldest();
  }

 private:
  static constexpr bool kAwaitsBody = Waitable<std::invoke_result_t<Body&, Index>>;

  [[nodiscard]] Index getIndex(std::uint64_t offset) const {
    if constexpr (std::integral<Index>) {
      return static_cast<Index>(static_cast<std::uint64_t>(first_) + offset);
    } else {
      return first_ + static_cast<std::iter_difference_t<Index>>(offset);
    }
  }

  void runChunks()
    requires(!kAwaitsBody)
  {
    for (ChunkPartitioner::Chunk chunk; partitioner_->claimChunk(chunk);) {
      const Index end = getIndex(chunk.end);
      for (Index index = getIndex(chunk.first); index != end; ++index) static_cast<void>(body_(Index(index)));
    }
  }

  Task<> runChunks()
    requires kAwaitsBody
  {
    for (ChunkPartitioner::Chunk chunk; partitioner_->claimChunk(chunk);) {
      for (std::uint64_t offset = chunk.first; offset != chunk.end; ++offset)
        static_cast<void>(co_await body_(getIndex(offset)));
    }
  }

  Index first_;
  std::uint64_t count_ = 0;
  Body body_;
  std::optional<ChunkPartitioner> partitioner_;
};

template <typename First, typename Last, typename Body>
using ParallelFor = ExecutorScopeOperation<ParallelLoop<std::common_type_t<First, Last>, std::decay_t<Body>>>;

}  // namespace detail

/// Calls `body(index)` in parallel for each index from `first` up to `last`. The first exception stops the
/// remaining calls, and the wait rethrows it unwrapped.
/// @param executor Runs `body`.
/// @param first The first index: an integer or a random-access iterator.
/// @param last The index after the last one.
/// @param body A callable that takes an index. It is called from several threads concurrently. If it returns
///   a waitable, that is awaited.
/// @returns A waitable with no value. Nothing runs until the wait starts.
/// @throws std::invalid_argument If one bound is negative and the common type of the bounds is unsigned.
/// @throws RejectedExecutionException From the wait, if `executor` is shut down and the waiter is not one of
///   its tasks.
template <LoopIndex First, LoopIndex Last, std::invocable<std::common_type_t<First, Last>> Body>
Wait<detail::ParallelFor<First, Last, Body>> parallelFor(Executor& executor, First first, Last last,
                                                         Body&& body) {
  using Index = std::common_type_t<First, Last>;
  if constexpr (std::integral<Index>) {
    if (!std::in_range<Index>(+first) || !std::in_range<Index>(+last)) {
      throw std::invalid_argument("parallelFor: one bound is negative and the other is unsigned (first=" +
                                  std::to_string(+first) + ", last=" + std::to_string(+last) + ")");
    }
  }
  return detail::makeWait<detail::ParallelFor<First, Last, Body>>(
      &detail::getImpl(executor),
      detail::ParallelLoop<Index, std::decay_t<Body>>(static_cast<Index>(first), static_cast<Index>(last),
                                                      std::forward<Body>(body)));
}
COEXEC_OTHERWISE(
    parallelFor,
    "parallelFor takes an executor, two integers or iterators, and a callable that takes one of them");

}  // namespace coexec
