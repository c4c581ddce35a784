#include "soak/loads.hpp"

#include <algorithm>
#include <array>
#include <latch>
#include <sstream>

#include "faults/expect.hpp"
#include "soak/tickets.hpp"
#include "support/executors.hpp"
#include "support/outcomes.hpp"

namespace coexec::test {
namespace {

using namespace std::chrono_literals;

void failOnUnread(const std::exception_ptr& failure) {
  fail("nobody read a failure: ", describe(failure).c_str());
}

long executeInBursts(Stage& stage, Dice dice) {
  Tickets tickets(4000);
  for (int first = 0; first < tickets.count();) {
    const int size = std::min(1 + dice.below(1 << dice.below(11)), tickets.count() - first);
    const auto done = std::make_shared<std::latch>(size);
    for (const int end = first + size; first < end; ++first) {
      stage.pool.execute([&tickets, done, ticket = first] {
        tickets.punch(ticket);
        done->count_down();
      });
    }
    done->wait();
  }
  expect(tickets.punchedCount() == tickets.count(), "no executed task is lost");
  return tickets.count();
}

long submitAndCancel(Stage& stage, Dice dice) {
  Tickets tickets(2000);
  std::vector<Future<int>> futures;
  std::vector<bool> cancelled(tickets.count());
  for (int ticket = 0; ticket < tickets.count(); ++ticket) {
    futures.push_back(tickets.submit(stage.pool, dice, ticket));
    const int victim = std::max(0, ticket - dice.below(8));
    if (dice.oneIn(3) && futures[victim].cancel(dice.oneIn(2))) cancelled[victim] = true;
  }
  for (int ticket = 0; ticket < tickets.count(); ++ticket) {
    futures[ticket].whenExited().get();
    expect(tickets.succeeded(futures[ticket], ticket) != cancelled[ticket],
           "a task succeeds unless it is cancelled");
  }
  return tickets.count();
}

long waitWithTimeLimits(Stage& stage, Dice dice) {
  constexpr int kBatch = 4;
  Tickets tickets(40 * kBatch);
  for (int first = 0; first < tickets.count(); first += kBatch) {
    std::vector<Task<int>> batch;
    for (int ticket = first; ticket < first + kBatch; ++ticket)
      batch.push_back(tickets.punchAfter(dice.moment(), ticket));
    try {
      if (dice.oneIn(2)) {
        int ticket = first;
        for (auto& future : stage.pool.invokeAll(std::move(batch), dice.moment()).get())
          expect(tickets.succeeded(future, ticket++) || future.isCancelled(),
                 "invokeAll leaves each future done");
      } else {
        const int winner = dice.oneIn(2) ? stage.pool.invokeAny(std::move(batch), dice.moment()).get()
                                         : firstSuccess(std::move(batch)).get(dice.moment());
        expect(winner >= first && tickets.isPunched(winner), "a race gives the value of one that ran");
      }
    } catch (const TimeoutException&) {
    }
  }
  return tickets.count();
}

struct Pipeline {
  static constexpr int kSenders = 4;

