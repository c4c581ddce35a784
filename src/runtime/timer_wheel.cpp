#include "runtime/timer_wheel.hpp"

#include <algorithm>
#include <bit>

namespace coexec::detail {
namespace {

std::uint64_t toNanoseconds(Clock::time_point time) noexcept {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(0, time.time_since_epoch().count()));
}

}  // namespace

bool Timer::removeFromWheel() noexcept { return wheel_->remove(*this); }

Clock::time_point TimerWheel::toTimePoint(std::uint64_t tick) const noexcept {
  return Clock::time_point(Clock::duration(std::min(tick << tickShift_, toNanoseconds(kNever))));
}

Clock::time_point TimerWheel::add(Timer& timer, Clock::time_point deadline) noexcept {
  const std::uint64_t tick = (toNanoseconds(deadline) + (std::uint64_t{1} << tickShift_) - 1) >> tickShift_;
  const std::lock_guard guard(lock_);
  timer.wheel_ = this;
  timer.tick_ = std::max(tick, currentTick_);
  insertTimer(timer);
  return toTimePoint(tick);
}

bool TimerWheel::remove(Timer& timer) noexcept {
  const std::lock_guard guard(lock_);
  if (!timer.isLinked()) return false;
  COEXEC_ASSERT(timer.wheel_ == this);
  buckets_[getBucketIndex(timer)].timers.remove(timer);
  return true;
}

unsigned TimerWheel::getBucketIndex(const Timer& timer) const noexcept {
  COEXEC_ASSERT(timer.tick_ >= currentTick_);
  const auto level = static_cast<unsigned>(std::bit_width((timer.tick_ ^ currentTick_) | 1) - 1) / kDigitBits;
  return level * kDigits + static_cast<unsigned>(timer.tick_ >> (level * kDigitBits)) % kDigits;
}

void TimerWheel::insertTimer(Timer& timer) noexcept {
  const unsigned index = getBucketIndex(timer);
  Bucket& bucket = buckets_[index];
  bucket.earliest = bucket.timers.empty() ? timer.tick_ : std::min(bucket.earliest, timer.tick_);
  bucket.timers.pushBack(timer);
  occupied_[index / kDigits] |= std::uint64_t{1} << (index % kDigits);
}

std::optional<unsigned> TimerWheel::findFirstBucket() noexcept {
  for (unsigned level = 0; level < kLevels; ++level) {
    for (std::uint64_t& bits = occupied_[level]; bits != 0; bits &= bits - 1) {
      const unsigned index = level * kDigits + static_cast<unsigned>(std::countr_zero(bits));
      if (!buckets_[index].timers.empty()) return index;
    }
  }
  return std::nullopt;
}

// While there are timers, `currentTick_` advances only to the earliest tick of the first bucket, whose timers
// are then redistributed to lower levels. That keeps every other timer at its correct level.
TimerWheel::FireResult TimerWheel::fireExpired(Clock::time_point now, WakeList& wakeups,
                                               FireMode mode) noexcept {
  const std::uint64_t nowTick = toNanoseconds(now) >> tickShift_;
  std::size_t firedCount = 0;
  bool isHalted = false;
  const std::lock_guard guard(lock_);
  while (const std::optional<unsigned> index = findFirstBucket()) {
    Bucket& bucket = buckets_[*index];
    if (isHalted || bucket.earliest > nowTick) return {firedCount, toTimePoint(bucket.earliest)};
    COEXEC_ASSERT(bucket.earliest >= currentTick_);
    currentTick_ = bucket.earliest;
    IntrusiveList<Timer> timers = std::exchange(bucket.timers, {});
    while (Timer* timer = timers.popFront()) {
      const bool isExpired = timer->tick_ == currentTick_;
      isHalted = isHalted || (isExpired && mode != FireMode::All && !timer->isResumeOnly());
      if (isExpired && !isHalted) {
        timer->notify(wakeups);
        ++firedCount;
      } else {
        insertTimer(*timer);
      }
    }
  }
  currentTick_ = std::max(currentTick_, nowTick);
  return {firedCount, kNever};
}

}  // namespace coexec::detail
