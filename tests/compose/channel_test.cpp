#include "support/support.hpp"

namespace coexec::test {
namespace {

constexpr int kClosed = -1;

int itemIn(std::optional<int> received) { return received.value_or(kClosed); }

Task<int> receiving(Channel<int>& channel) { return summarised(channel.receive(), itemIn); }

// Gives `item` if it was sent.
Task<int> sending(Channel<int>& channel, int item) {
  const bool sent = co_await channel.send(item);
  co_return sent ? item : kClosed;
}

Task<int> receivingEither(Channel<int>& first, Channel<int>& second) {
  const auto winner = co_await whenAny(first.receive(), second.receive());
  co_return std::visit(itemIn, winner);
}

// Gives the position of the channel that took `item`.
Task<int> sendingToEither(Channel<int>& first, Channel<int>& second, int item) {
  const auto winner = co_await whenAny(first.send(item), second.send(item));
  co_return static_cast<int>(winner.index());
}

void fill(Channel<int>& channel, std::initializer_list<int> items) {
  for (const int item : items) BOOST_REQUIRE(channel.trySend(item));
}

std::string drain(Channel<int>& channel) {
  Log items;
  while (const auto item = channel.tryReceive()) items.add(std::to_string(*item));
  return items.text();
}

TEST_CASE(capacity_below_one_is_refused) {
  CHECK_OUTCOME(Channel<int>(0), "invalid_argument");
  CHECK_OUTCOME(Channel<int>(-1), "invalid_argument");
}

TEST_EACH_FORM(channel_holds_exactly_its_capacity_in_order) {
  for (const int capacity : {1, 3, 4, 37}) {
    Channel<int> channel(capacity);
    for (int item = 0; item < capacity; ++item) BOOST_CHECK(channel.trySend(item));
    for (int item = 0; item < capacity + 2; ++item) {
      BOOST_CHECK(!channel.trySend(-2));
      BOOST_CHECK_EQUAL(itemIn(waitOn(form, channel.receive())), item);
      BOOST_CHECK(waitOn(form, channel.send(item + capacity)));
    }
  }
}

TEST_EACH_FORM(receive_waits_for_an_item_and_send_waits_for_room) {
  Channel<int> channel(1);
  int received = 0;
  Background receiver([&] { received = itemIn(waitOn(form, channel.receive())); });
  BOOST_CHECK(receiver.isBlocked());
  fill(channel, {1});
  BOOST_CHECK_EQUAL(receiver.outcome(), "ok");
  BOOST_CHECK_EQUAL(received, 1);

  fill(channel, {2});
  Background sender([&] { waitOn(form, channel.send(3)); });
  BOOST_CHECK(sender.isBlocked());
  BOOST_CHECK_EQUAL(itemIn(channel.tryReceive()), 2);
  BOOST_CHECK_EQUAL(sender.outcome(), "ok");
  BOOST_CHECK_EQUAL(drain(channel), "3");
}

TEST_EACH_FORM(closed_channel_refuses_sends_and_gives_up_what_it_holds) {
  Channel<int> channel(3);
  fill(channel, {1, 2});
  channel.close();
  channel.close();
  BOOST_CHECK(!waitOn(form, channel.send(3)));
  BOOST_CHECK(!channel.trySend(3));
  for (const int expected : {1, 2, kClosed, kClosed})
    BOOST_CHECK_EQUAL(itemIn(waitOn(form, channel.receive())), expected);
}

TEST_CASE(close_wakes_every_waiting_receiver_and_refuses_every_waiting_sender) {
  Channel<int> empty(1);
  Channel<int> full(1);
  fill(full, {1});
  Timeline timeline;
  for (const int item : {2, 3}) {
    timeline.start(receiving(empty));
    timeline.start(sending(full, item));
  }
  empty.close();
  full.close();
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(timeline.log.text(), "-1@0 -1@0 -1@0 -1@0");
  BOOST_CHECK_EQUAL(drain(full), "1");
}

TEST_CASE(waiting_threads_and_coroutines_receive_in_order_of_arrival) {
  Channel<int> channel(1);
  auto pool = fixedThreadPool(3);
  std::vector<Future<int>> receivers;
  for (const Form each : {Form::AwaitOnPool, Form::Get, Form::AwaitOnPool, Form::Get}) {
    receivers.push_back(submitWaiter(each, pool, [&] { return receiving(channel); }));
    settle();
  }
  for (int item = 0; item < 4; ++item) channel.send(item).get();
  for (int item = 0; item < 4; ++item) BOOST_CHECK_EQUAL(receivers[item].get(), item);
}

TEST_CASE(waiting_threads_and_coroutines_send_in_order_of_arrival) {
  Channel<int> channel(1);
  fill(channel, {0});
  auto pool = fixedThreadPool(3);
  for (int item = 1; item <= 4; ++item) {
    submitWaiter(item % 2 == 0 ? Form::Get : Form::AwaitOnPool, pool,
                 [&, item] { return channel.send(item); });
    settle();
  }
  for (int item = 0; item <= 4; ++item) BOOST_CHECK_EQUAL(itemIn(channel.receive().get()), item);
}

TEST_CASE(newcomer_does_not_overtake_a_waiter_that_has_yet_to_resume) {
  Channel<int> channel(1);
  Timeline timeline;
  timeline.start(receiving(channel));
  fill(channel, {1});
  BOOST_CHECK(!channel.tryReceive());
  timeline.executor.runUntilIdle();

  fill(channel, {2});
  timeline.start(sending(channel, 3));
  BOOST_CHECK_EQUAL(itemIn(channel.tryReceive()), 2);
  BOOST_CHECK(!channel.trySend(4));
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(timeline.log.text(), "1@0 3@0");
}

TEST_EACH_FORM(receive_that_is_interrupted_or_times_out_takes_nothing) {
  Channel<int> channel(1);
  CHECK_OUTCOME(waitAtMost(form, channel.receive(), 1ms), "timeout");
  Background receiver([&] { waitOn(form, channel.receive()); });
  BOOST_CHECK_EQUAL(receiver.interruptedOutcome(), "interrupted");
  fill(channel, {1});
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, channel.receive()), "interrupted"); });
  BOOST_CHECK_EQUAL(drain(channel), "1");
}

