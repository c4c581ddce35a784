#pragma once

#include <coexec/runtime/this_task.hpp>
#include <coexec/task/future.hpp>

namespace coexec {
namespace detail {

/// True if `Arguments` can initialize a result of type T: none for void, and otherwise one convertible value.
template <typename T, typename... Arguments>
concept MakesValue = (std::is_void_v<T> && sizeof...(Arguments) == 0) ||
                     (sizeof...(Arguments) == 1 && (std::convertible_to<Arguments, T> && ...));

template <typename T, typename... Value>
bool trySetValue(CoreRef core, Value&&... value) {
  // `core` is a separate reference, because a woken waiter may destroy the caller's Promise or FutureTask.
  WakeList wakeups;
  return downcast<ValueCore<T>>(*core).trySetValue([&] { return T(std::forward<Value>(value)...); }, wakeups);
}

class PromiseBase {
 public:
  /// Completes the future with an exception.
  /// @param failure The exception.
  /// @returns False if the future was already done, in which case it is unchanged.
  /// @throws std::invalid_argument If `failure` is null.
  bool setException(std::exception_ptr failure) {
    return copyReference()->trySetException(std::move(failure));
  }

  /// Lets the producer detect cancellation.
  /// @returns A token that has a stop request once the future is cancelled with interruption.
  [[nodiscard]] std::stop_token stopToken() const { return getStopToken(copyReference()->getContext()); }

 protected:
  explicit PromiseBase(CoreRef core) noexcept : core_(std::move(core)) {}
  PromiseBase(PromiseBase&&) noexcept = default;
  PromiseBase& operator=(PromiseBase&& other) noexcept;
  ~PromiseBase();

  [[nodiscard]] CoreRef copyReference() const;
  CoreRef retrieveFutureCore();

 private:
  CoreRef core_;
  bool isFutureRetrieved_ = false;
};

}  // namespace detail

/// The producer's side of a Future, for results that come from callbacks or other threads. If it is destroyed
/// without a result, it fails the future with std::future_error (broken_promise) as the cause.
///
/// After it has been moved from, its members throw std::logic_error.
/// @tparam T The type of the value.
template <TaskValue T = void>
class Promise : public detail::PromiseBase {
 public:
  /// Creates a promise without a result.
  Promise() : PromiseBase(detail::CoreRef(new detail::ValueCore<T>())) {}

  /// Retrieves the future. Call it at most once.
  /// @returns The future that this promise completes.
  /// @throws std::future_error If the future was already retrieved.
  [[nodiscard]] Future<T> future() { return Future<T>(retrieveFutureCore()); }

  /// Completes the future with a value.
  /// @param value Converted to `T`. It is omitted if `T` is `void`.
  /// @returns False if the future was already done, in which case it is unchanged.
  template <typename Value = T>
    requires detail::MakesValue<T, Value>
  bool setValue(Value&& value) {
    return detail::trySetValue<T>(copyReference(), std::forward<Value>(value));
  }

  bool setValue()
    requires std::is_void_v<T>
  {
    return detail::trySetValue<T>(copyReference());
  }
  COEXEC_OTHERWISE(setValue,
                   "setValue takes what converts to the T of Promise<T>, and nothing if that is void");
};

}  // namespace coexec
