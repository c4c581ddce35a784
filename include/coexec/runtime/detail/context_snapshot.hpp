#pragma once

#include <coexec/base/detail/function_ref.hpp>
#include <coexec/base/detail/pool_allocator.hpp>
#include <coexec/runtime/detail/thread_context.hpp>

#include <memory>

namespace coexec::detail {

class Bindings;

/// The value that one context hook captured. `next` links the values of the other hooks.
class HookValue : public AlignedPoolAllocated {
 public:
  virtual ~HookValue() = default;

  /// Installs a copy of the value on the calling thread.
  virtual void install() const = 0;

  std::unique_ptr<HookValue> next;
};

/// One call of addContextHook. Hooks form a list that only grows, and are never destroyed.
class ContextHook {
 public:
  [[nodiscard]] virtual std::unique_ptr<HookValue> capture() const = 0;

  /// Calls `body`, and then restores the value that was installed before.
  virtual void preserveAround(FunctionRef<void()> body) const = 0;

  const ContextHook* next = nullptr;

 protected:
  ~ContextHook() = default;
};

extern constinit Atomic<const ContextHook*> contextHooks;

// Relaxed: a caller that traverses the list reloads it with seq_cst.
inline bool hasContextHooks() noexcept { return contextHooks.load(kRelaxed) != nullptr; }

/// What a task inherits from the code that starts it: TaskLocal bindings, and the hooks' values.
struct ContextSnapshot {
  /// Returns false if capture() would return an empty snapshot.
  [[nodiscard]] static bool isNeeded() noexcept {
    return (threadContext.running != nullptr && threadContext.running->hasAny(TaskContext::kHasSnapshot)) ||
           hasContextHooks();
  }

  /// Captures the calling thread's context. Throws std::bad_alloc, or what a hook throws.
  [[nodiscard]] static ContextSnapshot capture();

  std::shared_ptr<const Bindings> bindings;
  std::unique_ptr<HookValue> hookValues;
};

/// A context that supplies a ContextSnapshot to all its descendants.
class SnapshotContext : public TaskContext, public PoolAllocated {
 public:
  explicit SnapshotContext(ContextSnapshot captured) noexcept : snapshot(std::move(captured)) {}

  void enter(TaskContext& parent) noexcept { nestIn(parent, kPassive | kSnapshot | kHasSnapshot); }

  /// Nests this context in `parent`, and calls `body` with the hooks' values installed.
  void runInside(TaskContext& parent, FunctionRef<void()> body) noexcept;

  /// Returns the innermost SnapshotContext that is `context` or an ancestor, or null.
  [[nodiscard]] static const SnapshotContext* findEnclosing(const TaskContext* context) noexcept;

  ContextSnapshot snapshot;
};

/// Installs the hook values of the snapshot that encloses `context`. A hook's exception is reported as
/// unhandled.
void installHookValues(const TaskContext& context) noexcept;

/// Calls `body`, which must not throw, and then restores every hook's previous value.
void runPreservingHookValues(FunctionRef<void()> body) noexcept;

/// Like runPreservingHookValues, for an operation's `start`: returns its result, or propagates its exception.
bool startPreservingHookValues(FunctionRef<bool()> start);

/// Returns the running task's context or, outside any task, one that has no executor and cannot be stopped.
TaskContext& getCurrentOrRootContext() noexcept;

/// Saves the hooks' values before one wait, and restores them after it.
class SavedHookValues {
 public:
  /// Returns the context in which to start the awaited operation.
  TaskContext& save(TaskContext& waiting) {
    if (!hasContextHooks()) [[likely]]
      return waiting;
    return capture(waiting);
  }

  /// Like save, but also saves the TaskLocal bindings, for a wait whose context does not descend from the
  /// running one.
  [[gnu::noinline]] TaskContext& saveWithBindings(TaskContext& waiting) {
    return ContextSnapshot::isNeeded() ? capture(waiting) : waiting;
  }

  void restore() const noexcept {
    if (snapshotContext_) [[unlikely]]
      installHookValues(*snapshotContext_);
  }

 private:
  struct Deleter {
    void operator()(SnapshotContext* snapshotContext) const noexcept;
  };

  TaskContext& capture(TaskContext& waiting);

  std::unique_ptr<SnapshotContext, Deleter> snapshotContext_;
};

}  // namespace coexec::detail
