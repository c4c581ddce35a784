#include <coexec/interop/detail/foreign_loop.hpp>

#include <coexec/compose/shield.hpp>
#include <coexec/compose/timeout.hpp>

#include "runtime/thread_state.hpp"

namespace coexec::detail {
namespace {

constexpr std::chrono::milliseconds kRetryInterval(10);

bool isStoppedIgnoringShields(const TaskContext* context) noexcept {
  while (context != nullptr && !context->stopRequested()) context = context->getParent();
  return context != nullptr;
}

}  // namespace

ForeignLoop::ForeignLoop() noexcept : root_(getFallbackContext().getScheduler(), nullptr, 0) {}

ForeignLoop::PostGuard::PostGuard(ForeignLoop& loop) noexcept {
  const std::lock_guard guard(loop.mutex_);
  if (loop.isClosed_) return;
  ++loop.postGuardCount_;
  loop_ = &loop;
}

ForeignLoop::PostGuard::~PostGuard() {
  if (loop_ == nullptr) return;
  const std::lock_guard guard(loop_->mutex_);
  COEXEC_ASSERT(loop_->postGuardCount_ > 0);
  if (--loop_->postGuardCount_ == 0) loop_->changed_.notify_all();
}

void ForeignLoop::close() noexcept {
  std::unique_lock guard(mutex_);
  if (std::exchange(isClosed_, true)) return;
  changed_.wait(guard, [this] { return postGuardCount_ == 0; });
  guard.unlock();
  requestStopNow(root_);
  guard.lock();
  while (waitCount_ > 0) {
    if (LoopWait* wait = scheduledWaits_.front()) {
      guard.unlock();
      wait->runBatch();
      guard.lock();
    } else if (LoopCall* call = findStoppedCall()) {
      // A wait may depend on it, and the loop drops its handler only after this function returns.
      std::optional<Promise<>> ended = call->unregister();
      guard.unlock();
      ended->setValue();
      guard.lock();
    } else {
      changed_.wait_for(guard, kRetryInterval);  // a stop request behind a shield notifies nothing
    }
  }
  COEXEC_ASSERT(scheduledWaits_.empty() && postGuardCount_ == 0);
  root_.detach();
}

// A call that a wait owns has a stop request by now, perhaps behind a shield. Any other call may itself own a
// wait, and so must not end before it.
LoopCall* ForeignLoop::findStoppedCall() noexcept {
  for (const LoopCall* firstSkipped = nullptr; calls_.front() != firstSkipped;) {
    LoopCall* call = calls_.front();
    if (isStoppedIgnoringShields(call->awaitingContext_)) return call;
    calls_.remove(*call);
    calls_.pushBack(*call);  // so that the next search does not begin with it
    if (firstSkipped == nullptr) firstSkipped = call;
  }
  return nullptr;
}

LoopWait::LoopWait(std::shared_ptr<ForeignLoop> loop)
    : loop_(std::move(loop)),
      // Tentative, since close() undoes an operation that has finished but was not delivered.
      context_(*this, &loop_->root_, TaskContext::kTask | TaskContext::kTentative) {
  const ExecutorServices& loopServices = detail::getServices(loop_->root_);
  services_ = {.identity = loopServices.identity, .virtualClock = loopServices.virtualClock};
}

void LoopWait::begin(std::shared_ptr<LoopWait> wait, const std::stop_token& stop) noexcept {
  LoopWait& self = *wait;
  self.stopRelay_.emplace(stop, StopRelay{&self});
  std::unique_lock guard(self.loop_->mutex_);
  ++self.loop_->waitCount_;
  self.self_ = std::move(wait);
  if (self.loop_->isClosed_) {
    self.end(std::move(guard));
    return;
  }
  self.readyQueue_.push(self.start_);
  self.scheduleBatch(std::move(guard));
}

void LoopWait::start() noexcept {
  COEXEC_ASSERT(!isStarted_);
  isStarted_ = true;
  savedHookValues_.restore();
  try {
    if (!startOperation(done_, operationContext_)) return;
  } catch (...) {
    startFailure_ = std::current_exception();
  }
  markFinished();
}

void LoopWait::resume(Continuation& continuation) noexcept {
  std::unique_lock guard(loop_->mutex_);
  readyQueue_.push(continuation);
  scheduleBatch(std::move(guard));
}

void LoopWait::markFinished() noexcept {
  std::unique_lock guard(loop_->mutex_);
  COEXEC_ASSERT(!isFinished_);
  isFinished_ = true;
  scheduleBatch(std::move(guard));
}

void LoopWait::scheduleBatch(std::unique_lock<std::mutex> guard) noexcept {
  COEXEC_ASSERT(guard.owns_lock() && self_ != nullptr);
  if (isLinked()) return;
  loop_->scheduledWaits_.pushBack(*this);
  if (loop_->isClosed_) {
    loop_->changed_.notify_all();
    return;
  }
  const std::shared_ptr<ForeignLoop> loop = loop_;
  guard.unlock();
  ForeignLoop::PostGuard postGuard(*loop);
  if (!postGuard) return;  // close() runs the batch, and may have destroyed this object
  try {
    const std::shared_ptr<LoopWait> self = self_;  // the batch may end the wait before the post returns
    postBatch();
  } catch (...) {
    unpostedBatchGuard_.emplace(std::move(postGuard));
    runOnFallbackThread(unpostedBatch_);
  }
}

void LoopWait::runUnpostedBatch() noexcept {
  const std::shared_ptr<ForeignLoop> loop = loop_;
  const std::optional<ForeignLoop::PostGuard> postGuard = std::exchange(unpostedBatchGuard_, std::nullopt);
  const std::shared_ptr<LoopWait> self = self_;
  requestStop();
  if (const auto failure = captureException([this] { runBatch(); })) reportUnhandled(context_, failure);
}

void LoopWait::runBatch() {
  std::unique_lock guard(loop_->mutex_);
  COEXEC_ASSERT(isLinked());
  IntrusiveQueue<Continuation> batch = std::exchange(readyQueue_, {});
  guard.unlock();
  while (Continuation* continuation = batch.pop()) runContinuation(*continuation);

  guard.lock();
  loop_->scheduledWaits_.remove(*this);
  if (isFinished_) {
    end(std::move(guard));
  } else if (!readyQueue_.empty()) {
    scheduleBatch(std::move(guard));
  }
}

void LoopWait::end(std::unique_lock<std::mutex> guard) {
  COEXEC_ASSERT(guard.owns_lock() && self_ != nullptr && loop_->waitCount_ > 0);
  const std::shared_ptr<LoopWait> self = std::move(self_);
  --loop_->waitCount_;
  const bool isClosed = loop_->isClosed_;
  guard.unlock();
  if (!isClosed) {
    deliver(std::move(startFailure_));
    return;
  }
  requestStop();
  if (const auto failure = captureException([this] { discard(std::move(startFailure_), isStarted_); }))
    reportUnhandled(context_, failure);
}

std::optional<Promise<>> LoopCall::unregister() noexcept {
  loop_->calls_.remove(*this);
  return std::exchange(endPromise_, std::nullopt);
}

void LoopCall::end() noexcept {
  std::unique_lock guard(loop_->mutex_);
  std::optional<Promise<>> ended = unregister();
  guard.unlock();
  if (ended) ended->setValue();
}

Task<bool> LoopCall::run(std::shared_ptr<LoopCall> call) {
  const std::shared_ptr<ForeignLoop> loop = call->loop_;
  const std::weak_ptr<LoopCall> weak = call;
  const Future<> ended = call->endPromise_->future();
  {
    const ForeignLoop::PostGuard postGuard(*loop);
    const std::shared_ptr<LoopCall> starting = std::move(call);
    if (this_task::stopRequested() || !postGuard) co_return this_task::stopRequested();
    requireBlockingAllowed(*getCurrentContext());
    {
      const std::lock_guard guard(loop->mutex_);
      starting->awaitingContext_ = getCurrentContext();
      loop->calls_.pushBack(*starting);
    }
    starting->postStart();
  }

  // The operation uses the Task's memory, so not even std::bad_alloc may end this coroutine first.
  std::exception_ptr failure;
  try {
    co_await ended;
  } catch (...) {
    failure = std::current_exception();
  }

  const auto cancel = [&] {
    const ForeignLoop::PostGuard postGuard(*loop);
    const std::shared_ptr<LoopCall> pending = postGuard ? weak.lock() : nullptr;
    return pending && pending->postCancel() ? Duration(kRetryInterval) : Duration::forever();
  };
  while (!ended.isDone()) {
    try {
      co_await shield(withTimeout(ended, cancel()));
    } catch (...) {  // The timeout has expired, or an allocation has failed: cancel again.
    }
  }
  if (failure && !isInterruption(failure)) std::rethrow_exception(failure);
  co_return this_task::stopRequested();
}

}  // namespace coexec::detail
