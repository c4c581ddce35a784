#pragma once

#include <coexec/runtime/detail/label.hpp>
#include <coexec/runtime/detail/scheduler.hpp>

#include <coroutine>

namespace coexec::detail {

class CurrentTaskGuard;
class ForkQueue;

/// A thread's running task, and the state of its trampoline. Other threads read only `label`.
///
/// The trampoline replaces symmetric transfer, which is not a tail call in every build and so could overflow
/// the stack. A Task starts by a nested call (callCoroutine). When it ends, it does not resume its caller,
/// but stores the caller's continuation in `transfer` and returns. Then one of two things happens:
///
/// - If the Task never suspended, callCoroutine finds its own continuation there, and the caller continues.
/// - Otherwise the Task was resumed by CurrentTaskGuard::runTransfers, whose loop runs `transfer` next.
///
/// When the stack reaches `stackLimit`, callCoroutine stores the callee in `transfer` instead of calling it.
/// Every caller then suspends, the stack unwinds, and the loop starts the callee. There is only one
/// `transfer`, so siblings that have not started by then are queued in `unstartedChildren`. Stack use is thus
/// bounded for any depth of awaits.
///
/// Inline code reads this variable only beneath an await_suspend or a function that is never inlined, so no
/// compiler can cache its address across a co_await, after which the thread may differ.
struct ThreadContext {
  TaskContext* running = nullptr;
  Continuation* transfer = nullptr;
  std::uintptr_t stackLimit = 0;                   // below this address, no Task is started by a nested call
  IntrusiveQueue<Continuation> unstartedChildren;  // children left unstarted by a transfer, deepest first
  const Scheduler* stealDomain = nullptr;          // the scheduler whose tasks may use forkQueue
  ForkQueue* forkQueue = nullptr;
  Atomic<Label> label{Label()};     // of the running task; a dump reads it from another thread
  CurrentTaskGuard* top = nullptr;  // far from `running`, or GCC reads both as one vector, which stalls
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadContext threadContext;

// Relaxed: a label points to static data.
inline void setCurrentLabel(Label label) noexcept { threadContext.label.store(label, kRelaxed); }
inline Label getCurrentLabel() noexcept { return threadContext.label.load(kRelaxed); }

[[gnu::always_inline]] inline bool hasStackSpace() noexcept {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) > threadContext.stackLimit;
}

/// Makes `context` the running context of this thread, and restores the previous one when destroyed.
class CurrentTaskGuard {
 public:
  explicit CurrentTaskGuard(TaskContext& context) noexcept
      : previousContext_(std::exchange(threadContext.running, &context)),
        outerGuard_(std::exchange(threadContext.top, this)) {
    constexpr std::uintptr_t kMaxNestingBytes = std::uintptr_t{24} * 1024;
    if (outerGuard_ == nullptr)
      threadContext.stackLimit =
          reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - kMaxNestingBytes;
  }
  CurrentTaskGuard(const CurrentTaskGuard&) = delete;
  CurrentTaskGuard& operator=(const CurrentTaskGuard&) = delete;
  ~CurrentTaskGuard() {
    COEXEC_ASSERT(threadContext.top == this);
    threadContext.running = previousContext_;
    threadContext.top = outerGuard_;
  }

  /// The trampoline: runs `transfer` and `unstartedChildren` until both are empty.
  static void runTransfers() noexcept;

  /// Passes `transfer` and `unstartedChildren` to their schedulers, for a caller that cannot run the
  /// trampoline.
  static void scheduleTransfer() noexcept;

  /// True if the running task, or any beneath it on this thread's stack, is within `ancestor`.
  static bool isOnStack(const TaskContext& ancestor) noexcept;

 private:
  TaskContext* previousContext_;
  CurrentTaskGuard* outerGuard_;
};

/// Returns the running context, or null outside any task.
TaskContext* getCurrentContext() noexcept;

/// Runs `continuation`, and the transfers that follow from it, on this thread before returning.
void runContinuation(Continuation& continuation) noexcept;

/// Makes the trampoline run `continuation` as soon as the caller returns to it.
inline void continueWith(Continuation& continuation) noexcept { threadContext.transfer = &continuation; }

/// Starts `coroutine` in `entry.context`. Returns true if it ran to completion, which it indicates by passing
/// `done` to continueWith. If the stack is deep, leaves `entry` to the trampoline and returns false.
[[gnu::always_inline]] inline bool callCoroutine(std::coroutine_handle<> coroutine, Continuation& entry,
                                                 const Continuation& done) noexcept {
  COEXEC_ASSERT(coroutine && !coroutine.done());
  if (!hasStackSpace()) [[unlikely]] {
    continueWith(entry);
    return false;
  }
  TaskContext* caller = std::exchange(threadContext.running, entry.context);
  coroutine.resume();
  threadContext.running = caller;
  // If it suspended, another thread may have freed `done` by now: only its address is used.
  if (threadContext.transfer != &done) return false;
  threadContext.transfer = nullptr;
  return true;
}

/// The continuation that starts a Task, and resumes it after each of its waits.
struct TaskFrame : Continuation {
  TaskFrame() noexcept { proceed = resumeTask; }

  /// Returns null if `continuation` is not a TaskFrame.
  static const TaskFrame* tryCast(const Continuation& continuation) noexcept;
  static void resumeTask(Continuation& frame) noexcept;

  Continuation* caller;
  // The location of its latest co_await, or else of its start. Relaxed: a label points to static data.
  Atomic<Label> location{Label()};
};

/// Sets this thread's label to that of the Task that `done` resumes, before starting a child of that Task.
void inheritParentLabel(const Continuation& done) noexcept;

}  // namespace coexec::detail
