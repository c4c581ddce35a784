#pragma once

#include <coexec/base/detail/intrusive_list.hpp>

namespace coexec::detail {

class WaitVisitor;
class WakeList;

/// An action that is deferred until every lock has been released. It may run user code.
class Wakeup {
 public:
  Wakeup(const Wakeup&) = delete;

  /// Adds any further wake-ups to `wakeups`, so that a long chain of them needs no recursion.
  virtual void wake(WakeList& wakeups) noexcept = 0;

  Wakeup* next;  // set when it is added

 protected:
  Wakeup() noexcept {}  // NOLINT(modernize-use-equals-default): "= default" would let `{}` zero it
  ~Wakeup() = default;
};

/// Collects wake-ups under a lock and runs them when it is destroyed, so declare it before the guard.
class WakeList {
 public:
  WakeList() noexcept = default;
  WakeList(const WakeList&) = delete;
  WakeList& operator=(const WakeList&) = delete;
  [[gnu::always_inline]] ~WakeList() {
    if (!empty()) run();
  }

  void add(Wakeup& wakeup) noexcept { pending_.push(wakeup); }
  /// Adds a user's callback, which may block and so runs only when no other wake-up is pending.
  void addLast(Wakeup& wakeup) noexcept { callbacks_.push(wakeup); }

  [[nodiscard]] bool empty() const noexcept { return pending_.empty() && callbacks_.empty(); }

  void run() noexcept {
    while (Wakeup* wakeup = (pending_.empty() ? callbacks_ : pending_).pop()) wakeup->wake(*this);
  }

 private:
  IntrusiveQueue<Wakeup> pending_;
  IntrusiveQueue<Wakeup> callbacks_;
};

/// A node in the list of a future, a timer queue or a stop state.
class Listener : public IntrusiveListNode {
 public:
  /// Called at most once per registration, under the list's lock, so a listener that has removed itself is
  /// not being notified. It must not run user code: anything that might is added to `wakeups`.
  virtual void notify(WakeList& wakeups) noexcept = 0;

  /// Called under a StopState's lock: passes the waits that this listener represents to a dump's visitor.
  virtual void acceptVisitor(WaitVisitor& /*visitor*/) {}

 protected:
  ~Listener() = default;
};

/// A Listener, or a `Base` derived from that, whose notification calls `Handler` on the object that contains
/// it.
template <typename Owner, auto Handler, std::derived_from<Listener> Base = Listener>
struct MemberListener final : Base {
  explicit MemberListener(Owner& object) noexcept : owner(object) {}
  void notify(WakeList& wakeups) noexcept override { (owner.*Handler)(wakeups); }

  Owner& owner;
};

}  // namespace coexec::detail
