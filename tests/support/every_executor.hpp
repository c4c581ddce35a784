// One of each kind of executor, set up so that a case can treat them all alike.
#pragma once

#include <array>
#include <coexec/coexec.hpp>
#include <memory>
#include <thread>

#include "support/cases.hpp"
#include "support/events.hpp"

namespace coexec::test {

enum class ExecutorKind {
  Pool,
  Serial,
  Manual,      // A thread keeps moving its clock.
  OwnThread,   // A user's, which overrides only doExecute and has a thread and a queue.
  Forwarding,  // A user's, whose doExecute passes the task to a pool.
};

inline constexpr std::array kExecutorKinds{"pool", "serial", "manual", "own_thread", "forwarding"};

class AnyExecutor {
 public:
  // Unread failures go to `reports`.
  AnyExecutor(ExecutorKind kind, Log& reports);

  Executor& operator*() { return *executor_; }
  Executor* operator->() { return executor_.get(); }

  // Use this in place of the executor's own, which on a ManualExecutor would be a second driver.
  void close();

 private:
  ThreadPoolExecutor parent_;
  std::unique_ptr<Executor> executor_;
  std::jthread driver_;
};

}  // namespace coexec::test

#define TEST_EACH_EXECUTOR(name) TEST_VARIANTS(name, false, ExecutorKind, kExecutorKinds)
#define TEST_EACH_EXECUTOR_AND_FORM(name) TEST_VARIANTS(name, true, ExecutorKind, kExecutorKinds)
