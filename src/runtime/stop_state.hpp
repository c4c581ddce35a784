#pragma once

#include <coexec/base/detail/pool_allocator.hpp>
#include <coexec/runtime/detail/waiter.hpp>

#include <stop_token>

namespace coexec::detail {

/// The listeners for one context's stop request. It is itself a listener of its parent's StopState: see
/// TaskContext.
///
/// - `lock` guards `listeners`, `isStopped` and `source`. The lock of a wait's source is taken inside it.
/// - The context owns one reference. The first request owns another until wake() has notified the listeners,
///   because the context may be destroyed before that.
/// - A request passes to each child through the WakeList, so propagation needs no recursion and no nested
///   StopState locks.
class StopState final : public Listener, public Wakeup, public PoolAllocated {
 public:
  explicit StopState(TaskContext& owner) noexcept : context(owner) {}

  void notify(WakeList& wakeups) noexcept override { context.requestStop(wakeups); }
  void wake(WakeList& wakeups) noexcept override;
  void acceptVisitor(WaitVisitor& visitor) override { visitor.visit(*this); }

  /// Adds `listener`, or notifies it immediately if the request has already been delivered.
  void add(Listener& listener, WakeList& wakeups) noexcept {
    const std::lock_guard guard(lock);
    isStopped ? listener.notify(wakeups) : listeners.pushBack(listener);
  }
  void listenTo(StopState& parentState, WakeList& wakeups) noexcept;
  void remove(Listener& listener) noexcept {
    const std::lock_guard guard(lock);
    listeners.remove(listener);
  }

  std::stop_token getToken();
  void release() noexcept;

  TaskContext& context;
  StopState* parent = nullptr;
  IntrusiveList<Listener> listeners;
  std::stop_source source{std::nostopstate};
  Atomic<std::uint32_t> referenceCount{1};
  SpinLock lock;
  bool isStopped = false;
};

}  // namespace coexec::detail
