#pragma once

#include <coexec/base/detail/manual_lifetime.hpp>
#include <coexec/base/detail/pool_allocator.hpp>
#include <coexec/base/detail/prefetch.hpp>
#include <coexec/base/detail/synchronization.hpp>
#include <coexec/runtime/detail/blocking_wait_scheduler.hpp>
#include <coexec/runtime/detail/scheduler.hpp>
#include <coexec/task/detail/job_extension.hpp>
#include <coexec/task/future_state.hpp>

#include <exception>
#include <memory>
#include <string>

namespace coexec::detail {

/// An executor that is notified when an entry in its queue becomes a tombstone.
class QueueOwner {
 public:
  /// Called under the job's lock. Removing the tombstone takes the same lock, so the entry is still counted
  /// as queued and the owner still exists.
  virtual void onTombstoneCreated(bool cancelled, WakeList& wakeups) noexcept = 0;

 protected:
  ~QueueOwner() = default;
};

/// The scope's side of a job that is started without a queue entry. It exists until the job has exited.
class Spawner {
 public:
  /// Returns true if `waiter`, which is about to block on the job, may run it. Called under the job's lock.
  [[nodiscard]] virtual bool canRunInline(const TaskContext& waiter) const noexcept = 0;
  /// Runs the claimed job to completion on the calling thread.
  virtual void runInline(const TaskContext& waiter) noexcept = 0;

 protected:
  ~Spawner() = default;
};

/// The state that a future shares with its task. A *job* is a FutureCore with a *body*, the callable that
/// produces the result. The state, the result and the body are one allocation.
///
/// `word_` contains the reference count and three state machines, so that one CAS can change several of them.
///
/// Outcome (kOutcome). The first transition wins, and publish() destroys the result of any later attempt.
///
///     Running -> Success | Failed | Cancelled
///
/// Body. The thread that sets kClaimed has exclusive access to the body. It runs the body or not, destroys
/// it, and only then sets kExited. A cancelled job is therefore done before it has exited if it is running,
/// but kExited always implies an outcome.
///
///     unclaimed -> claimed      claimBody, leaveQueue, tryClaimExclusive, tryRunSpawnedInline, beginRepeat
///     claimed   -> unclaimed    endRepeat, only while the outcome is Running
///     claimed   -> exited       finishBody, cancelIfUnclaimed, completeExternally
///
/// A promise has no body (kNoCallable). It starts as claimed, and exits together with its outcome.
///
/// Queue entry. At most one entry at a time is marked. If another thread claims the body with claimBody, the
/// entry cannot be removed from the middle of its queue, so it stays there as a tombstone.
///
///     none   -> queued          addFirstEntry, markQueued
///     queued -> none            leaveQueue, tryClaimExclusive
///     queued -> tombstone       claimBody; this state is final, and kQueued stays set
///
/// Result. It is written before the CAS that sets the outcome, and read only after the outcome has been
/// loaded. A writer holds kResultLocked, unless it is the body's runner storing a value that no other thread
/// can supply. Cancellation writes no result, so it does not take that lock.
///
/// Listeners. `lock_` guards both lists. addListener() sets kHasListeners and reads the stage in one atomic
/// operation, under the lock. If that comes before publish()'s CAS, the publisher sees the flag, takes the
/// lock and finds the listener. If it comes after, addListener() sees the stage and does not add the
/// listener. So no notification is lost, and a future without listeners completes without locking.
///
/// References. Each handle, each queue entry and the runner own one. A runner whose future has no listeners
/// sets the outcome, exits and drops its reference in one CAS, unless that reference is the last.
///
/// Accesses to `word_` are sequentially consistent, except where a comment says why they need no ordering.
class FutureCore : public AlignedPoolAllocated {
 public:
  using Word = std::uint64_t;

  /// What a wait can wait for. Each value is the mask of the bits in `word_` that indicate it.
  enum class CompletionStage : std::uint8_t { Done = 3, Exited = 8 };

