#pragma once

#include <coexec/task/promise.hpp>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

namespace coexec::detail {

class LoopCall;
class LoopWait;

/// The library's state for another library's event loop, which may be destroyed while work is pending.
///
/// Invariant: nothing is posted to the loop once close() has passed its first step, and every LoopWait has
/// ended when close() returns.
///
/// 1. close() sets `isClosed_`, and waits until no PostGuard exists. Code outside the loop's handlers posts
///    only under a PostGuard, and none can be acquired once the flag is set.
/// 2. It requests a stop on `root_`, the parent of every wait's context.
/// 3. It runs the waits' batches itself until `waitCount_` is 0. The loop runs no handler by then, so a batch
///    that was posted cannot run twice.
///
/// In step 3, a wait may depend on a LoopCall whose handler the loop destroys only after close() returns. So
/// close() also ends each call that has a stop request.
///
/// `mutex_` guards the lists, the counts, `isClosed_`, and the marked fields of each LoopWait and LoopCall.
/// No user code runs under it.
class ForeignLoop {
 public:
  ForeignLoop() noexcept;

  /// For a loop that runs on an executor. Its waits then share that executor's stop request, clock and
  /// exception handler.
  void nestIn(TaskContext& executorRoot) noexcept { root_.attachTo(executorRoot, 0); }

  /// Called when the loop is being destroyed, and runs no more handlers. Stops every wait, and runs it to its
  /// end on the calling thread.
  void close() noexcept;

 private:
  friend class LoopCall;
  friend class LoopWait;

  /// Blocks close() while it exists, so that its owner can post to the loop. Converts to false, and blocks
  /// nothing, if the loop is closed.
  class PostGuard {
   public:
    explicit PostGuard(ForeignLoop& loop) noexcept;
    PostGuard(PostGuard&& other) noexcept : loop_(std::exchange(other.loop_, nullptr)) {}
    PostGuard& operator=(const PostGuard&) = delete;
    ~PostGuard();

    explicit operator bool() const noexcept { return loop_ != nullptr; }

   private:
    ForeignLoop* loop_ = nullptr;
  };

  LoopCall* findStoppedCall() noexcept;

  std::mutex mutex_;
  std::condition_variable changed_;
  TaskContext root_;
  IntrusiveList<LoopWait> scheduledWaits_;  // each has a batch that is pending or running
  IntrusiveList<LoopCall> calls_;
  std::size_t waitCount_ = 0;
  std::size_t postGuardCount_ = 0;
  bool isClosed_ = false;
};

/// A wait by the loop's code for one of the library's operations. It is the operation's scheduler, and runs
/// its continuations in batches that it posts to the loop. The continuations stay in `readyQueue_` and not in
/// the loop's queue, so that ForeignLoop::close can run them.
///
/// A wait is in `scheduledWaits_` from when a batch is scheduled until that batch has run, and no second one
/// is scheduled meanwhile. So batches never overlap, and the fields that only they use need no lock. `self_`
/// keeps the wait alive from begin() until end().
class LoopWait : public Scheduler, public IntrusiveListNode, public std::enable_shared_from_this<LoopWait> {
 public:
  virtual ~LoopWait() = default;

  /// Starts `wait`. It takes over the caller's reference, since the last reference must not outlive the loop.
  static void begin(std::shared_ptr<LoopWait> wait, const std::stop_token& stop) noexcept;
  void requestStop() noexcept { requestStopNow(context_); }
  /// Runs the ready continuations, and ends the wait if its operation has finished. Throws what the
  /// completion handler throws, as any handler of the loop would.
  void runBatch();

 protected:
  explicit LoopWait(std::shared_ptr<ForeignLoop> loop);

  virtual bool startOperation(Continuation& done, TaskContext& context) = 0;
  /// Posts a call of runBatch to the loop.
  virtual void postBatch() = 0;
  /// Calls the completion handler. The operation has finished, or its start has thrown `startFailure`.
  virtual void deliver(std::exception_ptr startFailure) = 0;
  /// Replaces deliver once the loop is closed: destroys the operation and the handler. Throws the operation's
  /// exception, if it has one, so that it is reported as unhandled.
  virtual void discard(std::exception_ptr startFailure, bool isStarted) = 0;

  [[nodiscard]] bool stopRequested() const noexcept { return context_.stopRequested(); }

 private:
  template <void (LoopWait::*Action)() noexcept>
  struct MemberContinuation : Continuation {
    MemberContinuation(LoopWait& owner, TaskContext& owningContext) noexcept
        : Continuation{
              [](Continuation& self) noexcept { (static_cast<MemberContinuation&>(self).wait.*Action)(); },
              &owningContext},
          wait(owner) {}
    LoopWait& wait;
  };
  struct StopRelay {
    void operator()() const noexcept { wait->requestStop(); }
    LoopWait* wait;
  };

  void resume(Continuation& continuation) noexcept final;

  void start() noexcept;
  void markFinished() noexcept;
  void scheduleBatch(std::unique_lock<std::mutex> guard) noexcept;
  /// Runs on the fallback thread if postBatch has thrown: requests a stop, and runs the batch there.
  void runUnpostedBatch() noexcept;
  void end(std::unique_lock<std::mutex> guard);

  const std::shared_ptr<ForeignLoop> loop_;
  TaskContext context_;
  SavedHookValues savedHookValues_;
  // `context_`, with the task-local bindings of the code that began the wait.
  TaskContext& operationContext_ = savedHookValues_.saveWithBindings(context_);
  MemberContinuation<&LoopWait::start> start_{*this, context_};
  MemberContinuation<&LoopWait::markFinished> done_{*this, context_};
  MemberContinuation<&LoopWait::runUnpostedBatch> unpostedBatch_{*this, getFallbackContext()};
  std::optional<ForeignLoop::PostGuard> unpostedBatchGuard_;
  std::exception_ptr startFailure_;
  bool isStarted_ = false;
  std::optional<std::stop_callback<StopRelay>> stopRelay_;

  // Guarded by the loop's mutex.
  std::shared_ptr<LoopWait> self_;
  IntrusiveQueue<Continuation> readyQueue_;
  bool isFinished_ = false;
};

/// A wait by a Task for one of the loop's operations. Once it has started, only the loop's handlers own this
/// object. So its destruction means that the loop has destroyed them, and ends the wait.
class LoopCall : public IntrusiveListNode {
 public:
  virtual ~LoopCall() { end(); }

  /// Starts `call` and waits for it to end, cancelling it on a stop request. Returns true if there was one.
  static Task<bool> run(std::shared_ptr<LoopCall> call);

  /// Resumes the Task, after which the buffers that it gave to the operation may be destroyed.
  void end() noexcept;

 protected:
  explicit LoopCall(std::shared_ptr<ForeignLoop> loop) : loop_(std::move(loop)) {}

  virtual void postStart() = 0;
  /// Returns true if the operation can miss the cancellation, which must then be repeated.
  virtual bool postCancel() = 0;

 private:
  friend class ForeignLoop;

  /// Requires the loop's mutex. Returns the promise for the caller to complete, or nothing if it was taken.
  std::optional<Promise<>> unregister() noexcept;

  const std::shared_ptr<ForeignLoop> loop_;

  // Guarded by the loop's mutex.
  std::optional<Promise<>> endPromise_{std::in_place};
  const TaskContext* awaitingContext_ = nullptr;  // valid while this is in `calls_`
};

}  // namespace coexec::detail
