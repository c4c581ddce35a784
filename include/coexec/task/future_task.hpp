#pragma once

#include <coexec/task/promise.hpp>
#include <coexec/task/runnable.hpp>

namespace coexec {
namespace detail {

/// The core of a job whose result can also be set by another thread, and whose body can run repeatedly.
template <typename T>
class SettableCore : public ValueCore<T> {
 public:
  /// Returns a Task that calls the body and discards its value. Run it between beginRepeat and endRepeat.
  virtual Task<> runOnce() = 0;

 protected:
  using ValueCore<T>::ValueCore;
};

template <typename T, typename Body, typename WorkType>
class SettableJob final : public Job<T, Body, WorkType, SettableCore<T>> {
 public:
  using SettableJob::Job::Job;

  Task<> runOnce() override {
    if constexpr (CoroutineBody<Body>) {
      static_cast<void>(co_await this->prepareBody()());
    } else {
      static_cast<void>(this->prepareBody()());
    }
    co_return;
  }
};

template <typename T, Work W>
CoreRef makeSettableJob(W&& work) {
  return CoreRef(new SettableJob<T, BoundWork<W>, std::decay_t<W>>(
      std::in_place, [&] { return bindWork(std::forward<W>(work)); }));
}

/// Implements FutureTask::runAndReset. `singleRun` is the result of `job`'s runOnce().
bool runAndReset(FutureCore& job, Task<> singleRun);

}  // namespace detail

/// Work combined with its Future, to be run directly or passed to Executor::execute. The work runs at most
/// once, except through runAndReset().
/// @tparam T The type of the task's value, which can be deduced from the work.
template <TaskValue T>
class FutureTask : public Future<T> {
 public:
  /// Stores `work` without starting it.
  /// @param work A Task or a callable, whose result converts to `T`.
  /// @throws std::invalid_argument If `work` is an empty function.
  /// @throws std::logic_error If `work` is an empty Task.
  template <Work W>
    requires std::convertible_to<WorkResult<W>, T>
  explicit FutureTask(W&& work)  // NOLINT(bugprone-forwarding-reference-overload): constrained
      : Future<T>(detail::makeSettableJob<T>(std::forward<W>(work))) {}
  COEXEC_REFUSE_CALLABLE(FutureTask, !Work<Given>, COEXEC_ADVISE_WORK);

  /// Runs the work to completion on the calling thread, and stores its value or exception in the future.
  /// Does nothing if the work is running or the future is done.
  void run() const {
    this->getCore().captureContext();
    runnable().run();
  }

  /// Runs the work on the calling thread and discards its value, so that the future stays pending.
  /// @returns True if the work can run again. False if it threw, which fails the future, if it is running on
  ///   another thread, or if the future is done.
  bool runAndReset() const {
    const detail::CoreRef job = this->copyReference();
    return detail::runAndReset(*job, detail::downcast<detail::SettableCore<T>>(*job).runOnce());
  }

  /// Completes the future with a value. Work that has not started will never run.
  /// @param value Converted to `T`. It is omitted if `T` is `void`.
  /// @returns False if the future was already done, in which case it is unchanged.
  template <typename Value = T>
    requires detail::MakesValue<T, Value>
  bool set(Value&& value) const {
    return detail::trySetValue<T>(this->copyReference(), std::forward<Value>(value));
  }

  bool set() const
    requires std::is_void_v<T>
  {
    return detail::trySetValue<T>(this->copyReference());
  }

  /// Completes the future with an exception. Work that has not started will never run.
  /// @param failure The exception.
  /// @returns False if the future was already done, in which case it is unchanged.
  /// @throws std::invalid_argument If `failure` is null.
  bool setException(std::exception_ptr failure) const {
    return this->copyReference()->trySetException(std::move(failure));
  }

  /// Wraps this task for a queue or a thread.
  /// @returns A Runnable that runs this task, or cancels it if it is destroyed without being run.
  [[nodiscard]] Runnable runnable() const {
    return detail::RunnableAccess::createFromPointer(detail::kJobVtable,
                                                     this->copyReference().releaseOwnership());
  }
};

template <Work W>
FutureTask(W&&) -> FutureTask<WorkResult<W>>;
/// Selects the deleted constructor, whose diagnostic explains why `Given` is not work.
template <detail::PlainCallable Given>
  requires(!Work<Given>)
FutureTask(const Given&) -> FutureTask<void>;

}  // namespace coexec
