// Scenarios for waits and their combinations, each on a plain thread and on a pool.
#include <array>

#include "faults/ledger.hpp"
#include "faults/scenarios.hpp"
#include "support/jobs.hpp"

namespace coexec::test {
namespace {

using namespace std::chrono_literals;

Task<> block(Ledger& ledger, ThreadPoolExecutor& pool) {
  Loan loan(ledger);
  expectResult(pool.submit(loan.job().slowly()).get());
  for (auto& future : pool.invokeAll(loan.slowJobs(3)).get()) expectResult(future.get());
  expectResult(pool.invokeAny(loan.slowJobs(3)).get());
  co_return;
}

Task<> awaitFutures(Ledger& ledger, ThreadPoolExecutor& pool) {
  // On a pool of its own, so that it is running by the time that it is awaited.
  AuditedPool other(ledger, {.corePoolSize = 1});
  {
    Loan loan(ledger);
    Gate started;
    Future<int> owned = other->submit([&started, work = loan.job().slowly()] {
      started.open();
      return work();
    });
    started.wait();
    expectResult(co_await std::move(owned));
  }
  const SharedFuture<int> watched = ledger.submitCoroutine(pool);
  expectResult(co_await withTimeout(watched, kNever));

  CompletionService<int> service(pool);
  for (int task = 0; task < 2; ++task) service.submit(ledger.job());
  while (std::optional<Future<int>> next = co_await service.next()) expectResult(next->get());
}

Task<> runBatches(Ledger& ledger, ThreadPoolExecutor& pool) {
  Loan loan(ledger);
  auto futures = co_await pool.invokeAll(loan.slowJobs(3), kNever);
  for (auto& future : futures) expectResult(future.get());
  expectResult(co_await pool.invokeAny(loan.slowJobs(3)));
  expectResult(co_await pool.invokeAny(loan.job().asCoroutine(), loan.job().asCoroutine()));
}

Task<> combine(Ledger& ledger, ThreadPoolExecutor& pool) {
  Loan loan(ledger);
  const auto [first, second] = co_await whenAll(loan.job().asCoroutine(), pool.submit(ledger.job()));
  expect(first == second, "whenAll gives each value");
  const auto winner = co_await whenAny(sleepForEver(loan.job()), loan.job().asCoroutine());
  expect(winner.index() == 1, "whenAny gives the first to finish");
  std::vector<Task<int>> entrants;
  while (entrants.size() < 3) entrants.push_back(loan.job().asCoroutine());
  expectResult(co_await firstSuccess(std::move(entrants)));
  co_await expectFailure<TimeoutException>(withTimeout(sleepForEver(loan.job()), 100us));
  expectResult(co_await shield(loan.job().asCoroutine()));
}

Task<> spawnInScope(Ledger& ledger, ThreadPoolExecutor& /*pool*/) {
  Loan loan(ledger);
  const auto body = [&](TaskScope& scope) -> Task<int> {
    scope.spawn(loan.job().slowly());
    scope.spawn(loan.job().asCoroutine());
    co_await scope.join();
    const auto watchesToken = [](const std::stop_token& token) { return token.stop_possible(); };
    scope.spawn(watchesToken);
    scope.spawn(sleepForEver(loan.job()));
    const int value = co_await scope.spawn(loan.job());
    scope.requestStop();
    co_return value;
  };
  expectResult(co_await withScope(body));
}

Task<> loopInParallel(Ledger& ledger, ThreadPoolExecutor& pool) {
  Loan loan(ledger);
  const Jobs jobs = loan.slowJobs(6);
  std::atomic<int> sum = 0;
  const auto runJob = [&](int index) { sum += jobs[index](); };
  co_await parallelFor(pool, 0, 3, runJob);
  int next = 3;
  const auto runAndName = [&](int index) { return runJob(index), index; };
  const auto sink = [&](int index) { expect(index == next++, "mapOrdered keeps the order"); };
  constexpr std::array kRest{3, 4, 5};
  co_await mapOrdered(pool, kRest, 2, runAndName, sink);
  expect(sum == 6 * Job::kResult && next == 6, "a loop visits each index");
}

struct Meeting {
  Channel<int> channel{1};
  Mutex mutex;
  Semaphore permits{1};
  Latch allSent{2};
  int sent = 0;  // Shared, since a sender that fails half way lets the other in before it is stopped.
};

Task<> sendInTurn(Meeting& meeting) {
  const auto permit = co_await meeting.permits.acquire();
  for (int item = 0; item < 2; ++item) {
    const auto guard = co_await meeting.mutex.lock();
    co_await meeting.channel.send(meeting.sent);
    ++meeting.sent;
  }
  meeting.allSent.countDown();
}

Task<> receiveAll(Meeting& meeting) {
  for (int count = 0; count < 4; ++count) {
    const std::optional<int> item = co_await meeting.channel.receive();
    expect(item == count, "a channel keeps its items in order");
  }
  co_await meeting.allSent.wait();
}

Task<> meet(Ledger& /*ledger*/, ThreadPoolExecutor& /*pool*/) {
  Meeting meeting;
  std::exception_ptr failure;
  try {
    co_await whenAll(sendInTurn(meeting), sendInTurn(meeting), receiveAll(meeting));
  } catch (...) {
    failure = std::current_exception();
  }
  expect(meeting.permits.tryAcquire().has_value(), "no permit is lost");
  if (failure) std::rethrow_exception(failure);
}

Detached sleepAsForeigner(Future<void>& outcome) {
  std::optional<Exemption> exemption(std::in_place);  // A Detached has nowhere to send an exception.
  Promise<void> woken;
  exemption.reset();
  outcome = woken.future();
  try {
    co_await sleepFor(100us);
    woken.setValue();
  } catch (...) {
    woken.setException(std::current_exception());
  }
}

Task<> mixWithForeignCoroutines(Ledger& /*ledger*/, ThreadPoolExecutor& /*pool*/) {
  const std::function<void(std::coroutine_handle<>)> resumeAtOnce = [](auto handle) { handle.resume(); };
  const ResumeThrough foreign{&resumeAtOnce};
  co_await foreign;
  Future<void> outcome;
  sleepAsForeigner(outcome);
  co_await shield(outcome);
}

Task<> carryContext(Ledger& /*ledger*/, ThreadPoolExecutor& pool) {
  static const TaskLocal<int> key;
  const auto read = []() -> Task<int> {
    co_await yield();
    co_return key.get() != nullptr ? *key.get() : 0;
  };
  {
    const auto outer = key.bind(1);
    const auto inner = key.bind(Job::kResult);
    expectResult(co_await pool.submit(read));
    expectResult(co_await pool.schedule(read, 50us));
    const auto [left, right] = co_await whenAll(read(), read());
    expectResult(std::min(left, right));
  }
  const int unbound = co_await pool.submit(read);
  expect(unbound == 0, "a binding ends with its scope");
}

}  // namespace

std::vector<Scenario> waitScenarios() {
  std::vector<Scenario> scenarios;
  const auto addOnThreadAndPool = [&](const std::string& name, Task<> (*body)(Ledger&, ThreadPoolExecutor&)) {
    scenarios.push_back({name + "-on_thread", [body](Ledger& ledger) {
                           AuditedPool pool(ledger);
                           body(ledger, *pool).get();
                         }});
    scenarios.push_back({name + "-on_pool", [body](Ledger& ledger) {
                           AuditedPool pool(ledger);
                           pool->submit(body(ledger, *pool)).get();
                         }});
  };
  addOnThreadAndPool("block", block);
  addOnThreadAndPool("futures", awaitFutures);
  addOnThreadAndPool("batches", runBatches);
  addOnThreadAndPool("combinators", combine);
  addOnThreadAndPool("scope", spawnInScope);
  addOnThreadAndPool("loops", loopInParallel);
  addOnThreadAndPool("channel_and_locks", meet);
  addOnThreadAndPool("foreign_coroutines", mixWithForeignCoroutines);
  addOnThreadAndPool("context", carryContext);
  return scenarios;
}

}  // namespace coexec::test
