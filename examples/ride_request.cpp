// Asks four services for a ride. invokeAny takes the first that finds a driver and cancels the rest.

#include <coexec/coexec.hpp>

#include <atomic>
#include <chrono>
#include <iostream>
#include <latch>
#include <stdexcept>
#include <string>

using namespace coexec;
using namespace std::chrono_literals;

int main() {
  auto pool = fixedThreadPool(4);
  std::latch everyoneAsked(4);  // A request that had not started would be dropped, with nothing to withdraw.
  std::atomic<int> withdrawn = 0;

  auto service = [&](std::string name, std::chrono::milliseconds searchTime) {
    return [&, name = std::move(name), searchTime] {
      everyoneAsked.arrive_and_wait();
      try {
        sleepFor(searchTime).get();
      } catch (const InterruptedException&) {  // Cancellation ends any wait.
        ++withdrawn;
        throw;
      }
      return name;
    };
  };
  auto brokenService = [&]() -> std::string {
    everyoneAsked.count_down();
    throw std::runtime_error("no cars tonight");  // A failure does not win the race.
  };

  const std::string winner =
      pool.invokeAny(brokenService, service("Limo", 1h), service("Taxi", 20ms), service("Rickshaw", 2h))
          .get();

  // invokeAny has waited for the losers to exit, so `withdrawn` is final and capturing it was safe.
  std::cout << winner << " is on its way; " << withdrawn << " requests were withdrawn\n";
  return winner == "Taxi" && withdrawn == 2 ? 0 : 1;
}
