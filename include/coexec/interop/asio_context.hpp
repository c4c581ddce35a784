#pragma once

#include <coexec/executor/executor.hpp>
#include <coexec/interop/detail/asio_library.hpp>
#include <coexec/interop/detail/handler_queue.hpp>

namespace coexec {

/// An Asio execution context whose handlers run on an Executor. It needs no run().
///
/// Asio cannot handle a rejection, so handlers count as resumptions: no capacity limit or rejection policy
/// applies to them, and Asio's outstanding work keeps the executor from terminating. Work that begins after a
/// shutdown runs on the fallback thread with a stop request. An exception that a handler throws goes to
/// onUnhandledException.
class AsioContext : public detail::net::execution_context {
 public:
  /// An Asio executor, which converts to any_io_executor. It never runs a handler inside the posting call,
  /// unless the underlying Executor does.
  class AsioExecutor {
    using Blocking = detail::net::execution::blocking_t;
    using Outstanding = detail::net::execution::outstanding_work_t;

   public:
    /// Posts `handler` to the underlying Executor.
    /// @tparam Handler A movable callable with no parameters.
    /// @param handler The function to run.
    template <typename Handler>
    void execute(Handler handler) const {
      context_->handlers_->post(Runnable([handler = std::move(handler)]() mutable { std::move(handler)(); }));
    }

    /// Reads one of Asio's properties: the context, blocking or outstanding_work.
    /// @returns The value of the property.
    [[nodiscard]] execution_context& query(detail::net::execution::context_t) const noexcept {
      return *context_;
    }
    static constexpr Blocking query(Blocking) noexcept { return Blocking::never_t(); }
    [[nodiscard]] Outstanding query(Outstanding) const noexcept {
      return keepAlive_ ? Outstanding(Outstanding::tracked_t()) : Outstanding(Outstanding::untracked_t());
    }
    /// Sets one of Asio's properties: blocking.never or outstanding_work.
    /// @returns A copy of this executor with that property.
    [[nodiscard]] AsioExecutor require(Blocking::never_t) const noexcept { return *this; }
    [[nodiscard]] AsioExecutor require(Outstanding::untracked_t) const noexcept { return {*context_, {}}; }
    [[nodiscard]] AsioExecutor require(Outstanding::tracked_t) const noexcept {
      return {*context_, context_->handlers_->acquireKeepAlive()};
    }

    /// Compares two executors.
    /// @returns True if both belong to the same context.
    friend bool operator==(const AsioExecutor& left, const AsioExecutor& right) noexcept {
      return left.context_ == right.context_;
    }

   private:
    friend class AsioContext;
    AsioExecutor(AsioContext& context, detail::HandlerQueue::SharedKeepAlive keepAlive) noexcept
        : context_(&context), keepAlive_(std::move(keepAlive)) {}

    AsioContext* context_;
    detail::HandlerQueue::SharedKeepAlive keepAlive_;
  };
  /// Asio's name for the executor type.
  using executor_type = AsioExecutor;

  /// Creates the context.
  /// @param executor Runs the handlers. It must outlive the context.
  explicit AsioContext(Executor& executor)
      : handlers_(std::make_shared<detail::HandlerQueue>(detail::getImpl(executor))) {
    detail::getForeignLoop(get_executor())->nestIn(detail::getImpl(executor).getRootContext());
  }

  /// Waits for the running handlers, and destroys those that have not started. A handler must not call it.
  ~AsioContext() {
    handlers_->close();
    shutdown();
    handlers_->destroyPendingHandlers();
    destroy();
  }

  /// Provides the executor for post, co_spawn, strands and I/O objects.
  /// @returns An Asio executor of this context.
  AsioExecutor get_executor() noexcept { return {*this, {}}; }  // NOLINT(readability-identifier-naming)

 private:
  std::shared_ptr<detail::HandlerQueue> handlers_;
};

}  // namespace coexec
