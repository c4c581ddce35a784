// Retries with exponential back-off, and tests minutes of waiting in an instant on a ManualExecutor.

#include <coexec/coexec.hpp>

#include <chrono>
#include <iostream>
#include <stdexcept>
#include <string>

using namespace coexec;
using namespace std::chrono_literals;
using std::chrono::seconds;

struct Unavailable : std::runtime_error {
  Unavailable() : std::runtime_error("service unavailable") {}
};

template <class Request>
Task<std::string> withRetries(Request request, int attempts, seconds pause) {
  for (int attempt = 1;; ++attempt) {
    try {
      co_return request();
    } catch (const Unavailable&) {
      if (attempt == attempts) throw;
    }
    co_await sleepFor(pause);
    pause *= 2;
  }
}

// Plays an outage against five attempts, and returns the outcome and the time of each attempt.
std::string play(seconds outage) {
  std::string story;
  ManualExecutor executor;
  const auto start = executor.now();
  auto request = [&] {
    const auto elapsed = std::chrono::duration_cast<seconds>(this_task::now() - start);
    story += std::to_string(elapsed.count()) + "s ";
    if (elapsed < outage) throw Unavailable();
    return std::string("answered");
  };

  auto reply = executor.submit(withRetries(request, 5, 10s));
  executor.advance(1h);
  try {
    story += reply.get(0s);
  } catch (const ExecutionException&) {
    story += "gave up";
  }
  std::cout << "outage of " << outage.count() << "s: " << story << '\n';
  return story;
}

int main() {
  const bool recovers = play(1min) == "0s 10s 30s 70s answered";
  const bool givesUp = play(10min) == "0s 10s 30s 70s 150s gave up";
  return recovers && givesUp ? 0 : 1;
}
