// Forked processes, for work that needs a fresh copy of the library.
#pragma once

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <new>

#include "faults/expect.hpp"

namespace coexec::test {

// An object that later forks share with this process, for the rest of its life.
template <class T>
T& sharedWithChildren() {
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  expect(memory != MAP_FAILED, "memory can be shared");
  return *new (memory) T();
}

// Runs `body` in a process that does not outlive this one, which must have only one thread.
inline pid_t startChild(const std::function<void()>& body) noexcept {
  const pid_t child = fork();
  expect(child >= 0, "a process can be started");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  body();
  std::_Exit(EXIT_SUCCESS);
}

// Waits for it to end. Zero is success.
inline int statusOf(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace coexec::test
