// The workloads in which coexec is held to a fixed limit, or compared with itself.
#pragma once

#include "driver/workloads.hpp"

namespace perf {

// Idle time, memory and calls to malloc.
Workloads resources();

// Ten times as many may cost ten times as much, so each costs no more than it does among a tenth of them.
Workloads growth();

// Each feature that is off by default is a form of coexec here, and has no target.
Workloads features();

}  // namespace perf
