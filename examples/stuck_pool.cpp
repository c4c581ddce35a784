// A pool that deadlocks, and the watchdog and dump that show why.

#include <coexec/coexec.hpp>
#include <iostream>
#include <string>

using namespace coexec;
using namespace std::chrono_literals;

Task<> loadPrices(Event& replied) { co_await replied.wait(); }

Task<> refresh(Mutex& cache, Event& replied) {
  const auto guard = co_await cache.lock();
  co_await loadPrices(replied);
}

struct Lookup {
  void operator()() const { cache.lock().get(); }
  Mutex& cache;
};

int main() {
  Mutex cache;
  Event replied;
  Promise<std::string> diagnosis;
  Future<std::string> found = diagnosis.future();
  ThreadPoolExecutor pool({.name = "shop", .corePoolSize = 1});
  const Watchdog watchdog(pool, {.longTask = 200ms, .onAlarm = [&](const Alarm& alarm) {
                                   diagnosis.setValue(alarm.message + "\n\n" + dump(pool));
                                 }});

  pool.execute(refresh(cache, replied));
  pool.execute(Lookup{cache});
  pool.execute([&] { replied.set(); });

  std::cout << found.get();
  pool.resize(2, 2);  // the cure: one more worker lets everything finish
  pool.close();
  return pool.stats().completed == 3 ? 0 : 1;
}
