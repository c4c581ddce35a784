#include <coexec/executor/detail/schedule.hpp>

#include <coexec/executor/detail/executor_impl.hpp>
#include <coexec/task/future_task.hpp>

#include "base/text.hpp"

namespace coexec::detail {
namespace {

void cancelWithdrawnJob(RunnableStorage& storage) noexcept {
  CoreRef(getStoredPointer<FutureCore>(storage))->cancelIfUnclaimed();
}

/// A Runnable that owns a reference to a withdrawn job.
constexpr RunnableVtable kWithdrawnVtable{
    [](RunnableStorage& storage, TaskContext& /*parent*/) { cancelWithdrawnJob(storage); },
    cancelWithdrawnJob};

}  // namespace

class Schedule::Entry final : public IntrusiveListNode, Continuation, Wakeup, public PoolAllocated {
 public:
  Entry(Schedule& schedule, CoreRef job, std::shared_ptr<DueTime> dueTime, Repetition repetition)
      : Continuation{onDue, &schedule.executor_.getRootContext()},
        keepAlive_(KeepAlive::acquire(schedule.executor_)),
        schedule_(schedule),
        timers_(schedule.executor_.getServices().getTimerQueue().getOrderedQueue()),
        job_(std::move(job)),
        dueTime_(std::move(dueTime)),
        repetition_(repetition) {}

  void start() noexcept {
    job_->addListener(doneListener_, FutureCore::CompletionStage::Done);
    {
      const std::lock_guard guard(schedule_.lock_);
      schedule_.entries_.pushBack(*this);
      schedule_.updateMemberCount(1);
      ++schedule_.waitingCount_;
      if (tryArm()) return;
    }
    destroy();
  }

  /// Under the lock. If the close level forbids the task and it is not executing, returns its job, which the
  /// caller must then cancel. Otherwise returns null.
  CoreRef withdrawIfForbidden(WakeList& wakeups) noexcept {
    if (isRunning_ || isWithdrawn_ || !isForbidden()) return {};
    isWithdrawn_ = true;
    destroyIfArmed(wakeups);
    return job_;
  }

 private:
  void onTimerExpired(WakeList& wakeups) noexcept { wakeups.add(*this); }

  void onJobDone(WakeList& wakeups) noexcept {
    const std::lock_guard guard(schedule_.lock_);
    destroyIfArmed(wakeups);
  }

  [[nodiscard]] bool isPeriodic() const noexcept { return repetition_.kind != Repetition::Kind::Once; }

  [[nodiscard]] bool isForbidden() const noexcept {
    const CloseLevel level = schedule_.getEffectiveCloseLevel();
    return level == CloseLevel::All || (level != CloseLevel::Open && isPeriodic()) ||
           (level == CloseLevel::NotYetDue &&
            dueTime_->time.load() > schedule_.executor_.getServices().now());
  }

  // Under the lock. Returns false if the task must not execute again, and the caller must destroy this entry.
  bool tryArm() noexcept {
    if (std::exchange(isRunning_, false)) ++schedule_.waitingCount_;
    if (job_->hasReached(FutureCore::CompletionStage::Done) || isForbidden()) return false;
    proceed = onDue;
    timers_.arm(timer_, dueTime_->time.load());
    return true;
  }

  // Under the lock. wake() destroys the entry later, when `wakeups` runs outside every lock.
  void destroyIfArmed(WakeList& wakeups) noexcept {
    if (!timer_.disarm()) return;
    COEXEC_ASSERT(!isRunning_ && !isDisarmed_);
    isDisarmed_ = true;
    wakeups.add(*this);
  }

  void wake(WakeList& /*wakeups*/) noexcept override { isDisarmed_ ? destroy() : resume(*this); }

  static void onDue(Continuation& continuation) noexcept {
    auto& self = static_cast<Entry&>(continuation);
    bool mayRun = false;
    {
      const std::lock_guard guard(self.schedule_.lock_);
      COEXEC_ASSERT(!self.isRunning_ && !self.isDisarmed_ && self.schedule_.waitingCount_ > 0);
      mayRun = self.isRunning_ = !self.isWithdrawn_;
      if (mayRun) --self.schedule_.waitingCount_;
    }
    if (mayRun && self.isPeriodic()) {
      self.startRepeat();
      return;
    }
    if (mayRun && self.job_->claimBody()) {
      if (self.statistics_ != nullptr) self.statistics_->recordTaskStart();
      self.isOutcomeRecorded_ = true;
      CoreRef(self.job_).releaseOwnership()->run(*self.context);
    }
    self.destroy();
  }

  void startRepeat() noexcept {
    auto& job = downcast<SettableCore<void>>(*job_);
    if (!job.beginRepeat(*context)) {
      destroy();
      return;
    }
    if (statistics_ != nullptr) statistics_->recordTaskStart();
    keepAlive_->onCoroutineStarted();
    installHookValues(job.getContext());
    proceed = [](Continuation& continuation) noexcept {
      static_cast<Entry&>(continuation).endRepeat(nullptr);
    };
    bool isSuspended = false;  // if so, another thread may already have destroyed this entry
    std::exception_ptr exception = captureException([&] {
      execution_ = toOperation(job.runOnce());
      isSuspended = !execution_.start(*this, job.getContext());
    });
    if (!isSuspended) endRepeat(std::move(exception));
  }

