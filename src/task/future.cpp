#include <coexec/task/future_task.hpp>

#include <array>
#include <format>
#include <future>
#include <utility>

#include "runtime/thread_state.hpp"

namespace coexec::detail {

void DoneCallback::attachTo(FutureCore& core) noexcept {
  WakeList wakeups;
  if (!core.addListener(*this, FutureCore::CompletionStage::Done)) notify(wakeups);
}

void DoneCallback::wake(WakeList& /*wakeups*/) noexcept {
  const std::unique_ptr<DoneCallback> self(this);
  SnapshotContext snapshotContext(std::move(snapshot_));
  snapshotContext.runInside(getCurrentOrRootContext(), [&] {
    const CurrentTaskGuard currentTaskGuard(snapshotContext);
    if (const std::exception_ptr exception = captureException([this] { invokeCallback(); }))
      reportUnhandled(snapshotContext, exception);
  });
}

FutureCore& FutureHandle::requireState(FutureState expected, const char* memberName) const {
  constexpr std::array kDescriptions{"is still running", "succeeded", "failed", "was cancelled"};
  const FutureState actual = state();
  if (actual == expected) return getCore();
  throw std::logic_error(std::format("{} was called on a future whose task {}; check state() first",
                                     memberName, kDescriptions[std::to_underlying(actual)]));
}

PromiseBase::~PromiseBase() {
  if (core_.get() == nullptr || !isFutureRetrieved_ || core_->hasReached(FutureCore::CompletionStage::Done))
    return;
  // If constructing the error throws std::bad_alloc, the future fails with that.
  core_->trySetException(captureException([] { throw std::future_error(std::future_errc::broken_promise); }));
}

PromiseBase& PromiseBase::operator=(PromiseBase&& other) noexcept {
  PromiseBase previous(std::move(other));
  std::swap(core_, previous.core_);
  std::swap(isFutureRetrieved_, previous.isFutureRetrieved_);
  return *this;
}

CoreRef PromiseBase::copyReference() const {
  if (core_.get() == nullptr) throwLogicError("this Promise is empty: it was moved from");
  return core_;
}

CoreRef PromiseBase::retrieveFutureCore() {
  CoreRef core = copyReference();
  if (std::exchange(isFutureRetrieved_, true))
    throw std::future_error(std::future_errc::future_already_retrieved);
  return core;
}

bool runAndReset(FutureCore& job, Task<> singleRun) {
  bool canRunAgain = false;
  SnapshotContext callerContext(ContextSnapshot::capture());
  runOnCurrentThread(nullptr, [&](TaskContext& parent) {
    callerContext.enter(parent);
    if (!job.beginRepeat(callerContext)) return;
    canRunAgain = job.endRepeat(captureException([&] {
      const CurrentTaskGuard currentTaskGuard(job.getContext());
      singleRun.get();
    }));
  });
  return canRunAgain;
}

}  // namespace coexec::detail
