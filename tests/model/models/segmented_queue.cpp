// Segments have two slots here, so they are left, trimmed and reused while other threads still point to them.

#include "queue/segmented_queue.hpp"

#include <optional>

#include "models/payload.hpp"

namespace model {
namespace {

using coexec::detail::PushResult;
using coexec::detail::QueueEntry;

/// A SegmentedQueue of parcels. Every word of an entry holds the number, so a torn one shows.
struct ParcelQueue {
  static constexpr std::size_t kPerSender = 5;
  static constexpr std::size_t kItems = 2 * kPerSender;

  ParcelQueue() { entries.open(); }

  static std::size_t numberIn(const QueueEntry& entry) {
    require(std::ranges::count(entry, entry[0]) == std::ssize(entry), "an entry is not torn");
    return entry[0] - 1;
  }

  PushResult push(std::size_t number, std::uint64_t capacity = kItems) {
    QueueEntry entry;
    entry.fill(parcels.pack(number) + 1);
    const PushResult result = entries.push(entry, [=](std::uint64_t length) { return length < capacity; });
    if (result != PushResult::Pushed) parcels.open(number);
    return result;
  }

  std::optional<std::size_t> pop() {
    QueueEntry entry;
    if (!entries.popIf(entry, [](const QueueEntry& /*entry*/) { return true; })) return std::nullopt;
    receive(entry);
    return numberIn(entry);
  }

  void receive(const QueueEntry& entry) {
    parcels.open(numberIn(entry));
    received.add();
  }

  void send(std::size_t sender) {
    for (std::size_t index = 0; index < kPerSender; ++index)
      require(push(sender * kPerSender + index) == PushResult::Pushed, "a push succeeds while there is room");
  }

  void receiveAll() {
    for (ArrivalOrder<2, kPerSender> order; received.count() < static_cast<int>(kItems);) {
      const std::optional<std::size_t> number = pop();
      number ? order.note(*number) : yield();
    }
  }

  void requireDrained() const {
    require(entries.length() == 0, "nothing is left");
    parcels.requireNoneLost();
  }

  coexec::detail::SegmentedQueue entries;
  Parcels<kItems> parcels;
  Tally received;
};

MODEL(segmentedQueueDeliversEachItemOnceWhileSegmentsAreReused, 10000) {
  ParcelQueue queue;
  const auto receive = [&] { queue.receiveAll(); };
  const auto trim = [&] {
    for (unsigned times = choose(4); times > 0; --times, yield()) queue.entries.trim();
  };
  inParallel([&] { queue.send(0); }, [&] { queue.send(1); }, receive, receive, trim);
  queue.requireDrained();
}

MODEL(segmentedQueueSweepsWithoutLosingOrRepeatingAnItem, 10000) {
  ParcelQueue queue;
  const auto sweep = [&] {
    for (int times = 0; times < 2; ++times, yield()) {
      queue.entries.compactQueue([&](const QueueEntry& entry) {
        const bool discarded = choose(2) == 0;
        sometimes(discarded, "a sweep discards an item");
        if (discarded) queue.receive(entry);
        return discarded;
      });
    }
  };
  const auto receive = [&] { queue.receiveAll(); };
  inParallel([&] { queue.send(0); }, [&] { queue.send(1); }, receive, receive, sweep, sweep);
  queue.requireDrained();
}

MODEL(segmentedQueueIsFullExactlyAtItsCapacity, 5000) {
  constexpr int kCapacity = 2;
  ParcelQueue queue;
  Tally begun;  // at least the length, at every moment
  Tally ended;  // at most the length, but for the pop that is under way
  Tally popsEnded;
  const auto send = [&](std::size_t first) {
    for (std::size_t number = first; number < first + 3; ++number) {
      const int poppedBefore = popsEnded.count();
      begun.add();
      if (queue.push(number, kCapacity) == PushResult::Pushed) {
        require(ended.add() - popsEnded.count() <= kCapacity + 1, "the capacity is never exceeded");
      } else {
        require(begun.add(-1) - poppedBefore >= kCapacity, "a push is refused only if the queue was full");
      }
    }
  };
  const auto receive = [&] {
    for (int attempt = 0; attempt < 3; ++attempt) popsEnded.add(queue.pop() ? 1 : 0);
  };
  inParallel([&] { send(0); }, [&] { send(3); }, receive);
  require(queue.entries.length() <= kCapacity, "the capacity is not exceeded in the end");
  sometimes(ended.count() < 6, "a push is refused");
}

MODEL(segmentedQueueTakesAPushWhollyBeforeOrAfterClosing, 5000) {
  ParcelQueue queue;
  const auto send = [&](std::size_t first) {
    const bool pushed = queue.push(first) == PushResult::Pushed;
    sometimes(pushed && queue.push(first + 1) == PushResult::Closed, "it closes between two pushes");
  };
  const auto closeAndDrain = [&] {
    queue.entries.close();
    while (queue.entries.length() != 0) {
      if (!queue.pop()) yield();
    }
  };
  inParallel([&] { send(0); }, [&] { send(2); }, closeAndDrain);
  queue.requireDrained();
}

}  // namespace
}  // namespace model
