#pragma once

#include <string>

namespace coexec {

class ThreadPoolExecutor;

/// Describes a pool's current state as text, as jstack does for Java: its counters, what each worker is
/// running and for how long, and what each suspended coroutine waits for, with its async stack.
///
/// It needs no option and no idle worker. Coroutines with the same async stack appear once, with their count.
/// It shows at most 200 stacks of 64 frames each. While it reads the stacks, it delays the coroutines that
/// suspend or resume.
/// @param pool The pool to describe.
/// @returns Lines of text for a person to read.
[[nodiscard]] std::string dump(const ThreadPoolExecutor& pool);

/// Describes every ThreadPoolExecutor that exists.
/// @returns The dump of each pool, with an empty line between two dumps.
[[nodiscard]] std::string dumpAll();

}  // namespace coexec
