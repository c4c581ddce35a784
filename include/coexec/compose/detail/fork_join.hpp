#pragma once

#include <coexec/runtime/detail/fork_queue.hpp>
#include <coexec/runtime/waitable.hpp>

#include <bit>
#include <exception>

namespace coexec::detail {

/// The continuation of one child of a combinator. It is used twice: first as the entry that another worker
/// can steal to start the child, and then as the child's completion.
struct ChildContinuation : Continuation {
  ChildContinuation() noexcept {}  // NOLINT(modernize-use-equals-default): see Continuation
  ChildContinuation(const ChildContinuation& other) noexcept : Continuation(other) {}

  /// Returns the child's index. `Index` is std::size_t, or for a ChildTuple a std::integral_constant.
  template <typename Index>
  [[nodiscard]] Index getIndex() const noexcept {
    if constexpr (std::is_integral_v<Index>) return position;
    return Index();
  }

  std::size_t position;
};

/// Runs the children of `Derived` concurrently, and completes when all of them have.
///
/// Leaf children, which only wait, are started first. The others run user code, and are *forked*. They form a
/// binomial tree by position: before a thread runs the root of a subtree, it pushes the root's subtrees to
/// its ForkQueue, and afterwards it reclaims and runs those that were not stolen. So n children need only
/// O(log n) entries in the queue.
///
/// `pendingCount_` starts at 1 for start(), plus 1 per leaf child, plus 2 per forked child (start and
/// completion). The thread that brings it to 0 continues the waiter, which may destroy this object. So a
/// thread may access the object only while it has a unit left to subtract. That is why starting counts
/// separately: a child can complete on another thread while the thread that started it is still traversing
/// the tree.
///
/// A thread adds up its units locally, and subtracts them in one operation as its last access. The
/// subtractions are sequentially consistent, so the last thread sees every child's result. If start() has
/// accumulated every unit, no other thread has any, and it skips the subtraction.
///
/// `Derived` provides `kTraits`, `getChildren()`, `collect(child, index)` for a child that has completed, and
/// `collectException(exception)` for one whose start threw. The last two may be called concurrently.
template <typename Derived>
class ForkJoin : GroupContext {
 public:
  static constexpr bool kIsGroup = true;

  bool start(Continuation& completion, TaskContext& parent) {
    auto& children = self().getChildren();
    const std::size_t forkedCount = children.getForkedCount();
    const std::size_t initialCount = 1 + children.size() + forkedCount;
    open(parent, Derived::kTraits, completion);
    // Relaxed: another thread reaches this object only by stealing or resuming a child, which synchronizes
    // with the fork or the start below.
    pendingCount_.store(initialCount, kRelaxed);

    std::size_t completedCount = 1;
    children.forEachLeaf([&](auto& child, auto index) { completedCount += this->startChild(child, index); });
    if (forkedCount != 0) completedCount += runTree(0, std::bit_ceil(forkedCount));
    COEXEC_ASSERT(completedCount <= initialCount);
    return completedCount == initialCount || decrementPendingCount(completedCount);
  }

 protected:
  ForkJoin() noexcept = default;
  ForkJoin(const ForkJoin& /*other*/) noexcept : GroupContext() {}

  TaskContext& getContext() noexcept { return *this; }

 private:
  Derived& self() noexcept { return static_cast<Derived&>(*this); }

  /// Returns true if the count reached 0. Otherwise another thread may already have destroyed this object.
  bool decrementPendingCount(std::size_t count) noexcept {
    const std::size_t previous = pendingCount_.fetch_sub(count);
    COEXEC_ASSERT(count > 0 && previous >= count);
    return previous == count;
  }

  template <typename Index>
  void prepareContinuation(ChildContinuation& child, Continuation::Step proceed, Index index) noexcept {
    child.proceed = proceed;
    child.context = this;
    if constexpr (std::is_integral_v<Index>) child.position = index;
  }

