#include <concurrentqueue/concurrentqueue.h>

#include <cstddef>

#include "scenarios/queues.hpp"

namespace perf {
namespace {

// It is a queue for each producer, and its documented bound is on each of those, set at compile time.
template <std::size_t Capacity>
struct Bounded : moodycamel::ConcurrentQueueDefaultTraits {
  static constexpr std::size_t MAX_SUBQUEUE_SIZE = Capacity;  // NOLINT(readability-identifier-naming)
};

// With tokens, which are its fast path.
template <std::size_t Capacity>
struct Queue {
  explicit Queue(Count capacity) : queue(capacity) {}

  auto producer() {
    return [this, token = moodycamel::ProducerToken(queue)](Count number) {
      return queue.enqueue(token, number);
    };
  }
  auto consumer() {
    return [this, token = moodycamel::ConsumerToken(queue)](Count& number) mutable {
      return queue.try_dequeue(token, number);
    };
  }

  moodycamel::ConcurrentQueue<Count, Bounded<Capacity>> queue;
};

// The least bound that it can keep is one block of 32 items.
Outcome transferBounded(const Shape& shape) {
  if (shape.size <= 32) return transfer<Queue<32>>(shape);
  return shape.size <= 1024 ? transfer<Queue<1024>>(shape) : transfer<Queue<65'536>>(shape);
}

}  // namespace

Catalog catalog() { return {"moodycamel ConcurrentQueue", {{"moodycamel", "transfer", transferBounded}}}; }

}  // namespace perf
