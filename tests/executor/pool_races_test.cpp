// Submissions racing with parking, retirement, resizing and shutdown.
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "support/jitter.hpp"
#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_EACH_QUEUE(All, no_wake_up_is_lost_around_the_moment_a_worker_parks) {
  constexpr int kRounds = rounds(100'000);
  Jitter submitterJitter(1);
  Jitter workerJitter(2);
  ThreadPoolExecutor pool(poolOptions(1, 1, makeQueue(queue)));
  pool.setRejectionPolicy(RejectionPolicy::block());
  const auto job = [&] {
    workerJitter.pause(50us);
    return 1;
  };
  const auto loop = [&]() -> Task<int> {
    int sum = 0;
    for (int round = 0; round < kRounds; ++round) {
      submitterJitter.pause(100us);
      sum += pool.submit(job).get();
      submitterJitter.pause(100us);
      sum += co_await pool.submit(job);
    }
    co_return sum;
  };
  BOOST_CHECK_EQUAL(waitOn(Form::AwaitOnPool, loop()), 2 * kRounds);
}

TEST_EACH_QUEUE(All, no_task_is_stranded_as_the_last_worker_retires) {
  constexpr int kRounds = rounds(2'000);
  ThreadPoolExecutor pool(poolOptions(0, 1, makeQueue(queue)));
  pool.setKeepAliveTime(100us);
  pool.setRejectionPolicy(RejectionPolicy::block());
  const auto viaTrySubmit = [&] {
    for (;; std::this_thread::yield()) {
      if (auto future = pool.trySubmit(returning(1))) return future->get();
    }
  };
  const Jobs waysIn{
      [&] { return pool.submit(returning(1)).get(); },
      viaTrySubmit,
      [&] { return pool.submitWhenRoom(returning(1)).get().get(); },
      [&] { return pool.invokeAll(Jobs{returning(1)}).get().at(0).get(); },
      [&] { return pool.invokeAny(Jobs{returning(1)}).get(); },
      [&] { return submitWaiter(Form::AwaitOnPool, pool, [] { return sleepFor(120us); }).get(), 1; },
  };
  int sum = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::this_thread::sleep_for(round * 37 % 200 * 1us);
    sum += waysIn.at(round % waysIn.size())();
  }
  BOOST_CHECK_EQUAL(sum, kRounds);
}

// Stalls this process's threads at arbitrary instructions, as being preempted in the middle of a slot would.
class Staller {
 public:
  // Workers block signals, so a pool needs these threads to be stalled.
  static ThreadFactory threads() {
    return ThreadFactory({.onStart = [] {
      sigset_t signals;
      sigemptyset(&signals);
      sigaddset(&signals, SIGUSR1);
      pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    }});
  }

