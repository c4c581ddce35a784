// What the library asks of the system, answered within the schedule. The linker's --wrap sends each call
// here, so the library's own parker, threads and fences are the ones that run.

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "checker/heap.hpp"
#include "checker/kernel.hpp"
#include "checker/model.hpp"
#include "checker/relacy_bridge.hpp"
#include "checker/report.hpp"

// meson.build wraps the symbol of every line that starts with this.
#define REPLACES(symbol, declaration) \
  declaration asm("__wrap_" #symbol); \
  declaration

namespace model {
namespace {

[[gnu::always_inline]] inline Access wordAt(const void* address) noexcept {
  return {address, 4, callersSite()};
}

kernel::Time timeOf(const timespec* time) noexcept {
  if (time == nullptr) return kernel::Time::max();
  return std::chrono::seconds(time->tv_sec) + kernel::Time(time->tv_nsec);
}

long failWith(int error) noexcept {
  errno = error;
  return -1;
}

long futex(Access word, int operation, std::uint32_t value, const timespec* deadline) noexcept {
  if (operation == FUTEX_WAIT_BITSET_PRIVATE)
    return kernel::sleepWhile(word, value, timeOf(deadline)) ? 0 : failWith(ETIMEDOUT);
  if (operation != FUTEX_WAKE_PRIVATE) fail("the checker lacks this futex operation", word.site);
  relacy::preempt();
  kernel::wake(word, value > 1);
  return 0;
}

// In half of the schedules, the kernel does not have it.
long membarrier(int command, Site site) noexcept {
  if (command == MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) return choose(2) == 0 ? 0 : failWith(ENOSYS);
  relacy::preempt();
  relacy::fenceWithEveryThread();
  trace("membarrier", {nullptr, 0, site});
  return 0;
}

void notify(Access condition, bool everyone) noexcept {
  atomicUpdate(condition, Update::Add, 1, std::memory_order_relaxed);
  kernel::wake(condition, everyone);
}

}  // namespace

REPLACES(syscall, long systemCall(long number, std::uintptr_t first, int second, std::uint32_t third,
                                  const timespec* fourth)) {
  if (number == SYS_futex) return futex(wordAt(reinterpret_cast<void*>(first)), second, third, fourth);
  if (number == SYS_membarrier) return membarrier(static_cast<int>(first), callersSite());
  fail("the checker lacks this system call", callersSite());
}

// --- Time

REPLACES(_ZNSt6chrono3_V212steady_clock3nowEv, std::chrono::steady_clock::time_point steadyNow()) {
  return std::chrono::steady_clock::time_point(running ? kernel::now() : kernel::Time());
}

REPLACES(sched_yield, int yieldCpu()) {
  yield();
  return 0;
}

REPLACES(nanosleep, int nap(const timespec* length)) {
  const std::uint32_t unchanging = 0;
  kernel::sleepWhile(wordAt(&unchanging), 0, kernel::now() + timeOf(length));
  return 0;
}

// --- Threads

REPLACES(pthread_create, int createThread(ThreadHandle* thread, const void* /*attributes*/,
                                          void* (*body)(void*), void* argument)) {
  *thread = startThread(body, argument);
  return 0;
}

REPLACES(pthread_join, int joinThread(ThreadHandle thread)) {
  join(thread);
  return 0;
}

REPLACES(pthread_setname_np, int nameThread(ThreadHandle /*own*/, const char* name)) {
  if (std::string_view(name).starts_with("coexec-")) kernel::becomeService();
  return 0;
}

REPLACES(pthread_self, ThreadHandle ownThread()) { return thisThread(); }
REPLACES(pthread_detach, int detachThread()) { return 0; }
REPLACES(pthread_sigmask, int maskSignals()) { return 0; }
REPLACES(pthread_atfork, int watchForks()) { return 0; }

/// What -femulated-tls passes for a thread_local variable.
struct ThreadLocalLayout {
  std::size_t bytes;
  std::size_t alignment;
  void* unused;
  const void* initial;
};

REPLACES(__emutls_get_address, void* threadLocalAddress(const ThreadLocalLayout* layout)) {
  return kernel::threadLocal(layout, layout->bytes, layout->alignment, layout->initial);
}

// --- Locks

REPLACES(pthread_mutex_lock, int lockMutex(void* mutex)) {
  kernel::lock(wordAt(mutex));
  return 0;
}

REPLACES(pthread_mutex_unlock, int unlockMutex(void* mutex)) {
  kernel::unlock(wordAt(mutex));
  return 0;
}

REPLACES(_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE,
         void awaitCondition(const std::uint32_t* notifications, std::unique_lock<std::mutex>& lock)) {
  const std::uint32_t before = *notifications;
  kernel::unlock(wordAt(lock.mutex()));
  kernel::sleepWhile(wordAt(notifications), before);
  kernel::lock(wordAt(lock.mutex()));
}

REPLACES(_ZNSt18condition_variable10notify_oneEv, void notifyOne(void* condition)) {
  notify(wordAt(condition), false);
}
REPLACES(_ZNSt18condition_variable10notify_allEv, void notifyAll(void* condition)) {
  notify(wordAt(condition), true);
}

// A local static's guard has eight bytes. The first says that it is ready, and the last four serve as its
// lock.
REPLACES(__cxa_guard_acquire, int beginStatic(const std::uint8_t* guard)) {
  kernel::lock(wordAt(guard + 4));
  if (*guard == 0) return 1;
  kernel::unlock(wordAt(guard + 4));
  return 0;
}

REPLACES(__cxa_guard_release, void endStatic(const std::uint8_t* guard)) {
  atomicStore({guard, 1, callersSite()}, 1, std::memory_order_release);
  kernel::unlock(wordAt(guard + 4));
}

// --- Pages

REPLACES(mmap64, void* mapPages(void* /*hint*/, std::size_t bytes)) {
  return std::memset(heap::allocate(bytes, alignof(std::max_align_t), callersSite()), 0, bytes);
}

REPLACES(munmap, int unmapPages(void* pages)) {
  heap::release(pages, callersSite());
  return 0;
}

// The library only discards pages that hold nothing but 64-bit atomics.
REPLACES(madvise, int discardPages(const std::uint64_t* words, std::size_t bytes)) {
  for (std::size_t index = 0; index < bytes / 8; ++index)
    atomicStore({words + index, 8, callersSite()}, 0, std::memory_order_relaxed);
  return 0;
}

}  // namespace model

namespace coexec {

// Stands in for base/cpus.cpp, whose answer would make schedules differ between machines.
std::size_t availableCpus() { return 4; }

}  // namespace coexec
