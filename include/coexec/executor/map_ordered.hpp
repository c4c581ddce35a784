#pragma once

#include <coexec/base/count.hpp>
#include <coexec/executor/detail/executor_scope.hpp>
#include <coexec/executor/executor.hpp>

namespace coexec {

/// The value that `Function` returns for an element of `Range`.
template <typename Range, typename Function>
using MappedResult = WorkResult<std::reference_wrapper<Function>, std::ranges::range_value_t<Range>>;

/// A callable that takes a `Result`, or nothing if that is void.
template <typename Sink, typename Result>
concept SinkFor =
    std::move_constructible<Sink> && ((std::is_void_v<Result> && std::invocable<std::decay_t<Sink>&>) ||
                                      std::invocable<std::decay_t<Sink>&, Result>);

namespace detail {

/// The body of mapOrdered's scope. `Range` is a reference type if the caller passed an lvalue.
template <typename Range, typename Function, typename Sink>
class OrderedMap {
  using Element = std::ranges::range_value_t<Range>;
  using Result = MappedResult<Range, Function>;

 public:
  OrderedMap(Range&& range, std::size_t limit, Function function, Sink sink)
      : range_(std::forward<Range>(range)),
        limit_(limit),
        function_(std::move(function)),
        sink_(std::move(sink)) {}

  Task<> operator()(ExecutorScope& scope) {
    InFlightJobQueue inFlight(scope);
    auto iterator = std::ranges::begin(range_);
    const auto end = std::ranges::end(range_);
    // Incrementing the iterator reads the next element of some ranges, so it comes after the wait for
    // capacity.
    for (bool hasMore = iterator != end; hasMore || inFlight.size() > 0;) {
      if (hasMore) inFlight.spawn(makeElementJob(iterator));
      if (!hasMore || inFlight.size() == limit_) {
        co_await inFlight.awaitOldest();
        const CoreRef job = inFlight.takeOldest();
        if constexpr (Waitable<decltype(passToSink(job))>) {
          static_cast<void>(co_await passToSink(job));
        } else {
          static_cast<void>(passToSink(job));
        }
      }
      if (hasMore) {
        ++iterator;
        hasMore = iterator != end;
      }
    }
  }

 private:
  CoreRef makeElementJob(std::ranges::iterator_t<Range>& iterator) {
    auto&& element = *iterator;
    return makeJob(std::ref(function_), Element(static_cast<ElementOf<Range>>(element)));
  }

  auto passToSink(const CoreRef& job) {
    if constexpr (std::is_void_v<Result>) {
      return sink_();
    } else {
      return sink_(std::move(downcast<ValueCore<Result>>(*job).value()));
    }
  }

  Range range_;
  std::size_t limit_;
  Function function_;
  Sink sink_;
};

template <typename Range, typename Function, typename Sink>
using MapOrdered = ExecutorScopeOperation<OrderedMap<Range, std::decay_t<Function>, std::decay_t<Sink>>>;

}  // namespace detail

/// Runs `work(element)` concurrently for each element of `range`, and passes the results to `sink` in input
/// order. The first exception stops the remaining tasks, and the wait rethrows it unwrapped.
/// @param executor Runs `work`.
/// @param range The elements, which are read lazily.
/// @param limit The maximum number of elements that have been read and not yet passed to `sink`.
/// @param work A callable that takes an element. It is called from several threads concurrently.
/// @param sink Takes each result, one at a time, where the waiter runs. If it returns a waitable, that is
///   awaited.
/// @returns A waitable with no value. Nothing runs until the wait starts.
/// @throws std::invalid_argument If `limit` is below 1.
/// @throws RejectedExecutionException From the wait, if `executor` is shut down and the waiter is not one of
///   its tasks.
template <std::ranges::input_range Range, Work<std::ranges::range_value_t<Range>> Function, typename Sink,
          typename Result = MappedResult<Range, std::decay_t<Function>>>
  requires SinkFor<Sink, Result>
Wait<detail::MapOrdered<Range, Function, Sink>> mapOrdered(Executor& executor, Range&& range, Count limit,
                                                           Function&& work, Sink&& sink) {
  const std::size_t maxInFlight = limit.requireAtLeast(1, "mapOrdered: limit");
  return detail::makeWait<detail::MapOrdered<Range, Function, Sink>>(
      &detail::getImpl(executor),
      detail::OrderedMap<Range, std::decay_t<Function>, std::decay_t<Sink>>(
          std::forward<Range>(range), maxInFlight, std::forward<Function>(work), std::forward<Sink>(sink)));
}
COEXEC_OTHERWISE(mapOrdered,
                 "mapOrdered takes an executor, a range, a limit, a callable that takes an element, and a "
                 "sink that takes its result");

}  // namespace coexec
