#pragma once

#include <coexec/base/detail/manual_lifetime.hpp>
#include <coexec/base/detail/synchronization.hpp>
#include <coexec/base/errors.hpp>
#include <coexec/runtime/detail/scheduler.hpp>

#include <string>

namespace coexec::detail {

class Waiter;

/// What a wait is waiting for, as shown in a dump.
struct WaitSubject {
  struct Kind {
    const char* name;
    /// Describes `object`. Called under the lock of the wait's StopState. If null, the dump shows the
    /// address.
    std::string (*describe)(const void* object) = nullptr;
  };

  const Kind* kind = nullptr;
  const void* object = nullptr;
};

/// A wait's entry in a StopState. StopStates form a tree, so a dump also uses these entries to find every
/// wait.
///
/// While the entry is linked and its StopState is locked, every coroutine that is suspended on the wait
/// exists.
class WaitRecord final : public Listener {
 public:
  explicit WaitRecord(Continuation& continuation) noexcept : done(&continuation) {}
  WaitRecord(const WaitRecord&) = delete;
  WaitRecord& operator=(const WaitRecord&) = delete;
  ~WaitRecord() { withdraw(); }

  void notify(WakeList& wakeups) noexcept override;
  void acceptVisitor(WaitVisitor& visitor) override;

  /// Registers the wait for dumps only: no stop request can end it.
  void registerAsUninterruptible() noexcept;

  void withdraw() noexcept {
    if (stopState != nullptr) removeFromStopState();
  }

  Continuation* const done;
  WaitSubject subject;
  Waiter* waiter = nullptr;  // null if the wait is uninterruptible
  StopState* stopState = nullptr;

 private:
  void removeFromStopState() noexcept;
};

class WaitVisitor {
 public:
  virtual void visit(const WaitRecord& wait) = 0;
  virtual void visit(StopState& stopState) = 0;

 protected:
  ~WaitVisitor() = default;
};

/// One task's wait on one source, such as a future, a timer or a WaitQueue.
///
/// Both the source and a stop request can end the wait. Each tries one CAS on `claim_`, and only the one that
/// succeeds adds the waiter to a WakeList, so the task is resumed exactly once:
///
/// - Open to Signalled: by the source, under the source's lock. A later stop request does nothing.
/// - Open to Interrupted: by a stop request, under the StopState's lock. It then unregisters the waiter from
///   the source, whose signal() meanwhile returns false, so that the source can choose another waiter.
///
/// The side whose CAS fails never accesses a destroyed waiter. The source accesses it only under the source's
/// lock, which unregisterWaiter takes before the task is resumed. A stop request accesses it only under the
/// StopState's lock, which the destructor takes.
///
/// suspend() owns the StopState's lock while it calls registerWaiter. So a stop request never finds a partly
/// registered waiter, and a task that another thread resumes immediately cannot destroy the waiter before the
/// registration has finished.
class Waiter : public Wakeup {
 public:
  static constexpr bool kIsLeaf = true;

  Waiter() noexcept = default;
  /// Lets an operation that has not started be moved. The copy is in the initial state.
  Waiter(const Waiter& /*other*/) noexcept {}
  Waiter& operator=(const Waiter&) = delete;

  /// Called by the source, under its lock. Returns false if a stop request claimed the waiter first.
  bool signal(WakeList& wakeups) noexcept {
    if (!claim(Claim::Signalled)) return false;
    wakeups.add(*this);
    return true;
  }

  [[nodiscard]] bool isClaimed() const noexcept { return claim_.load() != Claim::Open; }
  [[nodiscard]] bool isInterrupted() const noexcept { return claim_.load() == Claim::Interrupted; }

 protected:
  // Until the record is removed from its StopState, a stop request may still access `claim_`.
  [[gnu::always_inline]] ~Waiter() {
    if (record_.hasValue()) getRecord().withdraw();
  }

  /// getRecord() and getScheduler() require that suspend has been called.
  WaitRecord& getRecord() noexcept { return record_.value(); }
  [[nodiscard]] Scheduler& getScheduler() noexcept { return getRecord().done->context->getScheduler(); }

  /// Returns true if the wait has already ended. Otherwise `done` is resumed when it ends, and the caller
  /// must not access this object again.
  bool suspend(Continuation& done, TaskContext& context, WaitSubject subject);

  /// Ends the wait before it begins if a stop has been requested.
  [[gnu::always_inline]] bool interruptIfStopped(const TaskContext& context) noexcept {
    if (!context.stopRequested()) return false;
    COEXEC_ASSERT(!record_.hasValue());
    // Relaxed: the waiter is not registered yet, so no other thread can access it.
    claim_.store(Claim::Interrupted, kRelaxed);
    return true;
  }

  /// Ends the wait as a stop request does, unless it has been claimed.
  void interrupt(WakeList& wakeups) noexcept;

  void throwIfInterrupted() const {
    if (isInterrupted()) throwInterrupted();
  }

  /// Adds the waiter to the source. Returns false if there is no need to wait after all.
  virtual bool registerWaiter(WakeList& wakeups) noexcept = 0;
  /// Removes the waiter from the source, after a stop request has claimed it.
  virtual void unregisterWaiter() noexcept = 0;

  void wake(WakeList& /*wakeups*/) noexcept override { resume(*getRecord().done); }

 private:
  friend WaitRecord;

  enum class Claim : std::uint8_t { Open, Signalled, Interrupted };

  bool claim(Claim outcome) noexcept {
    Claim expected = Claim::Open;
    return claim_.compare_exchange_strong(expected, outcome);
  }

  [[no_unique_address]] OptionalStorage<WaitRecord> record_;  // most waits end without suspending
  Atomic<Claim> claim_{Claim::Open};
};

class QueuedWaiter;

/// Waiters in order of arrival, guarded by their source's lock.
class WaitQueue {
 public:
  explicit WaitQueue(SpinLock& lock) noexcept : lock_(lock) {}
  WaitQueue(const WaitQueue&) = delete;
  WaitQueue& operator=(const WaitQueue&) = delete;
  /// Waits until the lock is free and interrupted waiters have unregistered, so that a source may be
  /// destroyed as soon as its last signal has been observed.
  ~WaitQueue();

  [[nodiscard]] bool empty() const noexcept { return waiters_.empty(); }
  void add(QueuedWaiter& waiter) noexcept;

  /// Signals, removes and returns the first waiter that has not been interrupted, or returns null. The caller
  /// may store a result in that waiter until it releases the lock.
  QueuedWaiter* signalOne(WakeList& wakeups) noexcept;
  void signalAll(WakeList& wakeups) noexcept {
    while (signalOne(wakeups) != nullptr) {
    }
  }

 private:
  friend class QueuedWaiter;

  SpinLock& lock_;
  IntrusiveList<QueuedWaiter> waiters_;
};

class QueuedWaiter : public Waiter, public IntrusiveListNode {
 protected:
  QueuedWaiter() noexcept = default;
  QueuedWaiter(const QueuedWaiter&) noexcept = default;
  [[gnu::always_inline]] ~QueuedWaiter() = default;

 private:
  friend class WaitQueue;

  void unregisterWaiter() noexcept final;

  WaitQueue* queue_ = nullptr;
};

}  // namespace coexec::detail