  /// The result of removing a job's entry from its queue.
  enum class DequeueResult : std::uint8_t {
    Claimed,        // the caller has claimed the body
    Unclaimed,      // the caller has not, although another thread may have
    Tombstone,      // the job was cancelled or run elsewhere while it was queued
    ClaimedByPool,  // a tombstone that its pool has counted: the job ran inline, or maxQueueTime expired
  };

  void retain() noexcept {
    // Relaxed, with no partner: the caller owns or borrows a reference, so the last release comes later.
    const Word previous = word_.fetch_add(kReference, kRelaxed);
    COEXEC_ASSERT(previous >= kReference);
  }
  void release() noexcept {
    COEXEC_ASSERT(word_.load(kRelaxed) >= kReference);
    // The sole owner skips the decrement, since no other thread can add a reference.
    if (word_.load() < 2 * kReference || word_.fetch_sub(kReference) < 2 * kReference) delete this;
  }

  [[nodiscard]] FutureState getState() const noexcept {
    return static_cast<FutureState>(word_.load() & kOutcome);
  }
  [[nodiscard]] bool hasReached(CompletionStage stage) const noexcept {
    return hasAny(static_cast<Word>(stage));
  }
  [[nodiscard]] bool isClaimed() const noexcept { return hasAny(kClaimed); }
  [[nodiscard]] bool isTombstone() const noexcept { return hasAny(kTombstone); }
  [[nodiscard]] TaskContext& getContext() noexcept { return context_; }

  /// Returns the task's name and progress, for a dump.
  [[nodiscard]] std::string describe() const;

  // --- For submitters

  /// Returns the extension. If there is none, creates one with the calling thread's ContextSnapshot, and
  /// throws whatever capturing that throws.
  JobExtension& ensureExtension();
  /// Calls ensureExtension if the calling thread has any context to capture.
  void captureContext();
  [[nodiscard]] JobExtension* getExtension() const noexcept { return extension_.load(); }

  // --- For waiters

  /// Registers `listener` to be notified at `stage`. Returns false instead if `stage` has been reached.
  bool addListener(Listener& listener, CompletionStage stage) noexcept;
  /// Registers `listener` on a future that no other thread can reach yet, and so needs no lock or ordering.
  void addFirstListener(Listener& listener, CompletionStage stage) noexcept {
    COEXEC_ASSERT(!hasAnyRelaxed(static_cast<Word>(stage)));
    word_.store(word_.load(kRelaxed) | kHasListeners, kRelaxed);
    getListeners(stage).pushBack(listener);
  }
  void removeListener(Listener& listener, CompletionStage stage) noexcept;
  void spinFor(CompletionStage stage, BlockingWaitScheduler& scheduler) const noexcept {
    scheduler.spinFor(word_, static_cast<Word>(stage));
  }

  /// Throws ExecutionException or CancellationException unless the future, which must be done, succeeded.
  void requireSuccess() {
    if (getState() != FutureState::Success) throwOutcome();
  }
  /// Returns the exception of a failed future, without marking it as handled.
  [[nodiscard]] const std::exception_ptr& peekException() const noexcept;
  /// Returns the exception of a failed future, and marks it as handled.
  const std::exception_ptr& readException() noexcept {
    markExceptionHandled();
    return peekException();
  }
  /// Marks the exception, including one that is stored later, as handled, so that it is not reported.
  void markExceptionHandled() noexcept { word_.fetch_or(kExceptionHandled); }

  // --- For threads that complete the future without running the body

  /// Returns false if the future was already done. With `interrupt`, a cancelled task that may still be
  /// running receives a stop request, even if an earlier call cancelled it.
  bool cancel(bool interrupt, WakeList& wakeups) noexcept;
  bool cancel(bool interrupt) noexcept {
    WakeList wakeups;
    return cancel(interrupt, wakeups);
  }
  /// Cancels the future, unless the body has been claimed.
  void cancelIfUnclaimed() noexcept;
  /// Returns false if the future was already done. Throws std::invalid_argument if `failure` is null.
  bool trySetException(std::exception_ptr failure);

  // --- For executors

