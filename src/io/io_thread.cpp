#include "io/io_thread.hpp"

#include <coexec/base/detail/process.hpp>

#include <sys/eventfd.h>

#include <csignal>

#include "runtime/thread_state.hpp"

namespace coexec::detail {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local IoThread* currentIoThread = nullptr;

struct SharedIoThread final : IoThread {
  SharedIoThread() noexcept : IoThread(nullptr) {}
};

// A write to a closed pipe then fails with EPIPE.
void blockBrokenPipeSignal() noexcept {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

IoThread::~IoThread() {
  for (Backoff backoff; wakerCount_ != 0;) backoff.pause();
}

IoThread* IoThread::current() noexcept { return currentIoThread; }

IoThread& IoThread::selectForTask(const TaskContext& context) {
  // Only a task of this thread's executor keeps the thread alive until the I/O completes.
  IoThread* ioThread = currentIoThread;
  if (ioThread != nullptr &&
      (&context.getScheduler() == ioThread ||
       (ioThread->root_.getParent() != nullptr && context.isWithin(*ioThread->root_.getParent())))) {
    return *ioThread;
  }
  auto& shared = getProcessSingleton<SharedIoThread>();
  shared.ensureStarted("coexec-io", nullptr);
  return shared;
}

void IoThread::ensureStarted(std::string_view name, std::shared_ptr<void> owner) {
  auto body = [this, owner = std::move(owner)] {
    run();
    reactor_.reset();
  };
  // An io_uring is tied to the thread that sets it up.
  thread_.ensureStarted(name, std::move(body), [&] {
    UniqueFd wakeUpFd(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "start", name));
    reactor_ = makeReactor(wakeUpFd.get(), *this);
    wakeUpFd_ = std::move(wakeUpFd);
  });
}

void IoThread::post(Continuation& continuation) noexcept {
  const bool wasSleeping = inbox_.push(continuation, [this] {
    if (isSleeping_) ++wakerCount_;
    return std::exchange(isSleeping_, false);
  });
  if (!wasSleeping) return;
  eventfd_write(wakeUpFd_.get(), 1);
  --wakerCount_;
}

void IoThread::resume(Continuation& continuation) noexcept {
  currentIoThread == this ? readyQueue_.push(continuation) : post(continuation);
}

void IoThread::poll() noexcept {
  WakeList wakeups;
  getReactor().poll(false, wakeups);
}

void IoThread::sleep() noexcept {
  {
    const std::lock_guard guard(inbox_.getLock());
    if (inbox_.hasWork()) return;
    COEXEC_ASSERT(!isSleeping_);
    isSleeping_ = true;
  }
  const Clock::time_point start = Clock::now();
  WakeList wakeups;  // runs after the lock below is released
  getReactor().poll(true, wakeups);
  thisThread.spin.recordParkDuration(Clock::now() - start);
  const std::lock_guard guard(inbox_.getLock());
  isSleeping_ = false;
}

void IoThread::run() noexcept {
  COEXEC_ASSERT(currentIoThread == nullptr && reactor_ != nullptr);
  currentIoThread = this;
  thisThread.isBlockingForbidden = true;
  blockBrokenPipeSignal();
  const CurrentTaskGuard currentTaskGuard(root_);
  const auto hasWork = [this] { return !readyQueue_.empty() || inbox_.hasWork(); };
  const auto pollFindsWork = [&] {
    poll();
    return hasWork();
  };
  while (!exitRequest_.isReceived || hasWork()) {
    if (inbox_.hasWork()) {
      IntrusiveQueue<Continuation> posted = inbox_.popAll();
      readyQueue_.append(posted);
    }
    // One batch per poll, so that tasks that keep waking each other cannot starve the reactor.
    for (IntrusiveQueue<Continuation> batch = std::exchange(readyQueue_, {});
         Continuation* continuation = batch.pop();) {
      runContinuation(*continuation);
    }
    if (hasWork() || exitRequest_.isReceived) {
      poll();
    } else if (!thisThread.spin.spinUntil(pollFindsWork)) {
      sleep();
    }
  }
}

}  // namespace coexec::detail
