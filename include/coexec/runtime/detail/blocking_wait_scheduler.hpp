#pragma once

#include <coexec/runtime/detail/inbox.hpp>
#include <coexec/runtime/detail/thread_context.hpp>

namespace coexec::detail {

/// A future whose task a blocked thread may run inline. Only that thread links and unlinks it.
struct InlineCandidate : IntrusiveListNode {
  void withdraw() noexcept {
    if (isLinked()) list->remove(*this);
  }

  FutureCore* awaited = nullptr;
  IntrusiveList<InlineCandidate>* list = nullptr;
};

/// The scheduler of a thread that is blocked in get(). Every continuation of the wait is resumed on that
/// thread, so blocking and awaiting run the same operation.
///
/// Other threads, including those that run a stolen child, use only `inbox_`, `parker_` and the members that
/// are constant by then. The rest belongs to the blocked thread.
class BlockingWaitScheduler final : public Scheduler {
 public:
  /// `owner`, which may be null, supplies the executor and its unhandled exception reporter.
  BlockingWaitScheduler(TaskContext* parent, Scheduler* owner, Label location = {}) noexcept;
  /// Creates the scheduler for the running task, if there is one, which has called get() at `location`.
  explicit BlockingWaitScheduler(std::source_location location) noexcept;

  [[nodiscard]] TaskContext& getContext() noexcept { return context_; }

  [[nodiscard]] Label getLocation() const noexcept { return location_; }
  [[nodiscard]] const ThreadContext* getThreadContext() const noexcept { return thread_; }

  /// If the blocked task belongs to a pool, lets that pool's idle workers steal the operation's children.
  /// After its first suspension a child resumes on this scheduler, so it never needs a free worker.
  void shareChildren() noexcept;

  /// Runs `operation` to completion in `context`, which is getContext() or a descendant. This scheduler must
  /// outlive the operation, since a dump can reach it through the operation's waits until they are destroyed.
  template <typename Operation>
  [[gnu::noinline]] void runOperation(Operation& operation, TaskContext& context) {
    const CurrentTaskGuard currentTaskGuard(context);
    if (operation.start(finish_, context)) return;
    ++pendingCount_;
    runUntilFinished();
  }

  /// Runs continuations until the operation, and every coroutine started on this scheduler, has ended.
  void runUntilFinished() noexcept;

  void resume(Continuation& continuation) noexcept override { inbox_.pushAndUnpark(continuation, parker_); }
  void tryRunInline(FutureCore& awaited, bool isOwned) noexcept override;
  void onCoroutineStarted() noexcept override {
    COEXEC_ASSERT(isOwnThread());
    ++pendingCount_;
  }
  void onCoroutineEnded() noexcept override {
    COEXEC_ASSERT(isOwnThread() && pendingCount_ > 0);
    --pendingCount_;
  }

  /// True if the calling thread is the blocked thread, and is a pool's worker.
  [[nodiscard]] bool canRunInline() const noexcept;
  /// Like tryRunInline, but deferred until no sibling of the waiting task can make progress.
  void runInlineWhenIdle(InlineCandidate& candidate) noexcept;
  /// Spins briefly until another thread sets a bit of `mask` in `word`, or this scheduler has work.
  void spinFor(const Atomic<std::uint64_t>& word, std::uint64_t mask) noexcept;

 private:
  struct FinishContinuation : Continuation {
    BlockingWaitScheduler* scheduler;
  };

  static void onFinished(Continuation& finish) noexcept;
  void awaitResumption() noexcept;
  [[nodiscard]] bool isOwnThread() const noexcept;

  TaskContext context_;
  FinishContinuation finish_{{onFinished, &context_}, this};
  Label location_;
  Scheduler* owner_;
  const ThreadContext* thread_;
  std::size_t pendingCount_ = 0;
  IntrusiveList<InlineCandidate> candidates_;
  bool hasSpinFailed_ = false;

  Inbox<> inbox_;
  Parker parker_;
};

/// Throws std::logic_error if a wait in `context` would block an I/O thread or the timer thread.
void requireBlockingAllowed(const TaskContext& context);

}  // namespace coexec::detail
