// What each of two shared objects offers. Both use coexec, itself a shared object; only one has NDEBUG.
#pragma once

#include <coexec/coexec.hpp>
#include <cstddef>
#include <vector>

struct Plugin {
  std::vector<std::size_t> (*layout)();
  bool (*stopRequested)();
  coexec::Executor* (*executor)();
  coexec::Future<int> (*submit)(coexec::Executor& executor, int (*work)());
  coexec::Task<int> (*doubled)(coexec::Future<int> future);
  int (*get)(coexec::Future<int>& future);
};

[[gnu::visibility("default")]] Plugin releasePlugin();
[[gnu::visibility("default")]] Plugin debugPlugin();
