#pragma once

#include <coexec/executor/thread_pool_executor.hpp>

#include <condition_variable>
#include <mutex>

#include "models/helpers.hpp"

namespace model {

/// A task, and a plain record of what became of it.
struct Attempt {
  void submitTo(coexec::ThreadPoolExecutor& pool, auto... priority) {
    rejected = throws<coexec::RejectedExecutionException>(
        [&] { future = pool.submit(priority..., [this] { ++runs; }); });
    sometimes(!rejected, "a task is accepted");
  }

  void requireRunIfAccepted() const {
    require(runs == (rejected ? 0 : 1), "a task is rejected or runs once");
  }

  coexec::Future<> future;
  int runs = 0;
  bool rejected = false;
};

/// Holds each thread, without the pool's knowledge, until all have come: so each needs a worker of its own.
class Meeting {
 public:
  explicit Meeting(int expected) : missing_(expected) {}

  void attend() {
    std::unique_lock lock(mutex_);
    --missing_;
    complete_.notify_all();
    complete_.wait(lock, [&] { return missing_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable complete_;
  int missing_;
};

inline coexec::ThreadPoolOptions oneShortLivedWorker() {
  return {.corePoolSize = choose(2),
          .maximumPoolSize = 1,
          .keepAliveTime = std::chrono::microseconds(5),
          .allowCoreThreadTimeOut = true};
}

}  // namespace model
