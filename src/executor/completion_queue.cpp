#include <coexec/executor/detail/completion_queue.hpp>

#include <coexec/runtime/this_task.hpp>

namespace coexec::detail {

struct CompletionQueue::Delivery final : IntrusiveListNode, PoolAllocated {
  Delivery(CompletionQueue& owner, CoreRef submittedJob) noexcept
      : job(std::move(submittedJob)), queue(owner) {}
  void onJobDone(WakeList& wakeups) noexcept { queue.deliver(*this, wakeups); }

  CoreRef job;
  CompletionQueue& queue;
  Delivery* nextFinished = nullptr;
  MemberListener<Delivery, &Delivery::onJobDone> doneListener{*this};
};

// unlisten takes the job's lock, and so waits for a listener that is running.
CompletionQueue::~CompletionQueue() {
  while (Delivery* delivery = outstanding_.popFront()) {
    delivery->job->removeListener(delivery->doneListener, FutureCore::CompletionStage::Done);
    delete delivery;
  }
}

void CompletionQueue::submit(ExecutorImpl& executor, const CoreRef& job) {
  // Allocated first, so that nothing can throw once the executor has accepted the job.
  auto owned = std::make_unique<Delivery>(*this, job);
  executor.admitNewJob(*job);
  Delivery& delivery = *owned.release();
  WakeList wakeups;
  {
    const std::lock_guard guard(lock_);
    outstanding_.pushBack(delivery);
  }
  if (!job->addListener(delivery.doneListener, FutureCore::CompletionStage::Done)) deliver(delivery, wakeups);
}

void CompletionQueue::deliver(Delivery& delivery, WakeList& wakeups) noexcept {
  if (tryPushArrival(delivery)) return;
  const std::lock_guard guard(lock_);
  if (tryPushArrival(delivery) || tryReserveForWaiter(delivery, wakeups)) return;
  // The waiters have all left. No other thread changes kHasWaiter without the lock, so a store suffices.
  COEXEC_ASSERT(arrivals_.load(kRelaxed) == kHasWaiter);
  delivery.nextFinished = nullptr;
  arrivals_ = reinterpret_cast<std::uintptr_t>(&delivery);
}

// Returns false if `arrivals_` is kHasWaiter. After a successful push, a consumer may destroy the delivery
// and this queue.
bool CompletionQueue::tryPushArrival(Delivery& delivery) noexcept {
  for (std::uintptr_t newest = arrivals_.load(); newest != kHasWaiter;) {
    delivery.nextFinished = reinterpret_cast<Delivery*>(newest);
    if (arrivals_.compare_exchange_weak(newest, reinterpret_cast<std::uintptr_t>(&delivery))) return true;
  }
  return false;
}

CompletionQueue::Delivery* CompletionQueue::popFinished() noexcept {
  if (finished_ == nullptr && arrivals_.load() > kHasWaiter) {
    for (auto* arrival = reinterpret_cast<Delivery*>(arrivals_.exchange(0)); arrival != nullptr;) {
      FutureCore::prefetch(arrival->job.get());
      Delivery* older = std::exchange(arrival->nextFinished, finished_);
      finished_ = std::exchange(arrival, older);
    }
  }
  return finished_ != nullptr ? std::exchange(finished_, finished_->nextFinished) : nullptr;
}

bool CompletionQueue::tryReserveForWaiter(Delivery& delivery, WakeList& wakeups) noexcept {
  QueuedWaiter* waiter = waiters_.signalOne(wakeups);
  if (waiter == nullptr) waiter = waitersUntilIdle_.signalOne(wakeups);
  COEXEC_ASSERT(waiter == nullptr || finished_ == nullptr);
  if (waiter != nullptr) downcast<TakeOperation>(*waiter).reserved_ = &delivery;
  return waiter != nullptr;
}

CoreRef CompletionQueue::removeDelivery(Delivery& delivery, WakeList& wakeups) noexcept {
  COEXEC_ASSERT(delivery.isLinked());
  outstanding_.remove(delivery);
  if (outstanding_.empty()) waitersUntilIdle_.signalAll(wakeups);
  return std::move(delivery.job);
}

CoreRef CompletionQueue::tryTake() noexcept {
  std::unique_ptr<Delivery> taken;
  WakeList wakeups;
  const std::lock_guard guard(lock_);
  taken.reset(popFinished());
  return taken ? removeDelivery(*taken, wakeups) : CoreRef();
}

CoreRef CompletionQueue::takeFor(Duration timeout) {
  if (CoreRef ready = this_task::stopRequested() ? CoreRef() : tryTake(); ready.get() != nullptr)
    return ready;
  try {
    return makeWait<TakeOperation>(*this, WhenIdle::KeepWaiting).get(timeout);
  } catch (const TimeoutException&) {
    return {};
  }
}

CompletionQueue::TakeOperation::~TakeOperation() {
  if (reserved_ == nullptr) return;
  WakeList wakeups;
  const std::lock_guard guard(queue_.lock_);
  if (!queue_.tryReserveForWaiter(*reserved_, wakeups))
    reserved_->nextFinished = std::exchange(queue_.finished_, reserved_);
}

bool CompletionQueue::TakeOperation::tryComplete() noexcept {
  COEXEC_ASSERT(reserved_ == nullptr);
  reserved_ = queue_.popFinished();
  return reserved_ != nullptr || (whenIdle_ == WhenIdle::ReturnNull && queue_.outstanding_.empty());
}

bool CompletionQueue::TakeOperation::start(Continuation& done, TaskContext& context) {
  if (interruptIfStopped(context)) return true;
  {
    const std::lock_guard guard(queue_.lock_);
    if (tryComplete()) return true;
  }
  static constexpr WaitSubject::Kind kKind{"a CompletionService"};
  return suspend(done, context, {&kKind, &queue_});
}

bool CompletionQueue::TakeOperation::registerWaiter(WakeList& /*wakeups*/) noexcept {
  const std::lock_guard guard(queue_.lock_);
  for (std::uintptr_t arrivals = 0; arrivals != kHasWaiter;) {
    if (tryComplete()) return false;
    arrivals = 0;
    if (queue_.arrivals_.compare_exchange_strong(arrivals, kHasWaiter)) break;
  }
  (whenIdle_ == WhenIdle::KeepWaiting ? queue_.waiters_ : queue_.waitersUntilIdle_).add(*this);
  return true;
}

CoreRef CompletionQueue::TakeOperation::finish() {
  throwIfInterrupted();
  if (reserved_ == nullptr) return {};
  const std::unique_ptr<Delivery> taken(std::exchange(reserved_, nullptr));
  WakeList wakeups;
  const std::lock_guard guard(queue_.lock_);
  return queue_.removeDelivery(*taken, wakeups);
}

}  // namespace coexec::detail