  /// Returns 1 if the child completed synchronously, and otherwise 0. The run functions likewise return the
  /// number of units that their caller must subtract from `pendingCount_`.
  template <typename Child, typename Index>
  [[gnu::always_inline]] std::size_t startChild(Child& child, Index index) noexcept {
    prepareContinuation(child, onFinished<Child, Index>, index);
    // Reinstall the context hooks' values: this may be another thread, or a sibling may have changed them.
    if (!Child::kIsLeaf && index != 0 && hasContextHooks()) [[unlikely]]
      installHookValues(*this);
    try {
      if (!child.getOperation().start(child, *this)) return 0;
    } catch (...) {
      self().collectException(std::current_exception());
      return 1;
    }
    self().collect(child, index);
    return 1;
  }

  template <typename Child, typename Index>
  static void onFinished(Continuation& continuation) noexcept {
    auto& child = static_cast<Child&>(continuation);
    auto& join = static_cast<ForkJoin&>(*child.context);
    join.self().collect(child, child.template getIndex<Index>());
    if (join.decrementPendingCount(1)) continueWith(*join.done);
  }

  static void onStolen(Continuation& continuation) noexcept {
    const auto& child = static_cast<ChildContinuation&>(continuation);
    auto& join = static_cast<ForkJoin&>(*child.context);
    const std::size_t root = child.position;
    COEXEC_ASSERT(root > 0 && root < join.self().getChildren().getForkedCount());
    inheritParentLabel(*join.done);
    // The span of a subtree is the lowest set bit of its root's position.
    if (join.decrementPendingCount(join.runSubtree(root, root & (0 - root)))) continueWith(*join.done);
  }

  [[gnu::always_inline]] std::size_t runChild(std::size_t position) noexcept {
    return 1 + self().getChildren().visitForked(
                   position, [this](auto& child, auto index) { return this->startChild(child, index); });
  }

  /// The entry point for recursion, which runTree cannot be because it is always inlined.
  std::size_t runSubtree(std::size_t root, std::size_t span) noexcept { return runTree(root, span); }

  /// Runs the forked children at positions [root, root + span), except for subtrees that are stolen or
  /// deferred.
  [[gnu::always_inline]] std::size_t runTree(std::size_t root, std::size_t span) noexcept {
    auto& children = self().getChildren();
    const std::size_t count = children.getForkedCount();
    COEXEC_ASSERT(std::has_single_bit(span) && root % span == 0 && root < count);
    ForkQueue* forkQueue =
        getScheduler().getStealDomain() == threadContext.stealDomain ? threadContext.forkQueue : nullptr;
    const auto getChildAt = [&](std::size_t position) -> ChildContinuation& {
      return *children.visitForked(position, [](ChildContinuation& child, auto /*index*/) { return &child; });
    };

    std::size_t forkedMask = 0;
    for (std::size_t step = span / 2; step > 0; step /= 2) {
      if (root + step >= count) continue;
      prepareContinuation(getChildAt(root + step), onStolen, root + step);
      if (forkQueue != nullptr && forkQueue->fork(getChildAt(root + step))) forkedMask |= step;
    }

    std::size_t completedCount = runChild(root);
    for (std::size_t step = 1; step < span && root + step < count; step *= 2) {
      ChildContinuation& child = getChildAt(root + step);
      // While a transfer is pending, the stack must unwind to the trampoline before another child starts. A
      // forked child then stays in the ForkQueue, where the worker finds it later, unless the worker is
      // blocked in get().
      const bool mustUnwind = threadContext.transfer != nullptr;
      if ((forkedMask & step) != 0 &&
          ((mustUnwind && !getScheduler().blocksThread()) || !forkQueue->reclaim(child)))
        continue;
      if (mustUnwind) [[unlikely]] {
        threadContext.unstartedChildren.push(child);
      } else {
        completedCount += step == 1 ? runChild(root + 1) : runSubtree(root + step, step);
      }
    }
    return completedCount;
  }

  Atomic<std::size_t> pendingCount_;
};

}  // namespace coexec::detail
