// Scenarios for coroutines. An adapter has start(coroutine), which gives a future, and detach(coroutine).
// It writes the coroutines itself, and each reports what it did through Tally:
//
//   pool.awaitEchoes(n)          awaits Echo{1} to Echo{n} on the pool, and adds the results
//   pool.nap(duration)           sleeps, and adds 1
//   pool.yieldUnderTimeouts(n)   n times: arms kLongTimeout, yields, cancels it, and adds 1
//   pool.cancelNaps(n, tally)    starts n that hold a Napper and sleep for long; once the tally is n, cancels
//                                them and waits
//   Serial(pool)                 runs tasks on the pool one at a time: post(task), and awaitEchoes(n)
//   Channel(pool, capacity)      send(n) sends 1 to n; receive(n) adds n items; relay(n) does both in turn
//   Lock(pool, permits)          hold(section, n) passes through the section n times
#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <utility>
#include <vector>

#include "scenarios/scenario.hpp"
#include "scenarios/tally.hpp"

namespace perf {

inline constexpr std::chrono::hours kLongTimeout{1};

// Starts make(0) to make(count - 1) on the pool, and waits for them.
template <class Pool, class Make>
void runCoroutines(Pool& pool, Count count, const Make& make) {
  std::vector<decltype(pool.start(make(0)))> futures;
  futures.reserve(count);
  for (Count index = 0; index < count; ++index) futures.push_back(pool.start(make(index)));
  for (auto& future : futures) std::move(future).get();
}

template <class Pool, class Host>
Outcome awaitOn(Pool& pool, Host& host, const Shape& shape) {
  const Tally tally;
  runCoroutines(pool, shape.callers, [&](Count) { return host.awaitEchoes(shape.repeats); });
  tally.expect(shape.callers * sumUpTo(shape.repeats));
  return {shape.callers * shape.repeats};
}

template <class Pool>
Outcome await(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  return awaitOn(pool, pool, shape);
}

// An operation is the way there and back.
template <class Pool>
Outcome hops(const Shape& shape) {
  static Pool second(shape.workers);
  return awaitOn(poolFor<Pool>(shape), second, shape);
}

template <class Pool, class Serial>
Outcome serialAwait(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  static Serial serial(pool);
  return awaitOn(pool, serial, shape);
}

template <class Pool, class Serial>
Outcome serial(const Shape& shape) {
  static Serial serial(poolFor<Pool>(shape));
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    // A task counts only if it comes next, so the check covers order and exclusion.
    struct alignas(128) {
      Count last = 0;
      Count inOrder = 0;
    } state;
    std::promise<Count> finished;
    auto inOrder = finished.get_future();
    for (Count number = 1; number <= shape.size; ++number)
      serial.post([&state, number] { state.inOrder += std::exchange(state.last, number) == number - 1; });
    serial.post([&state, finished = std::move(finished)]() mutable { finished.set_value(state.inOrder); });
    require(inOrder.get() == shape.size, "tasks ran out of order, or at once");
  }
  return {shape.repeats * shape.size};
}

// What a coroutine that is to be cancelled holds. It adds 1 as the coroutine starts, and 1 as that unwinds.
struct Napper {
  Napper() { Tally::add(1); }
  Napper(const Napper&) = delete;
  Napper& operator=(const Napper&) = delete;
  ~Napper() { Tally::add(1); }
};

template <class Pool>
Outcome cancelNaps(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    const Tally tally;
    pool.cancelNaps(shape.size, tally);
    tally.expect(2 * shape.size);
  }
  return {shape.repeats * shape.size};
}

template <class Pool>
Outcome sleeps(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    const Tally tally;
    for (Count index = 0; index < shape.size; ++index)
      pool.detach(pool.nap(std::chrono::microseconds(1000 + index * 617 % 1000)));
    tally.await(shape.size, std::chrono::microseconds(200));
  }
  return {shape.repeats * shape.size};
}

// Has all its coroutines asleep at once, and holds their futures.
template <class Pool>
Outcome sleepers(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  std::vector<decltype(pool.start(pool.nap(kLongTimeout)))> futures;
  futures.reserve(shape.size);
  const Tally tally;
  Count shortNaps = 0;
  while (futures.size() < shape.size) {
    futures.push_back(pool.start(pool.nap(kLongTimeout)));
    // A short nap lets the others reach their timers, so that the figure holds no backlog.
    if (futures.size() % 2000 == 0 || futures.size() == shape.size) {
      pool.start(pool.nap(std::chrono::microseconds(1))).get();
      ++shortNaps;
    }
  }
  require(tally.sum() == shortNaps, "a coroutine woke early");
  return {shape.size};
}

template <class Pool>
Outcome timeouts(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  const Tally tally;
  runCoroutines(pool, shape.callers, [&](Count) { return pool.yieldUnderTimeouts(shape.repeats); });
  tally.expect(shape.callers * shape.repeats);
  return {shape.callers * shape.repeats};
}

// One caller sends to itself. More are split into senders and receivers.
template <class Pool, class Channel>
Outcome channel(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  Channel items(pool, shape.size);
  const Count senders = (shape.callers + 1) / 2;
  const Tally tally;
  runCoroutines(pool, shape.callers, [&](Count index) {
    if (shape.callers == 1) return items.relay(shape.repeats);
    return index < senders ? items.send(shape.repeats) : items.receive(shape.repeats);
  });
  tally.expect(senders * sumUpTo(shape.repeats));
  return {senders * shape.repeats};
}

// What a lock guards. In a contended section the holder yields between enter and leave, so that the others
// must queue however few cores there are.
class Section {
 public:
  explicit Section(const Shape& shape) : permits_(shape.size), isContended_(shape.callers > shape.size) {}

  bool isContended() const { return isContended_; }

  void enter() {
    if (isContended_) require(++holders_ <= permits_, "the lock let too many in");
  }

  void leave() {
    if (isContended_) --holders_;
    Tally::add(1);
  }

 private:
  Count permits_;
  bool isContended_;
  std::atomic<Count> holders_{0};
};

// `callers` coroutines share `size` permits.
template <class Pool, class Lock>
Outcome locking(const Shape& shape) {
  auto& pool = poolFor<Pool>(shape);
  Lock lock(pool, shape.size);
  Section section(shape);
  const Tally tally;
  runCoroutines(pool, shape.callers, [&](Count) { return lock.hold(section, shape.repeats); });
  tally.expect(shape.callers * shape.repeats);
  return {shape.callers * shape.repeats};
}

}  // namespace perf
