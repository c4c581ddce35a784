#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_CASE(holds_exactly_its_capacity_in_order_lap_after_lap) {
  for (const int capacity : {1, 2, 3, 4, 7, 1000}) {
    MpmcQueue<int> numbers(capacity);
    for (int lap = 0; lap < 5; ++lap) {
      int pushed = 0;
      while (pushed <= capacity && numbers.tryPush(lap + pushed)) ++pushed;
      BOOST_CHECK_EQUAL(pushed, capacity);
      int popped = 0;
      while (numbers.tryPop() == lap + popped) ++popped;
      BOOST_CHECK_EQUAL(popped, capacity);
    }
  }
}

TEST_CASE(capacity_of_zero_is_refused) { CHECK_OUTCOME(MpmcQueue<int>(0), "invalid_argument"); }

TEST_CASE(failed_push_leaves_the_value_intact) {
  MpmcQueue<std::unique_ptr<int>> pointers(1);
  BOOST_CHECK(pointers.tryPush(std::make_unique<int>(1)));
  auto second = std::make_unique<int>(2);
  BOOST_CHECK(!pointers.tryPush(std::move(second)));
  BOOST_CHECK(second != nullptr);  // NOLINT(bugprone-use-after-move)
  BOOST_CHECK_EQUAL(*pointers.tryPop().value(), 1);
}

TEST_CASE(items_are_destroyed_when_popped_or_with_the_queue) {
  const auto item = std::make_shared<int>();
  {
    MpmcQueue<std::shared_ptr<int>> pointers(3);
    BOOST_CHECK(pointers.tryPush(item));
    BOOST_CHECK(pointers.tryPush(item));
    BOOST_CHECK(pointers.tryPop() == item);
    BOOST_CHECK_EQUAL(item.use_count(), 2);
  }
  BOOST_CHECK_EQUAL(item.use_count(), 1);
}

TEST_CASE(throwing_copy_leaves_the_queue_usable) {
  struct Uncopyable {
    explicit Uncopyable(int /*unused*/) {}
    Uncopyable(const Uncopyable& /*other*/) { throw Boom(); }
    Uncopyable(Uncopyable&&) noexcept = default;
  };
  MpmcQueue<Uncopyable> items(1);
  const Uncopyable original(0);
  CHECK_OUTCOME(items.tryPush(original), "boom");
  BOOST_CHECK(!items.tryPop());
  BOOST_CHECK(items.tryPush(Uncopyable(0)));
  BOOST_CHECK(items.tryPop().has_value());
}

TEST_CASE(each_item_arrives_once_and_in_its_producers_order) {
  constexpr int kThreads = 4;
  constexpr int kEach = rounds(20'000);
  for (const int capacity : {1, 3, 4, 256}) {
    MpmcQueue<int> numbers(capacity);
    std::vector<std::atomic<int>> deliveries(std::size_t{kThreads} * kEach);
    std::atomic<int> outOfOrder = 0;
    const auto produce = [&](int producer) {
      for (int index = 0; index < kEach; ++index) {
        while (!numbers.tryPush(producer * kEach + index)) std::this_thread::yield();
      }
    };
    const auto consume = [&] {
      std::array<int, kThreads> latest{};
      for (int taken = 0; taken < kEach; ++taken) {
        std::optional<int> number;
        while (!(number = numbers.tryPop())) std::this_thread::yield();
        ++deliveries[*number];
        if (std::exchange(latest.at(*number / kEach), *number) > *number) ++outOfOrder;
      }
    };
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back(produce, thread);
      threads.emplace_back(consume);
    }
    threads.clear();
    BOOST_CHECK_EQUAL(std::count(deliveries.begin(), deliveries.end(), 1), kThreads * kEach);
    BOOST_CHECK_EQUAL(outOfOrder, 0);
  }
}

}  // namespace
}  // namespace coexec::test
