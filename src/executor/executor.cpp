// Executor, and the implementation behind a user's subclass of it.

#include <coexec/executor/executor.hpp>

#include <thread>

#include "executor/ref_counted_executor_impl.hpp"
#include "runtime/thread_state.hpp"

namespace coexec {
namespace detail {
namespace {

/// A Runnable that owns a QueuedTask.
constexpr RunnableVtable kQueuedTaskVtable{
    [](RunnableStorage& storage, TaskContext& /*parent*/) {
      QueuedTask::runUnlessStopped(*getStoredPointer<QueuedTask>(storage));
    },
    [](RunnableStorage& storage) noexcept { delete getStoredPointer<QueuedTask>(storage); }};

/// A suspended coroutine must run to its end to release its resources. So if the executor drops a resumption,
/// the task gets a stop request and continues on the fallback thread.
void dropResumption(RunnableStorage& storage) noexcept {
  Continuation& continuation = *getStoredPointer<Continuation>(storage);
  TaskContext* task = continuation.context;
  while (task != nullptr && !task->hasAny(TaskContext::kTask)) task = task->getParent();
  if (task != nullptr) requestStopNow(*task);
  runOnFallbackThread(continuation);
}

constexpr RunnableVtable kResumptionVtable{[](RunnableStorage& storage, TaskContext& /*parent*/) {
                                             runContinuation(*getStoredPointer<Continuation>(storage));
                                           },
                                           dropResumption};

}  // namespace

/// Passes tasks to the subclass's doExecute, and resumptions to its doResume.
class CustomExecutorImpl final : public RefCountedExecutorImpl {
 public:
  CustomExecutorImpl(Executor& executor, std::string name, ExceptionHandler handler)
      : RefCountedExecutorImpl(executor, std::move(name), std::move(handler), TaskContext::kPassive) {}

  void admitRunnable(Runnable&& task) override {
    auto* queued = new QueuedTask(getRootContext(), KeepAlive::acquire(*this), std::move(task));
    services_.getExecutor()->doExecute(RunnableAccess::createFromPointer(kQueuedTaskVtable, queued));
  }

  void resume(Continuation& continuation) noexcept override {
    // doResume may block or run the continuation inline, which a timer or I/O thread must not do.
    if (thisThread.isBlockingForbidden && resumeFromFallbackThread(continuation)) return;
    resumeOnBoundedStack(continuation, [&] {
      // The coroutine may end immediately on another thread, and close() must still wait for doResume to
      // return.
      const KeepAlive keepAlive = KeepAlive::copy(*this);
      const NoCurrentTaskGuard noCurrentTaskGuard;
      try {
        Runnable resumption = RunnableAccess::createFromPointer(kResumptionVtable, &continuation);
        if (Executor* executor = services_.getExecutor()) executor->doResume(std::move(resumption));
      } catch (...) {  // A rejection, which dropResumption has handled.
      }
    });
  }

  [[nodiscard]] std::size_t getParallelism() const noexcept override {
    return std::max(1U, std::thread::hardware_concurrency());
  }
};

}  // namespace detail

Executor::Executor(std::string name, ExceptionHandler onUnhandledException)
    : Executor(detail::RefCountedExecutorImpl::create<detail::CustomExecutorImpl>(
          *this, std::move(name), std::move(onUnhandledException))) {}

Executor::~Executor() { impl_->detachExecutor(); }

void Executor::execute(Runnable task) {
  detail::RunnableAccess::requireNonEmpty(task);
  impl_->admitRunnable(std::move(task));
}

}  // namespace coexec
