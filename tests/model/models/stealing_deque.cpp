#include <coexec/queue/detail/stealing_deque.hpp>

#include "models/payload.hpp"

namespace model {
namespace {

void checkDeque(bool thievesFence) {
  constexpr std::size_t kItems = 6;  // more than it holds
  coexec::detail::StealingDeque<std::size_t> deque(thievesFence);
  std::array<std::size_t, kItems> items{};
  Parcels<kItems> parcels;
  const auto own = [&] {
    for (std::size_t number = 0; number < kItems; ++number) {
      std::size_t& item = items[number] = parcels.pack(number);
      const bool pushed = deque.push(item);
      sometimes(!pushed, "the deque is full");
      if (!pushed || (choose(4) == 0 && deque.popIfNewest(item))) parcels.open(item);
    }
    while (const std::size_t* item = deque.popNewest()) parcels.open(*item);
  };
  const auto steal = [&] {
    ArrivalOrder<1, kItems> order;
    for (int attempt = 0; attempt < 3; ++attempt) {
      const std::size_t* item = deque.stealOldest();
      sometimes(item != nullptr, "an item is stolen");
      if (item == nullptr) continue;
      parcels.open(*item);
      order.note(*item);
    }
  };
  inParallel(own, steal, steal);
  parcels.requireNoneLost();
}

MODEL(dequeGivesEachItemOnceWhenTheOwnerFences, 20000) { checkDeque(false); }
MODEL(dequeGivesEachItemOnceWhenThievesFence, 20000) { checkDeque(true); }

}  // namespace
}  // namespace model
