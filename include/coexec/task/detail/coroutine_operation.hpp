#pragma once

#include <coexec/task/task.hpp>

namespace coexec::detail {

/// Base of an operation that is implemented by the coroutine `Derived::run(context)`, which can be defined
/// out of line. `Derived::finish()` reads the coroutine's result and then commits. A plain Task cannot defer
/// its commit in this way, so whenAny could not undo it.
template <typename Derived, typename Outcome = void>
class CoroutineOperation {
 public:
  bool start(Continuation& done, TaskContext& context) {
    task_ = toOperation(static_cast<Derived*>(this)->run(context));
    return task_.start(done, context);
  }

 protected:
  CoroutineOperation() noexcept = default;
  CoroutineOperation(const CoroutineOperation& /*other*/) noexcept {}

  [[nodiscard]] bool hasSucceeded() const noexcept { return !task_.hasFailed(); }
  Outcome takeTaskResult() { return task_.finish(); }

 private:
  TaskOperation<Outcome> task_;
};

}  // namespace coexec::detail
