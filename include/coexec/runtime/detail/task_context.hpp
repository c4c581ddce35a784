#pragma once

#include <coexec/base/detail/atomic.hpp>
#include <coexec/runtime/detail/wake_list.hpp>

#include <cstdint>

namespace coexec::detail {

class Scheduler;
class StopState;

/// The state of a running task, or of a part of one: its scheduler, and whether it has a stop request.
///
/// Contexts form a tree, and a stop request applies to all descendants, except below a shielded context. Most
/// tasks never suspend, so the structure that delivers requests is built lazily:
///
/// - A context starts with no StopState, and is unknown to its parent. stopRequested() polls its ancestors.
/// - Before a wait suspends, getOrCreateStopState() adds a StopState to each non-passive context between the
///   wait and the nearest ancestor that has one, outermost first. Each listens to the one above it.
///
/// Invariant: a published StopState receives every request of its ancestors, so polling ends at the first
/// context that has one. `stop_` contains both the pointer and the flags, which orders these cases:
///
/// - Publication is a CAS from 0, and a request is a fetch_or. If the request is first, the CAS fails and the
///   wait does not suspend. If it is second, it finds the StopState and notifies its listeners.
/// - A StopState is linked to its parent's before it is published. If the parent's has already notified its
///   listeners, linking requests a stop on this context, and the CAS fails.
/// - If two children publish a StopState for one ancestor, one CAS fails, and that child uses the other's.
/// - A request reaches descendants some time after its flag is set. A poll could see an ancestor's flag, and
///   a later poll end at a newly published StopState that has not been notified yet. To keep stopRequested()
///   monotonic, a poll that finds a request sets kObserved on every context that it passed.
///
/// Any thread may call requestStop while the context exists. The other members are for the task and its
/// children.
class TaskContext {
 public:
  using Traits = std::uint16_t;
  /// requestStop is never called on this context; it only inherits its parent's request.
  static constexpr Traits kPassive = 1 << 0;
  /// Does not inherit its parent's stop request.
  static constexpr Traits kShielded = 1 << 1;
  /// Its timeout had expired when it began, so any wait that would suspend is interrupted.
  static constexpr Traits kExpired = 1 << 2;
  /// A whole task, as opposed to a part of one or an executor.
  static constexpr Traits kTask = 1 << 3;
  /// Has a timeout, which running another task inline could exceed. Inherited.
  static constexpr Traits kTimed = 1 << 4;
  /// Runs concurrently with siblings, which running another task inline would delay. Inherited.
  static constexpr Traits kConcurrent = 1 << 5;
  /// Within a whenAny, so an operation that completes may still be undone. Inherited.
  static constexpr Traits kTentative = 1 << 6;
  /// It is a ScopeContext.
  static constexpr Traits kScope = 1 << 7;
  /// It is a GroupContext.
  static constexpr Traits kGroup = 1 << 8;
  /// It is the context of a BlockingWaitScheduler.
  static constexpr Traits kBlocking = 1 << 9;
  /// It is a SnapshotContext.
  static constexpr Traits kSnapshot = 1 << 10;
  /// It is a BindingContext, which is a kind of SnapshotContext.
  static constexpr Traits kBinding = 1 << 11;
  /// Within a SnapshotContext. Always inherited, except by a scope's child.
  static constexpr Traits kHasSnapshot = 1 << 12;

  constexpr TaskContext() noexcept = default;
  constexpr TaskContext(Scheduler& scheduler, TaskContext* parent, Traits traits) noexcept
      : parent_(parent), scheduler_(&scheduler), traits_(traits) {}
  /// Lets an operation that has not started be moved. The copy is in the initial state.
  TaskContext(const TaskContext& /*other*/) noexcept {}
  TaskContext& operator=(const TaskContext&) = delete;
  ~TaskContext() {
    if (hasStopState()) releaseStopState();
  }

