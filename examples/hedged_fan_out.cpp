// Builds a page from three back ends at once. Each call is hedged: if the first replica is slow, a second
// is asked too, and the first answer wins. One deadline covers the whole request.

#include <coexec/coexec.hpp>

#include <chrono>
#include <iostream>
#include <string>

using namespace coexec;
using namespace std::chrono_literals;
using std::chrono::milliseconds;

struct BackEnd {
  std::string name;
  milliseconds primaryLatency;
  milliseconds spareLatency;
};

Task<std::string> call(std::string replica, milliseconds latency) {
  co_await sleepFor(latency);
  co_return replica;
}

Task<std::string> callSpare(const BackEnd& backEnd) {
  co_await sleepFor(50ms);  // A prompt primary cancels this sleep, and the spare is never asked.
  co_return co_await call(backEnd.name + "/spare", backEnd.spareLatency);
}

Task<std::string> hedged(const BackEnd& backEnd) {
  auto primary = call(backEnd.name + "/primary", backEnd.primaryLatency);
  co_return co_await firstSuccess(std::move(primary), callSpare(backEnd));
}

Task<std::string> page(const BackEnd& users, const BackEnd& orders, const BackEnd& adverts) {
  try {
    auto [user, order, advert] =
        co_await withTimeout(whenAll(hedged(users), hedged(orders), hedged(adverts)), 1s);
    co_return user + " " + order + " " + advert;
  } catch (const TimeoutException&) {  // Every call has been stopped, and has exited, by now.
    co_return "timed out";
  }
}

int main() {
  const BackEnd users{"users", 5ms, 1h};
  const BackEnd orders{"orders", 1h, 5ms};
  const BackEnd adverts{"adverts", 10ms, 1h};
  const BackEnd stuck{"adverts", 1h, 1h};

  auto pool = fixedThreadPool(2);
  const std::string healthy = pool.submit(page(users, orders, adverts)).get();
  const std::string degraded = pool.submit(page(users, orders, stuck)).get();
  std::cout << healthy << '\n' << degraded << '\n';
  return healthy == "users/primary orders/spare adverts/primary" && degraded == "timed out" ? 0 : 1;
}
