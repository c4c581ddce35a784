#pragma once

#include <coexec/base/detail/synchronization.hpp>
#include <coexec/compose/detail/children.hpp>

#include <optional>

namespace coexec {
namespace detail {

template <Operation Op>
class WhenAnyChild : public ChildContinuation {
 public:
  static constexpr bool kIsLeaf = Leaf<Op>;

  explicit WhenAnyChild(Op&& operation) : operation_(std::move(operation)) {}

  Op& getOperation() noexcept { return *operation_; }
  /// Destroying an operation undoes it, unless its finish() has been called.
  void destroyOperation() noexcept { operation_.reset(); }

 private:
  std::optional<Op> operation_;
};

enum class WinCondition : std::uint8_t { Completion, Success };

/// The operation behind whenAny and firstSuccess.
///
/// Children can complete concurrently, so each calls trySetWinner, where `lock_` guards all the result
/// fields. The first child that meets `Condition` sets `hasWinner_` and sends the others a stop request. A
/// child that completes later is destroyed without finish(), which undoes it: a received item or a permit is
/// returned.
///
/// If the winner can be undone, it is not committed yet, because this operation may itself be a child of
/// another whenAny, and not be selected. It is recorded in `winner_`, and finish() commits it. If this
/// operation is destroyed instead, so is the winner. Any other winner's result is stored in `result_`
/// immediately.
///
/// finish() needs no lock, because ForkJoin resumes the waiter only after every child has been collected.
template <WinCondition Condition, typename Result, typename Children>
class WhenAnyOperation : public ForkJoin<WhenAnyOperation<Condition, Result, Children>> {
 public:
  template <typename... Inputs>
  explicit WhenAnyOperation(std::in_place_t tag, Inputs&&... inputs)
      : children_(tag, std::forward<Inputs>(inputs)...) {
    if (children_.size() == 0)
      throw std::invalid_argument("whenAny and firstSuccess need at least one waitable");
  }
  WhenAnyOperation(WhenAnyOperation&& other) noexcept(std::is_nothrow_move_constructible_v<Children>)
      : children_(std::move(other.children_)) {}

  [[nodiscard]] bool hasUncommittedResult() const noexcept { return commitWinner_ != nullptr; }

  Result finish() {
    COEXEC_ASSERT(hasUncommittedResult() ? !result_.hasValue() : result_.hasValue() || exception_);
    if (hasUncommittedResult()) return commitWinner_(*winner_);
    if (!result_.hasValue()) std::rethrow_exception(std::exchange(exception_, nullptr));
    return result_.take();
  }

 private:
  friend class ForkJoin<WhenAnyOperation>;
  static constexpr TaskContext::Traits kTraits = TaskContext::kConcurrent | TaskContext::kTentative;

  Children& getChildren() noexcept { return children_; }

  /// Calls finish() on the child at `index`, and converts its value to `Result`.
  template <typename Op, typename Index>
  static Result commit(Op& operation, [[maybe_unused]] Index index) {
    if constexpr (Condition == WinCondition::Success) {
      return operation.finish();
    } else if constexpr (!std::is_integral_v<Index>) {
      return Result(std::in_place_index<Index::value>, finishAsStored(operation));
    } else if constexpr (std::is_void_v<ResultOf<Op>>) {
      operation.finish();
      return index;
    } else {
      return Result(index, operation.finish());
    }
  }

  template <typename Child, typename Index>
  void collect(Child& child, Index index) noexcept {
    bool isCommitDeferred = false;
    trySetWinner([&] {
      isCommitDeferred = needsCommit(child.getOperation());
      if (!isCommitDeferred) {
        result_.emplace([&] { return commit(child.getOperation(), index); });
        return;
      }
      winner_ = &child;
      commitWinner_ = [](ChildContinuation& winner) {
        return commit(static_cast<Child&>(winner).getOperation(), winner.getIndex<Index>());
      };
    });
    if (!isCommitDeferred) child.destroyOperation();
  }

  void collectException(const std::exception_ptr& exception) noexcept {
    trySetWinner([&] { std::rethrow_exception(exception); });
  }

  void trySetWinner(std::invocable auto storeResult) noexcept {
    WakeList wakeups;
    const std::lock_guard guard(lock_);
    if (hasWinner_) return;
    COEXEC_ASSERT(winner_ == nullptr && !result_.hasValue());
    try {
      storeResult();
    } catch (...) {
      exception_ = std::current_exception();
      // A child that was merely interrupted does not win, because another child may already have a result.
      if (Condition == WinCondition::Success ||
          (this->getContext().isStoppedOrExpired() && isInterruption(exception_)))
        return;
    }
    hasWinner_ = true;
    this->getContext().requestStop(wakeups);
  }

