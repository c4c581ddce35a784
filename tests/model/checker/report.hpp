#pragma once

#include <string_view>

#include "checker/access.hpp"

namespace model {

/// True while a schedule is being run.
inline bool running = false;

/// Keeps the schedule's last steps for a failure to show.
void trace(const char* step, Access access, std::uint64_t value = 0) noexcept;
void clearTrace() noexcept;

/// Prints the last steps and the failure, and ends the process. `earlier` is the other party's site.
[[noreturn]] void fail(std::string_view what, Site site = 0, Site earlier = 0) noexcept;
/// Has a crash or a stalled process reported like any other failure.
void reportFatalSignals() noexcept;

}  // namespace model
