#include "support/executors.hpp"

#include <memory>

#include "support/jobs.hpp"

namespace coexec::test {

WorkQueue makeQueue(Queue kind, std::size_t capacity) {
  switch (kind) {
    case Queue::Unbounded:
      return WorkQueue::unbounded();
    case Queue::Linked:
      return WorkQueue::lockFreeLinked(capacity);
    case Queue::Custom:
      return WorkQueue::custom([capacity] { return std::make_unique<LockedQueue>(capacity); });
    case Queue::Handoff:
      return WorkQueue::handoff();
    case Queue::Bounded:
      break;
  }
  return WorkQueue::bounded(capacity);
}

ThreadPoolExecutor::Options poolOptions(std::size_t core, std::size_t maximum, WorkQueue queue) {
  return {.corePoolSize = core, .maximumPoolSize = maximum, .workQueue = std::move(queue)};
}

ThreadPoolExecutor::Options reportingTo(Log& reports) {
  return {.corePoolSize = 1, .onUnhandledException = reports.failures()};
}

BusyPool::BusyPool(Queue kind, std::size_t capacity, OnStop onStop)
    : blocker(onStop),
      pool(poolOptions(1, 1, makeQueue(kind, capacity))),
      running(pool.submit(blocker.job())) {
  blocker.waitStarted();
}

void BusyPool::drain() {
  blocker.release();
  pool.close();
}

FullPool::FullPool(Queue kind, const RejectionPolicy& policy) : BusyPool(kind, 1) {
  if (kind != Queue::Handoff) queued = pool.submit(returning(1));
  pool.setRejectionPolicy(policy);
}

bool LockedQueue::tryPush(Runnable& task) {
  const std::lock_guard lock(mutex_);
  if (tasks_.size() >= capacity_) return false;
  tasks_.push_back(std::move(task));
  return true;
}

std::optional<Runnable> LockedQueue::tryPop() {
  const std::lock_guard lock(mutex_);
  if (tasks_.empty()) return std::nullopt;
  std::optional<Runnable> task(std::move(tasks_.front()));
  tasks_.pop_front();
  return task;
}

std::size_t LockedQueue::size() const {
  const std::lock_guard lock(mutex_);
  return tasks_.size();
}

std::size_t LockedQueue::capacity() const {
  const std::lock_guard lock(mutex_);
  return capacity_;
}

void LockedQueue::setCapacity(std::size_t capacity) {
  const std::lock_guard lock(mutex_);
  capacity_ = capacity;
}

ScriptedExecutor::ScriptedExecutor() : accept_([](Runnable task) { task.run(); }) {}

HoldingExecutor::~HoldingExecutor() {
  tasks_.clear();
  close();
}

Runnable HoldingExecutor::take(std::size_t position) {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, [&] { return position < tasks_.size(); });
  return std::move(tasks_[position]);
}

std::size_t HoldingExecutor::received() {
  const std::lock_guard lock(mutex_);
  return tasks_.size();
}

void HoldingExecutor::doExecute(Runnable task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  arrived_.notify_all();
}

}  // namespace coexec::test