  /// Adds the reference for the job's first queue entry, and marks the job as queued unless `owner` is null.
  /// No other thread can reach the job yet, so this needs no ordering.
  void addFirstEntry(QueueOwner* owner) noexcept {
    COEXEC_ASSERT(!hasAnyRelaxed(kQueued | kSpawned));
    owner_.queueOwner = owner;
    word_.store(word_.load(kRelaxed) + kReference + (owner != nullptr ? kQueued : 0), kRelaxed);
  }
  /// Marks the job as a scope's child. No other thread can reach it yet.
  void markSpawned(Spawner& spawner) noexcept {
    COEXEC_ASSERT(!hasAnyRelaxed(kQueued | kSpawned | kClaimed));
    owner_.spawner = &spawner;
    addSingleWriter(word_, kSpawned);
  }
  /// Runs the job on the calling thread, if it is a scope's unclaimed child and its Spawner allows that.
  /// `waiter` is about to block on the job.
  void tryRunSpawnedInline(const TaskContext& waiter) noexcept;
  /// Prefetches the cache lines that running or reading a small job accesses.
  static void prefetch(const void* job) noexcept { prefetchForWrite(job, sizeof(FutureCore) + 16); }

  /// Marks the job as queued in `owner`. Returns false if it is already queued, claimed or done.
  bool markQueued(QueueOwner& owner) noexcept;
  /// Clears the mark of a job whose entry has been removed from its queue. With `claim`, the same CAS claims
  /// the body, unless it is already claimed or the future is done.
  DequeueResult leaveQueue(bool claim) noexcept {
    Word current = word_.load();
    do {
      COEXEC_ASSERT((current & (kQueued | kDetached)) != 0);
      if ((current & kTombstone) != 0) return removeTombstone();
      claim = claim && (current & (kClaimed | kOutcome)) == 0;
    } while (!word_.compare_exchange_weak(current, (current & ~kQueued) | (claim ? kClaimed : 0)));
    return claim ? DequeueResult::Claimed : DequeueResult::Unclaimed;
  }
  /// Claims a synchronous body whose only two references are the caller's: the entry that it has just removed
  /// from the queue, and a future that no other thread can use. No other thread can then reach the job, so
  /// this store and the one in finishBody are relaxed, and the run needs no read-modify-write operation.
  bool tryClaimExclusive() noexcept {
    const Word current = word_.load();
    if (current != 2 * kReference + kSynchronous + kQueued) return false;
    word_.store(current - kQueued + kClaimed + kExclusive, kRelaxed);
    return true;
  }
  /// Claims the body, and turns the job's queue entry, if any, into a tombstone. Returns false if the body is
  /// already claimed, or if `expectedOwner` is not null and the job is not queued there. `isCancellation` is
  /// passed on to the QueueOwner.
  bool claimBody(WakeList& wakeups, const QueueOwner* expectedOwner = nullptr,
                 bool isCancellation = false) noexcept;
  bool claimBody(const QueueOwner* expectedOwner = nullptr) noexcept {
    WakeList wakeups;
    return claimBody(wakeups, expectedOwner);
  }

  /// Runs the claimed body under `parent`, and takes over one reference.
  virtual void run(TaskContext& parent) noexcept = 0;
  /// Destroys the claimed body without running it, fails the future, and takes over one reference.
  void failWithoutRunning(TaskContext& parent, std::exception_ptr failure) noexcept;

  /// Claims the body for a run under `parent` that leaves the future pending. Returns false if the body is
  /// claimed or the future is done.
  bool beginRepeat(TaskContext& parent) noexcept;
  /// Releases that claim and returns true. If `failure` is not null or the future is done, it instead
  /// destroys the body, makes the job exit, and returns false.
  bool endRepeat(std::exception_ptr failure) noexcept;

  /// True if the job has no future, in which case Runnable::run rethrows its exception.
  [[nodiscard]] bool isDetached() const noexcept { return hasAny(kDetached); }
  /// No other thread can reach the job yet, so this needs no ordering.
  void markDetached() noexcept {
    COEXEC_ASSERT(word_.load(kRelaxed) < 2 * kReference);
    word_.store(word_.load(kRelaxed) | kDetached, kRelaxed);
  }

