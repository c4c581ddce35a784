// Checks that any thread may make, even with no memory left. A failed one ends the process, since other
// threads may still be using the stack that an exception would unwind.
#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace coexec::test {

[[noreturn]] inline void fail(const char* problem, const char* detail = "") {
  std::fprintf(stderr, "%s%s\n", problem, detail);
  std::_Exit(EXIT_FAILURE);
}

inline void expect(bool holds, const char* claim) {
  if (!holds) fail("it is not true that ", claim);
}

// Ends the process unless this is called again, or the process ends, within a minute.
inline void expectProgress() {
  std::signal(SIGALRM, [](int) { fail("it hung"); });  // NOLINT(bugprone-signal-handler): it never returns
  alarm(60);
}

}  // namespace coexec::test