  void endRepeat(std::exception_ptr exception) noexcept {
    COEXEC_ASSERT(isRunning_ && isPeriodic());
    if (!exception) exception = captureException([this] { execution_.finish(); });
    execution_ = {};
    keepAlive_->onCoroutineEnded();
    // A periodic task's future is rarely read, so its exception is reported now, not when that is destroyed.
    if (exception && job_->getState() == FutureState::Running) {
      job_->markExceptionHandled();
      reportUnhandled(job_->getContext(), getRootCause(exception));
    }
    if (job_->endRepeat(std::move(exception))) {
      const bool isFixedRate = repetition_.kind == Repetition::Kind::FixedRate;
      dueTime_->time = repetition_.interval.after(isFixedRate ? dueTime_->time.load()
                                                              : schedule_.executor_.getServices().now());
      const std::lock_guard guard(schedule_.lock_);
      if (tryArm()) return;
    } else {
      isOutcomeRecorded_ = true;
    }
    destroy();
  }

  void destroy() noexcept {
    job_->removeListener(doneListener_, FutureCore::CompletionStage::Done);
    {
      const std::lock_guard guard(schedule_.lock_);
      COEXEC_ASSERT(isLinked() && (isRunning_ || schedule_.waitingCount_ > 0));
      schedule_.entries_.remove(*this);
      schedule_.updateMemberCount(-1);
      if (!isRunning_) --schedule_.waitingCount_;
    }
    if (!isWithdrawn_) job_->cancelIfUnclaimed();
    if (!isOutcomeRecorded_ && statistics_ != nullptr)
      statistics_->recordUnsuccessfulOutcome(FutureState::Cancelled);
    delete this;
  }

  KeepAlive keepAlive_;  // first, so that the executor outlives the other members
  Schedule& schedule_;
  TaskStatistics* const statistics_ = keepAlive_->getServices().statistics;
  TimerQueue& timers_;
  CoreRef job_;
  const std::shared_ptr<DueTime> dueTime_;
  const Repetition repetition_;
  TaskOperation<void> execution_;
  MemberListener<Entry, &Entry::onTimerExpired, Timer> timer_{*this};
  MemberListener<Entry, &Entry::onJobDone> doneListener_{*this};
  bool isRunning_ = false;
  bool isWithdrawn_ = false;  // the thread that closed the schedule cancels the job
  bool isDisarmed_ = false;
  bool isOutcomeRecorded_ = false;  // the job ended in an execution, which updated the statistics
};

std::shared_ptr<const DueTime> Schedule::add(const CoreRef& job, Duration delay, Repetition repetition) {
  if (repetition.kind != Repetition::Kind::Once && !repetition.interval.isPositive()) {
    throwInvalidArgument("a periodic task's {} must be above zero, not {} ns",
                         repetition.kind == Repetition::Kind::FixedRate ? "period" : "delay",
                         repetition.interval.value().count());
  }
  job->captureContext();
  executor_.admitScheduledJob(*job);
  auto dueTime = std::make_shared<DueTime>();
  dueTime->time = delay.after(executor_.getServices().now());
  dueTime->executor = executor_.weak_from_this();
  (new Entry(*this, job, dueTime, repetition))->start();
  return dueTime;
}

void Schedule::updateMemberCount(int change) noexcept {
  COEXEC_ASSERT(change == 1 || (change == -1 && memberCount_ > 0));
  const bool hadMembers = memberCount_ != 0;
  change > 0 ? ++memberCount_ : --memberCount_;
  if (parent_ == nullptr || hadMembers == (memberCount_ != 0)) return;
  const std::lock_guard guard(parent_->lock_);
  hadMembers ? parent_->children_.remove(*this) : parent_->children_.pushBack(*this);
  parent_->updateMemberCount(change);
}

Schedule::CloseLevel Schedule::getEffectiveCloseLevel() const noexcept {
  return parent_ == nullptr ? closeLevel_.load()
                            : std::max(closeLevel_.load(), parent_->getEffectiveCloseLevel());
}

// Cancelling runs user code, so the lock is released after each member, and no iterator would stay valid.
// Instead each step moves the front member to the back. New members also join at the back, and see the new
// level themselves. So after `memberCount` steps every earlier member has been at the front, in a step of
// this thread or of one that closes concurrently. Each step applies the current level, not the caller's.
void Schedule::close(CloseLevel level, TaskConsumer consumer) noexcept {
  std::size_t memberCount = 0;
  {
    const std::lock_guard guard(lock_);
    if (level <= closeLevel_) return;
    closeLevel_ = level;
    memberCount = memberCount_;
  }
  for (std::size_t count = 0; count < memberCount && closeNextEntry(consumer);) ++count;
  for (std::size_t count = 0; count < memberCount && closeNextChild(consumer);) ++count;
}

bool Schedule::closeNextEntry(TaskConsumer consumer) noexcept {
  WakeList wakeups;
  CoreRef job;
  {
    const std::lock_guard guard(lock_);
    Entry* entry = entries_.popFront();
    if (entry == nullptr) return false;
    entries_.pushBack(*entry);
    job = entry->withdrawIfForbidden(wakeups);
  }
  if (job.get() != nullptr)
    consumer(RunnableAccess::createFromPointer(kWithdrawnVtable, job.releaseOwnership()));
  return true;
}

bool Schedule::closeNextChild(TaskConsumer consumer) noexcept {
  std::shared_ptr<ExecutorImpl> child;
  {
    const std::lock_guard guard(lock_);
    Schedule* first = children_.popFront();
    if (first == nullptr) return false;
    children_.pushBack(*first);
    child = first->executor_.shared_from_this();
  }
  child->getSchedule().close(closeLevel_.load(), consumer);
  return true;
}

std::size_t Schedule::getWaitingCount() noexcept {
  const std::lock_guard guard(lock_);
  return waitingCount_;
}

std::chrono::nanoseconds DueTime::getRemaining() const noexcept {
  const std::shared_ptr<const ExecutorImpl> owner = executor.lock();
  return time.load() - (owner ? owner->getServices().now() : Clock::now());
}

}  // namespace coexec::detail
