#pragma once

#include <coexec/coexec.hpp>

#include <atomic>

#include "transcript.hpp"

namespace oracle {

struct Failure {
  int id;
};

inline thread_local bool isWorker = false;

/// A task that waits at a gate until the script has it return its number or throw it.
class Job {
 public:
  /// If it `obeys`, a stop request makes it throw. Otherwise it notes the request and goes on waiting.
  Job(int id, bool obeys, Notes& notes) : id_(id), obeys_(obeys), notes_(notes) {}

  void finish(bool byThrowing) {
    throwsAtGate_ = byThrowing;
    gate_.set();
  }

  int run() {
    notes_.count(text("runs.", id_));
    notes_.set(text("on.", id_), isWorker ? "worker" : "caller");
    const bool throwing = !passGate() || throwsAtGate_;
    notes_.set(text("ended.", id_), throwing ? "threw" : "returned");
    if (throwing) throw Failure{id_};
    return id_;
  }

 private:
  bool passGate() {
    try {
      gate_.wait().get();
    } catch (const coexec::InterruptedException&) {
      notes_.set(text("interrupted.", id_), "yes");
      if (obeys_) return false;
      coexec::shield(gate_.wait()).get();
    }
    return true;
  }

  int id_;
  bool obeys_;
  Notes& notes_;
  coexec::Event gate_;
  std::atomic<bool> throwsAtGate_ = false;
};

/// Plain functions as work, and get() to wait.
struct Blocking {
  static auto work(Job& job) {
    return [&job] { return job.run(); };
  }

  template <typename W>
  static auto wait(W&& waitable) -> coexec::Task<std::decay_t<decltype(std::forward<W>(waitable).get())>> {
    co_return std::forward<W>(waitable).get();
  }

  static coexec::Task<coexec::Future<int>> take(coexec::CompletionService<int>& service) {
    co_return service.take();
  }
};

/// Coroutines as work, and co_await to wait. The work still blocks at its gate: Java has no twin for a task
/// that gives its worker back.
struct Awaiting {
  static auto work(Job& job) {
    return [&job]() -> coexec::Task<int> { co_return job.run(); };
  }

  template <typename W>
  static auto wait(W&& waitable) -> decltype(Blocking::wait(std::forward<W>(waitable))) {
    co_return co_await std::forward<W>(waitable);
  }

  static coexec::Task<coexec::Future<int>> take(coexec::CompletionService<int>& service) {
    std::optional<coexec::Future<int>> next = co_await service.next();
    co_return std::move(next).value();
  }
};

}  // namespace oracle
