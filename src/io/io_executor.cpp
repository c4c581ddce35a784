#include <coexec/io/io_executor.hpp>

#include <deque>
#include <format>

#include "executor/ref_counted_executor_impl.hpp"
#include "io/io_thread.hpp"

namespace coexec {
namespace detail {
namespace {

/// Distributes tasks and children round-robin over its I/O threads, each of which is the scheduler of the
/// tasks that it receives. All threads start with the first keep-alive reference, and exit on termination.
class IoExecutorImpl final : public RefCountedExecutorImpl {
 public:
  IoExecutorImpl(Executor& executor, std::size_t threadCount, ExceptionHandler handler)
      : RefCountedExecutorImpl(executor, std::format("io-{}", ++executorCount), std::move(handler)) {
    while (threads_.size() < threadCount) threads_.emplace_back(*this);
  }

  void admitRunnable(Runnable&& task) override {
    OwnedThread& thread = selectThread(taskCount_);
    auto* queued = new QueuedTask(thread.getRootContext(), KeepAlive::acquire(*this), std::move(task));
    queued->proceed = runUnlessWithdrawn;
    {
      const std::lock_guard guard(unstartedLock_);
      unstarted_.pushBack(*queued);
    }
    thread.resume(*queued);
  }

  void acquireKeepAlive() override {
    requireSameProcess();
    RefCountedExecutorImpl::acquireKeepAlive();
    if (isStarted_.load()) return;
    try {
      recordThreadStart();
      for (std::size_t index = 0; index < threads_.size(); ++index)
        threads_[index].ensureStarted(std::format("{}-{}", getName(), index + 1), shared_from_this());
    } catch (...) {
      releaseKeepAlive();
      throw;
    }
    isStarted_ = true;
  }

  // For work that belongs to no particular thread, such as a scheduled task.
  void resume(Continuation& continuation) noexcept override {
    IoThread* current = IoThread::current();
    const bool isOwnThread = current != nullptr && current->getRootContext().getParent() == &getRootContext();
    (isOwnThread ? *current : selectThread(resumptionCount_)).resume(continuation);
  }

  Scheduler& selectChildScheduler() noexcept override { return selectThread(childCount_); }
  [[nodiscard]] std::size_t getParallelism() const noexcept override { return threads_.size(); }

 private:
  struct OwnedThread final : IoThread {
    explicit OwnedThread(IoExecutorImpl& executor) noexcept
        : IoThread(&executor.getRootContext()), owner(executor) {
      services_ = owner.getServices();
    }

    Scheduler& selectChildScheduler() noexcept override { return owner.selectChildScheduler(); }
    void onCoroutineStarted() noexcept override { owner.onCoroutineStarted(); }
    void onCoroutineEnded() noexcept override { owner.onCoroutineEnded(); }

    IoExecutorImpl& owner;
  };

  // The thread that unlinks a QueuedTask from `unstarted_` gets its Runnable. The I/O thread deletes the
  // QueuedTask in either case.
  static void runUnlessWithdrawn(Continuation& continuation) noexcept {
    const std::unique_ptr<QueuedTask> queued(static_cast<QueuedTask*>(&continuation));
    IoExecutorImpl& self = downcast<OwnedThread>(queued->context->getScheduler()).owner;
    {
      const std::lock_guard guard(self.unstartedLock_);
      if (!queued->isLinked()) return;
      self.unstarted_.remove(*queued);
    }
    queued->runTask();
  }

  void withdrawQueuedTasks(TaskConsumer consumer) noexcept override {
    rejectNewTasks();
    const auto withdrawOldest = [this] {
      const std::lock_guard guard(unstartedLock_);
      QueuedTask* oldest = unstarted_.popFront();
      return oldest != nullptr ? std::move(oldest->task) : Runnable();
    };
    while (Runnable task = withdrawOldest()) consumer(std::move(task));
  }

  // Relaxed: the counter orders nothing, and any thread is a correct choice.
  OwnedThread& selectThread(Atomic<std::size_t>& counter) noexcept {
    return threads_[counter.fetch_add(1, kRelaxed) % threads_.size()];
  }

  void onTerminated() noexcept override {
    for (OwnedThread& thread : threads_) thread.requestExit();
  }

  void waitAndJoinThreads() noexcept override {
    RefCountedExecutorImpl::waitAndJoinThreads();
    for (OwnedThread& thread : threads_) thread.join();
  }

  static inline constinit Atomic<std::uint64_t> executorCount{0};

  std::deque<OwnedThread> threads_;
  SpinLock unstartedLock_;
  IntrusiveList<QueuedTask> unstarted_;
  // With one shared counter, two kinds of work that alternate would each use only half of the threads.
  Atomic<std::size_t> taskCount_{0};
  Atomic<std::size_t> childCount_{0};
  Atomic<std::size_t> resumptionCount_{0};
  Atomic<bool> isStarted_{false};
};

}  // namespace
}  // namespace detail

IoExecutor::IoExecutor(Count threads, ExceptionHandler onUnhandledException)
    : ExecutorService(detail::RefCountedExecutorImpl::create<detail::IoExecutorImpl>(
          *this, threads.requireAtLeast(1, "an IoExecutor's number of threads"),
          std::move(onUnhandledException))) {}

}  // namespace coexec
