#pragma once

#include <coexec/executor/thread_pool_options.hpp>
#include <coexec/task/runnable.hpp>

#include <optional>

namespace coexec::detail {

class ThreadPoolImpl;

/// Enforces a pool's maxLiveTasks and maxQueueTime. All members may be called from any thread.
///
/// If either is set, each task has an AdmissionPermit in its JobExtension. The permit is destroyed with the
/// job's body, so a task has stopped counting as live by the time that its future shows it as ended.
class AdmissionLimiter {
 public:
  /// Throws std::invalid_argument for an invalid limit.
  AdmissionLimiter(ThreadPoolImpl& pool, const ThreadPoolOptions& options);

  /// Attaches a permit to `job`, and returns another reference to it. Returns null at maxLiveTasks.
  std::shared_ptr<AdmissionPermit> tryAcquirePermit(FutureCore& job);
  /// For a job that will not run on this pool after all.
  static void releasePermit(FutureCore& job) noexcept;

  [[nodiscard]] bool exceedsMaxQueueTime(Clock::duration queuedFor) const noexcept {
    return queuedFor >= maxQueueTime_.value();
  }
  /// Fails the claimed `job` with QueueTimeoutException, and takes over one reference to it.
  void expire(FutureCore& job) noexcept;

  [[nodiscard]] std::optional<std::size_t> getMaxLiveTasks() const noexcept { return maxLiveTasks_; }
  /// Zero if maxLiveTasks is not set.
  [[nodiscard]] std::size_t getLiveCount() const noexcept { return liveCount_.load(); }
  [[nodiscard]] bool isAtLiveTaskLimit() const noexcept {
    return maxLiveTasks_ && liveCount_.load() >= *maxLiveTasks_;
  }
  [[nodiscard]] std::uint64_t getExpiredCount() const noexcept { return expiredCount_.load(); }
  /// The expired tasks that a timer failed, which no worker has counted as completed.
  [[nodiscard]] std::uint64_t getExpiredInQueueCount() const noexcept { return expiredInQueueCount_.load(); }

 private:
  friend class AdmissionPermit;
  friend class PendingAdmission;

  ThreadPoolImpl& pool_;
  const std::optional<std::size_t> maxLiveTasks_;
  const Duration maxQueueTime_;
  alignas(kFalseSharingRange) Atomic<std::size_t> liveCount_{0};
  Atomic<std::uint64_t> expiredCount_{0};
  Atomic<std::uint64_t> expiredInQueueCount_{0};
};

/// A task's permit while the task is being dispatched. Destroying it without commit() releases the permit.
/// In a pool without limits it does nothing.
class PendingAdmission {
 public:
  /// With `isFirstWaiter`, releasing the permit does not notify the SubmitterWaitQueue, since that would wake
  /// the caller itself for another attempt that must fail.
  PendingAdmission(AdmissionLimiter& limiter, Runnable& task, bool isFirstWaiter)
      : limiter_(limiter), isFirstWaiter_(isFirstWaiter) {
    if (limiter.maxLiveTasks_ || !limiter.maxQueueTime_.isForever()) acquirePermit(task);
  }
  PendingAdmission(const PendingAdmission&) = delete;
  PendingAdmission& operator=(const PendingAdmission&) = delete;
  ~PendingAdmission() {
    if (permit_) rollBack();
  }

  [[nodiscard]] bool isPermitted() const noexcept { return job_ == nullptr || permit_ != nullptr; }
  /// The pool has accepted the task. Arms the timer for maxQueueTime.
  void commit() noexcept;

 private:
  void acquirePermit(Runnable& task);
  void rollBack() noexcept;

  AdmissionLimiter& limiter_;
  const bool isFirstWaiter_;
  FutureCore* job_ = nullptr;
  // These three are set only under maxQueueTime. The reference keeps a job that a worker has already run
  // alive for commit(), and must outlive `permit_`.
  TimerQueue* timers_ = nullptr;
  Clock::time_point deadline_;
  CoreRef jobReference_;
  std::shared_ptr<AdmissionPermit> permit_;
};

}  // namespace coexec::detail
