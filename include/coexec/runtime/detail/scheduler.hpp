#pragma once

#include <coexec/runtime/detail/executor_services.hpp>
#include <coexec/runtime/detail/task_context.hpp>

#include <exception>

namespace coexec::detail {

class BlockingWaitScheduler;
class FutureCore;

/// The remainder of a task, which can be queued without allocating.
struct Continuation {
  using Step = void (*)(Continuation&) noexcept;

  /// Leaves the members uninitialised, because most coroutine frames contain several continuations.
  Continuation() noexcept {}  // NOLINT(modernize-use-equals-default): "= default" would let `{}` zero it
  Continuation(Step step, TaskContext* taskContext) noexcept : proceed(step), context(taskContext) {}
  /// Lets an operation that has not started be moved. The copy is uninitialised.
  Continuation(const Continuation& /*other*/) noexcept {}
  Continuation& operator=(const Continuation&) = delete;

  Step proceed;
  TaskContext* context;
  Continuation* next;
};

/// An object that must outlive a coroutine job, from onCoroutineStarted to onCoroutineEnded.
class CoroutineTracker {
 public:
  virtual void onCoroutineStarted() noexcept {}
  virtual void onCoroutineEnded() noexcept {}

 protected:
  ~CoroutineTracker() = default;
};

/// The context of a scope's child. The scope tracks that coroutine, and the executor tracks only the task
/// that owns the scope.
struct ScopeContext : TaskContext, CoroutineTracker {
  using TaskContext::TaskContext;

 protected:
  ~ScopeContext() = default;
};

/// The context that the children of a combinator or a scope share.
struct GroupContext : TaskContext {
  GroupContext() noexcept {}  // NOLINT(modernize-use-equals-default): see Continuation

  void open(TaskContext& parent, Traits traits, Continuation& onAllFinished) noexcept {
    nestIn(parent, traits | kGroup);
    done = &onAllFinished;
  }

  Continuation* done;
};

/// Where continuations run: an executor as the layers beneath it see it, a thread that is blocked in get(),
/// an I/O thread, or another library's event loop.
class Scheduler : public CoroutineTracker {
 public:
  /// Runs `continuation` soon. Never fails. The caller owns no lock.
  virtual void resume(Continuation& continuation) noexcept = 0;
  /// Like resume, but after the work that is already waiting.
  virtual void resumeLast(Continuation& continuation) noexcept { resume(continuation); }

  /// Returns the scheduler for a scope's next child.
  virtual Scheduler& selectChildScheduler() noexcept { return *this; }

  /// Called by a task that is about to wait for `awaited`: runs it on the calling thread now, if that is
  /// safe. `isOwned` means that no other thread can use the caller's reference to it.
  virtual void tryRunInline(FutureCore& /*awaited*/, bool /*isOwned*/) noexcept {}

  [[nodiscard]] const ExecutorServices& getServices() const noexcept { return services_; }

  /// Null unless this is the scheduler of a thread that is blocked in get().
  [[nodiscard]] BlockingWaitScheduler* getBlockingWait() const noexcept { return blockingWait_; }
  /// True if a wait blocks the whole thread, and with it every task on that thread's stack.
  [[nodiscard]] bool blocksThread() const noexcept { return blockingWait_ != nullptr; }

  /// A task's children may be stolen if this equals ThreadContext::stealDomain, which is the pool of the
  /// worker that forks them. It is the scheduler itself, except for a blocked worker that shares its
  /// children.
  [[nodiscard]] const Scheduler* getStealDomain() const noexcept { return stealDomain_; }

 protected:
  ~Scheduler() = default;

  const Scheduler* stealDomain_ = this;
  BlockingWaitScheduler* blockingWait_ = nullptr;
  ExecutorServices services_;
};

inline const ExecutorServices& getServices(const TaskContext& context) noexcept {
  return context.getScheduler().getServices();
}

inline CoroutineTracker& getCoroutineTracker(TaskContext& parent) noexcept {
  if (parent.hasAny(TaskContext::kScope)) return static_cast<ScopeContext&>(parent);
  return parent.getScheduler();
}

/// Passes `continuation` to its scheduler. It and its task may be destroyed before this returns.
inline void resume(Continuation& continuation) noexcept {
  continuation.context->getScheduler().resume(continuation);
}

/// Passes an unhandled exception to the handler of `context`'s executor, unless it is the
/// InterruptedException of a task that has a stop request.
void reportUnhandled(const TaskContext& context, const std::exception_ptr& exception) noexcept;

}  // namespace coexec::detail
