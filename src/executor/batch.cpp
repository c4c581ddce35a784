#include <coexec/executor/detail/batch.hpp>

#include <coexec/compose/shield.hpp>
#include <coexec/compose/timeout.hpp>

#include <algorithm>

#include "runtime/thread_state.hpp"

namespace coexec::detail {
namespace {

using CompletionStage = FutureCore::CompletionStage;

Clock::time_point getBatchDeadline(const Batch& batch) noexcept {
  return batch.timeout.isForever() ? kNever : batch.timeout.after(this_task::now());
}

bool hasExpired(Clock::time_point deadline) noexcept {
  return deadline != kNever && this_task::now() >= deadline;
}

bool mayRunInline(const TaskContext& context) noexcept {
  const BlockingWaitScheduler* blockingWait = context.getScheduler().getBlockingWait();
  return !context.hasAny(TaskContext::kTimed | TaskContext::kConcurrent) &&
         (blockingWait != nullptr ? blockingWait->canRunInline() : thisThread.worker != nullptr);
}

/// Waits for `awaited` to exit. If the wait is interrupted, it cancels `jobs`.
Wait<FutureWait> waitOrCancel(FutureCore& awaited, const std::vector<CoreRef>& jobs) {
  FutureWait wait(awaited, CompletionStage::Exited);
  wait.setDependentJobs(jobs);
  return makeWait<FutureWait>(std::move(wait));
}

// The coroutine is created before anything is submitted and awaited afterwards, so that cleanup allocates no
// frame.
Task<> cancelUnfinished(std::span<const CoreRef> jobs, Stragglers stragglers) {
  {
    WakeList wakeups;
    cancelAll(jobs, wakeups);
  }
  if (stragglers == Stragglers::Abandon) co_return;
  for (const CoreRef& job : jobs) {
    if (!job->hasReached(CompletionStage::Exited))
      co_await shield(makeWait<FutureWait>(*job, CompletionStage::Exited));
  }
}

Task<> submitAndAwaitAll(const Batch& batch, Clock::time_point deadline) {
  TaskContext& context = *getCurrentContext();
  for (const CoreRef& job : batch.jobs) {
    if (&job != batch.jobs.data()) {
      if (context.stopRequested()) throwInterrupted();
      if (hasExpired(deadline)) throw TimeoutException();
    }
    batch.executor->admitNewJob(*job);
  }
  if (mayRunInline(context)) {
    for (const CoreRef& job : batch.jobs) {
      if (!context.stopRequested()) context.getScheduler().tryRunInline(*job, false);
    }
  }
  // Waits for the jobs in groups, each in reverse order. The last job of a group tends to end last, so the
  // caller is woken about once per group, and fetches the finished jobs into its cache while later groups
  // still run.
  const std::size_t groupSize = std::max<std::size_t>(128, batch.jobs.size() / 16);
  for (std::size_t first = 0; first < batch.jobs.size(); first += groupSize) {
    for (std::size_t index = std::min(first + groupSize, batch.jobs.size()); index-- > first;) {
      constexpr std::size_t kPrefetchDistance = 8;
      FutureCore& job = *batch.jobs[index];
      if (!job.hasReached(CompletionStage::Exited)) co_await waitOrCancel(job, batch.jobs);
      if (index >= first + kPrefetchDistance)
        FutureCore::prefetch(batch.jobs[index - kPrefetchDistance].get());
    }
  }
}

/// Finds the first job to succeed, or else the last to become done.
///
/// Each job has a listener, which runs under that job's lock on the thread that completes it. `pendingCount_`
/// starts at the number of jobs, and only unsuccessful ones decrement it, so it reaches zero only if none
/// succeeds. Several listeners may try to set `result_`, and the first wins. The destructor waits for each
/// listener to return or removes it, so none outlives this object.
class FirstSuccessState {
 public:
  explicit FirstSuccessState(std::span<const CoreRef> jobs) : jobs_(jobs), pendingCount_(jobs.size()) {
    listeners_.reserve(jobs.size());
  }
  ~FirstSuccessState() {
    for (JobListener& listener : listeners_) {
      FutureCore& job = *jobs_[listener.index];
      if (!listener.isNotified.load()) job.removeListener(listener, CompletionStage::Done);
      if (job.getState() == FutureState::Failed) job.markExceptionHandled();
    }
  }

  /// Adds a listener to the next job, which must not have been submitted yet.
  void registerNextJob() noexcept {
    const std::size_t index = listeners_.size();
    COEXEC_ASSERT(index < jobs_.size());  // so the vector does not move its linked listeners
    jobs_[index]->addFirstListener(listeners_.emplace_back(*this, index), CompletionStage::Done);
  }
  [[nodiscard]] std::span<const CoreRef> getRegisteredJobs() const noexcept {
    return jobs_.first(listeners_.size());
  }

