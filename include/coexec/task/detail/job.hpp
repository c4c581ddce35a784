#pragma once

#include <coexec/task/detail/future_core.hpp>
#include <coexec/task/work.hpp>

namespace coexec::detail {

/// The state of a job's running coroutine. It is empty if `Body` does not return a Task.
template <typename Body>
struct RunningCoroutine {};

template <CoroutineBody Body>
struct RunningCoroutine<Body> : Continuation {
  TaskOperation<typename BodyValue<Body>::type> operation;
};

/// A future's shared state together with the body that produces its value. Dumps show the name of `WorkType`.
/// Only the thread that has claimed the body may access it: see FutureCore.
template <typename T, typename Body, typename WorkType, typename Core = ValueCore<T>>
class Job : public Core, RunningCoroutine<Body> {
 public:
  template <typename MakeBody>
  Job(std::in_place_t /*tag*/, MakeBody makeBody) : Core(CoroutineBody<Body> ? 0 : FutureCore::kSynchronous) {
    body_.emplace(makeBody);
  }

  using Core::getContext;

  Body& getBody() noexcept { return body_.value(); }

  void run(TaskContext& parent) noexcept override {
    COEXEC_ASSERT(this->isBodyInUse());
    if (this->getExtension() != nullptr && !parent.hasAny(TaskContext::kSnapshot)) [[unlikely]] {
      this->runWithExtension(parent);
      return;
    }
    getContext().nestIn(parent, TaskContext::kTask);
    if constexpr (CoroutineBody<Body>) {
      startCoroutine(parent.hasAny(TaskContext::kSnapshot) ? *parent.getParent() : parent);
    } else {
      complete([this]() -> T { return static_cast<T>(prepareBody()()); });
    }
  }

 protected:
  ~Job() override {
    // Whoever claimed the body has destroyed it.
    if (!this->hasAny(FutureCore::kClaimed)) body_.destroy();
  }

  void destroyBody() noexcept final {
    COEXEC_ASSERT(this->isBodyInUse());
    if constexpr (CoroutineBody<Body>) this->operation = {};
    body_.destroy();
    if (JobExtension* extension = this->getExtension()) [[unlikely]]
      extension->releaseBodyState();
  }

  [[nodiscard]] Label getLabel() const noexcept final { return Label(kCallableName<WorkType>); }

  /// Prepares the job's context and the thread's label for a call of the body, and returns the body.
  Body& prepareBody() {
    if constexpr (kSettable) getContext().relink();  // it may have run before
    setCurrentLabel(getLabel());
    return getBody();
  }

 private:
  static constexpr bool kSettable = !std::same_as<Core, ValueCore<T>>;

  /// Calls `function` with this job as the running task, and returns the exception that it throws, or null.
  std::exception_ptr invokeAsTask(std::invocable auto&& function) noexcept {
    const CurrentTaskGuard currentTaskGuard(getContext());
    return captureException(function);
  }

  /// Stores the value or exception of `produce`, destroys the body, and publishes the outcome. This drops the
  /// runner's reference, so the job may be deleted.
  void complete(std::invocable auto&& produce) noexcept {
    if constexpr (!kSettable) {
      std::exception_ptr exception = invokeAsTask([&] { this->getResult().emplace(produce); });
      destroyBody();
      exception ? this->finishBody(std::move(exception)) : this->finishBody(FutureCore::kSucceeded);
    } else {
      // Another thread may be storing a result, so the value stays in a local until trySetValue has the lock.
      WakeList wakeups;
      std::exception_ptr exception;
      {
        OptionalStorage<T> value;
        exception = invokeAsTask([&] { value.emplace(produce); });
        destroyBody();
        if (!exception)
          exception = invokeAsTask([&] { this->trySetValue([&] { return value.take(); }, wakeups); });
      }
      exception ? this->finishBody(std::move(exception)) : this->finishBody(FutureCore::Word{0});
    }
  }

  void startCoroutine(TaskContext& parent) noexcept {
    getCoroutineTracker(parent).onCoroutineStarted();
    // The completion runs in `parent`, because the job's own context may be destroyed once the outcome is
    // published.
    Continuation& completion = *this;
    completion.proceed = [](Continuation& self) noexcept { static_cast<Job&>(self).endCoroutine(); };
    completion.context = &parent;
    bool isFinished = true;
    std::exception_ptr exception = invokeAsTask([&] {
      this->operation = toOperation(prepareBody()());
      setCurrentLabel(this->operation.getLabel());
      isFinished = this->operation.start(completion, getContext());
      if (!isFinished) CurrentTaskGuard::runTransfers();
    });
    if (isFinished) endCoroutine(std::move(exception));
  }

  void endCoroutine(std::exception_ptr exception = nullptr) noexcept {
    CoroutineTracker& tracker = getCoroutineTracker(*static_cast<Continuation&>(*this).context);
    complete([&]() -> T {
      if (exception) std::rethrow_exception(std::exchange(exception, nullptr));
      return static_cast<T>(this->operation.finish());
    });
    tracker.onCoroutineEnded();
  }

  ManualLifetime<Body> body_;
};

/// A job whose value is a T, which the work's own result converts to.
template <typename T, typename W, typename... Arguments>
CoreRef makeJobWithResult(W&& work, Arguments&&... arguments) {
  return CoreRef(new Job<T, BoundWork<W, Arguments...>, std::decay_t<W>>(
      std::in_place, [&] { return bindWork(std::forward<W>(work), std::forward<Arguments>(arguments)...); }));
}

template <typename W, typename... Arguments>
CoreRef makeJob(W&& work, Arguments&&... arguments) {
  return makeJobWithResult<WorkResult<W, Arguments...>>(std::forward<W>(work),
                                                        std::forward<Arguments>(arguments)...);
}

}  // namespace coexec::detail
