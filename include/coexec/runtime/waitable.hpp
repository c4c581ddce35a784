#pragma once

#include <coexec/base/detail/misuse.hpp>
#include <coexec/runtime/detail/timeout_operation.hpp>

#include <ranges>
#include <tuple>

#define COEXEC_ADVISE_WAITABLE                                                                \
  "a waitable is a Task that is not const, a Future, or what calls such as sleepFor return: " \
  "call a coroutine function, and submit a plain one"

namespace coexec {
namespace detail {

/// The type with which a call receives an element of `Range`: an rvalue for an rvalue container, and
/// otherwise the range's own reference type.
template <std::ranges::input_range Range>
using ElementOf =
    std::conditional_t<std::is_lvalue_reference_v<Range> || std::ranges::view<std::remove_cvref_t<Range>>,
                       std::ranges::range_reference_t<Range>, std::ranges::range_rvalue_reference_t<Range>>;

}  // namespace detail

/// A type that can be waited on with get(), get(timeout) or co_await: a Future, a Task, or a Wait.
template <typename T>
concept Waitable = requires(T&& waitable) {
  { toOperation(std::forward<T>(waitable)) } -> detail::Operation;
};

/// A range of waitables. The elements of an rvalue container are moved from. The futures in an lvalue
/// container are waited on, but not owned.
template <typename Range>
concept WaitableRange = std::ranges::input_range<Range> && Waitable<detail::ElementOf<Range>>;

namespace detail {

template <Waitable W>
using OperationOf = decltype(toOperation(std::declval<W>()));

/// Provides get(), get(timeout) and co_await to a class that has a friend toOperation.
template <typename Derived>
class WaitableBase {
  using RawLocation = std::source_location;  // of a get(), for dumps

 public:
  /// Blocks the calling thread until the result is available, and returns it.
  /// @returns The result.
  /// @throws InterruptedException If the calling task has a stop request.
  /// @throws std::logic_error If it would block an I/O thread or the timer thread.
  decltype(auto) get(RawLocation location = RawLocation::current()) & {
    return blockOn([this] { return toOperation(self()); }, location);
  }
  decltype(auto) get(RawLocation location = RawLocation::current()) const&
    requires Waitable<const Derived&>
  {
    return blockOn([this] { return toOperation(self()); }, location);
  }
  decltype(auto) get(RawLocation location = RawLocation::current()) && {
    return blockOn([this] { return toOperation(std::move(self())); }, location);
  }

  /// Like get(), with a timeout.
  /// @param timeout The maximum time to wait. Zero or less checks without waiting.
  /// @returns The result.
  /// @throws TimeoutException If `timeout` expires first.
  decltype(auto) get(Duration timeout, RawLocation location = RawLocation::current()) & {
    return getWithTimeout(self(), timeout, location);
  }
  decltype(auto) get(Duration timeout, RawLocation location = RawLocation::current()) const&
    requires Waitable<const Derived&>
  {
    return getWithTimeout(self(), timeout, location);
  }
  decltype(auto) get(Duration timeout, RawLocation location = RawLocation::current()) && {
    return getWithTimeout(std::move(self()), timeout, location);
  }

  COEXEC_REFUSE(
      void get(...) const&,  // NOLINT(modernize-avoid-variadic-functions): it must be the worst match
      "get takes nothing or a duration, such as 100ms. Waiting consumes anything but a future, so it "
      "cannot be const; a lambda that captures it needs mutable");

  /// Suspends the coroutine until the result is available, and then returns or throws what get() would.
  auto operator co_await() & { return makeAwaiter(self()); }
  auto operator co_await() const&
    requires Waitable<const Derived&>
  {
    return makeAwaiter(self());
  }
  auto operator co_await() && { return makeAwaiter(std::move(self())); }

 private:
  friend Derived;
  WaitableBase() = default;

  Derived& self() noexcept { return static_cast<Derived&>(*this); }
  [[nodiscard]] const Derived& self() const noexcept { return static_cast<const Derived&>(*this); }

  template <typename Self>
  static decltype(auto) getWithTimeout(Self&& self, Duration timeout, RawLocation location) {
    return blockOn([&] { return TimeoutOperation(toOperation(std::forward<Self>(self)), Deadline(timeout)); },
                   location);
  }

  template <typename Self>
  static auto makeAwaiter(Self&& self) {
    return Awaiter<OperationOf<Self>>(std::in_place, std::forward<Self>(self));
  }
};

}  // namespace detail

/// The waitable that most calls return. Nothing happens until it is waited on. One that owns a task or a
/// value can be waited on once; the others any number of times.
///
/// If there are `Arguments`, it stores only those, and constructs the operation at the address where it runs.
template <detail::Operation Op, typename... Arguments>
class [[nodiscard("nothing happens until you call get() on this, or co_await it"), gnu::warn_unused]] Wait
    : public detail::WaitableBase<Wait<Op, Arguments...>> {
  using Stored = std::conditional_t<sizeof...(Arguments) == 0, Op, std::tuple<Arguments...>>;

 public:
  /// For the library: constructs the operation, or its arguments, from `inputs`.
  template <typename... Inputs>
  explicit Wait(std::in_place_t /*tag*/, Inputs&&... inputs) : stored_(std::forward<Inputs>(inputs)...) {}
  Wait(const Wait&) = default;
  /// Moves from `other`. Waiting on `other` afterwards throws std::logic_error.
  Wait(Wait&& other) noexcept(std::is_nothrow_move_constructible_v<Stored>)
      : stored_(std::move(other.stored_)), isConsumed_(std::exchange(other.isConsumed_, true)) {}

  COEXEC_NOT_YET(std::remove_cvref_t<detail::ResultOf<Op>>);

 private:
  friend Op toOperation(Wait&& wait) {
    if (std::exchange(wait.isConsumed_, true))
      detail::throwLogicError("this waitable was already waited on, or moved from");
    if constexpr (sizeof...(Arguments) == 0) {
      return std::move(wait.stored_);
    } else {
      return std::make_from_tuple<Op>(std::move(wait.stored_));
    }
  }

  friend Op toOperation(Wait& wait) {
    if constexpr (std::copy_constructible<Op>) {
      return toOperation(Wait(wait));
    } else {
      return toOperation(std::move(wait));
    }
  }

  Stored stored_;
  bool isConsumed_ = false;
};

namespace detail {

template <Operation Op, typename... Inputs>
Wait<Op> makeWait(Inputs&&... inputs) {
  return Wait<Op>(std::in_place, std::forward<Inputs>(inputs)...);
}

}  // namespace detail
}  // namespace coexec
