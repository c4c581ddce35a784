#pragma once

#include <coexec/runtime/waitable.hpp>

namespace coexec {
namespace detail {

/// Runs `Inner` in a context that stop requests and enclosing timeouts do not reach.
template <Operation Inner>
class Shielded {
 public:
  static constexpr bool kIsLeaf = Leaf<Inner>;
  static constexpr bool kIsGroup = Group<Inner>;

  explicit Shielded(Inner&& inner) : inner_(std::move(inner)) {}

  [[nodiscard]] bool isReady() const noexcept { return isOperationReady(inner_); }
  [[nodiscard]] bool hasUncommittedResult() const noexcept { return needsCommit(inner_); }
  bool start(Continuation& done, TaskContext& context) {
    const TaskContext::Traits inheritedTraits =
        context.getTraits() & (TaskContext::kConcurrent | TaskContext::kTentative);
    context_.attachTo(context, TaskContext::kPassive | TaskContext::kShielded | inheritedTraits);
    return inner_.start(done, context_);
  }
  ResultOf<Inner> finish() { return inner_.finish(); }

 private:
  TaskContext context_;
  Inner inner_;
};

}  // namespace detail

/// Hides stop requests and enclosing timeouts from `waitable`, for cleanup that must finish. To limit its
/// duration, pass the result of withTimeout.
/// @param waitable The operation to protect.
/// @returns A waitable that returns or throws what `waitable` does.
template <Waitable W>
Wait<detail::Shielded<detail::OperationOf<W>>> shield(W&& waitable) {
  return detail::makeWait<detail::Shielded<detail::OperationOf<W>>>(toOperation(std::forward<W>(waitable)));
}
COEXEC_OTHERWISE(shield, COEXEC_ADVISE_WAITABLE);

}  // namespace coexec
