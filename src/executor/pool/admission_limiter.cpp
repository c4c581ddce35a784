#include "executor/pool/admission_limiter.hpp"

#include <format>

#include "base/text.hpp"
#include "executor/pool/thread_pool_impl.hpp"

namespace coexec::detail {

/// Counts as one live task, and fails its job if that is still queued when the timer fires.
///
/// Every owner of a permit also keeps the job alive: the job's extension while the job has a body, the
/// submitter's PendingAdmission, and the timer while it fires.
class AdmissionPermit final : public Timer, Wakeup, public std::enable_shared_from_this<AdmissionPermit> {
 public:
  AdmissionPermit(ThreadPoolImpl& pool, FutureCore& job) : pool_(pool.getSharedPointer()), job_(job) {}
  AdmissionPermit(const AdmissionPermit&) = delete;
  AdmissionPermit& operator=(const AdmissionPermit&) = delete;

  ~AdmissionPermit() {
    disarm();
    // A cancelled task can outlive its pool.
    const std::shared_ptr<ThreadPoolImpl> pool = isCounted ? pool_.lock() : nullptr;
    if (!pool) return;
    const std::size_t previousCount = pool->getLimiter().liveCount_--;
    COEXEC_ASSERT(previousCount > 0);
    if (notifiesOnRelease) pool->notifyCapacityAvailable();
  }

  bool isCounted = false;
  bool notifiesOnRelease = true;

 private:
  // Runs under the timer wheel's lock. The job is retained before the permit: until `firing_` is set, a
  // thread that ends the job is blocked in the destructor's disarm(), and still owns a reference to the job.
  void notify(WakeList& wakeups) noexcept override {
    if (job_.isClaimed()) return;
    CoreRef job = CoreRef::retainFrom(job_);
    firing_ = weak_from_this().lock();
    if (!firing_) return;
    job.releaseOwnership();  // wake() takes it over
    wakeups.addLast(*this);
  }

  void wake(WakeList& wakeups) noexcept override {
    CoreRef job(&job_);
    const std::shared_ptr<ThreadPoolImpl> pool = pool_.lock();
    std::shared_ptr<AdmissionPermit>(std::move(firing_)).reset();  // may destroy this object
    if (!pool) return;
    // The pool must not terminate while this thread is destroying a task's captures.
    pool->getWorkerManager().runBeforeTermination([&] {
      if (job->claimBody(wakeups, pool.get())) {
        ++pool->getLimiter().expiredInQueueCount_;
        pool->getLimiter().expire(*job.releaseOwnership());
      }
      job = {};
    });
  }

  std::weak_ptr<ThreadPoolImpl> pool_;
  FutureCore& job_;
  std::shared_ptr<AdmissionPermit> firing_;  // this object, from notify() until wake()
};

AdmissionLimiter::AdmissionLimiter(ThreadPoolImpl& pool, const ThreadPoolOptions& options)
    : pool_(pool),
      maxLiveTasks_(options.maxLiveTasks.transform(
          [](Count limit) { return limit.requireAtLeast(1, "maxLiveTasks"); })),
      maxQueueTime_(options.maxQueueTime) {
  if (!maxQueueTime_.isPositive())
    throw std::invalid_argument("maxQueueTime must be above zero; for no queue, use WorkQueue::handoff()");
}

std::shared_ptr<AdmissionPermit> AdmissionLimiter::tryAcquirePermit(FutureCore& job) {
  if (isAtLiveTaskLimit()) return nullptr;  // so that a rejection allocates nothing
  JobExtension& extension = job.ensureExtension();
  auto permit = std::allocate_shared<AdmissionPermit>(PoolAllocator<AdmissionPermit>(), pool_, job);
  for (std::size_t count = liveCount_.load(); maxLiveTasks_ && !permit->isCounted;) {
    if (count >= *maxLiveTasks_) return nullptr;
    permit->isCounted = liveCount_.compare_exchange_weak(count, count + 1);
  }
  // Only a FutureTask can be claimed already. One that is running keeps the permit that it has. One that is
  // claimed during the exchange may have released its body's state before it, and would keep this permit.
  if (job.isClaimed()) return permit;
  extension.exchangePermit(permit);
  if (job.isClaimed()) releasePermit(job);
  return permit;
}

void AdmissionLimiter::releasePermit(FutureCore& job) noexcept {
  if (JobExtension* extension = job.getExtension()) extension->exchangePermit(nullptr);
}

void AdmissionLimiter::expire(FutureCore& job) noexcept {
  ++expiredCount_;
  // If building the exception throws std::bad_alloc, the job fails with that.
  job.failWithoutRunning(pool_.getRootContext(), captureException([this] {
                           throw QueueTimeoutException(std::format(
                               "{} did not run a task: it was queued for longer than maxQueueTime, {}",
                               pool_.getName(), formatDuration(maxQueueTime_.value())));
                         }));
}

void PendingAdmission::acquirePermit(Runnable& task) {
  limiter_.pool_.requireSameProcess();
  job_ = &RunnableAccess::convertToJob(task);
  if (!limiter_.maxQueueTime_.isForever()) {
    timers_ = &limiter_.pool_.getServices().getTimerQueue();
    deadline_ = limiter_.maxQueueTime_.after(job_->getExtension()->queuedAt.load());
    jobReference_ = CoreRef::retainFrom(*job_);
  }
  permit_ = limiter_.tryAcquirePermit(*job_);
}

void PendingAdmission::commit() noexcept {
  COEXEC_ASSERT(isPermitted());
  if (timers_ != nullptr && !job_->isClaimed()) timers_->arm(*permit_, deadline_);
  permit_.reset();
}

void PendingAdmission::rollBack() noexcept {
  if (!job_->isClaimed()) AdmissionLimiter::releasePermit(*job_);
  // A FutureTask that has started elsewhere still shares the permit, and must notify when it releases it.
  permit_->notifiesOnRelease = !isFirstWaiter_ || permit_.use_count() > 1;
}

}  // namespace coexec::detail
