// Everything that a test file needs. It is also the precompiled header.
#ifndef COEXEC_TESTS_SUPPORT_HPP
#define COEXEC_TESTS_SUPPORT_HPP

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/test/unit_test.hpp>
#include <chrono>
#include <coexec/coexec.hpp>
#include <deque>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "support/cases.hpp"
#include "support/events.hpp"
#include "support/every_executor.hpp"
#include "support/executors.hpp"
#include "support/jobs.hpp"
#include "support/outcomes.hpp"
#include "support/process.hpp"
#include "support/virtual_time.hpp"
#include "support/waiting.hpp"

namespace coexec::test {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

// How often a stress loop repeats. Unoptimised and sanitized builds do a fraction of the full count.
constexpr int rounds(int full) { return full / COEXEC_TEST_SLOWDOWN; }

}  // namespace coexec::test

#endif
