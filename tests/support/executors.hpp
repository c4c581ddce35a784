// Pools in a known state, and queues and executors as a user would write them.
#pragma once

#include <coexec/coexec.hpp>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "support/cases.hpp"
#include "support/events.hpp"

namespace coexec::test {

// The unbounded and handoff queues ignore `capacity`.
WorkQueue makeQueue(Queue kind, std::size_t capacity = 1000);

ThreadPoolExecutor::Options poolOptions(std::size_t core, std::size_t maximum,
                                        WorkQueue queue = makeQueue(Queue::Bounded));

// One worker, with unread failures going to `reports`.
ThreadPoolExecutor::Options reportingTo(Log& reports);

// A pool whose only worker is held by `blocker`.
struct BusyPool {
  explicit BusyPool(Queue kind = Queue::Bounded, std::size_t capacity = 1000, OnStop onStop = OnStop::Leave);
  ~BusyPool() { blocker.release(); }

  // Releases the worker and waits for the pool to terminate.
  void drain();

  Blocker blocker;
  ThreadPoolExecutor pool;
  Future<int> running;
};

// A busy pool with no room left. Unless the queue is a handoff, `queued` holds its only place.
struct FullPool : BusyPool {
  explicit FullPool(Queue kind, const RejectionPolicy& policy = RejectionPolicy::abort());

  Future<int> queued;
};

class LockedQueue : public TaskQueue {
 public:
  explicit LockedQueue(std::size_t capacity) : capacity_(capacity) {}

  bool tryPush(Runnable& task) override;
  std::optional<Runnable> tryPop() override;
  std::size_t size() const override;
  std::size_t capacity() const override;
  void setCapacity(std::size_t capacity) override;

 private:
  mutable std::mutex mutex_;
  std::deque<Runnable> tasks_;
  std::size_t capacity_;
};

// Gives each task to a function, by default one that runs it at once.
class ScriptedExecutor : public Executor {
 public:
  ScriptedExecutor();
  explicit ScriptedExecutor(std::function<void(Runnable)> accept) : accept_(std::move(accept)) {}
  ~ScriptedExecutor() override { close(); }

 private:
  void doExecute(Runnable task) override { accept_(std::move(task)); }

  std::function<void(Runnable)> accept_;
};

// Keeps its tasks until the test takes them.
class HoldingExecutor : public Executor {
 public:
  ~HoldingExecutor() override;

  // Waits for the task that arrives in that position, counting from 0.
  Runnable take(std::size_t position);
  std::size_t received();

 private:
  void doExecute(Runnable task) override;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Runnable> tasks_;
};

}  // namespace coexec::test
