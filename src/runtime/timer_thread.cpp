#include <coexec/base/cpus.hpp>
#include <coexec/base/detail/process.hpp>
#include <coexec/base/detail/synchronization.hpp>
#include <coexec/runtime/detail/timer.hpp>

#include <algorithm>
#include <deque>

#include "base/native_thread.hpp"
#include "runtime/thread_state.hpp"
#include "runtime/timer_wheel.hpp"

namespace coexec::detail {
namespace {

/// The thread that fires the process's real-time timers. They are spread over shards, each with its own wheel
/// and lock, and each arming thread keeps to one shard.
///
/// Invariant: the thread wakes no later than `wakeAt_`, which is no later than any armed timer. Arming adds
/// the timer and then lowers `wakeAt_`. The thread resets `wakeAt_` to kNever and then scans the shards. So
/// either the scan finds the timer, or the arming thread sees the reset and unparks the thread if the timer
/// is the earliest. Arming thus makes a system call only for a new earliest timer, and disarming never does.
///
/// The exception is a delegated shard. When one scan fires many of a shard's timers, the thread skips that
/// shard until `delegatedUntil`, and a busy worker that uses the shard fires them, since it has their tasks
/// in its cache.
///
/// - The worker fires only sleeps, because a user's callback must not run as part of its pool.
/// - It extends the delegation only if it fired a timer and left none that has expired.
/// - The thread wakes at `delegatedUntil` whether or not a worker has acted, so no timer is delayed by more
///   than kDelegationPeriod.
/// - `delegatedUntil` only says who should fire. If both do, the wheel's lock still fires each timer once.
class TimerThread {
 public:
  // Twice as many shards as CPUs, so that running threads seldom share a wheel.
  TimerThread() {
    constexpr std::size_t kMaxShardCount = 128;
    for (std::size_t count = std::min(2 * availableCpus(), kMaxShardCount); count > 0; --count)
      shards_.emplace_back(this);
    shards_.emplace_back(this, 0);
  }

  /// Starts the thread on first use. Throws std::system_error if that fails.
  TimerQueue& getCurrentThreadShard() {
    thread_.ensureStarted("coexec-timer", [this] { run(); });
    if (ownShard == nullptr || ownShard->thread != this)
      ownShard = &shards_[nextShardIndex_++ % (shards_.size() - 1)];
    return *ownShard;
  }

  static void fireDelegatedTimers() noexcept {
    if (ownShard == nullptr) return;
    Clock::time_point delegatedUntil = ownShard->delegatedUntil.load();
    if (delegatedUntil == kNotDelegated) return;
    COEXEC_ASSERT(ownShard != &ownShard->thread->shards_.back());
    const Clock::time_point now = Clock::now();
    if (now >= delegatedUntil) {
      ownShard->delegatedUntil.compare_exchange_strong(delegatedUntil, kNotDelegated);
      return;
    }
    const bool wasBlockingForbidden = std::exchange(thisThread.isBlockingForbidden, true);
    WakeList wakeups;
    const auto [count, next] = ownShard->wheel.fireExpired(now, wakeups, TimerWheel::FireMode::ResumeOnly);
    if (count > 0 && next > now) ownShard->delegatedUntil = now + kDelegationPeriod;
    wakeups.run();
    thisThread.isBlockingForbidden = wasBlockingForbidden;
  }

 private:
  static constexpr Clock::time_point kNotDelegated = Clock::time_point::min();
  static constexpr std::chrono::microseconds kDelegationPeriod{100};
  static constexpr std::size_t kMinTimersToDelegate = selectForModelCheck(32, 1);

  struct alignas(kFalseSharingRange) Shard final : TimerQueue {
    // Ticks of 16 microseconds save most timers several moves between levels.
    Shard(TimerThread* owner, unsigned tickShift = 14) noexcept : thread(owner), wheel(tickShift) {}

    void arm(Timer& timer, Clock::time_point deadline) noexcept override {
      if (thread->lowerWakeTime(wheel.add(timer, deadline))) thread->parker_.unpark();
    }
    TimerQueue& getOrderedQueue() noexcept override { return thread->shards_.back(); }

    TimerThread* thread;
    Atomic<Clock::time_point> delegatedUntil{kNotDelegated};
    TimerWheel wheel;
  };

  [[gnu::tls_model("initial-exec")]] constinit static inline thread_local Shard* ownShard = nullptr;

  /// Fires the expired timers of `shard`, unless it is delegated. Returns when to process it next.
  Clock::time_point processShard(Shard& shard, Clock::time_point now) noexcept {
    COEXEC_ASSERT(shard.thread == this && thisThread.worker == nullptr);
    if (const Clock::time_point delegatedUntil = shard.delegatedUntil.load(); now < delegatedUntil)
      return delegatedUntil;
    WakeList wakeups;
    const auto [count, next] = shard.wheel.fireExpired(now, wakeups);
    wakeups.run();
    if (count < kMinTimersToDelegate || &shard == &shards_.back()) return next;
    return std::max(next, shard.delegatedUntil = Clock::now() + kDelegationPeriod);
  }

  /// Lowers `wakeAt_` to `time`. Returns false if it was no later already.
  bool lowerWakeTime(Clock::time_point time) noexcept {
    Clock::time_point wakeTime = wakeAt_.load();
    while (time < wakeTime) {
      if (wakeAt_.compare_exchange_weak(wakeTime, time)) return true;
    }
    return false;
  }

  [[noreturn]] void run() noexcept {
    thisThread.isBlockingForbidden = true;
    for (;;) {
      wakeAt_ = kNever;
      const Clock::time_point now = Clock::now();
      for (Shard& shard : shards_) lowerWakeTime(processShard(shard, now));
      parker_.parkUntil(wakeAt_.load());
    }
  }

  std::deque<Shard> shards_;  // the last is the ordered queue, which is never delegated
  Atomic<std::size_t> nextShardIndex_{0};
  Atomic<Clock::time_point> wakeAt_{kNever};
  Parker parker_;
  ServiceThread thread_;
};

}  // namespace

void fireDelegatedTimers() noexcept { TimerThread::fireDelegatedTimers(); }

TimerQueue& ExecutorServices::getTimerQueue() const {
  if (virtualClock != nullptr) return *virtualClock;
  return getProcessSingleton<TimerThread>().getCurrentThreadShard();
}

}  // namespace coexec::detail
