#pragma once

#include <coexec/task/detail/future_core.hpp>

#include <variant>

namespace coexec::detail {

/// A continuation that starts a scope's child, unless another thread has claimed the child first, and then
/// deletes itself. `Guard` keeps the continuation's context and scheduler alive until then.
///
/// The scope waits for its children, but not necessarily for this object. So `childContext` may be dangling,
/// and is used only once the claim has succeeded.
template <std::move_constructible Guard = std::monostate>
class ChildStartTask final : public Continuation, public PoolAllocated {
 public:
  ChildStartTask(TaskContext& ownContext, CoreRef job, TaskContext& childContext, Guard guard = {}) noexcept
      : Continuation{start, &ownContext},
        guard_(std::move(guard)),
        job_(std::move(job)),
        childContext_(&childContext) {}

 private:
  static void start(Continuation& continuation) noexcept {
    const std::unique_ptr<ChildStartTask> self(static_cast<ChildStartTask*>(&continuation));
    runIfUnclaimed(std::move(self->job_), *self->childContext_);
  }

  [[no_unique_address]] Guard guard_;
  CoreRef job_;
  TaskContext* childContext_;
};

}  // namespace coexec::detail
