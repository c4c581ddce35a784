// Work that keeps count of itself, so that a scenario can end at any point and still be audited.
#pragma once

#include <atomic>
#include <coexec/coexec.hpp>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "faults/injector.hpp"

namespace coexec::test {

// What tasks throw on purpose. Unlike a std::runtime_error, it needs no allocation.
struct Deliberate : std::exception {};

// A work item that gives kResult, and fails the trial if it or a copy of it runs again.
class Job {
 public:
  static constexpr int kResult = 7;

  int operator()() const;
  // The same, after it has suspended.
  Task<int> asCoroutine() const;
  // The same, after long enough that an owner who does not wait for it finds it still there.
  std::function<int()> slowly() const;

 private:
  friend class Ledger;
  friend class Loan;
  struct Record;

  explicit Job(std::shared_ptr<Record> record) : record_(std::move(record)) {}

  std::shared_ptr<Record> record_;
};

inline void expectResult(int value) { expect(value == Job::kResult, "a wait gives its task's value"); }

// Ends only when it is asked to stop.
Task<int> sleepForEver(Job job);

class Ledger {
 public:
  // Null if no failure is acceptable.
  explicit Ledger(const Fault* surfacing) : surfacing_(surfacing) {}

  // For work whose owner decides whether it runs.
  Job job();

  // Each hands a new job over. If that throws the job must never run, and otherwise it must run, unless
  // its future says why not.
  void execute(Executor& executor);
  SharedFuture<int> submit(Executor& executor);
  SharedFuture<int> submitCoroutine(Executor& executor);
  SharedFuture<int> submitSlow(Executor& executor);
  SharedFuture<int> submit(const std::function<Future<int>(const Job&)>& handOver);

  // Lets futures end up cancelled, interrupted or expired.
  void allowCancellation() { allowsCancellation_ = true; }

  // Counts each Deliberate. It accepts the injected error, and an expiry that a future had no memory to hold.
  ExceptionHandler handler();
  int deliberateReports() const { return deliberateReports_; }
  int injectedReports() const { return injectedReports_; }

  // Fails the trial unless the injected error is the cause of `failure`.
  void requireInjected(const std::exception_ptr& failure) const;

  // For when every executor is closed.
  void audit();

 private:
  void auditFuture(const SharedFuture<int>& future, int runs) const;

  const Fault* surfacing_;
  std::atomic<bool> allowsCancellation_ = false;
  std::atomic<int> deliberateReports_ = 0;
  std::atomic<int> injectedReports_ = 0;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Job::Record>> records_;
};

// Stands for a local that jobs capture by reference: none of them may outlast it.
class Loan {
 public:
  explicit Loan(Ledger& ledger) : ledger_(ledger) {}
  Loan(const Loan&) = delete;
  ~Loan();

  Job job();
  std::vector<std::function<int()>> slowJobs(std::size_t count);

 private:
  Ledger& ledger_;
  std::vector<std::weak_ptr<Job::Record>> borrowers_;
};

// A pool that, however its scope ends, must still take work, finish it all, and have counts that add up.
class AuditedPool {
 public:
  explicit AuditedPool(Ledger& ledger, ThreadPoolOptions options = {.corePoolSize = 2});
  ~AuditedPool();

  ThreadPoolExecutor& operator*() { return pool_; }
  ThreadPoolExecutor* operator->() { return &pool_; }

 private:
  ThreadPoolExecutor pool_;
};

// Checks that `waitable` ends with `Expected`. Any other failure passes through.
template <class Expected, class Waitable>
Task<> expectFailure(Waitable waitable) {
  try {
    static_cast<void>(co_await std::move(waitable));
  } catch (const Expected&) {
    co_return;
  }
  fail("a wait that cannot succeed did");
}

}  // namespace coexec::test