  /// Makes this a part of `parent`'s task.
  void nestIn(TaskContext& parent, Traits traits) noexcept {
    attachTo(parent, traits | (parent.traits_ & (kTimed | kConcurrent | kTentative)));
  }
  /// Makes this a child of `parent` that inherits only its scheduler and kHasSnapshot.
  void attachTo(TaskContext& parent, Traits traits) noexcept {
    COEXEC_ASSERT(&parent != this && parent.scheduler_ != nullptr);
    parent_ = &parent;
    scheduler_ = parent.scheduler_;
    traits_ = traits | (parent.traits_ & kHasSnapshot);
  }
  /// Changes the scheduler of a context in which nothing has run yet.
  void setScheduler(Scheduler& scheduler) noexcept { scheduler_ = &scheduler; }
  /// After attachTo, links a StopState that remains from an earlier run to the new parent. Throws
  /// std::bad_alloc.
  void relink();
  /// Stops listening to the parent. For a task's context, which outlives its parent.
  void detach() noexcept {
    if (hasStopState()) unlinkStopState();
  }

  void requestStop(WakeList& wakeups) noexcept;

  [[nodiscard]] bool stopRequested() const noexcept { return pollStopRequest(0); }
  /// Like stopRequested, but also true within a kExpired context, where only ready operations succeed.
  [[nodiscard]] bool isStoppedOrExpired() const noexcept { return pollStopRequest(kExpired); }

  /// Returns the StopState in which a wait registers, to receive a stop request and to appear in dumps.
  /// Returns null if neither is possible, or if isStoppedOrExpired() is now true. Throws std::bad_alloc.
  StopState* getOrCreateStopState();

  /// Returns the StopState that lists uninterruptible waits for dumps, or null outside a pool.
  [[nodiscard]] StopState* findUninterruptibleWaits() const noexcept;

  /// Returns this context's StopState, or null if none has been created.
  [[nodiscard]] StopState* findStopState() const noexcept;

  [[nodiscard]] bool hasAny(Traits traits) const noexcept { return (traits_ & traits) != 0; }
  [[nodiscard]] Traits getTraits() const noexcept { return traits_; }
  [[nodiscard]] TaskContext* getParent() const noexcept { return parent_; }
  [[nodiscard]] Scheduler& getScheduler() const noexcept { return *scheduler_; }
  [[nodiscard]] bool isWithin(const TaskContext& ancestor) const noexcept;

 private:
  static constexpr std::uintptr_t kRequested = 1;
  /// This context or a descendant has observed an ancestor's request, possibly before its delivery.
  static constexpr std::uintptr_t kObserved = 2;
  static constexpr std::uintptr_t kStopped = kRequested | kObserved;

  // Relaxed: the caller either created the StopState, or has joined the children that might have.
  [[nodiscard]] bool hasStopState() const noexcept { return stop_.load(kRelaxed) > kStopped; }
  [[nodiscard]] TaskContext* getStopParent() const noexcept { return hasAny(kShielded) ? nullptr : parent_; }

  [[nodiscard, gnu::always_inline]] bool pollStopRequest(Traits stoppingTraits) const noexcept {
    for (const TaskContext* context = this; context != nullptr; context = context->getStopParent()) {
      const std::uintptr_t stop = context->stop_.load();
      // A context with a StopState receives its ancestors' requests, so the search ends here.
      if (stop != 0) return (stop & kStopped) != 0 && markObservedBelow(*context);
      if (context->hasAny(stoppingTraits)) return true;
    }
    return false;
  }

  /// Sets kObserved on each context from this one up to, but excluding, `stopped`. Returns true.
  bool markObservedBelow(const TaskContext& stopped) const noexcept;
  StopState* publishStopState(StopState& created, StopState* parentState) noexcept;
  void unlinkStopState() noexcept;
  void releaseStopState() noexcept;

  mutable Atomic<std::uintptr_t> stop_{0};  // a StopState*, and the two flags
  TaskContext* parent_ = nullptr;
  Scheduler* scheduler_ = nullptr;
  Traits traits_ = 0;
};

/// Requests a stop on `context`, and runs the resulting wake-ups. The caller owns no lock.
inline void requestStopNow(TaskContext& context) noexcept {
  WakeList wakeups;
  context.requestStop(wakeups);
}

}  // namespace coexec::detail