  /// A future for the index of that job.
  [[nodiscard]] ValueCore<std::size_t>& getResult() const noexcept {
    return downcast<ValueCore<std::size_t>>(*result_);
  }
  [[nodiscard]] bool isDecided() const noexcept { return result_->hasReached(CompletionStage::Done); }

 private:
  struct JobListener final : Listener {
    JobListener(FirstSuccessState& owner, std::size_t jobIndex) noexcept : state(owner), index(jobIndex) {}
    JobListener(const JobListener& other) noexcept
        : Listener(other), state(other.state), index(other.index) {}

    void notify(WakeList& wakeups) noexcept override {
      if (!state.isDecided() &&
          (state.jobs_[index]->getState() == FutureState::Success || --state.pendingCount_ == 0)) {
        state.getResult().trySetValue([this] { return index; }, wakeups);
      }
      // Release: pairs with the load in ~FirstSuccessState, which then need not take the job's lock.
      isNotified.store(true, kRelease);
    }

    FirstSuccessState& state;
    std::size_t index;
    Atomic<bool> isNotified{false};
  };

  std::span<const CoreRef> jobs_;
  std::vector<JobListener, PoolAllocator<JobListener>> listeners_;
  Atomic<std::size_t> pendingCount_;
  CoreRef result_{new ValueCore<std::size_t>()};
};

// While the caller runs one job inline it cannot cancel it, so the thread that sets the result cancels the
// jobs.
void runJobsInline(const Batch& batch, const FirstSuccessState& state, TaskContext& context) {
  callWhenDone(state.getResult(), [jobs = batch.jobs] {
    WakeList wakeups;
    cancelAll(jobs, wakeups);
  });
  for (const CoreRef& job : batch.jobs) {
    if (!state.isDecided() && !context.stopRequested()) context.getScheduler().tryRunInline(*job, false);
  }
}

Task<> submitAndAwaitSuccess(const Batch& batch, FirstSuccessState& state, Clock::time_point deadline) {
  TaskContext& context = *getCurrentContext();
  for (const CoreRef& job : batch.jobs) {
    if (state.isDecided()) co_return;
    if (context.stopRequested()) throwInterrupted();
    if (!state.getRegisteredJobs().empty() && hasExpired(deadline)) throw TimeoutException();
    state.registerNextJob();
    batch.executor->admitNewJob(*job);
  }
  if (context.getScheduler().blocksThread() && mayRunInline(context)) runJobsInline(batch, state, context);
  co_await waitOrCancel(state.getResult(), batch.jobs);
}

}  // namespace

Task<> runAll(const Batch& batch) {
  std::exception_ptr exception;
  if (batch.jobs.empty()) co_return;
  Task<> cleanup = cancelUnfinished(batch.jobs, batch.stragglers);
  const Clock::time_point deadline = getBatchDeadline(batch);
  try {
    if (getCurrentContext()->stopRequested()) throwInterrupted();
    if (batch.timeout.isPositive()) {
      co_await withDeadline(submitAndAwaitAll(batch, deadline), deadline);
      co_return;
    }
  } catch (const TimeoutException&) {
    if (!hasExpired(deadline)) exception = std::current_exception();  // thrown by a rejection policy
  } catch (...) {
    exception = std::current_exception();
  }
  co_await cleanup;
  if (exception) std::rethrow_exception(exception);
}

Task<std::size_t> runUntilSuccess(const Batch& batch) {
  if (batch.jobs.empty()) throw std::invalid_argument("invokeAny: tasks must not be empty");
  FirstSuccessState state(batch.jobs);
  Task<> cleanup = cancelUnfinished(batch.jobs, batch.stragglers);
  std::exception_ptr exception;
  try {
    const Clock::time_point deadline = getBatchDeadline(batch);
    co_await withDeadline(submitAndAwaitSuccess(batch, state, deadline), deadline);
  } catch (...) {
    exception = std::current_exception();
  }
  for (const CoreRef& job : state.getRegisteredJobs()) FutureCore::prefetch(job.get());
  co_await cleanup;
  if (exception) std::rethrow_exception(exception);

  const std::size_t index = state.getResult().value();
  COEXEC_ASSERT(index < state.getRegisteredJobs().size());
  FutureCore& job = *batch.jobs[index];
  if (job.getState() == FutureState::Cancelled)
    throw ExecutionException(std::make_exception_ptr(CancellationException()));
  job.requireSuccess();
  co_return index;
}

}  // namespace coexec::detail
