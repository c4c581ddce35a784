#pragma once

#include <array>
#include <cstdint>
#include <random>

#include <relacy/scheduler.hpp>

namespace model::relacy {

/// Chooses which thread runs next. Relacy's own random scheduler draws afresh at every step, so one thread
/// never falls far behind. Here the thread of highest rank runs until it is preempted, and each schedule
/// draws how often that happens, and whether the loser then goes to the back or only takes its chance.
template <rl::thread_id_t Threads>
class StallingScheduler
    : public rl::scheduler<StallingScheduler<Threads>, rl::scheduler_thread_info, Threads> {
 public:
  static inline std::uint64_t seed = 0;
  static inline std::uint64_t scheduleNumber = 0;

  using StallingScheduler::scheduler::scheduler;

  // NOLINTBEGIN(readability-identifier-naming): Relacy calls these
  struct task_t {};

  rl::thread_id_t iteration_begin_impl() {
    scheduleNumber = this->iter_;
    random_.seed(static_cast<std::uint32_t>(((seed << 32) + scheduleNumber) * 0x9e3779b97f4a7c15 >> 32));
    random_.discard(2);
    stepsPerPreemption_ = 2U << below(7);
    reshuffles_ = below(3) == 0;
    lowestRank_ = 0;
    shuffle();
    return 0;
  }

  rl::thread_id_t schedule_impl(rl::unpark_reason& reason, unsigned yields) {
    reason = rl::unpark_reason_normal;
    const bool preempted = below(stepsPerPreemption_) == 0;
    if (preempted && reshuffles_) {
      shuffle();
    } else if (preempted || yields != 0) {
      ranks_[this->thread_->index_] = --lowestRank_;
    }
    const bool stuck = this->running_threads_count == 0;
    const bool pausing = preempted || yields != 0;
    if (this->timed_thread_count_ != 0 && (stuck || (pausing && below(3) == 0))) {
      reason = rl::unpark_reason_timeout;
      return rouse(*this->timed_threads_[below(this->timed_thread_count_)]);
    }
    if (this->spurious_thread_count_ != 0 && pausing && below(32) == 0) {
      reason = rl::unpark_reason_spurious;
      return rouse(*this->spurious_threads_[below(this->spurious_thread_count_)]);
    }
    rl::thread_id_t best = this->running_threads.front();
    for (const rl::thread_id_t thread : this->running_threads) {
      if (ranks_[thread] > ranks_[best]) best = thread;
    }
    return best;
  }

  void on_thread_block(rl::thread_id_t /*thread*/, bool /*yields*/) {}
  unsigned rand_impl(unsigned limit, rl::sched_type /*purpose*/) { return below(limit); }
  bool iteration_end_impl() { return this->iter_ == this->params_.iteration_count; }
  rl::iteration_t iteration_count_impl() { return this->params_.iteration_count; }
  void get_state_impl(std::ostream& /*state*/) {}
  void set_state_impl(std::istream& /*state*/) {}
  // NOLINTEND(readability-identifier-naming)

 private:
  unsigned below(unsigned limit) { return static_cast<unsigned>(random_() >> 8) % limit; }

  void shuffle() {
    for (std::int64_t& rank : ranks_) rank = below(1024);
  }

  rl::thread_id_t rouse(const rl::scheduler_thread_info& thread) {
    this->unpark_thread(thread.index_);
    ranks_[thread.index_] = below(1024);
    return thread.index_;
  }

  std::minstd_rand random_;
  std::array<std::int64_t, Threads> ranks_{};
  std::int64_t lowestRank_ = 0;
  unsigned stepsPerPreemption_ = 1;
  bool reshuffles_ = false;
};

}  // namespace model::relacy
