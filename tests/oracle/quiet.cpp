// A thread is asleep if it is in a futex wait that will not time out soon, and the futex still holds the
// value that it waits on. Only a running thread can change that value. So if all are asleep under the mutex,
// which they all need to leave their waits, nothing happens until the script's next step. A thread that
// spins, naps, joins or waits for a lock counts as running.

#include "quiet.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <list>
#include <memory>
#include <mutex>

namespace oracle {
namespace {

using namespace std::chrono_literals;

class Census {
 public:
  void threadStarts() {
    const std::lock_guard guard(mutex_);
    ++threads_;
  }

  void threadEnds() {
    const std::lock_guard guard(mutex_);
    --threads_;
    announceIfQuiet();
  }

  long sleep(const std::uint32_t* word, std::uint32_t value, auto systemCall) {
    std::unique_lock lock(mutex_);
    const auto place = sleepers_.insert(sleepers_.end(), {word, value});
    announceIfQuiet();
    lock.unlock();
    const long result = systemCall();
    const int error = errno;
    lock.lock();
    sleepers_.erase(place);
    errno = error;
    return result;
  }

  void giveWay() {
    std::unique_lock lock(mutex_);
    ++givingWay_;
    announceIfQuiet();
    roundEnded_.wait(lock, [this, round = round_] { return round_ != round; });
  }

  bool settle() {
    std::unique_lock lock(mutex_);
    while (becameQuiet_.wait_for(lock, 2min, [this] { return isQuiet(); })) {
      if (givingWay_ == 0) return true;
      givingWay_ = 0;
      ++round_;
      roundEnded_.notify_all();
    }
    return false;
  }

 private:
  struct Sleeper {
    const std::uint32_t* word;
    std::uint32_t value;
  };

  bool isQuiet() const {
    return sleepers_.size() + givingWay_ == threads_ && std::ranges::all_of(sleepers_, [](Sleeper sleeper) {
             return __atomic_load_n(sleeper.word, __ATOMIC_SEQ_CST) == sleeper.value;
           });
  }

  void announceIfQuiet() {
    if (isQuiet()) becameQuiet_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable becameQuiet_;
  std::condition_variable roundEnded_;
  std::list<Sleeper> sleepers_;
  std::size_t threads_ = 0;
  std::size_t givingWay_ = 0;
  std::uint64_t round_ = 0;
};

// Never destroyed, because the library's timer thread outlives main.
Census& census() {
  static auto* const instance = new Census;
  return *instance;
}

thread_local bool isCounted = false;

struct ThreadBody {
  void* (*function)(void*);
  void* argument;
};

void* runCounted(void* pointer) {
  const std::unique_ptr<ThreadBody> body(static_cast<ThreadBody*>(pointer));
  isCounted = true;
  void* result = body->function(body->argument);
  isCounted = false;
  census().threadEnds();
  return result;
}

// A script's times are a millisecond at most, or an hour. A blocked worker also wakes every ten seconds,
// but only to look for a deadlock.
bool isDistant(const timespec* deadline) {
  return deadline == nullptr ||
         std::chrono::seconds(deadline->tv_sec) > std::chrono::steady_clock::now().time_since_epoch() + 1s;
}

}  // namespace

void settle() {
  if (census().settle()) return;
  std::cerr << "no quiet point came\n";
  std::abort();
}

void giveWay() { census().giveWay(); }

// The linker's --wrap dictates the symbols' names.
int realCreateThread(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*) asm("__real_pthread_create");
int createThread(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                 void* argument) asm("__wrap_pthread_create");
long realSystemCall(long, ...) asm("__real_syscall");
long systemCall(long number, long a, long b, long c, long d, long e, long f) asm("__wrap_syscall");

int createThread(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                 void* argument) {
  auto* body = new ThreadBody{function, argument};
  census().threadStarts();
  const int error = realCreateThread(thread, attributes, runCounted, body);
  if (error != 0) {
    census().threadEnds();
    delete body;
  }
  return error;
}

long systemCall(long number, long a, long b, long c, long d, long e, long f) {
  const auto call = [&] { return realSystemCall(number, a, b, c, d, e, f); };
  const bool sleeps = isCounted && number == SYS_futex && static_cast<int>(b) == FUTEX_WAIT_BITSET_PRIVATE &&
                      isDistant(reinterpret_cast<const timespec*>(d));
  if (!sleeps) return call();
  return census().sleep(reinterpret_cast<const std::uint32_t*>(a), static_cast<std::uint32_t>(c), call);
}

}  // namespace oracle
