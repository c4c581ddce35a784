#include "base/native_thread.hpp"

#include <coexec/base/detail/process.hpp>
#include <coexec/base/detail/synchronization.hpp>
#include <coexec/base/errors.hpp>

#include <sched.h>

#include <csignal>
#include <memory>
#include <system_error>

namespace coexec::detail {
namespace {

struct StartArguments {
  std::string name;
  std::move_only_function<void()> body;
};

void* runThread(void* argument) {
  const std::unique_ptr<StartArguments> arguments(static_cast<StartArguments*>(argument));
  pthread_setname_np(pthread_self(), arguments->name.c_str());
  arguments->body();
  return nullptr;
}

// Faults and profiling signals target the thread itself; every other signal belongs to the program.
sigset_t getProgramSignals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int threadSignal :
       {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, SIGPIPE, SIGPROF}) {
    sigdelset(&signals, threadSignal);
  }
  return signals;
}

}  // namespace

NativeThread::NativeThread(const Settings& settings, std::move_only_function<void()> body) {
  const auto throwIfError = [&](int error, const char* message) {
    if (error == 0) return;
    throw std::system_error(error, std::generic_category(), message + (" thread " + settings.name));
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  const std::unique_ptr<pthread_attr_t, int (*)(pthread_attr_t*)> attributesGuard(&attributes,
                                                                                  pthread_attr_destroy);
  if (settings.stackSize != 0) {
    throwIfError(pthread_attr_setstacksize(&attributes, settings.stackSize), "cannot set the stackSize of");
  }
  if (!settings.cpus.empty()) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (const int cpu : settings.cpus) CPU_SET(cpu, &cpus);
    throwIfError(pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus), "cannot set the cpus of");
  }

  auto arguments = std::make_unique<StartArguments>(StartArguments{settings.name, std::move(body)});
  const sigset_t blocked = getProgramSignals();
  sigset_t previousMask;
  pthread_sigmask(SIG_BLOCK, &blocked, &previousMask);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, runThread, arguments.get());
  pthread_sigmask(SIG_SETMASK, &previousMask, nullptr);
  throwIfError(error, error == EINVAL ? "invalid stackSize or cpus for" : "cannot start");
  [[maybe_unused]] const StartArguments* ownedByThread = arguments.release();
  handle_ = thread;
}

NativeThread::~NativeThread() {
  if (handle_) pthread_detach(*handle_);
  if (adopted_.joinable()) adopted_.detach();
}

void NativeThread::join() noexcept {
  if (handle_ && pthread_equal(*handle_, pthread_self()) == 0) {
    pthread_join(*handle_, nullptr);
    handle_.reset();
  }
  if (adopted_.joinable() && adopted_.get_id() != std::this_thread::get_id()) adopted_.join();
}

void ServiceThread::start(std::string_view name, std::move_only_function<void()> body,
                          std::move_only_function<void()> setUp) {
  const std::lock_guard guard(mutex_);
  if (isStarted_.load()) return;
  COEXEC_ASSERT(!thread_);
  const bool hasSetUp = setUp != nullptr;
  std::exception_ptr exception;
  Parker setUpEnded;
  // The thread uses this function's variables only until it unparks `setUpEnded`.
  NativeThread thread({.name = std::string(name)}, [&, hasSetUp, body = std::move(body)] mutable {
    if (hasSetUp) {
      exception = captureException(setUp);
      const bool hasFailed = exception != nullptr;
      setUpEnded.unpark();
      if (hasFailed) return;
    }
    body();
  });
  if (hasSetUp) setUpEnded.parkUntil(kNever);
  if (exception) {
    thread.join();
    std::rethrow_exception(exception);
  }
  thread_ = std::move(thread);
  isStarted_ = true;
}

void ServiceThread::join() noexcept {
  const std::lock_guard guard(mutex_);
  thread_.join();
}

constinit std::uint32_t processGeneration = 1;

void registerForkHandler() {
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork(nullptr, nullptr, [] { ++processGeneration; });
}

}  // namespace coexec::detail
