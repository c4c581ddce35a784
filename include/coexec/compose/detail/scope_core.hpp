#pragma once

#include <coexec/compose/on_failure.hpp>
#include <coexec/runtime/detail/waiter.hpp>
#include <coexec/task/detail/future_core.hpp>

namespace coexec::detail {

/// The state of a scope: a body, and the jobs that it spawns as children.
///
/// `referenceCount_` counts everything that can still access the scope: the body, each child, and each
/// ChildStartTask that runs in `childrenContext_`. Only the body or a child spawns, so the count cannot rise
/// from 0. The thread that brings it to 0 continues the scope's waiter, which may destroy the scope. Every
/// other thread must therefore treat dropReference as its last access.
///
/// The contexts form the chain parent -> `bodyContext_` -> `childrenContext_` -> Child -> job. An exception
/// stops `bodyContext_`, and so the body and all children. stopChildren() stops only `childrenContext_`.
///
/// `lock_` guards both counts, `exception_` and `joiners_`. It is acquired while a job's lock is held, so no
/// job's lock may be acquired under it. Once `referenceCount_` is 0, `exception_` is read without the lock.
class ScopeCore {
 public:
  class Join final : public QueuedWaiter {
   public:
    explicit Join(ScopeCore& scope) noexcept : scope_(scope) {}
    bool start(Continuation& done, TaskContext& context);
    void finish() const { throwIfInterrupted(); }

   private:
    bool registerWaiter(WakeList& wakeups) noexcept override;

    ScopeCore& scope_;
  };

  ScopeCore(TaskContext& parent, Continuation& done, OnFailure onFailure) noexcept;
  virtual ~ScopeCore() = default;

  /// Starts `job`, which no other thread can reach yet, as a child. Returns the child's context, which is
  /// valid until the job exits. Throws std::bad_alloc.
  TaskContext* spawn(const CoreRef& job);
  void stopChildren() noexcept { requestStopNow(childrenContext_); }

  [[nodiscard]] TaskContext& getBodyContext() noexcept { return bodyContext_; }
  /// Records the body's `exception`, if any, and drops the body's reference. Returns true if the scope has
  /// ended. Otherwise `done` is resumed when it ends.
  bool endBody(std::exception_ptr exception) noexcept;
  void rethrowIfFailed();

 protected:
  virtual Scheduler& selectChildScheduler() noexcept {
    return bodyContext_.getScheduler().selectChildScheduler();
  }
  /// Schedules a ChildStartTask that claims `job` and runs it under `childContext`. In this implementation,
  /// the scope does not end before that ChildStartTask has run.
  virtual void scheduleChildStart(const CoreRef& job, TaskContext& childContext);

  /// Runs a spawned `job` on the calling thread and the body's scheduler, unless it has been claimed.
  /// `childContext` may be dangling in that case.
  void tryRunChildInline(const CoreRef& job, TaskContext* childContext) noexcept;

 private:
  struct Child;
  struct ReferenceDeleter;

  void addReference(bool isChild) noexcept;
  /// Returns true if that was the last reference, in which case the caller must continue the waiter.
  bool dropReference(bool isChild) noexcept;
  /// Keeps the first exception, and stops the scope. Returns true if `exception` is a later, different one,
  /// which the caller must report as unhandled.
  bool recordException(const std::exception_ptr& exception, WakeList& wakeups) noexcept;
  /// Applies `onFailure_` to a child that has exited. Returns true if the caller must report its exception.
  bool handleChildOutcome(FutureCore& job, WakeList& wakeups) noexcept;

  GroupContext bodyContext_;
  TaskContext childrenContext_;
  const OnFailure onFailure_;
  SpinLock lock_;
  std::size_t liveChildCount_ = 0;
  std::size_t referenceCount_ = 1;
  std::exception_ptr exception_;
  WaitQueue joiners_{lock_};
};

}  // namespace coexec::detail
