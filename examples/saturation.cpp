// Gives a full pool one task too many under each rejection policy, then makes room by resizing it live.

#include <coexec/coexec.hpp>

#include <chrono>
#include <iostream>
#include <latch>
#include <string>
#include <thread>

using namespace coexec;
using namespace std::chrono_literals;

// One worker, kept busy until the destructor, and one place in the queue, taken.
struct FullPool {
  std::latch started{1};
  std::latch released{1};
  ThreadPoolExecutor pool{{.corePoolSize = 1, .workQueue = WorkQueue::bounded(1)}};
  Future<void> queued = fill();

  ~FullPool() { released.count_down(); }

  Future<void> fill() {
    pool.execute([this] {
      started.count_down();
      released.wait();
    });
    started.wait();
    return pool.submit([] {});
  }

  std::string submitOneMore() {
    try {
      auto extra = pool.submit([] { return std::this_thread::get_id(); });
      if (extra.isCancelled()) return "dropped";
      if (queued.isCancelled()) return "replaced the oldest";
      return extra.get() == std::this_thread::get_id() ? "ran on the caller" : "ran on the pool";
    } catch (const RejectedExecutionException&) {
      return "refused";
    }
  }
};

bool show(const std::string& title, const std::string& outcome, const std::string& expected) {
  std::cout << title << ": " << outcome << '\n';
  return outcome == expected;
}

std::string overflowUnder(const RejectionPolicy& policy) {
  FullPool full;
  full.pool.setRejectionPolicy(policy);
  return full.submitOneMore();
}

std::string overflowAfterResize() {
  FullPool full;
  full.pool.resize(2, 2);
  full.queued.get();  // The new worker takes the backlog while the first is still busy.
  return full.submitOneMore();
}

int main() {
  bool ok = show("abort", overflowUnder(RejectionPolicy::abort()), "refused");
  ok &= show("callerRuns", overflowUnder(RejectionPolicy::callerRuns()), "ran on the caller");
  ok &= show("discard", overflowUnder(RejectionPolicy::discard()), "dropped");
  ok &= show("discardOldest", overflowUnder(RejectionPolicy::discardOldest()), "replaced the oldest");
  ok &= show("block for 50 ms", overflowUnder(RejectionPolicy::block(50ms)), "refused");
  ok &= show("resized to two workers", overflowAfterResize(), "ran on the pool");
  return ok ? 0 : 1;
}