TEST_EACH_FORM(send_that_is_interrupted_or_times_out_delivers_nothing) {
  Channel<int> channel(1);
  whileStopped([&] { CHECK_OUTCOME(waitOn(form, channel.send(1)), "interrupted"); });
  fill(channel, {2});
  CHECK_OUTCOME(waitAtMost(form, channel.send(3), 1ms), "timeout");
  Background sender([&] { waitOn(form, channel.send(4)); });
  BOOST_CHECK_EQUAL(sender.interruptedOutcome(), "interrupted");
  BOOST_CHECK_EQUAL(drain(channel), "2");
}

TEST_EACH_FORM(zero_timeout_sends_and_receives_what_it_can_at_once) {
  Channel<int> channel(1);
  BOOST_CHECK(waitAtMost(form, channel.send(1), 0s));
  CHECK_OUTCOME(waitAtMost(form, channel.send(2), 0s), "timeout");
  BOOST_CHECK_EQUAL(itemIn(waitAtMost(form, channel.receive(), 0s)), 1);
  CHECK_OUTCOME(waitAtMost(form, channel.receive(), 0s), "timeout");
}

TEST_CASE(waiter_that_leaves_from_the_middle_keeps_the_others_in_order) {
  Channel<int> channel(1);
  fill(channel, {0});
  Timeline timeline;
  timeline.start(sending(channel, 1));
  auto leaver = timeline.start(sending(channel, 2));
  timeline.start(sending(channel, 3));
  leaver.cancel(true);
  for (const char* expected : {"0", "1", "3", ""}) {
    const auto item = channel.tryReceive();
    BOOST_CHECK_EQUAL(item ? std::to_string(*item) : "", expected);
    timeline.executor.runUntilIdle();
  }
}

TEST_CASE(stop_request_between_a_hand_over_and_the_resumption_loses_no_item) {
  Channel<int> channel(1);
  Timeline timeline;
  auto receiver = timeline.start(receiving(channel));
  fill(channel, {7});
  receiver.cancel(true);
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(drain(channel), timeline.log.text() == "7@0" ? "" : "7");
}

TEST_CASE(stop_request_between_finding_room_and_the_resumption_tells_the_sender_the_truth) {
  Channel<int> channel(1);
  fill(channel, {1});
  Timeline timeline;
  auto sender = timeline.start(sending(channel, 7));
  BOOST_CHECK(channel.tryReceive());
  sender.cancel(true);
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(drain(channel), timeline.log.text() == "7@0" ? "7" : "");
}

