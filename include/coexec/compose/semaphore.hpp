#pragma once

#include <coexec/base/count.hpp>
#include <coexec/runtime/detail/waiter.hpp>
#include <coexec/runtime/waitable.hpp>

#include <optional>

namespace coexec {

/// A counting semaphore. Threads and coroutines acquire its permits in FIFO order.
class Semaphore {
 public:
  /// Owns one permit, and releases it when destroyed.
  class Permit {
   public:
    Permit() noexcept = default;
    /// Leaves `other` without a permit.
    Permit(Permit&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)) {}
    /// Releases the current permit, and takes the permit of `other`.
    Permit& operator=(Permit&& other) noexcept {
      Permit previous(std::move(other));
      std::swap(owner_, previous.owner_);
      return *this;
    }
    /// Calls release().
    ~Permit() { release(); }

    /// Releases the permit to its semaphore. Does nothing if it owns none.
    void release() noexcept {
      if (owner_ != nullptr) std::exchange(owner_, nullptr)->release();
    }

    /// Tests whether it owns a permit.
    /// @returns False if it was default-constructed, released or moved from.
    explicit operator bool() const noexcept { return owner_ != nullptr; }

   private:
    friend class Semaphore;
    explicit Permit(Semaphore& owner) noexcept : owner_(&owner) {}

    Semaphore* owner_ = nullptr;
  };

  /// For the library: the operation behind acquire().
  class Acquire final : public detail::QueuedWaiter {
   public:
    explicit Acquire(Semaphore& semaphore) noexcept : semaphore_(semaphore) {}
    Acquire(const Acquire& other) noexcept : QueuedWaiter(other), semaphore_(other.semaphore_) {}

    bool start(detail::Continuation& done, detail::TaskContext& context) {
      if (interruptIfStopped(context)) return true;
      static constexpr detail::WaitSubject::Kind kKind{"a Mutex or Semaphore"};
      if (!semaphore_.tryDecrement()) return suspend(done, context, {&kKind, &semaphore_});
      grantPermit();
      return true;
    }

    [[nodiscard]] bool hasUncommittedResult() const noexcept { return static_cast<bool>(permit_); }
    Permit finish() {
      throwIfInterrupted();
      COEXEC_ASSERT(permit_.owner_ == &semaphore_);
      return std::move(permit_);
    }

    void grantPermit() noexcept {
      COEXEC_ASSERT(!permit_);
      permit_.owner_ = &semaphore_;
    }

   private:
    bool registerWaiter(detail::WakeList& wakeups) noexcept override;

    Semaphore& semaphore_;
    Permit permit_;
  };

  /// Creates a semaphore.
  /// @param permits The number of permits that are available initially.
  /// @throws std::invalid_argument If `permits` is negative.
  explicit Semaphore(Count permits)
      : availableCount_(static_cast<std::int64_t>(permits.requireAtLeast(0, "a Semaphore's permits"))) {}

  /// Waits until a permit is available, and acquires it.
  /// @returns A waitable that returns a Permit.
  Wait<Acquire, Semaphore&> acquire() { return Wait<Acquire, Semaphore&>(std::in_place, *this); }

  /// Acquires a permit without waiting.
  /// @returns A Permit, or an empty optional if none is available. It never overtakes a waiter.
  [[nodiscard]] std::optional<Permit> tryAcquire() noexcept {
    return tryDecrement() ? std::optional<Permit>(Permit(*this)) : std::nullopt;
  }

  /// Adds one permit. Do not call it for a Permit, which releases itself.
  [[gnu::always_inline]] void release() noexcept {
    if (!tryIncrement()) releaseToWaiter();
  }

 private:
  static constexpr std::int64_t kContended = -1;

  // The loads in these two functions are relaxed, with no partner. A permit is transferred only by the CAS,
  // which validates the loaded value. Before a caller waits or wakes a waiter, it tries again under `lock_`.
  bool tryDecrement() noexcept {
    std::int64_t current = availableCount_.load(detail::kRelaxed);
    while (current > 0) {
      if (availableCount_.compare_exchange_weak(current, current - 1)) return true;
    }
    return false;
  }

  bool tryIncrement() noexcept {
    std::int64_t current = availableCount_.load(detail::kRelaxed);
    while (current != kContended) {
      if (availableCount_.compare_exchange_weak(current, current + 1)) return true;
    }
    return false;
  }

  void releaseToWaiter() noexcept;

  // The number of available permits, or kContended, which means that there are none and `waiters_` may not be
  // empty. Without contention, acquiring and releasing are one CAS each.
  //
  // It changes to and from kContended only under `lock_`, which also guards `waiters_`. An acquirer replaces
  // 0 with kContended before it enqueues itself. A concurrent release either increments first, so that this
  // CAS fails and the acquirer retries, or sees kContended, takes the lock and finds the waiter. So no
  // wake-up is lost. That release passes its permit directly to the oldest waiter, so no other acquirer can
  // take it.
  //
  // An interrupted waiter leaves kContended set, and the next release that finds no waiter clears it.
  detail::Atomic<std::int64_t> availableCount_;
  detail::SpinLock lock_;
  detail::WaitQueue waiters_{lock_};
};

}  // namespace coexec
