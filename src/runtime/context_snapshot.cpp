#include <coexec/runtime/detail/context_snapshot.hpp>

#include <coexec/base/errors.hpp>
#include <coexec/runtime/context_hook.hpp>
#include <coexec/runtime/detail/operation.hpp>
#include <coexec/runtime/task_local.hpp>

#include <vector>

namespace coexec::detail {

constinit Atomic<const ContextHook*> contextHooks{nullptr};

namespace {

// Calls `body` exactly once, inside preserveAround of `hook` and of each later hook, even if a hook throws.
void runInsideHooks(const ContextHook* hook, FunctionRef<void()> body) noexcept {
  if (hook == nullptr) {
    body();
    return;
  }
  bool isCalled = false;
  const auto runRemaining = [&] {
    COEXEC_ASSERT(!isCalled);
    isCalled = true;
    runInsideHooks(hook->next, body);
  };
  if (const std::exception_ptr exception = captureException([&] { hook->preserveAround(runRemaining); }))
    reportUnhandled(getCurrentOrRootContext(), exception);
  if (!isCalled) runRemaining();
}

}  // namespace

void registerContextHook(ContextHook& hook) noexcept {
  COEXEC_ASSERT(hook.next == nullptr);
  hook.next = contextHooks.load();
  while (!contextHooks.compare_exchange_weak(hook.next, &hook)) {
  }
}

ContextSnapshot ContextSnapshot::capture() {
  ContextSnapshot snapshot;
  if (const SnapshotContext* snapshotContext = SnapshotContext::findEnclosing(threadContext.running))
    snapshot.bindings = snapshotContext->snapshot.bindings;
  for (const ContextHook* hook = contextHooks.load(); hook != nullptr; hook = hook->next) {
    std::unique_ptr<HookValue> value = hook->capture();
    value->next = std::move(snapshot.hookValues);
    snapshot.hookValues = std::move(value);
  }
  return snapshot;
}

void SnapshotContext::runInside(TaskContext& parent, FunctionRef<void()> body) noexcept {
  enter(parent);
  runPreservingHookValues([&] {
    installHookValues(*this);
    body();
  });
}

const SnapshotContext* SnapshotContext::findEnclosing(const TaskContext* context) noexcept {
  if (context == nullptr || !context->hasAny(kHasSnapshot)) return nullptr;
  COEXEC_ASSERT(context->hasAny(kSnapshot) || context->getParent() != nullptr);
  while (!context->hasAny(kSnapshot)) context = context->getParent();
  return static_cast<const SnapshotContext*>(context);
}

void installHookValues(const TaskContext& context) noexcept {
  const SnapshotContext* snapshotContext = SnapshotContext::findEnclosing(&context);
  if (snapshotContext == nullptr) return;
  for (const HookValue* value = snapshotContext->snapshot.hookValues.get(); value != nullptr;
       value = value->next.get()) {
    if (const std::exception_ptr exception = captureException([value] { value->install(); }))
      reportUnhandled(context, exception);
  }
}

void runPreservingHookValues(FunctionRef<void()> body) noexcept { runInsideHooks(contextHooks.load(), body); }

bool startPreservingHookValues(FunctionRef<bool()> start) {
  bool isFinished = false;
  std::exception_ptr exception;
  runPreservingHookValues([&] { exception = captureException([&] { isFinished = start(); }); });
  if (exception) std::rethrow_exception(exception);
  return isFinished;
}

TaskContext& getCurrentOrRootContext() noexcept {
  return threadContext.running != nullptr ? *threadContext.running : getFallbackContext();
}

TaskContext& SavedHookValues::capture(TaskContext& waiting) {
  try {
    snapshotContext_.reset(new SnapshotContext(ContextSnapshot::capture()));
  } catch (...) {  // The wait may own a task or be part of a clean-up, so it must proceed.
    reportUnhandled(waiting, std::current_exception());
    return waiting;
  }
  snapshotContext_->enter(waiting);
  return *snapshotContext_;
}

void SavedHookValues::Deleter::operator()(SnapshotContext* snapshotContext) const noexcept {
  delete snapshotContext;
}

/// The visible TaskLocal values, immutable once shared. Hidden bindings are omitted, so a chain of tasks that
/// each rebind a key and submit a successor retains only one value.
class Bindings {
 public:
  struct Entry {
    std::uint64_t key;
    std::shared_ptr<const void> value;
  };

  [[nodiscard]] static const Bindings* getCurrent() noexcept {
    const SnapshotContext* snapshotContext = SnapshotContext::findEnclosing(threadContext.running);
    return snapshotContext != nullptr ? snapshotContext->snapshot.bindings.get() : nullptr;
  }

  std::vector<Entry, PoolAllocator<Entry>> entries;
};

/// A binding is a context, which is the running context until the binding ends. Awaits save and restore the
/// running context anyway, so bindings add no cost to them.
class BindingContext final : public SnapshotContext {
 public:
  using SnapshotContext::SnapshotContext;

  TaskContext* outer = threadContext.running;
  bool hasEnded = false;
};

LocalKey::LocalKey() noexcept {
  static constinit Atomic<std::uint64_t> keyCount{0};
  id_ = ++keyCount;
}

// Never inlined: see ThreadContext.
[[gnu::noinline]] const void* LocalKey::find() const noexcept {
  if (const Bindings* bindings = Bindings::getCurrent()) {
    for (const Bindings::Entry& entry : bindings->entries) {
      if (entry.key == id_) return entry.value.get();
    }
  }
  return nullptr;
}

[[gnu::noinline]] BindingContext& LocalKey::bind(std::shared_ptr<const void> value) const {
  auto bindings = std::allocate_shared<Bindings>(PoolAllocator<Bindings>());
  bindings->entries.push_back({id_, std::move(value)});
  if (const Bindings* outer = Bindings::getCurrent()) {
    for (const Bindings::Entry& entry : outer->entries) {
      if (entry.key != id_) bindings->entries.push_back(entry);
    }
  }
  auto* binding = new BindingContext({std::move(bindings), nullptr});
  binding->nestIn(getCurrentOrRootContext(), TaskContext::kPassive | TaskContext::kSnapshot |
                                                 TaskContext::kHasSnapshot | TaskContext::kBinding);
  threadContext.running = binding;
  return *binding;
}

// A binding that ends out of order is deleted only when those nested in it have ended, since they point to
// it.
[[gnu::noinline]] void LocalKey::unbind(BindingContext& binding) noexcept {
  COEXEC_ASSERT(binding.hasAny(TaskContext::kBinding) && !binding.hasEnded);
  binding.hasEnded = true;
  if (threadContext.running != &binding) return;
  while (threadContext.running != nullptr && threadContext.running->hasAny(TaskContext::kBinding)) {
    auto* innermost = static_cast<BindingContext*>(threadContext.running);
    if (!innermost->hasEnded) return;
    threadContext.running = innermost->outer;
    delete innermost;
  }
}

}  // namespace coexec::detail
