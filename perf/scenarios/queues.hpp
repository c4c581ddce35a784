// The scenario for a queue between threads. An adapter is built from a capacity. Each thread asks it once
// for a producer(), called as bool(Count), or for a consumer(), called as bool(Count&). Neither waits.
#pragma once

#include <thread>

#include "scenarios/scenario.hpp"
#include "scenarios/tally.hpp"

namespace perf {

template <class Push>
void produce(Push push, Count items) {
  for (Count number = 1; number <= items; ++number)
    while (!push(number)) std::this_thread::yield();
}

template <class Pop>
void consume(Pop pop, Count items) {
  Count sum = 0;
  for (Count taken = 0; taken < items; ++taken) {
    Count number = 0;
    while (!pop(number)) std::this_thread::yield();
    sum += number;
  }
  Tally::add(sum);
}

// `callers` producers and as many consumers, on a queue of capacity `size`.
template <class Queue>
Outcome transfer(const Shape& shape) {
  Queue queue(shape.size);
  const Count itemsEach = shape.repeats * 1000;
  const Tally tally;
  onThreads(2 * shape.callers, [&](Count thread) {
    if (thread % 2 == 0) {
      produce(queue.producer(), itemsEach);
    } else {
      consume(queue.consumer(), itemsEach);
    }
  });
  tally.expect(shape.callers * sumUpTo(itemsEach));
  return {shape.callers * itemsEach};
}

}  // namespace perf
