// The scenario for a rejection policy. The adapter is one of pools.hpp, with a queue of kSmallCapacity.
#pragma once

#include <algorithm>
#include <exception>

#include "scenarios/pools.hpp"

namespace perf {

inline constexpr Count kSmallCapacity = 256;
inline constexpr Count kLevels = 4;  // Of a priority queue.

enum class Policy { Abort, CallerRuns, Discard, DiscardOldest };

// The workers are held up, so that every library rejects the same tasks, and the sum shows which ones ran.
template <class Pool, Policy Chosen>
Outcome overflow(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  const Count last = kSmallCapacity + shape.size;
  Count expected = sumUpTo(Chosen == Policy::Abort || Chosen == Policy::Discard ? kSmallCapacity : last);
  if (Chosen == Policy::DiscardOldest) expected -= sumUpTo(shape.size);

  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    const Tally tally;
    Count thrown = 0;
    whileBusy(pool, shape, [&] {
      for (Count number = 1; number <= last; ++number) {
        try {
          pool.post(Work{number, 0});
        } catch (const std::exception&) {
          ++thrown;
        }
      }
    });
    require(thrown == (Chosen == Policy::Abort ? shape.size : 0), "the wrong number of posts threw");
    tally.await(shape.workers + expected);
  }
  return {shape.repeats * shape.size};
}

}  // namespace perf