 private:
  static void stall(int /*signal*/) {
    const int savedErrno = errno;
    const timespec length{0, 200'000};
    nanosleep(&length, nullptr);
    errno = savedErrno;
  }

  static void stallInTurn(const std::stop_token& finished) {
    std::signal(SIGUSR1, stall);
    while (!finished.stop_requested()) {
      for (const auto& thread : otherThreads()) {
        tgkill(getpid(), thread.id, SIGUSR1);
        std::this_thread::sleep_for(100us);
      }
    }
  }

  std::jthread thread_{stallInTurn};
};

TEST_EACH_QUEUE(Limited, stalled_thread_causes_neither_rejection_nor_growth) {
  for (const std::size_t capacity : {1, 3, 4}) {
    auto options = poolOptions(2, 4, makeQueue(queue, capacity));
    options.threadFactory = Staller::threads();
    ThreadPoolExecutor pool(options);
    pool.prestartAllCoreThreads();
    const Staller staller;
    // There is one producer for each place and each has one task at a time, so the queue is never full.
    std::deque<Background> producers;
    while (producers.size() < capacity) {
      producers.emplace_back([&] {
        for (int round = 0; round < rounds(20'000); ++round) pool.submit(returning(1)).get();
      });
    }
    for (auto& producer : producers) BOOST_CHECK_EQUAL(producer.outcome(), "ok");
    BOOST_CHECK_EQUAL(pool.largestPoolSize(), 2U);
  }
}

TEST_CASE(queue_that_looks_empty_in_passing_causes_neither_parking_nor_termination) {
  class OftenLooksEmpty : public LockedQueue {
   public:
    OftenLooksEmpty() : LockedQueue(4) {}
    std::optional<Runnable> tryPop() override {
      return ++calls_ % 50 == 0 ? LockedQueue::tryPop() : std::nullopt;
    }

   private:
    std::atomic<int> calls_ = 0;
  };
  Log log;
  ThreadPoolExecutor pool(
      poolOptions(0, 1, WorkQueue::custom([] { return std::make_unique<OftenLooksEmpty>(); })));
  pool.setKeepAliveTime(0s);
  pool.submit(log.note("a")).get();
  for (const char* entry : {"b", "c", "d"}) pool.execute(log.note(entry));
  pool.close();
  BOOST_CHECK_EQUAL(log.text(), "a b c d");
}

// Submits until it is rejected, in each way that waits for room.
struct Producer {
  void produce(ThreadPoolExecutor& pool) {
    for (;;) {
      const auto job = [this] { ++ran; };
      futures.push_back(futures.size() % 2 == 0 ? pool.submit(job) : pool.submitWhenRoom(job).get());
    }
  }

  bool accountsForEveryTask() const {
    const auto count = [this](FutureState state) {
      return std::ranges::count(futures, state, &Future<void>::state);
    };
    return count(FutureState::Success) == ran && ran + count(FutureState::Cancelled) == std::ssize(futures);
  }

  std::vector<Future<void>> futures;
  std::atomic<int> ran = 0;
};

TEST_EACH_QUEUE(All, every_submission_that_races_shutdown_ran_or_was_rejected_or_cancelled) {
  const Staller staller;
  for (int round = 0; round < rounds(400); ++round) {
    std::array<Producer, 3> producers;
    ThreadPoolExecutor pool(
        poolOptions(round % 3, queue == Queue::Unbounded ? std::max(round % 3, 1) : 3, makeQueue(queue, 2)));
    pool.setRejectionPolicy(RejectionPolicy::block());
    pool.setThreadFactory(Staller::threads());
    std::deque<Background> threads;
    for (auto& producer : producers) threads.emplace_back([&] { producer.produce(pool); });
    std::this_thread::sleep_for(round % 10 * 20us);
    const auto handedBack = round % 2 == 0 ? std::ssize(pool.shutdownNow()) : 0;
    pool.close();
    for (auto& thread : threads) BOOST_CHECK_EQUAL(thread.outcome(), "rejected");
    std::ptrdiff_t unrun = 0;
    for (auto& producer : producers) {
      BOOST_CHECK(producer.accountsForEveryTask());
      unrun += std::ssize(producer.futures) - producer.ran;
    }
    BOOST_CHECK_EQUAL(unrun, handedBack);
  }
}

TEST_EACH_QUEUE(Limited, every_task_ends_once_amid_resizing_eviction_and_cancellation) {
  constexpr int kTasks = rounds(40'000);
  std::vector<std::atomic<int>> runs(kTasks);
  std::vector<Future<void>> futures(kTasks);
  ThreadPoolExecutor pool(poolOptions(1, 2, makeQueue(queue, 4)));
  pool.setRejectionPolicy(RejectionPolicy::discardOldest());
  pool.setKeepAliveTime(50us);
  const auto produce = [&](int first) {
    for (int task = first; task < kTasks; task += 2) {
      futures[task] = pool.submit([&runs, task] { ++runs[task]; });
      if (task % 7 == 0) futures[task].cancel();
      if (task % 101 == 0) pool.resize(task % 3, 2 + task % 2);
      if (task % 103 == 0) pool.setQueueCapacity(1 + task % 8);
    }
  };
  Background rival([&] { produce(1); });
  produce(0);
  BOOST_CHECK_EQUAL(rival.outcome(), "ok");
  pool.close();
  int sound = 0;
  for (int task = 0; task < kTasks; ++task) {
    if (futures[task].isCancelled() ? runs[task] <= 1 : runs[task] == 1 && futures[task].isDone()) ++sound;
  }
  BOOST_CHECK_EQUAL(sound, kTasks);
}

TEST_EACH_QUEUE(Storing, workers_that_stood_back_from_tiny_tasks_return_for_ones_that_need_them_all) {
  constexpr int kWorkers = 4;
  for (int round = 0; round < 5; ++round) {
    Blocker blocker;
    ThreadPoolExecutor pool(poolOptions(kWorkers, kWorkers, makeQueue(queue, 1U << 20U)));
    std::atomic<int> ran = 0;
    for (int task = 0; task < rounds(50'000); ++task) pool.execute([&ran] { ++ran; });
    for (int task = 0; task < kWorkers; ++task) pool.execute(blocker.job());
    blocker.waitStarted(kWorkers);
    BOOST_CHECK_EQUAL(ran, rounds(50'000));
    blocker.release();
  }
}

}  // namespace
}  // namespace coexec::test
