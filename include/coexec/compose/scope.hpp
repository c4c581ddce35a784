#pragma once

#include <coexec/compose/detail/scope_core.hpp>
#include <coexec/task/detail/job.hpp>
#include <coexec/task/future.hpp>

#include <optional>

namespace coexec {

/// Starts child tasks, all of which end before the enclosing withScope does. The body and the children may
/// call its members concurrently.
class TaskScope {
 public:
  explicit TaskScope(detail::ScopeCore& core) noexcept : core_(core) {}
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;

  /// Starts a child that runs concurrently with the body. The child may refer only to variables that are
  /// declared outside the body, because the body's local variables can be destroyed while it is running.
  /// @param work A Task or a callable.
  /// @param arguments Stored by value, and passed to `work`.
  /// @returns The child's future.
  /// @throws std::invalid_argument If `work` is an empty function.
  /// @throws std::logic_error If `work` is an empty Task.
  template <typename W, typename... Arguments>
    requires Work<W, Arguments...>
  Future<WorkResult<W, Arguments...>> spawn(W&& work, Arguments&&... arguments) {
    detail::CoreRef job = detail::makeJob(std::forward<W>(work), std::forward<Arguments>(arguments)...);
    core_.spawn(job);
    return Future<WorkResult<W, Arguments...>>(std::move(job));
  }
  COEXEC_OTHERWISE(spawn, COEXEC_ADVISE_WORK_WITH_ARGUMENTS);

  /// Waits until every child has exited.
  /// @returns A waitable without a value.
  /// @throws DeadlockException From the wait, if the caller is one of this scope's children.
  Wait<detail::ScopeCore::Join> join() { return detail::makeWait<detail::ScopeCore::Join>(core_); }

  /// Sends a stop request to all current and future children. This is not an error, and the body continues.
  void requestStop() noexcept { core_.stopChildren(); }

 private:
  detail::ScopeCore& core_;
};

/// A callable that takes a TaskScope& and returns a Task.
template <typename Body>
concept ScopeBody = std::invocable<std::decay_t<Body>&, TaskScope&> &&
                    detail::kIsTask<std::invoke_result_t<std::decay_t<Body>&, TaskScope&>>;

namespace detail {

/// The operation behind withScope. It constructs a `Core` from the wait's context and a `Setting`, and runs
/// `Body` with a `Handle` to that core. It is itself the continuation of the body's Task.
template <typename Body, typename Core = ScopeCore, typename Setting = OnFailure, typename Handle = TaskScope>
class ScopeOperation : Continuation {
  using T = typename std::invoke_result_t<Body&, Handle&>::value_type;

 public:
  static constexpr bool kIsGroup = true;

  template <typename Source>
  ScopeOperation(Setting setting, Source&& body) : setting_(setting), body_(std::forward<Source>(body)) {}
  ScopeOperation(ScopeOperation&& other) noexcept(std::is_nothrow_move_constructible_v<Body>)
      : ScopeOperation(other.setting_, std::move(other.body_)) {}

  bool start(Continuation& done, TaskContext& parent) {
    COEXEC_ASSERT(!core_.has_value());
    done_ = &done;
    Core& core = core_.emplace(parent, done, setting_);
    context = &core.getBodyContext();
    proceed = [](Continuation& continuation) noexcept {
      auto& self = static_cast<ScopeOperation&>(continuation);
      if (self.endBody()) continueWith(*self.done_);
    };
    if (auto exception = captureException([&] { bodyTask_ = toOperation(body_(handle_.emplace(core))); }))
      return core.endBody(std::move(exception));
    return bodyTask_.start(*this, *context) && endBody();
  }

  T finish() {
    core_->rethrowIfFailed();
    COEXEC_ASSERT(result_.hasValue());
    return result_.take();
  }

 private:
  bool endBody() noexcept {
    return core_->endBody(
        captureException([this] { result_.emplace([this] { return bodyTask_.finish(); }); }));
  }

  Setting setting_;
  Body body_;
  Continuation* done_ = nullptr;
  std::optional<Core> core_;
  std::optional<Handle> handle_;
  TaskOperation<T> bodyTask_;
  OptionalStorage<T> result_;
};

template <ScopeBody Body>
using ScopeWait = Wait<ScopeOperation<std::decay_t<Body>>>;

}  // namespace detail

/// Runs `body`, and waits for it and for every child that it spawns. If the body throws, the children receive
/// a stop request, and the wait rethrows the exception once they have exited.
/// @param onFailure How an exception from a child is handled.
/// @param body A callable that takes a `TaskScope&` and returns a Task.
/// @returns A waitable that returns the value of the body's Task.
template <ScopeBody Body>
detail::ScopeWait<Body> withScope(OnFailure onFailure, Body&& body) {
  return detail::makeWait<detail::ScopeOperation<std::decay_t<Body>>>(onFailure, std::forward<Body>(body));
}

/// Runs `body` in a scope with OnFailure::Stop: the first exception stops the body and the children, and the
/// wait rethrows it unwrapped.
/// @param body A callable that takes a `TaskScope&` and returns a Task.
/// @returns A waitable that returns the value of the body's Task.
template <ScopeBody Body>
detail::ScopeWait<Body> withScope(Body&& body) {
  return withScope(OnFailure::Stop, std::forward<Body>(body));
}
COEXEC_OTHERWISE(withScope, "the body of withScope is a coroutine: [&](TaskScope& scope) -> Task<T> { ... }");

}  // namespace coexec
