#include "support/waiting.hpp"

#include <exception>
#include <stop_token>

#include "support/outcomes.hpp"
#include "support/process.hpp"

namespace coexec::test {
namespace {

void driveOnPool(Task<> task) {
  Gate begun;
  Gate stopLinked;
  std::exception_ptr failure;
  auto pool = singleThreadExecutor();
  auto future = pool.submit([&]() -> Task<> {
    begun.open();
    stopLinked.wait();
    try {
      co_await std::move(task);
    } catch (...) {
      failure = std::current_exception();
    }
  });
  // Linked only now, because a task that is cancelled before it begins never runs.
  begun.wait();
  const std::stop_callback link(this_task::stopToken(), [&] { future.cancel(true); });
  stopLinked.open();
  shield(future.whenExited()).get();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void drive(Form form, Task<> task) {
  if (form == Form::AwaitOnPool) {
    driveOnPool(std::move(task));
  } else {
    task.get();
  }
}

void whileStopped(const std::function<void()>& body) {
  std::exception_ptr failure;
  FutureTask<void> task([&] {
    task.cancel(true);
    try {
      body();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  task.run();
  if (failure) std::rethrow_exception(failure);
}

Background::Background(std::function<void()> body)
    : task_([this, body = std::move(body)] {
        begun_.open();
        outcome_ = outcomeOf(body);
        finished_ = true;
      }),
      thread_([this](const std::stop_token& destroyed) {
        const std::stop_callback link(destroyed, [this] { interrupt(); });
        task_.run();
      }) {
  begun_.wait();
}

bool Background::isBlocked() {
  settle();
  return !finished_;
}

void Background::interrupt() { task_.cancel(true); }

std::string Background::outcome() {
  if (thread_.joinable()) thread_.join();
  return outcome_;
}

std::string Background::interruptedOutcome() {
  settle();
  interrupt();
  return outcome();
}

}  // namespace coexec::test
