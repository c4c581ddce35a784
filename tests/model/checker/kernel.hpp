#pragma once

#include <chrono>

#include "checker/access.hpp"

/// Threads, sleeping and time, as a schedule sees them.
namespace model::kernel {

using Time = std::chrono::nanoseconds;

void beginSchedule() noexcept;

/// Marks the calling thread as one that serves the process for ever.
void becomeService() noexcept;
/// Has such threads vanish when they next sleep, as if the process had exited.
void endServices() noexcept;

/// Moves on a little at each call, and at once to the deadline of a sleep that times out.
Time now() noexcept;

/// Sleeps unless the 32-bit word has changed. It may end for no reason, and orders no memory.
/// Returns false if it timed out, which only a near deadline does: to need a distant one is to hang.
bool sleepWhile(Access word, std::uint32_t value, Time deadline = Time::max()) noexcept;
/// Wakes every thread that sleeps on the word, or any one of them.
void wake(Access word, bool everyone) noexcept;

/// A mutex made of any zeroed 32-bit word.
void lock(Access word) noexcept;
void unlock(Access word) noexcept;

/// The calling thread's own copy of the variable that `key` stands for. `initial` may be null, for zeros.
void* threadLocal(const void* key, std::size_t bytes, std::size_t alignment, const void* initial) noexcept;

}  // namespace model::kernel
