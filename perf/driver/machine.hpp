// What the figures depend on, measured rather than assumed.
#pragma once

#include <optional>
#include <string>

namespace perf {

// The processor, how many of its CPUs may be used, and the kernel.
std::string machineName();

// Nanoseconds for a cache line to reach another core and come back; nothing where there is one core.
// On a virtual machine it can change severalfold between minutes, and every cross-thread figure follows it.
std::optional<double> cacheLineRoundTrip();

// How many steps of spin() take a microsecond.
double stepsPerMicrosecond();

}  // namespace perf
