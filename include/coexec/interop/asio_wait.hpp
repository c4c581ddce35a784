#pragma once

#include <coexec/compose/detail/children.hpp>
#include <coexec/interop/detail/asio_library.hpp>

namespace coexec {
namespace detail {

/// The result of `Op` for an Asio coroutine.
template <Operation Op>
using AsioResult = std::conditional_t<std::is_void_v<ResultOf<Op>>, void, StoredResultOf<Op>>;

/// A handler receives a value even with an exception, so the value must be default-constructible.
template <typename T>
using AsioValue = std::conditional_t<std::default_initializable<T>, T, std::optional<T>>;

template <typename T>
struct AsioSignature : std::type_identity<void(std::exception_ptr, AsioValue<T>)> {
  using Arguments = std::tuple<std::exception_ptr, AsioValue<T>>;
};
template <>
struct AsioSignature<void> : std::type_identity<void(std::exception_ptr)> {
  using Arguments = std::tuple<std::exception_ptr>;
};

template <typename Op>
inline constexpr bool kIsLazyTask = false;
template <typename T>
inline constexpr bool kIsLazyTask<TaskOperation<T>> = true;

/// Discards the result of a finished operation, and throws its exception if it has one. An uncommitted item
/// or permit is left for its destructor to return.
template <Operation Op>
void discardResult(Op& operation) {
  if (!needsCommit(operation)) static_cast<void>(operation.finish());
}

/// Owns an operation until its wait begins, which never happens if Asio throws first, as it does in a
/// cancelled coroutine. The task of an rvalue future may be running by then, so the destructor requests a
/// stop and blocks until it exits.
template <Operation Op>
class UnstartedOperation {
 public:
  explicit UnstartedOperation(Op&& operation) : operation_(std::move(operation)) {}
  UnstartedOperation(UnstartedOperation&& other) noexcept(std::is_nothrow_move_constructible_v<Op>)
      : operation_(std::exchange(other.operation_, std::nullopt)) {}
  ~UnstartedOperation() {
    if (!operation_ || kIsLazyTask<Op>) return;
    TaskContext stopped(getFallbackContext().getScheduler(), nullptr, 0);
    requestStopNow(stopped);
    BlockingWaitScheduler scheduler(&stopped, nullptr);
    try {
      scheduler.runOperation(*operation_, scheduler.getContext());
      discardResult(*operation_);
    } catch (...) {
      reportUnhandled(stopped, std::current_exception());
    }
    operation_.reset();
  }

  Op take() {
    COEXEC_ASSERT(operation_.has_value());
    return *std::exchange(operation_, std::nullopt);
  }

 private:
  std::optional<Op> operation_;
};

auto getTrackedExecutor(const auto& handler, const net::any_io_executor& defaultExecutor) {
  return net::prefer(net::get_associated_executor(handler, defaultExecutor),
                     net::execution::outstanding_work.tracked);
}

class AsioWaitBase : public LoopWait {
 protected:
  explicit AsioWaitBase(const net::any_io_executor& executor)
      : LoopWait(getForeignLoop(executor)),
        executor_(net::prefer(executor, net::execution::outstanding_work.tracked)) {}

  /// Converts the InterruptedException of a stopped wait to operation_aborted, which Asio's code expects.
  [[nodiscard]] std::exception_ptr toAsioException(const std::exception_ptr& failure) const {
    if (!failure || !stopRequested() || !isInterruption(failure)) return failure;
    return std::make_exception_ptr(AsioError(net::error::operation_aborted));
  }

 private:
  void postBatch() final {
    net::post(executor_, [self = shared_from_this()] { self->runBatch(); });
  }

  const net::any_io_executor executor_;
};

template <Operation Op, typename Handler>
class AsioWait final : public AsioWaitBase {
 public:
  AsioWait(const net::any_io_executor& executor, Op&& operation, Handler&& handler)
      : AsioWaitBase(executor),
        handlerExecutor_(getTrackedExecutor(handler, executor)),
        handler_(std::move(handler)),
        operation_(std::move(operation)) {}

 private:
  bool startOperation(Continuation& done, TaskContext& context) override {
    return isOperationReady(*operation_) || operation_->start(done, context);
  }

  void deliver(std::exception_ptr failure) override {
    COEXEC_ASSERT(operation_.has_value() && handler_.has_value());
    typename AsioSignature<AsioResult<Op>>::Arguments arguments;
    try {
      if (failure) std::rethrow_exception(failure);
      if constexpr (std::is_void_v<ResultOf<Op>>) {
        operation_->finish();
      } else {
        std::get<1>(arguments) = operation_->finish();
      }
    } catch (...) {
      failure = std::current_exception();
    }
    operation_.reset();
    std::get<0>(arguments) = toAsioException(std::exchange(failure, nullptr));
    net::dispatch(handlerExecutor_, [handler = *std::exchange(handler_, std::nullopt),
                                     arguments = std::move(arguments)]() mutable {
      std::apply(std::move(handler), std::move(arguments));
    });
  }