TEST_EACH_FORM(race_between_two_ready_receives_takes_one_item) {
  std::array channels{Channel<int>(2), Channel<int>(2)};
  for (auto& channel : channels) fill(channel, {1, 2});
  const auto winner = waitOn(form, whenAny(channels[0].receive(), channels[1].receive()));
  BOOST_CHECK_EQUAL(std::visit(itemIn, winner), 1);
  BOOST_CHECK_EQUAL(drain(channels.at(winner.index())), "2");
  BOOST_CHECK_EQUAL(drain(channels.at(1 - winner.index())), "1 2");
}

TEST_EACH_FORM(race_between_two_sends_with_room_delivers_one_item) {
  std::array channels{Channel<int>(1), Channel<int>(1)};
  const std::size_t winner = waitOn(form, whenAny(channels[0].send(7), channels[1].send(7))).index();
  BOOST_CHECK_EQUAL(drain(channels.at(winner)), "7");
  fill(channels.at(1 - winner), {8});
  BOOST_CHECK_EQUAL(drain(channels.at(1 - winner)), "8");
}

TEST_CASE(send_wins_a_race_with_a_receive_that_it_wakes_on_an_executor_that_resumes_inline) {
  Channel<int> channel(1);
  ScriptedExecutor direct;
  const auto race = [&]() -> Task<std::size_t> {
    const auto winner = co_await whenAny(channel.receive(), channel.send(7));
    co_return winner.index();
  };
  BOOST_CHECK_EQUAL(direct.submit(race()).get(), 1U);
  BOOST_CHECK_EQUAL(drain(channel), "7");
}

TEST_EACH_FORM(race_with_a_zero_timeout_receives_from_a_ready_channel_behind_an_empty_one) {
  Channel<int> empty(1);
  Channel<int> ready(1);
  fill(ready, {7});
  BOOST_CHECK_EQUAL(std::visit(itemIn, waitAtMost(form, whenAny(empty.receive(), ready.receive()), 0s)), 7);
  CHECK_OUTCOME(waitAtMost(form, whenAny(empty.receive(), ready.receive()), 0s), "timeout");
}

TEST_CASE(item_offered_to_a_receive_that_then_loses_keeps_its_place) {
  Channel<int> first(2);
  Channel<int> second(2);
  Timeline timeline;
  timeline.start(receivingEither(first, second));
  fill(first, {1});
  fill(second, {2, 3});
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(timeline.log.text(), "1@0");
  BOOST_CHECK(!second.trySend(4));
  BOOST_CHECK_EQUAL(drain(second), "2 3");
}

TEST_CASE(item_offered_to_a_receive_that_then_loses_goes_to_the_next_receiver_despite_a_close) {
  Channel<int> first(1);
  Channel<int> second(1);
  Timeline timeline;
  timeline.start(receivingEither(first, second));
  timeline.start(receiving(second));
  timeline.start(receiving(second));
  fill(first, {1});
  fill(second, {2});
  second.close();
  timeline.executor.runUntilIdle();
  for (const char* entry : {"1@0", "2@0", "-1@0"}) BOOST_CHECK_EQUAL(timeline.log.count(entry), 1U);
}

TEST_CASE(room_offered_to_a_send_that_then_loses_goes_to_the_next_sender) {
  Channel<int> first(1);
  Channel<int> second(1);
  fill(first, {1});
  fill(second, {2});
  Timeline timeline;
  timeline.start(sendingToEither(first, second, 7));
  timeline.start(sending(second, 8));
  BOOST_CHECK(first.tryReceive());
  BOOST_CHECK(second.tryReceive());
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(drain(first), "7");
  BOOST_CHECK_EQUAL(drain(second), "8");
}

TEST_CASE(receive_that_loses_from_inside_a_timeout_or_another_race_takes_nothing) {
  std::array channels{Channel<int>(1), Channel<int>(1), Channel<int>(1), Channel<int>(1)};
  Timeline timeline;
  timeline.start(asTask(whenAny(channels[0].receive(), withTimeout(channels[1].receive(), kNever),
                                whenAny(channels[2].receive(), channels[3].receive()))));
  for (auto& channel : channels) fill(channel, {7});
  timeline.executor.runUntilIdle();
  BOOST_CHECK_EQUAL(std::ranges::count(channels, "7", drain), 3);
}

