#include "checker/kernel.hpp"

#include <algorithm>
#include <csetjmp>
#include <cstring>

#include "checker/arena.hpp"
#include "checker/heap.hpp"
#include "checker/model.hpp"
#include "checker/report.hpp"
#include "checker/shadow.hpp"

namespace model {
namespace {

using kernel::Time;

constexpr Time kLongestTimeout = std::chrono::seconds(1);

struct ThreadLocal {
  const void* key;
  void* copy;
};

struct Thread {
  ThreadHandle handle = nullptr;
  const void* sleepsOn = nullptr;
  bool isService = false;
  std::jmp_buf exit{};
  Arena<ThreadLocal, 16> locals;
};

struct Launch {
  void* (*body)(void*);
  void* argument;
  std::uint32_t* ended;
};

std::array<Thread, relacy::kThreads> threads;
Arena<Launch, relacy::kThreads - 1> launches;
Time present{};
unsigned longestTick = 1;
bool exiting = false;

Thread& self() noexcept { return threads[relacy::currentThread()]; }

void* allocateForGood(std::size_t bytes, std::size_t alignment) noexcept {
  void* block = std::memset(heap::allocate(bytes, alignment, 0), 0, bytes);
  heap::keep(block);
  return block;
}

void* runThread(void* argument) {
  const Launch& launch = *static_cast<Launch*>(argument);
  self().handle = launch.ended;
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): a service's loop is noexcept
  if (setjmp(self().exit) == 0) {
    launch.body(launch.argument);
  } else {
    heap::keep(launch.argument);
  }
  self().isService = false;
  const Access ended{launch.ended, 4, thisSite()};
  atomicStore(ended, 1, std::memory_order_release);
  kernel::wake(ended, true);
  return nullptr;
}

}  // namespace

void kernel::beginSchedule() noexcept {
  for (Thread& thread : threads) thread.locals.clear();
  launches.clear();
  exiting = false;
  present = std::chrono::hours(1);
  longestTick = 2000U << relacy::randomBelow(7);
}

void kernel::becomeService() noexcept { self().isService = true; }

void kernel::endServices() noexcept {
  exiting = true;
  for (const Thread& thread : threads) {
    if (thread.isService && thread.sleepsOn != nullptr) wake({thread.sleepsOn, 4, thisSite()}, true);
  }
}

Time kernel::now() noexcept { return present += Time(longestTick / 16 * (1 + relacy::randomBelow(16))); }

bool kernel::sleepWhile(Access word, std::uint32_t value, Time deadline) noexcept {
  relacy::preempt();
  if (shadow::valueInMemory(word) != value) return true;
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
  if (exiting && self().isService) std::longjmp(self().exit, 1);
  trace("sleep", word, value);
  self().sleepsOn = word.address;
  const relacy::Wakening wakening = relacy::block(deadline <= present + kLongestTimeout);
  self().sleepsOn = nullptr;
  if (wakening != relacy::Wakening::TimedOut) return true;
  trace("time out", word);
  present = std::max(present, deadline);
  return false;
}

void kernel::wake(Access word, bool everyone) noexcept {
  const unsigned first = everyone ? 0 : relacy::randomBelow(relacy::kThreads);
  for (unsigned count = 0; count < relacy::kThreads; ++count) {
    const unsigned index = (first + count) % relacy::kThreads;
    if (threads[index].sleepsOn != word.address) continue;
    threads[index].sleepsOn = nullptr;
    relacy::unblock(static_cast<int>(index));
    trace("wake", word, index);
    if (!everyone) return;
  }
}

void kernel::lock(Access word) noexcept {
  while (atomicCompareExchange(word, 0, 1, std::memory_order_acquire, std::memory_order_relaxed) != 0)
    sleepWhile(word, 1);
}

void kernel::unlock(Access word) noexcept {
  atomicStore(word, 0, std::memory_order_release);
  wake(word, true);
}

void* kernel::threadLocal(const void* key, std::size_t bytes, std::size_t alignment,
                          const void* initial) noexcept {
  for (const ThreadLocal& local : self().locals.items()) {
    if (local.key == key) return local.copy;
  }
  void* copy = allocateForGood(bytes, alignment);
  if (initial != nullptr) std::memcpy(copy, initial, bytes);
  return self().locals.add(ThreadLocal{key, copy}).copy;
}

ThreadHandle startThread(void* (*body)(void*), void* argument) noexcept {
  auto* ended = static_cast<std::uint32_t*>(allocateForGood(4, 4));
  relacy::startThread(runThread, &launches.add(Launch{body, argument, ended}));
  return ended;
}

void join(ThreadHandle thread) noexcept {
  const Access ended{thread, 4, callersSite()};
  while (atomicLoad(ended, std::memory_order_acquire) == 0) kernel::sleepWhile(ended, 0);
}

ThreadHandle thisThread() noexcept { return self().handle; }

void yield() noexcept { relacy::yield(); }

}  // namespace model
