#include <coexec/task/runnable.hpp>

#include "runtime/thread_state.hpp"

namespace coexec {
namespace detail {
namespace {

void runJob(RunnableStorage& storage, TaskContext& parent) {
  runIfUnclaimed(CoreRef(getStoredPointer<FutureCore>(storage)), parent);
}

void dropJob(RunnableStorage& storage) noexcept {
  CoreRef(getStoredPointer<FutureCore>(storage))->cancelIfUnclaimed();
}

// A pool clears the queued mark itself. These two functions handle a custom TaskQueue that runs or destroys
// an entry.
void runQueuedJob(RunnableStorage& storage, TaskContext& parent) {
  getStoredPointer<FutureCore>(storage)->leaveQueue(/*claim=*/false);
  runJob(storage, parent);
}

void dropQueuedJob(RunnableStorage& storage) noexcept {
  getStoredPointer<FutureCore>(storage)->leaveQueue(/*claim=*/false);
  dropJob(storage);
}

}  // namespace

const RunnableVtable kJobVtable{runJob, dropJob};
const RunnableVtable kQueuedJobVtable{runQueuedJob, dropQueuedJob};

FutureCore& RunnableAccess::convertToJob(Runnable& task) {
  if (getJob(task) == nullptr) {
    const auto makeBody = [&task] {
      return [wrapped = std::move(task)]() mutable { runInContext(wrapped, *threadContext.running); };
    };
    FutureCore* job = new Job<void, decltype(makeBody()), Runnable>(std::in_place, makeBody);
    job->markDetached();
    task = createFromPointer(kJobVtable, job);
  }
  return *getJob(task);
}

void RunnableAccess::runToCompletion(Runnable& task, Scheduler* owner) {
  requireNonEmpty(task);
  FutureCore* job = getJob(task);
  const CoreRef detachedJob = job != nullptr && job->isDetached() ? CoreRef::retainFrom(*job) : CoreRef();
  runOnCurrentThread(owner, [&](TaskContext& parent) { runInContext(task, parent); });
  if (detachedJob.get() != nullptr && job->getState() == FutureState::Failed)
    std::rethrow_exception(job->readException());
}

}  // namespace detail

void Runnable::run() { detail::RunnableAccess::runToCompletion(*this, nullptr); }

}  // namespace coexec