  Tickets tickets{1000};
  Channel<int> channel{3};
  Latch allSent{kSenders};
  Mutex mutex;
  int received = 0;  // Under the mutex.
};

Task<> sendImpatiently(Pipeline& line, int first, Dice dice) {
  for (int ticket = first; ticket < line.tickets.count();) {
    try {
      co_await withTimeout(line.channel.send(ticket), dice.moment());
      ticket += Pipeline::kSenders;
    } catch (const TimeoutException&) {
    }
  }
  line.allSent.countDown();
  co_await line.allSent.wait();
  line.channel.close();
}

Task<> receiveImpatiently(Pipeline& line, Dice dice) {
  for (;;) {
    const auto first = co_await whenAny(line.channel.receive(), sleepFor(dice.moment()));
    if (first.index() != 0) continue;
    if (!std::get<0>(first)) co_return;
    line.tickets.punch(*std::get<0>(first));
    const auto guard = co_await line.mutex.lock();
    const int before = line.received;
    co_await yield();
    line.received = before + 1;
  }
}

long passThroughChannel(Stage& stage, Dice dice) {
  Pipeline line;
  std::vector<Future<>> parties;
  for (int index = 0; index < Pipeline::kSenders; ++index) {
    parties.push_back(stage.pool.submit(sendImpatiently(line, index, dice.split())));
    Executor& home = dice.oneIn(2) ? static_cast<Executor&>(stage.rings) : stage.pool;
    parties.push_back(home.submit(receiveImpatiently(line, dice.split())));
  }
  receiveImpatiently(line, dice.split()).get();
  whenAll(std::move(parties)).get();
  expect(line.received == line.tickets.count(), "no item is lost, and a mutex admits one at a time");
  return line.received;
}

Task<int> punchTree(Tickets& tickets, int first, int count) {
  if (count == 1) {
    if (first % 8 == 0) co_await yield();
    tickets.punch(first);
    co_return 1;
  }
  const int half = count / 2;
  if (count != 16) {
    const auto [left, right] =
        co_await whenAll(punchTree(tickets, first, half), punchTree(tickets, first + half, half));
    co_return left + right;
  }
  const auto body = [&](TaskScope& scope) -> Task<int> {
    Future<int> left = scope.spawn(punchTree(tickets, first, half));
    const int right = co_await punchTree(tickets, first + half, half);
    co_await left.whenDone();
    co_return left.state() == FutureState::Success ? left.resultNow() + right : right;
  };
  co_return co_await withScope(body);
}

long forkAndJoin(Stage& stage, Dice dice) {
  constexpr int kTrees = 8;
  constexpr int kLeaves = 256;
  for (int tree = 0; tree < kTrees; ++tree) {
    Tickets tickets(kLeaves);
    if (dice.oneIn(4)) {
      parallelFor(stage.pool, 0, kLeaves, [&](int ticket) { tickets.punch(ticket); }).get();
    } else {
      Future<int> root = stage.pool.submit(punchTree(tickets, 0, kLeaves));
      if (dice.oneIn(2)) sleepFor(dice.moment()).get(), root.cancel();
      root.whenExited().get();
      if (root.isCancelled()) continue;
      expect(root.resultNow() == kLeaves, "a join waits for each child");
    }
    expect(tickets.punchedCount() == kLeaves, "no child is lost");
  }
  return long{kTrees} * kLeaves;
}

long runInOrder(Stage& stage, Dice dice) {
  const int count = 1 + dice.below(1000);
  int next = 0;
  {
    SerialExecutor serial(stage.pool);
    for (int turn = 0; turn < count; ++turn)
      serial.execute([&next, turn] { expect(next++ == turn, "a serial executor keeps the order"); });
  }
  expect(next == count, "a serial executor finishes its tasks");
  return count;
}

// Ends a new executor, gently or not, just after it has been given work.
long useBriefly(ExecutorService& executor, Dice& dice) {
  Tickets tickets(dice.below(60));
  std::vector<Future<int>> futures;
  futures.reserve(tickets.count());
  for (int ticket = 0; ticket < tickets.count(); ++ticket)
    futures.push_back(tickets.submit(executor, dice, ticket));
  const bool abruptly = dice.oneIn(2);
  abruptly ? static_cast<void>(executor.shutdownNow()) : executor.shutdown();
  executor.whenTerminated().get();
  for (int ticket = 0; ticket < tickets.count(); ++ticket) {
    futures[ticket].whenExited().get();
    expect(tickets.succeeded(futures[ticket], ticket) || abruptly, "shutdown lets accepted tasks finish");
  }
  return tickets.count();
}

long churnExecutors(Stage& stage, Dice dice) {
  constexpr std::array kQueues{Queue::Bounded, Queue::Linked, Queue::Custom, Queue::Handoff};
  long tasks = 0;
  for (const Queue queue : kQueues) {
    ThreadPoolExecutor pool({.corePoolSize = dice.below(2),
                             .maximumPoolSize = 1 + dice.below(stage.workers),
                             .keepAliveTime = dice.moment(),
                             .workQueue = makeQueue(queue, 1 + dice.below(8)),
                             .rejectionPolicy = RejectionPolicy::block(),
                             .onUnhandledException = failOnUnread});
    tasks += useBriefly(pool, dice);
  }
  IoExecutor rings(1 + dice.below(2), failOnUnread);
  return tasks + useBriefly(rings, dice);
}

long runUnderLimits(Stage& stage, Dice dice) {
  static const TaskLocal<int> boundTicket;
  Tickets tickets(300);
  ThreadPoolExecutor pool({.corePoolSize = dice.below(2),
                           .maximumPoolSize = stage.workers,
                           .workQueue = WorkQueue::priority(3, 1 + dice.below(16)),
                           .rejectionPolicy = RejectionPolicy::block(),
                           .growth = Growth::ThreadsFirst,
                           .maxLiveTasks = 1 + dice.below(32),
                           .maxQueueTime = 1us + 4 * dice.moment()});
  const auto punchBound = [&]() -> Task<int> {
    co_await yield();
    co_return tickets.punch(*boundTicket.get());
  };
  std::vector<Future<int>> futures;
  for (int ticket = 0; ticket < tickets.count(); ++ticket) {
    const auto bound = boundTicket.bind(ticket);
    futures.push_back(pool.submit(Priority(dice.below(3)), punchBound));
  }
  pool.close();
  for (int ticket = 0; ticket < tickets.count(); ++ticket) {
    const bool expired = futures[ticket].state() == FutureState::Failed && futures[ticket].exceptionNow();
    expect(expired ? !tickets.isPunched(ticket) : tickets.succeeded(futures[ticket], ticket),
           "a task runs or expires");
  }
  expect(std::cmp_equal(pool.stats().expired, tickets.count() - tickets.punchedCount()),
         "expiries are counted");
  return tickets.count();
}

long watchUnderLoad(Stage& stage, Dice dice) {
  stage.pool.setTiming(dice.oneIn(2));
  Trace trace(stage.pool, 64);
  for (int look = 0; look < 3; ++look) {
    sleepFor(10 * dice.moment()).get();
    expect(contains(dumpAll(), stage.pool.name()) && contains(prometheusText(), stage.pool.name()),
           "a busy pool can be watched");
  }
  std::ostringstream out;
  trace.write(out);
  return 0;
}

Task<> echo(io::Stream stream) {
  std::array<std::byte, 1500> buffer{};
  while (const std::size_t size = co_await stream.readSome(buffer))
    co_await stream.writeAll(std::span(buffer).first(size));
}

Task<> expectEcho(io::Stream& stream, std::string_view sent, Dice& dice) {
  std::string echoed(sent.size(), '\0');
  for (bool whole = false; !whole;) {
    try {
      co_await withTimeout(stream.readExact(std::as_writable_bytes(std::span(echoed))), dice.moment());
      whole = true;
    } catch (const TimeoutException&) {
    }
  }
  expect(echoed == sent, "a read that times out loses no bytes");
}

Task<> converse(io::Stream stream, int messages, Dice dice) {
  for (; messages > 0; --messages) {
    std::string text(1 + dice.below(1 << dice.below(14)), '\0');
    std::ranges::generate(text, [&] { return static_cast<char>(dice.below(128)); });
    co_await whenAll(stream.writeAll(text), expectEcho(stream, text, dice));
  }
}

long echoOverLoopback(Stage& stage, Dice dice) {
  constexpr int kConnections = 3;
  constexpr int kMessages = 25;
  const auto anywhere = [&]() -> Executor& {
    return dice.oneIn(2) ? static_cast<Executor&>(stage.rings) : stage.pool;
  };
  std::vector<Future<>> ends;
  Future<> abandoned;
  io::Stream silent;
  for (int connection = 0; connection <= kConnections; ++connection) {
    auto [server, client] =
        whenAll(stage.listener.accept(), io::connect("127.0.0.1", stage.listener.localPort())).get();
    Future<> serving = anywhere().submit(echo(std::move(server)));
    if (connection == 0) {
      abandoned = std::move(serving);
      silent = std::move(client);
    } else {
      ends.push_back(std::move(serving));
      ends.push_back(anywhere().submit(converse(std::move(client), kMessages, dice.split())));
    }
  }
  expect(abandoned.cancel(), "a server waits for a silent client");
  expect(!silent.readLine(1).get(), "a cancelled server closes its connection");
  whenAll(std::move(ends)).get();
  return long{kConnections} * kMessages;
}

}  // namespace

Stage::Stage(int workerCount)
    : workers(workerCount),
      pool({.corePoolSize = workers,
            .workQueue = WorkQueue::bounded(256),
            .rejectionPolicy = RejectionPolicy::block(),
            .onUnhandledException = failOnUnread}),
      rings(std::min(workers, 4), failOnUnread) {}

std::span<const Load> allLoads() {
  static constexpr std::array kLoads{executeInBursts, submitAndCancel, waitWithTimeLimits, passThroughChannel,
                                     forkAndJoin,     runInOrder,      churnExecutors,     echoOverLoopback,
                                     runUnderLimits,  watchUnderLoad};
  return kLoads;
}

void reshape(Stage& stage, Dice& dice) {
  const int maximum = dice.oneIn(3) ? 1 + dice.below(stage.workers) : stage.workers;
  stage.pool.resize(dice.oneIn(3) ? dice.below(maximum + 1) : maximum, maximum);
  stage.pool.setKeepAliveTime(dice.oneIn(2) ? 1us + dice.moment() : 1s);
  stage.pool.setAllowCoreThreadTimeOut(dice.oneIn(2));
  stage.pool.setQueueCapacity(1 << dice.below(12));
  if (dice.oneIn(4)) stage.pool.prestartAllCoreThreads();
}

}  // namespace coexec::test
