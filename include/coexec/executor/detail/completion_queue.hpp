#pragma once

#include <coexec/executor/detail/executor_impl.hpp>
#include <coexec/runtime/detail/waiter.hpp>

#include <array>

namespace coexec::detail {

/// The untyped part of a CompletionService.
///
/// Each submitted job has a Delivery, which is in `outstanding_` until a consumer takes the job. Once the job
/// is done, its delivery is also in exactly one of three locations:
///
///   arrivals_                  a lock-free stack, onto which the thread that completes the job pushes it
///   finished_                  a FIFO, which a consumer refills by taking the whole stack and reversing it
///   TakeOperation::reserved_   reserved for one consumer, which takes it or returns it
///
/// Any thread may push onto `arrivals_` with a CAS. `lock_` guards everything else, including emptying the
/// stack and changing `arrivals_` to or from kHasWaiter. It is taken inside a job's lock. A push depends only
/// on the value of the top pointer, and nothing pops a single element, so there is no ABA problem.
///
/// Invariant: while a consumer is waiting, `finished_` is empty and `arrivals_` is kHasWaiter. Under the
/// lock, the consumer changes `arrivals_` from empty to kHasWaiter with a CAS, and then registers. A
/// concurrent push either comes first and makes that CAS fail, or sees kHasWaiter, takes the lock, and finds
/// the waiter. So no wake-up is lost. kHasWaiter may outlast the waiters, in which case the next delivery
/// replaces it.
class CompletionQueue {
  struct Delivery;

 public:
  /// What a consumer does when no delivery is outstanding.
  enum class WhenIdle : std::uint8_t { KeepWaiting, ReturnNull };

  /// One consumer's wait. It completes with a delivery reserved. If it is destroyed without finish(), as a
  /// remaining operation of whenAny is, the delivery goes to another waiter or back to the front of
  /// `finished_`.
  class TakeOperation : public QueuedWaiter {
   public:
    TakeOperation(CompletionQueue& queue, WhenIdle whenIdle) noexcept : queue_(queue), whenIdle_(whenIdle) {}
    TakeOperation(const TakeOperation&) noexcept = default;
    virtual ~TakeOperation();

    bool start(Continuation& done, TaskContext& context);
    [[nodiscard]] bool hasUncommittedResult() const noexcept { return reserved_ != nullptr; }
    CoreRef finish();

   private:
    friend class CompletionQueue;

    bool registerWaiter(WakeList& wakeups) noexcept final;
    /// Under the lock. Reserves a delivery if there is one. Returns true if there is no need to wait.
    bool tryComplete() noexcept;

    CompletionQueue& queue_;
    WhenIdle whenIdle_;
    Delivery* reserved_ = nullptr;
  };

  CompletionQueue() noexcept = default;
  ~CompletionQueue();

  void submit(ExecutorImpl& executor, const CoreRef& job);
  /// Returns null if no job is done.
  CoreRef tryTake() noexcept;
  /// Blocks until a job is done. Returns null if `timeout` expires first.
  CoreRef takeFor(Duration timeout);

 private:
  static constexpr std::uintptr_t kHasWaiter = 1;

  void deliver(Delivery& delivery, WakeList& wakeups) noexcept;
  bool tryPushArrival(Delivery& delivery) noexcept;
  /// This function and the next two require the lock.
  Delivery* popFinished() noexcept;
  bool tryReserveForWaiter(Delivery& delivery, WakeList& wakeups) noexcept;
  CoreRef removeDelivery(Delivery& delivery, WakeList& wakeups) noexcept;

  SpinLock lock_;
  IntrusiveList<Delivery> outstanding_;
  Delivery* finished_ = nullptr;       // oldest first; all are older than those in `arrivals_`
  WaitQueue waiters_{lock_};           // with WhenIdle::KeepWaiting
  WaitQueue waitersUntilIdle_{lock_};  // with WhenIdle::ReturnNull
  // Padding instead of alignas, since a service may be in a coroutine frame, which is not over-aligned.
  [[maybe_unused]] std::array<std::byte, kFalseSharingRange> padding_{};
  Atomic<std::uintptr_t> arrivals_{0};  // the newest Delivery, or 0, or kHasWaiter
};

}  // namespace coexec::detail
