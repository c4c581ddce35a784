// Collects price quotes with invokeAll. At the deadline it keeps what has arrived and cancels the rest.

#include <coexec/coexec.hpp>

#include <chrono>
#include <cstddef>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

using namespace coexec;
using namespace std::chrono_literals;

struct Airline {
  std::string name;
  std::chrono::milliseconds responseTime;
  int price;

  Task<int> operator()() const {
    co_await sleepFor(responseTime);
    if (price == 0) throw std::runtime_error("sold out");
    co_return price;
  }
};

std::string describe(Future<int>& quote) {
  try {
    return std::to_string(quote.get());
  } catch (const CancellationException&) {
    return "too late";
  } catch (const ExecutionException& failure) {
    std::cout << "(" << failure.what() << ")\n";
    return "failed";
  }
}

int main() {
  const std::vector<Airline> airlines = {
      {"Swift", 10ms, 420}, {"Sloth", 1h, 99}, {"Dodo", 5ms, 0}, {"Heron", 30ms, 380}};

  auto pool = singleThreadExecutor();  // One thread is enough: a sleeping coroutine does not hold it.
  std::vector<Future<int>> quotes = pool.invokeAll(airlines, 1s).get();  // All done, in input order.

  std::vector<std::string> answers;
  for (std::size_t i = 0; i < quotes.size(); ++i) {
    answers.push_back(describe(quotes[i]));
    std::cout << airlines[i].name << ": " << answers.back() << '\n';
  }
  return answers == std::vector<std::string>{"420", "too late", "failed", "380"} ? 0 : 1;
}