 protected:
  static constexpr Word kOutcome = 3;  // a FutureState
  static constexpr Word kSucceeded = 1;
  static constexpr Word kFailed = 2;
  static constexpr Word kCancelled = 3;
  static constexpr Word kClaimed = 1 << 2;
  static constexpr Word kExited = 1 << 3;
  static constexpr Word kQueued = 1 << 4;
  static constexpr Word kTombstone = 1 << 5;
  static constexpr Word kClaimedByPool = 1 << 6;
  static constexpr Word kHasListeners = 1 << 7;  // never cleared, so the lists may be empty again
  static constexpr Word kResultLocked = 1 << 8;  // a thread is writing the result
  static constexpr Word kExceptionHandled = 1 << 9;
  static constexpr Word kDetached = 1 << 10;
  static constexpr Word kNoCallable = 1 << 11;
  static constexpr Word kSpawned = 1 << 12;
  static constexpr Word kSynchronous = 1 << 13;  // the body is not a coroutine
  static constexpr Word kExclusive = 1 << 14;    // set by tryClaimExclusive
  static constexpr Word kReference = 1 << 16;    // one unit of the reference count

  explicit FutureCore(Word initial) noexcept : word_(initial | kReference) {}
  virtual ~FutureCore() {
    COEXEC_ASSERT(exitListeners_.empty());
    if (getExtension() != nullptr) [[unlikely]]
      destroyExtension();
  }

  [[nodiscard]] bool hasAny(Word bits) const noexcept { return (word_.load() & bits) != 0; }

  // For assertions. They test bits that the calling thread has already written or loaded.
  [[nodiscard]] bool hasAnyRelaxed(Word bits) const noexcept { return (word_.load(kRelaxed) & bits) != 0; }
  [[nodiscard]] bool hasOutcome(Word outcome) const noexcept {
    return (word_.load(kRelaxed) & kOutcome) == outcome;
  }
  [[nodiscard]] bool isBodyInUse() const noexcept {
    return (word_.load(kRelaxed) & (kClaimed | kExited)) == kClaimed;
  }

  [[nodiscard]] virtual Label getLabel() const noexcept { return {}; }
  virtual void destroyBody() noexcept {}
  virtual void destroyValue() noexcept = 0;

  /// Calls run() with the extension's SnapshotContext, nested in `parent`, as the parent context.
  void runWithExtension(TaskContext& parent) noexcept;

  /// Spins until it has set kResultLocked. Returns false instead if the future is done.
  bool tryLockResult() noexcept;
  void unlockResult() noexcept {
    const Word previous = word_.fetch_and(~kResultLocked);
    COEXEC_ASSERT((previous & kResultLocked) != 0);
  }
  /// Publishes `outcome` without running the body, and destroys the body first if it is unclaimed. `outcome`
  /// includes kResultLocked if the caller holds that lock. Returns false if the future was already done.
  bool completeExternally(Word outcome, WakeList& wakeups) noexcept;

  /// Publishes `outcome`, unless it is 0, sets kExited, and drops the runner's reference. The runner calls it
  /// after it has destroyed the body.
  [[gnu::always_inline]] void finishBody(Word outcome) noexcept {
    context_.detach();
    // The fast path of publish(): a value, no listeners, and another reference that keeps the job alive.
    // Relaxed: the CAS validates this load, and an exclusive job is not shared with another thread.
    Word current = word_.load(kRelaxed);
    COEXEC_ASSERT((current & (kClaimed | kExited)) == kClaimed && current >= kReference);
    const Word finished = current + kSucceeded + kExited - kReference;
    if (outcome == kSucceeded && (current & (kOutcome | kHasListeners)) == 0 && current >= 2 * kReference) {
      if ((current & kExclusive) != 0) {
        word_.store(finished, kRelaxed);
        return;
      }
      if (word_.compare_exchange_strong(current, finished)) return;
    }
    publishAndRelease(outcome);
  }
  void finishBody(std::exception_ptr failure) noexcept;

