#pragma once

#include <coexec/compose/detail/children.hpp>

namespace coexec {
namespace detail {

/// The first exception among concurrent children. Only the thread that sets `isClaimed_` writes `exception_`,
/// and it is read only after all children have completed.
class FirstException {
 public:
  FirstException() noexcept = default;
  FirstException(const FirstException& /*other*/) noexcept {}

  /// Keeps the first exception, and sends `group` a stop request. Reports later ones as unhandled.
  [[gnu::noinline]] void record(std::exception_ptr exception, TaskContext& group) noexcept {
    if (isClaimed_.exchange(true)) {
      reportUnhandled(group, exception);
      return;
    }
    exception_ = std::move(exception);
    requestStopNow(group);
  }

  [[gnu::always_inline]] void rethrowIfAny() {
    if (exception_) [[unlikely]]
      rethrowAndClear(exception_);
  }

 private:
  std::exception_ptr exception_;
  Atomic<bool> isClaimed_{false};
};

template <Operation Op>
class WhenAllChild : public ChildContinuation {
 public:
  static constexpr bool kIsLeaf = Leaf<Op>;

  explicit WhenAllChild(Op&& operation) : operation_(std::move(operation)) {}
  WhenAllChild(WhenAllChild&& other) noexcept(std::is_nothrow_move_constructible_v<Op>)
      : WhenAllChild(std::move(other.operation_)) {}

  Op& getOperation() noexcept { return operation_; }

  /// Called when the operation has completed. Stores its result, or throws its exception.
  [[gnu::always_inline]] void collect() {
    if constexpr (kIsResultInFrame) {
      if (operation_.hasFailed()) static_cast<void>(operation_.finish());
    } else {
      result_.emplace([this] { return finishAsStored(operation_); });
    }
  }

  [[gnu::always_inline]] StoredResultOf<Op> takeResult() {
    if constexpr (kIsResultInFrame) {
      return finishAsStored(operation_);
    } else {
      return result_.take();
    }
  }

 private:
  // A Task's value stays in its coroutine frame until takeResult, which saves a move.
  static constexpr bool kIsResultInFrame = requires(Op operation) { operation.hasFailed(); };

  Op operation_;
  [[no_unique_address]] std::conditional_t<kIsResultInFrame, std::monostate,
                                           OptionalStorage<StoredResultOf<Op>>> result_;
};

template <typename Children>
class WhenAll : public ForkJoin<WhenAll<Children>> {
 public:
  template <typename... Inputs>
  explicit WhenAll(std::in_place_t tag, Inputs&&... inputs)
      : children_(tag, std::forward<Inputs>(inputs)...) {}

 protected:
  Children& getSuccessfulChildren() {
    firstException_.rethrowIfAny();
    return children_;
  }

 private:
  friend class ForkJoin<WhenAll>;
  static constexpr TaskContext::Traits kTraits = TaskContext::kConcurrent;

  Children& getChildren() noexcept { return children_; }

  [[gnu::always_inline]] void collect(auto& child, auto /*index*/) noexcept {
    try {
      child.collect();
    } catch (...) {
      collectException(std::current_exception());
    }
  }
  void collectException(std::exception_ptr exception) noexcept {
    firstException_.record(std::move(exception), this->getContext());
  }

  FirstException firstException_;
  Children children_;
};

template <Operation... Ops>
class WhenAllTuple : public WhenAll<ChildTuple<WhenAllChild<Ops>...>> {
 public:
  explicit WhenAllTuple(Ops&&... operations)
      : WhenAllTuple::WhenAll(std::in_place, std::move(operations)...) {}

  [[gnu::always_inline]] std::tuple<StoredResultOf<Ops>...> finish() {
    return std::apply(
        [](auto&... child) { return std::tuple<StoredResultOf<Ops>...>(child.takeResult()...); },
        this->getSuccessfulChildren().elements);
  }
};

template <Operation... Ops>
using WhenAllWait = Wait<WhenAllTuple<Ops...>, Ops...>;

template <Operation Op>
class WhenAllRange : public WhenAll<ChildVector<WhenAllChild<Op>>> {
 public:
  using WhenAllRange::WhenAll::WhenAll;

  std::conditional_t<std::is_void_v<ResultOf<Op>>, void, std::vector<StoredResultOf<Op>>> finish() {
    [[maybe_unused]] auto& children = this->getSuccessfulChildren().elements;
    if constexpr (!std::is_void_v<ResultOf<Op>>) {
      std::vector<StoredResultOf<Op>> results;
      results.reserve(children.size());
      for (WhenAllChild<Op>& child : children) results.push_back(child.takeResult());
      return results;
    }
  }
};

}  // namespace detail

/// Waits for all of `waitables` concurrently. The first exception stops the remaining operations, and the
/// wait rethrows it once they have ended.
/// @param waitables One or more waitables, of any types.
/// @returns A waitable that returns a std::tuple of the results. `void` appears as std::monostate, and the
///   value of an lvalue future as a std::reference_wrapper.
template <Waitable... W>
  requires(sizeof...(W) > 0)
detail::WhenAllWait<detail::OperationOf<W>...> whenAll(W&&... waitables) {
  return detail::WhenAllWait<detail::OperationOf<W>...>(std::in_place,
                                                        toOperation(std::forward<W>(waitables))...);
}

/// Waits for all elements of a range concurrently, and handles exceptions like the variadic overload.
/// @param waitables A range of waitables, which may be empty.
/// @returns A waitable that returns a std::vector of the results in input order, or nothing if they are
///   `void`.
template <WaitableRange Range>
Wait<detail::WhenAllRange<detail::ElementOperation<Range>>> whenAll(Range&& waitables) {
  return detail::makeWait<detail::WhenAllRange<detail::ElementOperation<Range>>>(
      std::in_place, std::forward<Range>(waitables));
}
COEXEC_OTHERWISE(whenAll, "whenAll takes waitables, or a range of them; " COEXEC_ADVISE_WAITABLE);

}  // namespace coexec
