#pragma once

#include <coexec/executor/detail/executor_impl.hpp>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

namespace coexec::detail {

/// Runs another library's handlers on an executor. They run as resumptions, since that library cannot handle
/// a rejection. They wait in `handlers_` and not in the executor's queue, so that their owner can destroy
/// them without running them. The executor gets one Dispatch for each, which runs the oldest handler.
///
/// `mutex_` guards the fields after it.
class HandlerQueue : public std::enable_shared_from_this<HandlerQueue> {
 public:
  using SharedKeepAlive = std::shared_ptr<const KeepAlive>;

  explicit HandlerQueue(ExecutorImpl& executor) noexcept;

  /// Keeps the executor from terminating. All callers share one KeepAlive, so work that is in progress can
  /// continue after a shutdown. Returns null if there is none to share and this queue is closed or the
  /// executor rejects a new one. The first rejection is reported as an unhandled exception.
  SharedKeepAlive acquireKeepAlive() noexcept;

  /// If acquireKeepAlive fails, `handler` runs on the fallback thread with a stop request.
  void post(Runnable handler);

  /// No handler starts after this. Waits for those that are running.
  void close() noexcept;
  /// Destroys the handlers that never started, and any that their destructors post.
  void destroyPendingHandlers() noexcept;

 private:
  struct Dispatch;

  void runOldest(TaskContext& context) noexcept;

  ExecutorImpl& executor_;
  TaskContext rejectedContext_;  // on the fallback thread, with a stop request

  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<Runnable> handlers_;
  std::weak_ptr<const KeepAlive> keepAlive_;
  std::size_t runningCount_ = 0;
  bool isClosed_ = false;
  bool hasReportedRejection_ = false;
};

}  // namespace coexec::detail
