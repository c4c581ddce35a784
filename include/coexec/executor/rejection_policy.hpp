#pragma once

#include <coexec/task/runnable.hpp>

#include <memory>

namespace coexec {

class ThreadPoolExecutor;

namespace detail {
class ThreadPoolImpl;
}

/// What a pool does with a task that it cannot accept, because it is full or shut down. The policy runs
/// inside the submitting call, and what it throws reaches the submitter.
class RejectionPolicy {
 public:
  /// Wraps a policy of your own.
  /// @param policy A callable that takes the rejected Runnable and the pool. It may be called from several
  ///   threads concurrently. Destroying the Runnable cancels the task.
  /// @throws std::invalid_argument If `policy` is a null pointer or an empty std::function.
  template <typename Policy>
    requires(!std::same_as<Policy, RejectionPolicy>) && std::invocable<Policy&, Runnable, ThreadPoolExecutor&>
  RejectionPolicy(Policy policy) {
    if constexpr (std::is_empty_v<Policy> && std::is_trivially_default_constructible_v<Policy> &&
                  std::is_trivially_destructible_v<Policy>) {
      call_ = [](void* /*stored*/, Runnable&& task, ThreadPoolExecutor& pool) {
        Policy()(std::move(task), pool);
      };
    } else {
      detail::requireCallable(policy);
      policy_ = std::make_shared<Policy>(std::move(policy));
      call_ = [](void* stored, Runnable&& task, ThreadPoolExecutor& pool) {
        (*static_cast<Policy*>(stored))(std::move(task), pool);
      };
    }
  }
  COEXEC_REFUSE_CALLABLE(RejectionPolicy, (!std::invocable<Given&, Runnable, ThreadPoolExecutor&>),
                         "a rejection policy takes (Runnable, ThreadPoolExecutor&)");
  RejectionPolicy(const RejectionPolicy&) = default;
  RejectionPolicy& operator=(const RejectionPolicy&) = default;

  /// Throws RejectedExecutionException. The default.
  static RejectionPolicy abort();
  /// Runs the task in the submitting call. After shutdown, or on an I/O or timer thread, throws
  /// RejectedExecutionException.
  static RejectionPolicy callerRuns();
  /// Cancels the new task.
  static RejectionPolicy discard();
  /// Cancels the oldest queued task of the lowest priority, and tries again. Cancels the new task if none is
  /// queued, or after shutdown.
  static RejectionPolicy discardOldest();
  /// Blocks until the pool has capacity. On one of the pool's own workers, runs the task instead. After
  /// shutdown, or on an I/O or timer thread, throws RejectedExecutionException.
  /// @param timeout The longest time to block, after which the policy throws RejectedExecutionException.
  static RejectionPolicy block(Duration timeout = Duration::forever());
  /// Logs a rejection to stderr at most once a second, and applies another policy.
  /// @param policy The policy to apply to every rejected task.
  static RejectionPolicy logged(RejectionPolicy policy);

  /// Applies the policy, so that one policy can delegate to another.
  /// @param task The rejected task.
  /// @param pool The pool that rejected it.
  void operator()(Runnable task, ThreadPoolExecutor& pool) const {
    call_(policy_.get(), std::move(task), pool);
  }

 private:
  friend class detail::ThreadPoolImpl;

  using Call = void (*)(void*, Runnable&&, ThreadPoolExecutor&);

  std::shared_ptr<void> policy_;  // null if the policy has no state
  Call call_;
};

}  // namespace coexec
