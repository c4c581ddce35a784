#pragma once

#include <coexec/runtime/detail/inbox.hpp>

#include "base/native_thread.hpp"
#include "io/reactor.hpp"
#include "io/system_call.hpp"

namespace coexec::detail {

/// A thread that owns a reactor, and runs continuations between polls. It outlives every request that it
/// submits, since the kernel cancels those of a thread that exits.
///
/// Only the thread itself uses `reactor_` and `readyQueue_`. Other threads reach it through `inbox_`, whose
/// lock also guards `isSleeping_`.
///
/// Invariant: if the thread is blocked in the reactor and `inbox_` is not empty, `wakeUpFd_` is readable or a
/// producer is about to write to it. The thread checks `inbox_` and sets `isSleeping_` in one critical
/// section, and a producer pushes and clears the flag in another. So either the thread sees the continuation
/// and does not block, or the first producer sees the flag and writes. The eventfd stays readable until the
/// reactor clears it, so a write before the thread blocks is not lost, and a late one costs one spurious
/// wake-up.
///
/// That write happens after the producer has unlocked, when the continuation may have run and the executor
/// terminated. So the producer increments `wakerCount_` under the lock, and the destructor waits for 0.
class IoThread : public Scheduler {
 public:
  /// Returns the I/O thread for the task of `context`: the calling thread if the task belongs to its
  /// executor, and otherwise the shared I/O thread. Throws if that cannot start.
  static IoThread& selectForTask(const TaskContext& context);
  /// Returns null unless the caller is an I/O thread.
  static IoThread* current() noexcept;

  /// Starts the thread, unless it has started. It keeps `owner` alive until it exits. Throws
  /// std::system_error.
  void ensureStarted(std::string_view name, std::shared_ptr<void> owner);
  /// The thread exits once it has nothing to run. Called at most once.
  void requestExit() noexcept { post(exitRequest_); }
  void join() noexcept { thread_.join(); }

  void resume(Continuation& continuation) noexcept override;
  /// Like resume, but always through the inbox, so that it stays in FIFO order with posts from other threads.
  void post(Continuation& continuation) noexcept;

  [[nodiscard]] Reactor& getReactor() const noexcept {
    COEXEC_ASSERT(current() == this);
    return *reactor_;
  }
  [[nodiscard]] TaskContext& getRootContext() noexcept { return root_; }

 protected:
  explicit IoThread(TaskContext* parent) noexcept
      : root_(*this, parent, parent != nullptr ? 0 : TaskContext::kPassive) {}
  ~IoThread();

 private:
  struct ExitRequest : Continuation {
    bool isReceived = false;
  };

  void run() noexcept;
  void poll() noexcept;
  void sleep() noexcept;

  TaskContext root_;
  std::unique_ptr<Reactor> reactor_;
  IntrusiveQueue<Continuation> readyQueue_;
  ExitRequest exitRequest_{
      {[](Continuation& self) noexcept { static_cast<ExitRequest&>(self).isReceived = true; }, &root_}};

  alignas(kFalseSharingRange) Inbox<> inbox_;
  bool isSleeping_ = false;
  Atomic<unsigned> wakerCount_{0};  // threads that are about to write to wakeUpFd_
  UniqueFd wakeUpFd_;

  alignas(kFalseSharingRange) ServiceThread thread_;
};

}  // namespace coexec::detail
