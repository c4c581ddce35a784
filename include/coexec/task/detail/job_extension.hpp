#pragma once

#include <coexec/base/detail/synchronization.hpp>
#include <coexec/base/time.hpp>
#include <coexec/runtime/detail/context_snapshot.hpp>

#include <memory>

namespace coexec::detail {

/// Enforces a pool's maxLiveTasks and maxQueueTime for one job. The pool defines it.
class AdmissionPermit;

/// The fields that only some jobs need, allocated on demand so that other jobs stay small.
///
/// It lives as long as its job. The thread that has claimed the job's body owns `snapshotContext`, and the
/// thread that may store the result owns `failure` and `reporter`. Any thread may use the rest, since a
/// FutureTask can be submitted while it runs or is cancelled.
class JobExtension final : public PoolAllocated {
 public:
  explicit JobExtension(ContextSnapshot snapshot) noexcept : snapshotContext(std::move(snapshot)) {}

  /// Returns the previous permit, so that it is destroyed outside the lock.
  std::shared_ptr<AdmissionPermit> exchangePermit(std::shared_ptr<AdmissionPermit> permit) noexcept {
    const std::lock_guard guard(permitLock_);
    return std::exchange(permit_, std::move(permit));
  }

  /// Destroys the snapshot and the permit, which end with the job's body and not with its future.
  void releaseBodyState() noexcept;

  /// Supplies the submitter's context snapshot. While the job runs, it is the parent of the job's context.
  SnapshotContext snapshotContext;
  Atomic<Clock::time_point> queuedAt{kNever};
  std::exception_ptr failure;
  /// Receives `failure` if the job is destroyed before anyone has read it.
  std::shared_ptr<UnhandledExceptionReporter> reporter;

 private:
  SpinLock permitLock_;
  std::shared_ptr<AdmissionPermit> permit_;
};

}  // namespace coexec::detail
