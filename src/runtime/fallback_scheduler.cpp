// The schedulers of another library's coroutine, and of the Tasks that it awaits.

#include <coexec/base/detail/process.hpp>
#include <coexec/runtime/detail/operation.hpp>

#include <exception>

#include "base/native_thread.hpp"
#include "runtime/thread_state.hpp"

namespace coexec::detail {
namespace {

/// Runs the continuations that have no other thread to run on. It is started on first use, and never exits.
class FallbackThread {
 public:
  enum class Action : std::uint8_t { Run, PassToScheduler };

  /// Returns false if the thread cannot be started.
  static bool post(Action action, Continuation& continuation) noexcept {
    try {
      auto& self = getProcessSingleton<FallbackThread>();
      self.thread_.ensureStarted("coexec-fallback", [&self] { self.run(); });
      (action == Action::Run ? self.toRun_ : self.toPass_).pushAndUnpark(continuation, self.parker_);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

 private:
  [[noreturn]] void run() noexcept {
    for (;; parker_.parkUntil(kNever)) {
      IntrusiveQueue<Continuation> toRun = toRun_.popAll();
      IntrusiveQueue<Continuation> toPass = toPass_.popAll();
      while (Continuation* continuation = toPass.pop()) resume(*continuation);
      while (Continuation* continuation = toRun.pop()) runContinuation(*continuation);
    }
  }

  Inbox<> toRun_;
  Inbox<> toPass_;
  Parker parker_;
  ServiceThread thread_;
};

class InlineScheduler final : public Scheduler {
 public:
  void resume(Continuation& continuation) noexcept override {
    if (thisThread.isBlockingForbidden) {
      runOnFallbackThread(continuation);
    } else {
      resumeOnBoundedStack(continuation, [&] { runContinuation(continuation); });
    }
  }
};

class FallbackScheduler final : public Scheduler {
 public:
  void resume(Continuation& continuation) noexcept override { runOnFallbackThread(continuation); }
};

/// Returns the root context of a SchedulerType. It is never destroyed, since coroutines may resume while the
/// program exits.
template <typename SchedulerType>
TaskContext& getRootContext() noexcept {
  struct Root {
    SchedulerType scheduler;
    TaskContext context{scheduler, nullptr, TaskContext::kPassive};
  };
  union Immortal {
    constexpr Immortal() : root() {}
    ~Immortal() {}  // NOLINT(modernize-use-equals-default): a default one would be deleted
    Root root;
  };
  static constinit Immortal instance;
  return instance.root.context;
}

}  // namespace

void runOnFallbackThread(Continuation& continuation) noexcept {
  if (FallbackThread::post(FallbackThread::Action::Run, continuation)) return;
  resumeOnBoundedStack(continuation, [&] { runContinuation(continuation); });
}

bool resumeFromFallbackThread(Continuation& continuation) noexcept {
  return FallbackThread::post(FallbackThread::Action::PassToScheduler, continuation);
}

TaskContext& getInlineContext() noexcept { return getRootContext<InlineScheduler>(); }

TaskContext& getFallbackContext() noexcept { return getRootContext<FallbackScheduler>(); }

}  // namespace coexec::detail
