#include <coexec/executor/thread_pool_executor.hpp>

#include <climits>

#include "executor/pool/thread_pool_impl.hpp"

namespace coexec {

using detail::PoolSizeConfig;
using detail::ThreadPoolImpl;
using detail::Worker;

ThreadPoolExecutor::ThreadPoolExecutor(Options options)
    : ThreadPoolExecutor(std::in_place, std::make_shared<ThreadPoolImpl>(*this, std::move(options))) {}

ThreadPoolExecutor::ThreadPoolExecutor(std::in_place_t /*tag*/, const std::shared_ptr<ThreadPoolImpl>& impl)
    : ExecutorService(impl), pool_(*impl) {
  pool_.addToRegistry();
}

// Handles daemon pools only. ~ExecutorService then calls close(), and ~Executor calls detachExecutor().
ThreadPoolExecutor::~ThreadPoolExecutor() {
  if (!pool_.isInForkedProcess() && pool_.getWorkerManager().getThreadFactory()->options_.daemon)
    pool_.shutdownNow(detail::kDropTask);
}

void ThreadPoolExecutor::admitTask(Priority priority, Runnable task) {
  pool_.setTaskPriority(task, priority);
  pool_.admitRunnable(std::move(task));
}

bool ThreadPoolExecutor::tryAdmitTask(Priority priority, Runnable& task) {
  pool_.setTaskPriority(task, priority);
  return pool_.admitUnlessFull(task);
}

void ThreadPoolExecutor::setCorePoolSize(Count size) {
  pool_.changeSizeConfig([&](PoolSizeConfig& config) { config.setCore(size); });
}

void ThreadPoolExecutor::setMaximumPoolSize(Count size) {
  pool_.changeSizeConfig([&](PoolSizeConfig& config) { config.setMaximum(size); });
}

void ThreadPoolExecutor::resize(Count corePoolSize, Count maximumPoolSize) {
  pool_.changeSizeConfig([&](PoolSizeConfig& config) {
    config.setCore(corePoolSize);
    config.setMaximum(maximumPoolSize);
  });
}

void ThreadPoolExecutor::setKeepAliveTime(Duration time) {
  pool_.changeSizeConfig([&](PoolSizeConfig& config) { config.keepAliveTime = time; });
}

void ThreadPoolExecutor::setAllowCoreThreadTimeOut(bool allow) {
  pool_.changeSizeConfig([&](PoolSizeConfig& config) { config.allowCoreThreadTimeOut = allow; });
}

void ThreadPoolExecutor::setQueueCapacity(Count capacity) {
  pool_.getQueue().setCapacity(capacity.requireAtLeast(1, "setQueueCapacity: capacity"));
  pool_.notifyCapacityAvailable();
}

void ThreadPoolExecutor::setRejectionPolicy(const RejectionPolicy& policy) {
  pool_.setRejectionPolicy(policy);
}
void ThreadPoolExecutor::setThreadFactory(ThreadFactory factory) {
  pool_.getWorkerManager().setThreadFactory(std::move(factory));
}

void ThreadPoolExecutor::setTiming(bool on) noexcept { pool_.setFeature(ThreadPoolImpl::kTiming, on); }

bool ThreadPoolExecutor::timing() const noexcept { return pool_.usesAny(ThreadPoolImpl::kTiming); }
const std::string& ThreadPoolExecutor::name() const noexcept { return pool_.getName(); }
std::size_t ThreadPoolExecutor::corePoolSize() const noexcept {
  return pool_.getWorkerManager().getSizeConfig().core;
}
std::size_t ThreadPoolExecutor::maximumPoolSize() const noexcept {
  return pool_.getWorkerManager().getSizeConfig().maximum;
}
std::chrono::nanoseconds ThreadPoolExecutor::keepAliveTime() const noexcept {
  return pool_.getWorkerManager().getSizeConfig().keepAliveTime.value();
}
bool ThreadPoolExecutor::allowCoreThreadTimeOut() const noexcept {
  return pool_.getWorkerManager().getSizeConfig().allowCoreThreadTimeOut;
}
std::size_t ThreadPoolExecutor::queueCapacity() const { return pool_.getQueue().capacity(); }
RejectionPolicy ThreadPoolExecutor::rejectionPolicy() const { return pool_.getRejectionPolicy(); }
ThreadFactory ThreadPoolExecutor::threadFactory() const {
  return *pool_.getWorkerManager().getThreadFactory();
}

bool ThreadPoolExecutor::prestartCoreThread() {
  Runnable noFirstTask;
  return pool_.getWorkerManager().tryAddWorker(detail::WorkerManager::SizeLimit::Core, noFirstTask);
}

std::size_t ThreadPoolExecutor::prestartAllCoreThreads() {
  std::size_t startedCount = 0;
  while (prestartCoreThread()) ++startedCount;
  return startedCount;
}

PoolStats ThreadPoolExecutor::stats() const { return pool_.getStats(); }
std::size_t ThreadPoolExecutor::poolSize() const noexcept {
  return pool_.getWorkerManager().getRunningCount();
}
std::size_t ThreadPoolExecutor::activeCount() const noexcept {
  return pool_.getWorkerManager().sumCounter(&Worker::Counters::active);
}
std::size_t ThreadPoolExecutor::largestPoolSize() const noexcept {
  return pool_.getWorkerManager().getLargestCount();
}
std::size_t ThreadPoolExecutor::queueSize() const noexcept { return pool_.getQueue().size(); }
std::uint64_t ThreadPoolExecutor::taskCount() const noexcept {
  return pool_.getWorkerManager().sumCounter(&Worker::Counters::started) +
         pool_.getLimiter().getExpiredInQueueCount() + queueSize();
}
std::uint64_t ThreadPoolExecutor::completedTaskCount() const noexcept { return pool_.getCompletedCount(); }
std::uint64_t ThreadPoolExecutor::rejectedCount() const noexcept { return pool_.getRejectedCount(); }

ThreadPoolExecutor fixedThreadPool(Count threads) {
  return ThreadPoolExecutor(
      {.corePoolSize = threads, .maximumPoolSize = threads, .workQueue = WorkQueue::unbounded()});
}

ThreadPoolExecutor singleThreadExecutor() { return fixedThreadPool(1); }

ThreadPoolExecutor cachedThreadPool() {
  return ThreadPoolExecutor(
      {.corePoolSize = 0, .maximumPoolSize = INT_MAX, .workQueue = WorkQueue::handoff()});
}

namespace detail {

Task<> admitWhenCapacityAvailable(ThreadPoolImpl& pool, FutureCore& job, Priority priority) {
  Runnable task = RunnableAccess::createFirstEntry(job);
  pool.setTaskPriority(task, priority);
  return pool.getSubmitterWaitQueue().admitWhenCapacityAvailable(std::move(task));
}

}  // namespace detail
}  // namespace coexec
