// A folly coroutine awaits a Future with no adapter, and folly brings it back to its own executor.

#include <coexec/coexec.hpp>

#include <folly/CancellationToken.h>
#include <folly/coro/CurrentExecutor.h>
#include <folly/coro/Task.h>
#include <folly/executors/ManualExecutor.h>

#include <chrono>
#include <iostream>

using namespace std::chrono_literals;

namespace {

folly::coro::Task<int> twice(coexec::Future<int> future) {
  // Our waits cannot see folly's token, so this passes a cancellation on.
  const folly::CancellationCallback onCancel(co_await folly::coro::co_current_cancellation_token,
                                             [&future] { future.cancel(); });
  co_await future.whenExited();
  co_return 2 * co_await future;
}

// folly's executor runs only when this thread drives it.
bool resumesOnItsOwnExecutor(coexec::Executor& pool) {
  folly::ManualExecutor home;
  coexec::Event go;
  auto doubled = co_withExecutor(&home, twice(pool.submit([&go] {
                   go.wait().get();
                   return 21;
                 }))).start();
  home.drain();
  go.set();
  pool.submit([] {}).get();  // The only worker has finished the first task.
  const bool waitedForHome = !doubled.isReady();
  home.drain();
  const int answer = std::move(doubled).get();
  std::cout << "folly got " << answer << '\n';
  return waitedForHome && answer == 42;
}

bool passesOnACancellation(coexec::Executor& pool) {
  folly::ManualExecutor home;
  const folly::CancellationSource source;
  auto task = co_withCancellation(source.getToken(), twice(pool.schedule([] { return 0; }, 1h)));
  auto doubled = co_withExecutor(&home, std::move(task)).start();
  home.drain();
  source.requestCancellation();
  while (!doubled.isReady()) home.makeProgress();
  try {
    std::move(doubled).get();
  } catch (const coexec::CancellationException& error) {
    std::cout << error.what() << '\n';
    return true;
  }
  return false;
}

}  // namespace

int main() {
  auto pool = coexec::fixedThreadPool(1);
  return resumesOnItsOwnExecutor(pool) && passesOnACancellation(pool) ? 0 : 1;
}
