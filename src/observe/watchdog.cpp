#include <coexec/observe/watchdog.hpp>

#include <coexec/base/detail/process.hpp>

#include <format>
#include <map>

#include "base/native_thread.hpp"
#include "base/text.hpp"
#include "executor/pool/thread_pool_impl.hpp"

namespace coexec {

/// The state that a Watchdog shares with its thread. Only that thread uses the ConditionTimers.
class detail::WatchdogThread {
 public:
  WatchdogThread(ThreadPoolImpl& pool, WatchdogOptions options)
      : pool_(pool.getSharedPointer()), options_(std::move(options)) {
    requirePositive(options_.longTask, "longTask");
    requirePositive(options_.fullQueue, "fullQueue");
    const bool isFraction = options_.nearlyFull > 0 && options_.nearlyFull <= 1;  // false for NaN
    if (!isFraction)
      throwInvalidArgument("a Watchdog's nearlyFull must be above 0 and at most 1, not {}",
                           options_.nearlyFull);
  }

  void run() noexcept {
    const Duration interval = std::max<std::chrono::nanoseconds>(
        std::min(options_.longTask.value(), options_.fullQueue.value()) / 4, std::chrono::milliseconds(1));
    do {
      const std::shared_ptr<ThreadPoolImpl> pool = pool_.lock();
      if (!pool || pool->getTerminatedEvent().isSet()) return;
      try {
        checkWorkers(*pool);
        checkQueue(*pool);
      } catch (...) {
        pool->reportException(std::current_exception());
      }
    } while (!parker_.parkUntil(interval.after(Clock::now())));
  }

  void stop() noexcept {
    if (generation_ != processGeneration) return;  // after a fork, the thread exists only in the parent
    isStopped_ = true;
    parker_.unpark();
    thread.join();
  }

  ServiceThread thread;

 private:
  /// Measures a period in which every check has found the same condition.
  struct ConditionTimer {
    std::uint64_t tick = 0;
    Clock::time_point since = kNever;
    bool isReported = false;

    /// Returns the length of the period if it has reached `limit`, but only the first time.
    std::optional<Clock::duration> checkLimit(Duration limit) noexcept {
      COEXEC_ASSERT(since != kNever);
      const Clock::duration lasted = Clock::now() - since;
      if (lasted < limit.value() || std::exchange(isReported, true)) return std::nullopt;
      return lasted;
    }
  };

  static void requirePositive(Duration value, const char* optionName) {
    if (!value.isPositive())
      throwInvalidArgument("a Watchdog's {} must be above zero, not {}", optionName, value.value());
  }

  void checkWorkers(ThreadPoolImpl& pool) {
    for (const WorkerSnapshot& worker : pool.getWorkerManager().snapshotWorkers()) {
      ConditionTimer& timer = runTimers_[worker.index];
      if (!worker.isActive) continue;
      if (timer.since == kNever || timer.tick != worker.tick) {
        timer = {worker.tick, worker.isStartExact ? worker.earliestStart : Clock::now()};
        continue;  // a worker that has just become active may still show its previous run
      }
      if (const auto lasted = timer.checkLimit(options_.longTask)) {
        raiseAlarm(pool, Alarm::Kind::LongTask, *lasted,
                   std::format("a task has occupied {} for {}: {}", worker.name, formatDuration(*lasted),
                               worker.formatTaskName()));
      }
    }
  }

  void checkQueue(ThreadPoolImpl& pool) {
    const auto isNearlyFull = [this](std::size_t used, std::size_t limit) {
      return used != 0 && static_cast<double>(used) / static_cast<double>(limit) >= options_.nearlyFull;
    };
    std::size_t size = pool.getLimiter().getLiveCount();
    std::size_t capacity = pool.getLimiter().getMaxLiveTasks().value_or(SIZE_MAX);
    const bool isNearMaxLiveTasks = isNearlyFull(size, capacity);
    if (!isNearMaxLiveTasks) {
      size = pool.getQueue().size();
      capacity = pool.getQueue().capacity();
    }
    if (!isNearlyFull(size, capacity)) {
      fullQueueTimer_ = {};
      return;
    }
    if (fullQueueTimer_.since == kNever) fullQueueTimer_.since = Clock::now();
    if (const auto lasted = fullQueueTimer_.checkLimit(options_.fullQueue)) {
      raiseAlarm(pool, Alarm::Kind::FullQueue, *lasted,
                 std::format("{} for {}, with {} of {}",
                             isNearMaxLiveTasks ? "maxLiveTasks has been nearly reached"
                                                : "the queue has been nearly full",
                             formatDuration(*lasted), size, capacity));
    }
  }

  void raiseAlarm(const ThreadPoolImpl& pool, Alarm::Kind kind, Clock::duration lasted,
                  const std::string& description) {
    if (isStopped_) return;
    const Alarm alarm{kind, lasted, escapeControlCharacters(pool.getName() + ": " + description)};
    options_.onAlarm ? pool.callHook<const Alarm&>(options_.onAlarm, alarm) : logLine(alarm.message);
  }

  const std::weak_ptr<ThreadPoolImpl> pool_;
  const WatchdogOptions options_;
  const std::uint32_t generation_ = processGeneration;
  Parker parker_;
  Atomic<bool> isStopped_{false};
  std::map<std::size_t, ConditionTimer> runTimers_;
  ConditionTimer fullQueueTimer_;
};

Watchdog::Watchdog(ThreadPoolExecutor& pool, Options options)
    : state_(
          std::make_shared<detail::WatchdogThread>(detail::ThreadPoolImpl::from(pool), std::move(options))) {
  detail::ThreadPoolImpl::from(pool).requireSameProcess();
  // The thread has its own reference, since onAlarm may destroy this object.
  state_->thread.ensureStarted("coexec-watchdog", [state = state_] { state->run(); });
}

Watchdog::~Watchdog() { state_->stop(); }

}  // namespace coexec
