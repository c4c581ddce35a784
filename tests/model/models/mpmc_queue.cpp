#include <coexec/queue/mpmc_queue.hpp>

#include "models/payload.hpp"

namespace model {
namespace {

MODEL(mpmcQueueDeliversEachItemOnceInOrder, 5000) {
  coexec::MpmcQueue<std::size_t> queue(1 + choose(3));
  Parcels<6> parcels;
  const auto produce = [&](std::size_t first) {
    for (std::size_t number = first; number < first + 3; ++number) {
      for (parcels.pack(number); !queue.tryPush(number);) yield();
    }
  };
  const auto consume = [&] {
    ArrivalOrder<2, 3> order;
    for (int taken = 0; taken < 3; ++taken) {
      std::optional<std::size_t> number;
      while (!(number = queue.tryPop())) yield();
      parcels.open(*number);
      order.note(*number);
    }
  };
  inParallel([&] { produce(0); }, [&] { produce(3); }, consume, consume);
  parcels.requireNoneLost();
  require(!queue.tryPop(), "nothing is left");
}

MODEL(mpmcQueueIsFullOrEmptyOnlyWhenItIs, 5000) {
  coexec::MpmcQueue<int> queue(3);
  const auto push = [&] { require(queue.tryPush(1), "a push succeeds while there is room"); };
  const auto pop = [&] { require(queue.tryPop().has_value(), "a pop succeeds while there is an item"); };
  inParallel(push, push, push);
  require(!queue.tryPush(1), "the capacity is exact");
  inParallel(pop, pop, pop);
}

MODEL(mpmcQueueSkipsAnItemWhoseConstructorThrew, 2000) {
  struct Fragile {
    explicit Fragile(bool breaks) : owned(std::make_unique<int>(7)) {
      if (breaks) throw std::exception();
    }
    std::unique_ptr<int> owned;
  };
  coexec::MpmcQueue<Fragile> queue(1 + choose(2));
  const auto push = [&](bool breaks) {
    try {
      while (!queue.tryPush(breaks)) yield();
    } catch (const std::exception&) {
      require(breaks, "only the broken item throws");
    }
  };
  inParallel(
      [&] {
        push(true);
        push(false);
      },
      [&] { push(false); },
      [&] {
        for (int taken = 0; taken < 2; yield()) {
          if (const std::optional<Fragile> item = queue.tryPop()) taken += *item->owned == 7 ? 1 : 0;
        }
      });
  require(!queue.tryPop(), "the broken item never arrives");
}

}  // namespace
}  // namespace model
