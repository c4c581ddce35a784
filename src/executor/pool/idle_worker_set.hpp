#pragma once

#include <coexec/base/cpus.hpp>
#include <coexec/base/detail/intrusive_list.hpp>
#include <coexec/base/detail/synchronization.hpp>

namespace coexec::detail {

/// A pool's sleepers and its searcher. A sleeper is a parked worker in `sleepers_`, which a producer can
/// wake. The searcher is the one idle worker that is responsible for noticing new work. While there is one, a
/// producer wakes nobody and makes no system call. The searcher spins, or polls with timed parks of at most
/// kMaxParkTimeout (Worker::awaitWork).
///
/// Invariant: while there is runnable work and a sleeper, some worker is the searcher, or a thread is about
/// to make one. Three rules maintain it:
///
///   1. A producer adds its work, and then calls ensureSearcher(), which reads `state_`.
///   2. Worker::park updates `state_`, and then, if that leaves no searcher, looks for work.
///   3. Worker::stopSearching clears the flag in `state_`, and then looks for more work.
///
/// Each side writes one variable and then reads the other, all with sequential consistency. So if the
/// producer reads the state from before a worker's update, that worker sees the work, and calls
/// ensureSearcher() itself. If it reads the state from afterwards, it wakes a sleeper or finds a searcher,
/// which must later follow rule 2 or 3. A Parker keeps an unpark that precedes the park. So a sleeper needs
/// no timeout to recover a lost wake-up.
///
/// `lock_` guards `sleepers_`, and keeps the count in `state_` equal to its length.
class IdleWorkerSet {
 public:
  struct Sleeper : IntrusiveListNode {
    Parker parker;
  };

  /// If there is a sleeper and no searcher, makes the most recent sleeper the searcher and unparks it.
  /// Returns false if there is neither a sleeper nor a searcher.
  bool ensureSearcher() noexcept {
    const std::uint32_t state = state_.load();
    if (needsWake(state)) wakeNewest();
    return state != 0;
  }

  [[nodiscard]] bool needsWake() const noexcept { return needsWake(state_.load()); }

  bool tryBecomeSearcher() noexcept {
    return (state_.load() & kSearching) == 0 && (state_.fetch_or(kSearching) & kSearching) == 0;
  }
  void stopSearching() noexcept {
    const std::uint32_t previous = state_.fetch_and(~kSearching);
    COEXEC_ASSERT((previous & kSearching) != 0);
  }

  /// Limits spinning workers to about half the CPUs. More would yield to each other, and delay threads with
  /// work.
  bool tryBecomeSpinner() noexcept {
    if (spinnerCount_.load() >= maxSpinnerCount_) return false;
    ++spinnerCount_;
    return true;
  }
  void stopSpinning() noexcept { --spinnerCount_; }

  /// Adds `sleeper`, and in the same atomic step ends its role as searcher if `isSearching`. Returns true if
  /// the pool now has no searcher, in which case the caller must look for work before it parks.
  bool transitionToParked(Sleeper& sleeper, bool isSearching) noexcept {
    const std::lock_guard guard(lock_);
    COEXEC_ASSERT(!isSearching || (state_.load(kRelaxed) & kSearching) != 0);
    sleepers_.pushFront(sleeper);
    return ((state_ += kOneSleeper - (isSearching ? kSearching : 0)) & kSearching) == 0;
  }

  /// Removes `sleeper`. Returns true if ensureSearcher has done so already, and has thereby made it the
  /// searcher.
  bool transitionFromParked(Sleeper& sleeper) noexcept {
    const std::lock_guard guard(lock_);
    if (!sleeper.isLinked()) return true;
    sleepers_.remove(sleeper);
    state_ -= kOneSleeper;
    return false;
  }

 private:
  static constexpr std::uint32_t kSearching = 1;
  static constexpr std::uint32_t kOneSleeper = 2;

  static bool needsWake(std::uint32_t state) noexcept { return state != 0 && (state & kSearching) == 0; }

  [[gnu::noinline]] void wakeNewest() noexcept {
    Sleeper* sleeper = nullptr;
    {
      const std::lock_guard guard(lock_);
      std::uint32_t state = state_.load();
      do {
        if (!needsWake(state)) return;
      } while (!state_.compare_exchange_weak(state, state - kOneSleeper + kSearching));
      sleeper = sleepers_.popFront();
    }
    COEXEC_ASSERT(sleeper != nullptr);
    sleeper->parker.unpark();
  }

  // kOneSleeper times the number of sleepers, plus kSearching if there is a searcher.
  alignas(kFalseSharingRange) Atomic<std::uint32_t> state_{0};
  alignas(kFalseSharingRange) Atomic<std::size_t> spinnerCount_{0};
  const std::size_t maxSpinnerCount_ = (availableCpus() + 1) / 2;
  SpinLock lock_;
  IntrusiveList<Sleeper> sleepers_;  // most recent first, since its cache is the most likely to be warm
};

}  // namespace coexec::detail
