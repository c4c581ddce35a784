#include <coexec/task/detail/foreign_awaiter.hpp>

#include <coexec/base/detail/pool_allocator.hpp>

namespace coexec::detail {
namespace {

struct Relay {
  struct promise_type : PoolAllocated {
    struct FinalAwaiter : std::suspend_always {
      [[gnu::noinline]] static void await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        self.promise().target.arrive();
      }
    };

    explicit promise_type(ForeignWait& wait) noexcept : target(wait) {}

    Relay get_return_object() noexcept { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_always initial_suspend() noexcept { return {}; }
    static FinalAwaiter final_suspend() noexcept { return {}; }
    static void return_void() noexcept {}
    [[noreturn]] static void unhandled_exception() noexcept { std::terminate(); }

    ForeignWait& target;
  };

  std::coroutine_handle<> handle;
};

Relay createRelay(ForeignWait& /*wait*/) { co_return; }

}  // namespace

ForeignWait::~ForeignWait() {
  if (relay_) relay_.destroy();
}

void ForeignWait::arrive() noexcept {
  if (hasFirstArrived_.exchange(true)) resume(*record_.done);
}

std::coroutine_handle<> ForeignWait::beginWait() {
  COEXEC_ASSERT(!relay_ && threadContext.running != nullptr);
  static constexpr WaitSubject::Kind kKind{"another library's awaitable"};
  Continuation& frame = *record_.done;
  frame.context = threadContext.running;
  savedHookValues_.save(*frame.context);
  relay_ = createRelay(*this).handle;
  record_.subject = {&kKind};
  record_.registerAsUninterruptible();
  return relay_;
}

}  // namespace coexec::detail
