#include <coexec/runtime/detail/thread_context.hpp>

#include <coexec/runtime/detail/context_snapshot.hpp>

#include "runtime/thread_state.hpp"

namespace coexec::detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState thisThread;

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadContext threadContext;

void CurrentTaskGuard::runTransfers() noexcept {
  COEXEC_ASSERT(threadContext.top != nullptr);
  // Running the deepest unwound child first keeps the traversal of a fork tree depth-first.
  IntrusiveQueue<Continuation> unstarted;
  for (;;) {
    if (!threadContext.unstartedChildren.empty()) [[unlikely]] {
      threadContext.unstartedChildren.append(unstarted);
      unstarted.append(threadContext.unstartedChildren);
    }
    Continuation* continuation =
        threadContext.transfer != nullptr ? std::exchange(threadContext.transfer, nullptr) : unstarted.pop();
    if (continuation == nullptr) return;
    TaskContext* outer = std::exchange(threadContext.running, continuation->context);
    continuation->proceed(*continuation);
    threadContext.running = outer;
  }
}

void CurrentTaskGuard::scheduleTransfer() noexcept {
  if (Continuation* continuation = std::exchange(threadContext.transfer, nullptr)) resume(*continuation);
  while (Continuation* continuation = threadContext.unstartedChildren.pop()) resume(*continuation);
}

bool CurrentTaskGuard::isOnStack(const TaskContext& ancestor) noexcept {
  if (threadContext.running != nullptr && threadContext.running->isWithin(ancestor)) return true;
  for (const CurrentTaskGuard* guard = threadContext.top; guard != nullptr; guard = guard->outerGuard_) {
    if (guard->previousContext_ != nullptr && guard->previousContext_->isWithin(ancestor)) return true;
  }
  return false;
}

[[gnu::noinline]] TaskContext* getCurrentContext() noexcept { return threadContext.running; }

void runContinuation(Continuation& continuation) noexcept {
  const auto run = [&continuation] {
    const CurrentTaskGuard currentTaskGuard(*continuation.context);
    // The caller may be a destructor that runs between another task's continueWith and its return to the
    // trampoline, so preserve that pending transfer.
    Continuation* outer = std::exchange(threadContext.transfer, &continuation);
    CurrentTaskGuard::runTransfers();
    threadContext.transfer = outer;
  };
  hasContextHooks() ? runPreservingHookValues(run) : run();
}

const TaskFrame* TaskFrame::tryCast(const Continuation& continuation) noexcept {
  return continuation.proceed == resumeTask ? static_cast<const TaskFrame*>(&continuation) : nullptr;
}

void TaskFrame::resumeTask(Continuation& frame) noexcept {
  auto& self = static_cast<TaskFrame&>(frame);
  COEXEC_ASSERT(!std::coroutine_handle<TaskFrame>::from_promise(self).done());
  setCurrentLabel(self.location.load(kRelaxed));
  // Every Task's promise begins with this, at the same offset in its coroutine's frame.
  std::coroutine_handle<TaskFrame>::from_promise(self).resume();
}

void inheritParentLabel(const Continuation& done) noexcept {
  if (const TaskFrame* parent = TaskFrame::tryCast(done)) setCurrentLabel(parent->location.load(kRelaxed));
}

void flushDeferredResumptions() noexcept {
  const bool outer = std::exchange(thisThread.isFlushing, true);
  while (Continuation* continuation = thisThread.deferred.pop()) resume(*continuation);
  thisThread.isFlushing = outer;
}

}  // namespace coexec::detail
