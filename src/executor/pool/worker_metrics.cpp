#include "executor/pool/worker_metrics.hpp"

#include <pthread.h>
#include <unistd.h>

#include <format>

#include "executor/pool/thread_pool_impl.hpp"

namespace coexec::detail {

void WorkerMetrics::attachThread() noexcept {
  COEXEC_ASSERT(threadContext_.load(kRelaxed) == nullptr);
  pthread_getname_np(pthread_self(), threadName_.data(), threadName_.size());
  threadId_ = gettid();
  timestampNextTask();
  timestamp_ = Clock::now();
  threadContext_ = &threadContext;
}

// Adapts the mask so that timestamps are about kMinInterval apart or more, which makes the clock reads cost
// about 1%.
void WorkerMetrics::recordTimestamp(std::uint64_t tick) noexcept {
  COEXEC_ASSERT(threadContext_.load(kRelaxed) == &threadContext);
  constexpr std::chrono::microseconds kMinInterval{4};
  constexpr std::uint64_t kMaxMask = 255;
  const Clock::time_point now = Clock::now();
  const Clock::duration elapsed = now - timestamp_.load(kRelaxed);
  if (elapsed < kMinInterval) {
    timestampMask_ = std::min(2 * timestampMask_ + 1, kMaxMask);
  } else if (elapsed > 16 * kMinInterval) {
    timestampMask_ /= 16;
  }
  timestamp_.store(now, kRelaxed);
  // Release: pairs with the load in takeSnapshot, which then sees this timestamp or a later one.
  timestampedTick_.store(tick, kRelease);
}

void WorkerMetrics::record(ThreadPoolImpl& pool, const RunRecord& run) noexcept {
  COEXEC_ASSERT(threadContext_.load(kRelaxed) == &threadContext);
  if (pool.usesAny(ThreadPoolImpl::kTiming)) recordTiming(run);
  if (pool.usesAny(ThreadPoolImpl::kTracing)) notifyObserver(pool, run);
}

void WorkerMetrics::recordTiming(const RunRecord& run) noexcept {
  if (timings_.load() == nullptr) timings_ = new (std::nothrow) Timings;
  Timings* timings = timings_.load();
  if (timings == nullptr) return;
  timings->runTime.record(run.duration);
  if (run.queuedFor.count() >= 0) timings->queueWait.record(run.queuedFor);
}

void WorkerMetrics::notifyObserver(ThreadPoolImpl& pool, const RunRecord& run) noexcept {
  isRecording_.store(true);
  if (TaskObserverFactory* observerFactory = pool.getObserverFactory()) {
    if (std::exchange(observerFactoryId_, observerFactory->id) != observerFactory->id || observer_ == nullptr)
      observer_ = observerFactory->getObserver(index_);
    if (observer_ != nullptr) observer_->record(run);
  }
  // Release: pairs with the load in isRecording, after which the trace may be destroyed.
  isRecording_.store(false, kRelease);
}

void WorkerMetrics::addTo(PoolStats& stats) const noexcept {
  if (const Timings* timings = timings_.load()) {
    timings->queueWait.addTo(stats.queueWait);
    timings->runTime.addTo(stats.runTime);
  }
}

std::optional<WorkerSnapshot> WorkerMetrics::takeSnapshot(bool isActive,
                                                          Clock::time_point blockedSince) const {
  const ThreadContext* context = threadContext_.load();
  if (context == nullptr) return std::nullopt;
  std::string name = std::format("{} (thread {})", threadName_.data(), threadId_);
  const std::uint64_t timestampedTick = timestampedTick_.load();
  const Clock::time_point timestamp = timestamp_.load();
  const Label label = context->label.load();
  const std::uint64_t tick = tick_.load();
  return {{index_, context, std::move(name), isActive, blockedSince, tick, label, timestamp,
           tick == timestampedTick}};
}

}  // namespace coexec::detail
