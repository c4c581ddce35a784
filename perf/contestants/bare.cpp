// What the work or the kernel costs with no executor, for the workloads that one of those bounds.
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "scenarios/tasks.hpp"

namespace perf {
namespace {

Count threadsFor(const Shape& shape) {
  return std::min<Count>(shape.workers, std::thread::hardware_concurrency());
}

// The tasks are dealt out beforehand, and no thread waits for another until the end.
Outcome dealtOut(const Shape& shape) {
  const Count threads = threadsFor(shape);
  const Tally tally;
  onThreads(threads, [threads, shape](Count thread) {
    for (Count repeat = 0; repeat < shape.repeats; ++repeat)
      for (Count number = thread + 1; number <= shape.size; number += threads)
        Work::numbered(number, shape)();
  });
  tally.expect(shape.repeats * sumUpTo(shape.size));
  return {shape.repeats * shape.size};
}

// Runs a task in the call that submits it, and keeps the outcome.
struct Inline {
  template <class Result>
  struct Ready {
    Result get() {
      if (failure) std::rethrow_exception(failure);
      return std::move(*result);
    }

    std::optional<Result> result;
    std::exception_ptr failure;
  };

  explicit Inline(Count) {}

  auto submit(auto job) {
    Ready<decltype(job())> ready;
    try {
      ready.result = job();
    } catch (...) {
      ready.failure = std::current_exception();
    }
    return ready;
  }
};

Outcome throwAndCatch(const Shape& shape) {
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    Count caught = 0;
    for (Count index = 0; index < shape.size; ++index) {
      try {
        Failing{}();
      } catch (const std::exception& error) {
        caught += Failing::threw(error);
      }
    }
    Failing::check(caught, shape);
  }
  return {shape.repeats * shape.size};
}

// Each thread plays the whole scenario by itself.
template <Outcome (*Scenario)(const Shape&)>
Outcome onEachThread(const Shape& shape) {
  std::atomic<Count> operations{0};
  onThreads(threadsFor(shape), [&](Count) { operations += Scenario(shape).operations; });
  return {operations};
}

// Callers and answering threads pass a number back and forth, and yield the core while they wait.
Outcome yieldingRoundTrip(const Shape& shape) {
  struct alignas(128) Slot {
    std::atomic<Count> question{0};
    std::atomic<Count> answer{0};
  };
  std::vector<Slot> slots(shape.callers);
  const Count answerers = std::min(shape.workers, shape.callers);
  const auto ask = [&](Slot& slot) {
    for (Count number = 1; number <= shape.repeats; ++number) {
      slot.question = number;
      while (slot.answer != number) std::this_thread::yield();
    }
  };
  const auto answer = [&](Count first) {
    for (bool isDone = false; !isDone; std::this_thread::yield()) {
      isDone = true;
      for (Count index = first; index < slots.size(); index += answerers) {
        const Count number = slots[index].question;
        if (slots[index].answer != number) slots[index].answer = number;
        isDone &= number == shape.repeats;
      }
    }
  };
  onThreads(shape.callers + answerers, [&](Count thread) {
    thread < shape.callers ? ask(slots[thread]) : answer(thread - shape.callers);
  });
  return {shape.callers * shape.repeats};
}

// One thread that sleeps whenever it has no task, so that a burst costs one wake-up and little else.
class Sleeper {
 public:
  explicit Sleeper(Count) {}

  void post(std::function<void()> task) {
    std::unique_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    const bool isFirst = tasks_.size() == 1;
    lock.unlock();
    if (isFirst) posted_.notify_one();
  }

 private:
  void serve(const std::stop_token& stop) {
    const std::stop_callback wake(stop, [this] { post([] {}); });
    for (std::vector<std::function<void()>> taken; !stop.stop_requested(); taken.clear()) {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [this] { return !tasks_.empty(); });
      taken.swap(tasks_);
      lock.unlock();
      for (const auto& task : taken) task();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<std::function<void()>> tasks_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

struct ThreadForEach {
  explicit ThreadForEach(Count) {}

  void post(auto task) { threads.emplace_back(std::move(task)); }

  std::vector<std::jthread> threads;
};

}  // namespace

Catalog catalog() {
  return {"",
          {{"bare", "execute", dealtOut},
           {"bare", "parallelFor", dealtOut},
           {"bare", "strings", onEachThread<batch<Inline, Strings>>},
           {"bare", "throwing", onEachThread<throwing<Inline>>},
           {"bare", "cancelNaps", onEachThread<throwAndCatch>},
           {"bare", "abort", throwAndCatch},
           {"bare", "roundTrip", yieldingRoundTrip},
           {"bare", "trickle", trickle<Sleeper>},
           {"bare", "lifecycle", lifecycle<ThreadForEach>}}};
}

}  // namespace perf
