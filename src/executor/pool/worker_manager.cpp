#include "executor/pool/worker_manager.hpp"

#include "executor/pool/thread_pool_impl.hpp"
#include "runtime/unhandled_exception_reporter.hpp"

namespace coexec::detail {
namespace {

// See isOwnThread.
constinit thread_local const WorkerManager* currentManager = nullptr;

void runAsOwnThread(const WorkerManager& manager, FunctionRef<void()> body) noexcept {
  const WorkerManager* outer = std::exchange(currentManager, &manager);
  body();
  currentManager = outer;
}

}  // namespace

/// What a new thread shares with the thread that starts it. A user's thread factory may start the thread and
/// then throw, so the thread parks until launchWorker has either counted it and set `worker`, or failed.
struct WorkerManager::Launch {
  void runThread() noexcept {
    currentManager = &pool->getWorkerManager();
    launchResultParker.parkUntil(kNever);
    if (worker != nullptr) worker->run(std::move(firstTask));
  }

  std::shared_ptr<ThreadPoolImpl> pool;
  Parker launchResultParker;
  Worker* worker = nullptr;
  Runnable firstTask;
};

WorkerManager::WorkerManager(ThreadPoolImpl& pool, const PoolSizeConfig& config, ThreadFactory factory,
                             std::function<void()> terminatedHook)
    : pool_(pool),
      onDemandLimit_(pool.getQueue().capacity() == 0 || pool.usesAny(ThreadPoolImpl::kThreadsFirst)
                         ? std::max<std::size_t>(2, availableCpus())
                         : 0),
      factory_(std::make_shared<ThreadFactory>(std::move(factory))),
      terminatedHook_(std::move(terminatedHook)) {
  storeSizeConfig(config);
}

WorkerManager::~WorkerManager() {
  for (Worker* worker = firstWorker_; worker != nullptr;) delete std::exchange(worker, worker->nextWorker);
}

bool WorkerManager::tryAddWorker(SizeLimit limit, Runnable& firstTask) {
  pool_.requireSameProcess();
  const auto isAllowed = [&] {
    if (isShutdown_) return false;
    if (limit == SizeLimit::FirstWorker) return reservedCount_ == 0;
    if (limit == SizeLimit::Backlog) return exceedsIdleWorkers(firstTask ? 1 : 0);
    return limit == SizeLimit::Core ? isBelowCore() : isBelowMaximum();
  };
  if (limit != SizeLimit::FirstWorker && !isAllowed()) return false;
  std::unique_lock lock(mutex_);
  // If another thread is starting the first worker, its outcome decides whether this one must.
  if (limit == SizeLimit::FirstWorker)
    launchEnded_.wait(lock, [&] { return runningCount_ > 0 || reservedCount_ == 0 || isShutdown_; });
  return isAllowed() && launchWorker(lock, firstTask);
}

bool WorkerManager::tryAddWorkerForAcceptedWork() noexcept {
  const auto isNeeded = [this] {
    return isBelowCore() || (isBelowMaximum() && sumCounter(&Worker::Counters::active) == reservedCount_ &&
                             sumCounter(&Worker::Counters::resuming) < onDemandLimit_);
  };
  if (!isNeeded() || pool_.getRootContext().stopRequested()) return false;
  std::unique_lock lock(mutex_);
  Runnable noTask;
  try {
    return runningCount_ > 0 && isNeeded() && launchWorker(lock, noTask);
  } catch (...) {
    return false;  // it throws only if the last worker has exited, which means that the work is done
  }
}

bool WorkerManager::exceedsIdleWorkers(std::size_t extraTaskCount) const noexcept {
  const std::size_t workerCount = reservedCount_;
  if (workerCount >= maximum_) return false;
  // Read before the queue size, so that a task that is dequeued between the two reads is not counted twice.
  // It may be missed instead, but its worker then calls addWorkersForBacklog.
  const std::size_t activeCount = std::min<std::size_t>(workerCount, sumCounter(&Worker::Counters::active));
  return pool_.getQueue().size() + extraTaskCount + activeCount > workerCount;
}

bool WorkerManager::hasUnservedBacklog(std::size_t extraTaskCount) const noexcept {
  if (!exceedsIdleWorkers(extraTaskCount)) return false;
  if (isBelowCore() || reservedCount_ == 0) return true;
  constexpr std::chrono::microseconds kThreadStartTime{50};
  for (const Clock::time_point deadline = Clock::now() + kThreadStartTime; Clock::now() < deadline;) {
    std::this_thread::yield();
    if (!exceedsIdleWorkers(extraTaskCount)) return false;
  }
  return true;
}

void WorkerManager::addWorkersForBacklog() noexcept {
  if (!pool_.usesAny(ThreadPoolImpl::kThreadsFirst)) return;
  try {
    for (Runnable noTask; hasUnservedBacklog(0) && tryAddWorker(SizeLimit::Backlog, noTask);) {
    }
  } catch (...) {  // It throws only if the last worker has exited, which means that the queue is empty.
  }
}

// Called with `lock` held, which it releases around the thread factory. The reservation keeps the pool within
// its size, and from terminating, meanwhile.
bool WorkerManager::launchWorker(std::unique_lock<std::mutex>& lock, Runnable& firstTask) {
  COEXEC_ASSERT(lock.owns_lock() && !isTerminationClaimed_);
  Worker* worker = nullptr;
  std::shared_ptr<Launch> launch;
  NativeThread thread;
  try {
    launch = std::make_shared<Launch>(pool_.getSharedPointer());
    worker = &reserveWorker();
    const std::shared_ptr<const ThreadFactory> factory = factory_;
    const std::size_t threadNumber = ++launchCount_;
    lock.unlock();
    const NoCurrentTaskGuard noCurrentTaskGuard;
    thread = factory->startThread(pool_, threadNumber, [launch] { launch->runThread(); });
  } catch (...) {
    if (!lock) lock.lock();
    if (worker != nullptr) releaseWorker(*worker);
    if (launch) launch->launchResultParker.unpark();
    launchEnded_.notify_all();
    if (runningCount_ == 0) {
      unlockAndTerminateIfDone(lock);
      throw;
    }
    if (!std::exchange(hasLoggedLaunchFailure_, true)) {
      lock.unlock();  // what() may be a user's code
      UnhandledExceptionReporter::print(pool_.getServices().getReporter().get(),
                                        "cannot start another worker: ", std::current_exception());
    }
    return false;
  }
  lock.lock();
  worker->thread = std::move(thread);
  worker->counters.active.store(firstTask ? 1 : 0, kRelaxed);
  launch->worker = worker;
  launch->firstTask = std::move(firstTask);
  if (++runningCount_ > largestCount_) ++largestCount_;
  if (!isShutdown_) pool_.getQueue().open();
  launchEnded_.notify_all();
  lock.unlock();
  launch->launchResultParker.unpark();
  return true;
}

// Reuses the first Worker that has no thread, or appends a new one.
Worker& WorkerManager::reserveWorker() {
  pool_.recordThreadStart();
  Worker* candidate = nullptr;
  if (!anyOf([&](Worker& worker) { return !(candidate = &worker)->hasThread; })) {
    auto* added = new Worker(pool_, candidate != nullptr ? candidate->metrics.getIndex() + 1 : 0);
    (candidate != nullptr ? candidate->nextWorker : firstWorker_).store(added);
    candidate = added;
  }
  candidate->hasThread = true;
  ++reservedCount_;
  return *candidate;
}

void WorkerManager::releaseWorker(Worker& worker) noexcept {
  COEXEC_ASSERT(worker.hasThread && reservedCount_.load(kRelaxed) > 0);
  worker.hasThread = false;
  --reservedCount_;
}

// Under the mutex. A worker that is over the maximum is never the last, so it needs none of the later checks.
WorkerManager::ExitDecision WorkerManager::checkExitCondition(bool hasTimedOut) noexcept {
  if (isOverMaximum()) return ExitDecision::Exit;
  if (!isShutdown_ && (!hasTimedOut || getIdleTimeout().isForever())) return ExitDecision::Stay;
  const bool isLast = runningCount_ == 1;
  if ((isShutdown_ || isLast) && (keepAliveCount_ != 0 || sumCounter(&Worker::Counters::coroutines) != 0)) {
    hasDeferredExit_ = true;
    return ExitDecision::StayForOutstandingWork;
  }
  if (isLast) pool_.getQueue().close();
  if (!pool_.hasWork()) return ExitDecision::Exit;
  if (!isShutdown_) pool_.getQueue().open();
  return ExitDecision::Stay;
}

WorkerManager::ExitDecision WorkerManager::tryExit(Worker& worker, bool hasTimedOut) noexcept {
  COEXEC_ASSERT(pool_.getCurrentWorker() == &worker);
  std::unique_lock lock(mutex_);
  if (const ExitDecision decision = checkExitCondition(hasTimedOut); decision != ExitDecision::Exit)
    return decision;
  worker.migrateLocalTasks();
  thisThread.worker = nullptr;
  NativeThread previous = std::exchange(lastExited_, std::move(worker.thread));
  releaseWorker(worker);
  --runningCount_;
  retryDeferredExits();
  unlockAndTerminateIfDone(lock);
  // This worker may have been the searcher, or counted as idle by a submitter. Its exit also lets one start.
  pool_.synchronizeForkQueues();
  if (pool_.hasWork()) pool_.getIdleWorkers().ensureSearcher();
  addWorkersForBacklog();
  pool_.notifyCapacityAvailable();
  pool_.getQueue().trim();  // no worker may be left to do it later
  previous.join();
  return ExitDecision::Exit;
}

void WorkerManager::unlockAndTerminateIfDone(std::unique_lock<std::mutex>& lock) noexcept {
  const bool isDone = isShutdown_ && reservedCount_ == 0 && !std::exchange(isTerminationClaimed_, true);
  lock.unlock();
  if (!isDone) return;
  const std::shared_ptr<ThreadPoolImpl> pool = pool_.getSharedPointer();  // the hook may destroy the executor
  runAsOwnThread(*this, [this] { pool_.callHook(terminatedHook_); });
  pool_.getTerminatedEvent().set();
}

void WorkerManager::retryDeferredExits() noexcept {
  if (std::exchange(hasDeferredExit_, false)) unparkAll();
}

void WorkerManager::acquireKeepAlive() {
  pool_.requireSameProcess();
  // An existing reference proves that there is a worker, so only the first needs the mutex.
  for (std::size_t count = keepAliveCount_; count != 0 && !isShutdown_;) {
    if (keepAliveCount_.compare_exchange_weak(count, count + 1)) return;
  }
  for (Runnable noTask;; tryAddWorker(SizeLimit::FirstWorker, noTask)) {
    const std::lock_guard guard(mutex_);
    if (isShutdown_) throw RejectedExecutionException(pool_.describeRejection());
    if (runningCount_ == 0) continue;
    ++keepAliveCount_;
    return;
  }
}

void WorkerManager::releaseKeepAlive() noexcept {
  for (std::size_t count = keepAliveCount_; count > 1;) {
    if (keepAliveCount_.compare_exchange_weak(count, count - 1)) return;
  }
  // No worker can exit, and so the pool cannot be destroyed, until the mutex is released.
  const std::lock_guard guard(mutex_);
  COEXEC_ASSERT(keepAliveCount_.load(kRelaxed) > 0);
  if (--keepAliveCount_ == 0) retryDeferredExits();
}

void WorkerManager::runBeforeTermination(FunctionRef<void()> body) noexcept {
  {
    const std::lock_guard guard(mutex_);
    if (runningCount_ == 0) return;
    ++keepAliveCount_;
  }
  runAsOwnThread(*this, body);
  releaseKeepAlive();
}

void WorkerManager::rejectNewTasks() noexcept {
  const std::lock_guard guard(mutex_);
  // The queue is closed first, so that no push can succeed after any thread has seen the flag.
  pool_.getQueue().close();
  isShutdown_ = true;
  launchEnded_.notify_all();
}

void WorkerManager::notifyShutdown() noexcept {
  std::unique_lock lock(mutex_);
  COEXEC_ASSERT(isShutdown_.load(kRelaxed));
  unparkAll();
  unlockAndTerminateIfDone(lock);
}

void WorkerManager::joinLastThread() noexcept {
  std::unique_lock lock(mutex_);
  COEXEC_ASSERT(isTerminationClaimed_);
  NativeThread last = std::move(lastExited_);
  lock.unlock();
  last.join();
}

void WorkerManager::unparkAll() const noexcept {
  forEach([](Worker& worker) { worker.unpark(); });
}

bool WorkerManager::isOwnThread() const noexcept { return currentManager == this; }

void WorkerManager::storeSizeConfig(const PoolSizeConfig& config) noexcept {
  core_ = config.core;
  maximum_ = config.maximum;
  keepAliveTime_ = config.keepAliveTime;
  allowCoreThreadTimeOut_ = config.allowCoreThreadTimeOut;
  ++configVersion_;
}

std::size_t WorkerManager::changeSizeConfig(FunctionRef<void(PoolSizeConfig&)> change) {
  pool_.requireSameProcess();
  const std::lock_guard guard(mutex_);
  PoolSizeConfig config = getSizeConfig();
  change(config);
  config.validate();
  const std::size_t coreIncrease = config.core - std::min(config.core, core_.load());
  storeSizeConfig(config);
  unparkAll();
  return coreIncrease;
}

Duration WorkerManager::getIdleTimeout() const noexcept {
  return allowCoreThreadTimeOut_ || runningCount_ > core_ ? keepAliveTime_.load() : Duration::forever();
}

void WorkerManager::setThreadFactory(ThreadFactory factory) {
  std::shared_ptr<const ThreadFactory> replaced = std::make_shared<ThreadFactory>(std::move(factory));
  const std::lock_guard guard(mutex_);
  factory_.swap(replaced);
}

std::shared_ptr<const ThreadFactory> WorkerManager::getThreadFactory() const noexcept {
  const std::lock_guard guard(mutex_);
  return factory_;
}

std::vector<WorkerSnapshot> WorkerManager::snapshotWorkers() const {
  std::vector<WorkerSnapshot> snapshots;
  const std::lock_guard guard(mutex_);  // so that no thread exits meanwhile
  forEach([&](const Worker& worker) {
    if (auto snapshot =
            worker.metrics.takeSnapshot(worker.counters.active.load() != 0, worker.getBlockedSince()))
      snapshots.push_back(*std::move(snapshot));
  });
  return snapshots;
}

std::uint64_t WorkerManager::sumCounter(Atomic<std::uint64_t> Worker::Counters::* counter) const noexcept {
  std::uint64_t total = 0;
  forEach([&](const Worker& worker) { total += (worker.counters.*counter).load(); });
  return total;
}

}  // namespace coexec::detail