TEST_CASE(item_may_be_move_only_and_over_aligned_and_a_refused_one_stays_intact) {
  Channel<OverAligned> channel(1);
  BOOST_CHECK(channel.send(OverAligned(1)).get());
  OverAligned refused(2);
  const bool accepted = channel.trySend(std::move(refused));
  BOOST_CHECK(!accepted);
  BOOST_CHECK(refused.value != nullptr);  // NOLINT(bugprone-use-after-move)
  BOOST_CHECK_EQUAL(numberIn(channel.receive().get().value()), 1);
}

TEST_CASE(over_aligned_item_stays_aligned_while_a_coroutine_waits_to_send_it) {
  Channel<OverAligned> channel(1);
  const auto send = [&](std::unique_ptr<OverAligned> item) -> Task<int> {
    auto delivery = channel.send(std::move(*item));
    co_return co_await delivery;
  };
  Timeline timeline;
  for (int number = 0; number < 8; ++number) timeline.start(send(std::make_unique<OverAligned>(number)));
  for (int number = 0; number < 8; ++number) {
    BOOST_CHECK_EQUAL(numberIn(channel.tryReceive().value()), number);
    timeline.executor.runUntilIdle();
  }
}

// Its move constructor is its copy constructor.
struct Fragile {
  explicit Fragile(std::shared_ptr<bool> breaks) : breaks(std::move(breaks)) {}
  Fragile(const Fragile& other) : breaks(other.breaks) {
    if (*breaks) throw Boom();
  }

  std::shared_ptr<bool> breaks;
};

TEST_CASE(send_whose_item_throws_takes_no_place_and_unreceived_items_end_with_the_channel) {
  const auto breaks = std::make_shared<bool>(true);
  {
    Channel<Fragile> channel(1);
    CHECK_OUTCOME(channel.trySend(Fragile(breaks)), "boom");
    CHECK_OUTCOME(channel.send(Fragile(breaks)).get(), "boom");
    *breaks = false;
    BOOST_CHECK(channel.trySend(Fragile(breaks)));
    BOOST_CHECK_EQUAL(breaks.use_count(), 2);
  }
  BOOST_CHECK_EQUAL(breaks.use_count(), 1);
}

// Tries again whenever `limit` runs out, which races timeouts against hand-overs.
Task<int> persisting(std::function<Task<int>()> attempt, Duration limit) {
  for (bool timedOut = false;; timedOut = true) {
    try {
      co_return co_await withTimeout(attempt(), timedOut ? Duration(kNever) : limit);
    } catch (const TimeoutException&) {
    }
  }
}

TEST_CASE(threads_and_coroutines_with_timeouts_pass_every_item_once_and_in_each_senders_order) {
  constexpr int kSenders = 4;
  constexpr int kItems = rounds(40'000);
  Channel<int> channel(2);
  const auto produce = [&](int sender) -> Task<int> {
    for (int item = sender; item < kItems; item += kSenders) {
      auto attempt = persisting([&] { return sending(channel, item); }, item % 7 * 5us);
      co_await std::move(attempt);
    }
    co_return 0;
  };
  std::vector<std::atomic<int>> arrivals(kItems);
  const auto countDisorder = [&]() -> Task<int> {
    std::array<int, kSenders> latest{};
    for (int disorder = 0, round = 0;; ++round) {
      auto attempt = persisting([&] { return receiving(channel); }, round % 5 * 5us);
      const int item = co_await std::move(attempt);
      if (item == kClosed) co_return disorder;
      ++arrivals.at(item);
      if (std::exchange(latest.at(item % kSenders), item) > item) ++disorder;
    }
  };
  auto pool = fixedThreadPool(6);
  const auto launch = [&](int index, Task<int> task) -> Future<int> {
    if (index % 2 == 0) return pool.submit(std::move(task));
    return pool.submit([task = std::move(task)]() mutable { return task.get(); });
  };
  std::vector<Future<int>> senders;
  std::vector<Future<int>> receivers;
  for (int index = 0; index < kSenders; ++index) {
    senders.push_back(launch(index, produce(index)));
    receivers.push_back(launch(index, countDisorder()));
  }
  for (auto& sender : senders) sender.get();
  channel.close();
  for (auto& receiver : receivers) BOOST_CHECK_EQUAL(receiver.get(), 0);
  BOOST_CHECK(std::ranges::all_of(arrivals, [](int count) { return count == 1; }));
}

}  // namespace
}  // namespace coexec::test