  void discard(std::exception_ptr failure, bool isStarted) override {
    try {
      if (!isStarted) static_cast<void>(UnstartedOperation<Op>(std::move(*operation_)));
      if (isStarted && !failure) discardResult(*operation_);
    } catch (...) {
      failure = std::current_exception();
    }
    operation_.reset();
    handler_.reset();
    if (failure) std::rethrow_exception(failure);
  }

  decltype(getTrackedExecutor(std::declval<Handler>(), {})) handlerExecutor_;
  std::optional<Handler> handler_;
  std::optional<Op> operation_;
};

struct AsioWaitInitiation {
  template <typename Handler, Operation Op>
  void operator()(Handler handler, const net::any_io_executor& executor, UnstartedOperation<Op> operation,
                  const std::stop_token& stop) const {
#ifdef COEXEC_ASIO_HAS_CANCELLATION
    auto slot = net::get_associated_cancellation_slot(handler);
#endif
    std::shared_ptr<LoopWait> wait =
        std::make_shared<AsioWait<Op, Handler>>(executor, operation.take(), std::move(handler));
#ifdef COEXEC_ASIO_HAS_CANCELLATION
    if (slot.is_connected()) {
      slot.assign([weak = std::weak_ptr(wait)](net::cancellation_type type) {
        // The partial and total types guarantee limited side effects, which a stopped Task cannot.
        if ((type & net::cancellation_type::terminal) == net::cancellation_type::none) return;
        if (const std::shared_ptr<LoopWait> pending = weak.lock()) pending->requestStop();
      });
    }
#endif
    LoopWait::begin(std::move(wait), stop);
  }
};

template <Operation Op, typename Token>
auto initiateAsioWait(const net::any_io_executor& executor, UnstartedOperation<Op> operation, Token&& token,
                      std::stop_token stop) {
  return net::async_initiate<Token, typename AsioSignature<AsioResult<Op>>::type>(
      AsioWaitInitiation(), token, executor, std::move(operation), std::move(stop));
}

}  // namespace detail

/// Waits for `waitable` as an Asio operation. Its completion signature is `void(std::exception_ptr, T)`, in
/// which a T without a default constructor is wrapped in a std::optional.
///
/// A request on `stop`, or a terminal cancellation if Asio has cancellation slots, stops the wait, which then
/// fails with operation_aborted. Destroying the execution context stops it too, and waits for the tasks that
/// it owns to exit.
/// @tparam W The type of the waitable.
/// @tparam Token The type of the completion token.
/// @param executor The Asio executor on which the wait runs, and with it a Task.
/// @param waitable What to wait for.
/// @param token An Asio completion token, such as a callback or use_awaitable.
/// @param stop Stops the wait when a stop is requested.
/// @returns The result that Asio defines for `token`.
template <Waitable W, typename Token>
auto asyncWait(const detail::net::any_io_executor& executor, W&& waitable, Token&& token,
               std::stop_token stop = {}) {
  return detail::initiateAsioWait(executor,
                                  detail::UnstartedOperation(toOperation(std::forward<W>(waitable))),
                                  std::forward<Token>(token), std::move(stop));
}

#if defined(BOOST_ASIO_HAS_CO_AWAIT) || defined(ASIO_HAS_CO_AWAIT)

namespace detail {

template <Operation Op>
net::awaitable<AsioResult<Op>> awaitInAsio(UnstartedOperation<Op> operation, std::stop_token stop) {
  using T = AsioResult<Op>;
  const net::any_io_executor executor = co_await net::this_coro::executor;
  auto result = initiateAsioWait(executor, std::move(operation), net::use_awaitable, std::move(stop));
  if constexpr (std::is_void_v<T> || std::default_initializable<T>) {
    co_return co_await std::move(result);
  } else {
    co_return *co_await std::move(result);
  }
}

}  // namespace detail

/// Waits for `waitable` in an Asio coroutine, which stays on its own executor: `co_await toAsio(future)`. It
/// stops as asyncWait does. The value of an lvalue future is returned as a std::reference_wrapper.
/// @tparam W The type of the waitable.
/// @param waitable What to wait for.
/// @param stop Stops the wait when a stop is requested.
/// @returns An Asio awaitable for the result, which throws the waitable's exception.
template <Waitable W>
[[nodiscard]] auto toAsio(W&& waitable, std::stop_token stop = {}) {
  return detail::awaitInAsio(detail::UnstartedOperation(toOperation(std::forward<W>(waitable))),
                             std::move(stop));
}

#else

template <Waitable W>
void toAsio(W&& /*waitable*/, std::stop_token /*stop*/ = {}) {
  static_assert(!Waitable<W>,
                "this version of Asio does not detect the compiler's coroutine support: compile with "
                "-DBOOST_ASIO_HAS_CO_AWAIT -DBOOST_ASIO_HAS_STD_COROUTINE (standalone: without BOOST_)");
}

#endif

}  // namespace coexec