  Children children_;
  OptionalStorage<Result> result_;
  std::exception_ptr exception_;
  ChildContinuation* winner_ = nullptr;
  Result (*commitWinner_)(ChildContinuation&) = nullptr;
  SpinLock lock_;
  bool hasWinner_ = false;
};

template <Operation... Ops>
using CommonResult =
    std::common_type_t<std::conditional_t<std::is_void_v<ResultOf<Ops>>, void, StoredResultOf<Ops>>...>;

template <Operation Op>
using IndexedResult =
    std::conditional_t<std::is_void_v<ResultOf<Op>>, std::size_t, std::pair<std::size_t, StoredResultOf<Op>>>;

template <Operation... Ops>
using WhenAnyTuple = WhenAnyOperation<WinCondition::Completion, std::variant<StoredResultOf<Ops>...>,
                                      ChildTuple<WhenAnyChild<Ops>...>>;
template <Operation Op>
using WhenAnyRange =
    WhenAnyOperation<WinCondition::Completion, IndexedResult<Op>, ChildVector<WhenAnyChild<Op>>>;
template <Operation... Ops>
using FirstSuccessTuple =
    WhenAnyOperation<WinCondition::Success, CommonResult<Ops...>, ChildTuple<WhenAnyChild<Ops>...>>;
template <Operation Op>
using FirstSuccessRange =
    WhenAnyOperation<WinCondition::Success, CommonResult<Op>, ChildVector<WhenAnyChild<Op>>>;

}  // namespace detail

/// Waits for the first of `waitables` to complete. The remaining operations receive a stop request and are
/// waited for. A send, receive, lock or acquire that is not selected has no effect.
/// @param waitables One or more waitables, of any types.
/// @returns A waitable that returns a std::variant, whose index is that of the first waitable to complete, or
///   throws that waitable's exception.
template <Waitable... W>
  requires(sizeof...(W) > 0)
Wait<detail::WhenAnyTuple<detail::OperationOf<W>...>> whenAny(W&&... waitables) {
  return detail::makeWait<detail::WhenAnyTuple<detail::OperationOf<W>...>>(
      std::in_place, toOperation(std::forward<W>(waitables))...);
}

/// Waits for the first element of a range to complete, and stops the others like the variadic overload.
/// @param waitables A range of waitables.
/// @returns A waitable that returns a std::pair of that element's index and value, or only the index if the
///   value is `void`.
/// @throws std::invalid_argument If `waitables` is empty.
template <WaitableRange Range>
Wait<detail::WhenAnyRange<detail::ElementOperation<Range>>> whenAny(Range&& waitables) {
  return detail::makeWait<detail::WhenAnyRange<detail::ElementOperation<Range>>>(
      std::in_place, std::forward<Range>(waitables));
}
COEXEC_OTHERWISE(whenAny, "whenAny takes waitables, or a range of them; " COEXEC_ADVISE_WAITABLE);

/// The type that the values of all of `W` convert to.
template <Waitable... W>
using CommonValue = detail::CommonResult<detail::OperationOf<W>...>;

/// Like whenAny, but waits for the first of `waitables` to succeed, and ignores exceptions until then.
/// @param waitables One or more waitables whose results have a common type.
/// @returns A waitable that returns the first value, or throws the last exception if all of them fail.
template <Waitable... W, typename T = CommonValue<W...>>
Wait<detail::FirstSuccessTuple<detail::OperationOf<W>...>> firstSuccess(W&&... waitables) {
  return detail::makeWait<detail::FirstSuccessTuple<detail::OperationOf<W>...>>(
      std::in_place, toOperation(std::forward<W>(waitables))...);
}

/// Waits for the first element of a range to succeed, like the variadic overload.
/// @param waitables A range of waitables.
/// @returns A waitable that returns the first value, or throws the last exception if all elements fail.
/// @throws std::invalid_argument If `waitables` is empty.
template <WaitableRange Range>
Wait<detail::FirstSuccessRange<detail::ElementOperation<Range>>> firstSuccess(Range&& waitables) {
  return detail::makeWait<detail::FirstSuccessRange<detail::ElementOperation<Range>>>(
      std::in_place, std::forward<Range>(waitables));
}
COEXEC_OTHERWISE(
    firstSuccess,
    "firstSuccess takes waitables with a common result type, or a range of them; " COEXEC_ADVISE_WAITABLE);

}  // namespace coexec
