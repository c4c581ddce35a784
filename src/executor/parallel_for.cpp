#include <coexec/executor/parallel_for.hpp>

#include <algorithm>

namespace coexec::detail {

bool ChunkPartitioner::claimChunk(Chunk& chunk) {
  constexpr std::chrono::microseconds kGrowBelow{10};
  constexpr std::chrono::microseconds kShrinkAbove{200};
  const Clock::time_point now = Clock::now();
  const Clock::duration elapsed = now - std::exchange(chunk.claimedAt, now);
  std::uint64_t targetSize = chunk.end - chunk.first;
  if (elapsed < kGrowBelow) targetSize *= 4;
  if (elapsed > kShrinkAbove) targetSize /= 2;

  chunk.first = nextOffset_.load();
  do {
    COEXEC_ASSERT(chunk.first <= count_);
    if (chunk.first == count_) return false;
    if (getCurrentContext()->stopRequested()) throwInterrupted();
    const std::uint64_t maxSize = (count_ - chunk.first) / (2 * taskCount_);
    chunk.end = chunk.first + std::max<std::uint64_t>(1, std::min(targetSize, maxSize));
  } while (!nextOffset_.compare_exchange_weak(chunk.first, chunk.end));
  return true;
}

}  // namespace coexec::detail
