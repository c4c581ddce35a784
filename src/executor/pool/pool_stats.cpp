// What a pool offers to statistics, traces and dumps, and the process's list of pools.

// A pool's statistics, and starting and stopping its trace.

#include <mutex>

#include "executor/pool/thread_pool_impl.hpp"

namespace coexec::detail {

void PoolStatistics::recordTaskStart() noexcept { pool_.requireWorker().recordTaskStart(); }

void PoolStatistics::recordException(const std::exception_ptr& exception) noexcept {
  if (pool_.afterExecute) pool_.requireWorker().recordException(exception);
}

void PoolStatistics::recordUnsuccessfulOutcome(FutureState outcome) noexcept {
  COEXEC_ASSERT(outcome == FutureState::Failed || outcome == FutureState::Cancelled);
  ++(outcome == FutureState::Failed ? failedCount : cancelledCount);
}

void ThreadPoolImpl::setFeature(Features feature, bool isEnabled) noexcept {
  isEnabled ? features_.fetch_or(feature) : features_.fetch_and(static_cast<Features>(~feature));
}

PoolStats ThreadPoolImpl::getStats() {
  requireSameProcess();
  const PoolSizeConfig config = workers_.getSizeConfig();
  PoolStats stats;
  stats.name = getName();
  stats.poolSize = workers_.getRunningCount();
  stats.activeCount = std::min<std::size_t>(workers_.sumCounter(&Worker::Counters::active), stats.poolSize);
  stats.largestPoolSize = std::max(workers_.getLargestCount(), stats.poolSize);
  stats.corePoolSize = config.core;
  stats.maximumPoolSize = config.maximum;
  stats.completed = getCompletedCount();
  // Reads the later stages first, so that a task which leaves the queue meanwhile is not counted twice.
  const std::uint64_t started = workers_.sumCounter(&Worker::Counters::started);
  const std::uint64_t completedSince = workers_.sumCounter(&Worker::Counters::completed);
  stats.queueSize = queue_->size();
  stats.queueCapacity = queue_->capacity();
  stats.liveTasks =
      started - std::min(started, completedSince) + stats.queueSize + getSchedule().getWaitingCount();
  stats.maxLiveTasks = limiter_.getMaxLiveTasks();
  stats.expired = limiter_.getExpiredCount();
  stats.failed = std::max(statistics_.failedCount.load(), stats.expired);
  stats.cancelled = statistics_.cancelledCount.load();
  stats.rejected = getRejectedCount();
  stats.stolen = workers_.sumCounter(&Worker::Counters::stolen);
  workers_.forEach([&](const Worker& worker) { worker.metrics.addTo(stats); });
  return stats;
}

bool ThreadPoolImpl::startTrace(TaskObserverFactory& observerFactory) noexcept {
  TaskObserverFactory* expected = nullptr;
  if (!observerFactory_.compare_exchange_strong(expected, &observerFactory)) return false;
  setFeature(kTracing, true);
  return true;
}

// See WorkerMetrics for why no worker uses the factory afterwards.
void ThreadPoolImpl::stopTrace() noexcept {
  setFeature(kTracing, false);
  observerFactory_ = nullptr;
  workers_.forEach([](const Worker& worker) {
    for (Backoff backoff; worker.metrics.isRecording();) backoff.pause();
  });
}

struct PoolRegistry {
  std::mutex mutex;
  IntrusiveList<ThreadPoolImpl> pools;
  const std::uint32_t generation = processGeneration;
};

void ThreadPoolImpl::addToRegistry() {
  registry_ = &getProcessSingleton<PoolRegistry>();
  const std::lock_guard guard(registry_->mutex);
  registry_->pools.pushBack(*this);
}

ThreadPoolImpl::~ThreadPoolImpl() {
  // In the child of a fork, the parent's registry may be locked by a thread that does not exist.
  if (registry_ == nullptr || registry_->generation != processGeneration) return;
  const std::lock_guard guard(registry_->mutex);
  registry_->pools.remove(*this);
}

std::vector<std::shared_ptr<ThreadPoolImpl>> getLivePools() {
  auto& registry = getProcessSingleton<PoolRegistry>();
  // Releasing a reference may run the destructor above, so none is released under the lock.
  std::vector<std::shared_ptr<ThreadPoolImpl>> pools;
  {
    const std::lock_guard guard(registry.mutex);
    for (ThreadPoolImpl* pool = registry.pools.front(); pool != nullptr; pool = registry.pools.after(*pool)) {
      std::shared_ptr<ThreadPoolImpl>& slot = pools.emplace_back();
      if (const std::shared_ptr<ExecutorImpl> owner = pool->weak_from_this().lock()) slot = {owner, pool};
    }
  }
  std::erase_if(pools,
                [](const auto& pool) { return !pool || pool->getServices().getExecutor() == nullptr; });
  return pools;
}

}  // namespace coexec::detail