 private:
  JobExtension& attachExtension(ContextSnapshot snapshot);
  void publishException(std::exception_ptr failure) noexcept;
  void publishAndRelease(Word outcome) noexcept;
  [[noreturn]] void throwOutcome();
  void storeException(std::exception_ptr failure,
                      std::shared_ptr<UnhandledExceptionReporter> reporter) noexcept;
  void destroyExtension() noexcept;
  DequeueResult removeTombstone() noexcept;
  bool publish(Word flags, WakeList& wakeups, bool* isReleased = nullptr) noexcept;
  IntrusiveList<Listener>& getListeners(CompletionStage stage) noexcept {
    return stage == CompletionStage::Done ? doneListeners_ : exitListeners_;
  }

  // The fields that every run accesses come last, next to the result and the body.
  IntrusiveList<Listener> doneListeners_;
  IntrusiveList<Listener> exitListeners_;
  // Guarded by `lock_`. A spawned job is never queued, and its `owner_.spawner` never changes.
  union {
    QueueOwner* queueOwner = nullptr;  // valid while the job is queued
    Spawner* spawner;                  // valid if kSpawned is set
  } owner_;
  Atomic<JobExtension*> extension_{nullptr};
  [[no_unique_address]] TaskContext context_;
  SpinLock lock_;
  Atomic<Word> word_;
};

/// An intrusive smart pointer that owns one reference to a FutureCore.
class CoreRef {
 public:
  CoreRef() noexcept = default;
  /// Takes over a reference.
  explicit CoreRef(FutureCore* core) noexcept : core_(core) {}
  /// Adds a reference.
  static CoreRef retainFrom(FutureCore& core) noexcept {
    core.retain();
    return CoreRef(&core);
  }
  CoreRef(const CoreRef& other) noexcept : core_(other.core_) {
    if (core_ != nullptr) core_->retain();
  }
  CoreRef(CoreRef&& other) noexcept : core_(other.releaseOwnership()) {}
  CoreRef& operator=(CoreRef other) noexcept {
    std::swap(core_, other.core_);
    return *this;
  }
  ~CoreRef() {
    if (core_ != nullptr) core_->release();
  }

  [[nodiscard]] FutureCore* get() const noexcept { return core_; }
  FutureCore* operator->() const noexcept { return core_; }
  FutureCore& operator*() const noexcept { return *core_; }
  FutureCore* releaseOwnership() noexcept { return std::exchange(core_, nullptr); }

 private:
  FutureCore* core_ = nullptr;
};

/// Runs `job` under `parent`, unless its body has been claimed. `parent` is accessed only if the job runs.
inline void runIfUnclaimed(CoreRef job, TaskContext& parent) noexcept {
  if (job->claimBody()) job.releaseOwnership()->run(parent);
}

/// A FutureCore with storage for the value. A Promise uses it directly, and a Job derives from it.
template <typename T>
class ValueCore : public FutureCore {
 public:
  ValueCore() noexcept : FutureCore(kClaimed | kNoCallable) {}

  std::add_lvalue_reference_t<T> value() noexcept {
    COEXEC_ASSERT(hasOutcome(kSucceeded));
    return result_.value();
  }
  T takeValue() {
    COEXEC_ASSERT(hasOutcome(kSucceeded));
    return result_.take();
  }

  /// Stores the result of `makeValue`. Returns false if the future was already done. If `makeValue` throws,
  /// the future is unchanged.
  bool trySetValue(std::invocable auto&& makeValue, WakeList& wakeups) {
    if (!tryLockResult()) return false;
    try {
      result_.emplace(makeValue);
    } catch (...) {
      unlockResult();
      throw;
    }
    return completeExternally(kSucceeded | kResultLocked, wakeups);
  }

  void run(TaskContext& /*parent*/) noexcept override { release(); }

 protected:
  explicit ValueCore(Word initial) noexcept : FutureCore(initial) {}
  ~ValueCore() override {
    if (getState() == FutureState::Success) result_.destroy();
  }

  void destroyValue() noexcept final { result_.destroy(); }
  ManualLifetime<T>& getResult() noexcept { return result_; }

 private:
  [[no_unique_address]] ManualLifetime<T> result_;
};

}  // namespace coexec::detail
