#include "support/every_executor.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>

namespace coexec::test {
namespace {

class OwnThreadExecutor : public Executor {
 public:
  explicit OwnThreadExecutor(ExceptionHandler handler) : Executor("own", std::move(handler)) {}
  ~OwnThreadExecutor() override { close(); }

 private:
  void doExecute(Runnable task) override {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    arrived_.notify_one();
  }

  void serve(const std::stop_token& destroyed) {
    std::unique_lock lock(mutex_);
    while (arrived_.wait(lock, destroyed, [this] { return !tasks_.empty(); })) {
      Runnable task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task.run();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Runnable> tasks_;
  std::jthread thread_{[this](const std::stop_token& destroyed) { serve(destroyed); }};
};

class ForwardingExecutor : public Executor {
 public:
  ForwardingExecutor(Executor& target, ExceptionHandler handler)
      : Executor("forwarding", std::move(handler)), target_(target) {}
  ~ForwardingExecutor() override { close(); }

 private:
  void doExecute(Runnable task) override { target_.execute(std::move(task)); }

  Executor& target_;
};

void keepAdvancing(const std::stop_token& closed, ManualExecutor* manual) {
  constexpr std::chrono::microseconds kStep(100);
  while (!closed.stop_requested()) {
    manual->advance(kStep);
    std::this_thread::sleep_for(kStep);
  }
}

ThreadPoolExecutor::Options twoWorkers(Log& reports) {
  return {.corePoolSize = 2, .onUnhandledException = reports.failures()};
}

}  // namespace

AnyExecutor::AnyExecutor(ExecutorKind kind, Log& reports) : parent_(twoWorkers(reports)) {
  switch (kind) {
    case ExecutorKind::Pool:
      executor_ = std::make_unique<ThreadPoolExecutor>(twoWorkers(reports));
      break;
    case ExecutorKind::Serial:
      executor_ = std::make_unique<SerialExecutor>(parent_);
      break;
    case ExecutorKind::Manual: {
      auto manual = std::make_unique<ManualExecutor>(reports.failures());
      driver_ = std::jthread(keepAdvancing, manual.get());
      executor_ = std::move(manual);
      break;
    }
    case ExecutorKind::OwnThread:
      executor_ = std::make_unique<OwnThreadExecutor>(reports.failures());
      break;
    case ExecutorKind::Forwarding:
      executor_ = std::make_unique<ForwardingExecutor>(parent_, reports.failures());
      break;
  }
}

void AnyExecutor::close() {
  driver_ = {};
  executor_->close();
}

}  // namespace coexec::test
