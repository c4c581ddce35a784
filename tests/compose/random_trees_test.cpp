// Random trees of combinators, with failures, timeouts and stop requests, must keep every promise.
// COEXEC_TEST_SEED=N runs only that seed. In virtual time it repeats the run exactly; on threads it
// repeats the tree. After a crash, --log_level=message shows the seed.
#include <cstdlib>
#include <random>

#include "support/support.hpp"

namespace coexec::test {
namespace {

using Microseconds = std::chrono::microseconds;

struct Node;
class Tree;
using Step = Task<> (Tree::*)(Node&);

struct Node {
  int id = 0;  // Also its result, and the item that it sends.
  Step step = nullptr;
  unsigned choice = 0;
  Microseconds pause{};
  std::vector<Node*> children;

  std::atomic<int> framesMade = 0;
  std::atomic<int> framesDestroyed = 0;
  std::atomic<int> timesSent = 0;
  std::atomic<int> timesReceived = 0;
};

// A parameter, so that it lasts exactly as long as the coroutine's frame.
class Frame {
 public:
  explicit Frame(Node& node) : node_(&node) { ++node.framesMade; }
  Frame(Frame&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  ~Frame() {
    if (node_ != nullptr) ++node_->framesDestroyed;
  }

  Node& node() const { return *node_; }

 private:
  Node* node_;
};

class Tree {
 public:
  explicit Tree(unsigned seed) : random_(seed) {
    Node& root = grow(4);
    root.step = &Tree::scope;
    limit_ = Microseconds(random_() % 3000);
    if (random_() % 3 == 0) stopAfter_ = Microseconds(random_() % 1000);
  }

  // The limit ends the sends, receives and sleeps that would wait for ever.
  Task<int> start() { return asTask(withTimeout(run(nodes_.front()), limit_)); }

  std::optional<Microseconds> stopAfter() const { return stopAfter_; }

  // Once the root has exited, lists the broken promises.
  std::string audit() {
    for (auto& channel : channels_) {
      while (const auto item = channel.tryReceive()) ++nodes_.at(*item).timesReceived;
      if (!channel.trySend(0) || !channel.trySend(0) || channel.trySend(0))
        faults_.add("[a channel's capacity changed]");
    }
    if (!mutex_.tryLock()) faults_.add("[the mutex was lost]");
    for (Node& node : nodes_) {
      require(node.framesMade <= 1 && node.framesDestroyed == node.framesMade, node,
              "was not destroyed exactly once");
      require(node.timesReceived == node.timesSent, node, "had its item lost or duplicated");
    }
    return faults_.text();
  }

  bool sentAnything() const {
    return std::ranges::any_of(nodes_, [](const Node& node) { return node.timesSent > 0; });
  }

 private:
  Node& grow(int depth) {
    static constexpr std::array kLeaves{
        &Tree::sleep, &Tree::sleep, &Tree::giveWay,      &Tree::fail,    &Tree::hang,
        &Tree::lock,  &Tree::send,  &Tree::sendToEither, &Tree::receive, &Tree::receiveFromEither};
    static constexpr std::array kBranches{&Tree::all,        &Tree::any,       &Tree::first,
                                          &Tree::scope,      &Tree::loop,      &Tree::map,
                                          &Tree::submitEach, &Tree::limitEach, &Tree::recoverFromEach};
    Node& node = nodes_.emplace_back();
    node.id = static_cast<int>(nodes_.size()) - 1;
    node.choice = random_() % 12;
    node.pause = Microseconds(random_() % 5 * 100);
    if (depth == 0 || (node.id > 0 && random_() % 4 == 0)) {
      node.step = kLeaves.at(random_() % kLeaves.size());
      return node;
    }
    node.step = kBranches.at(random_() % kBranches.size());
    for (auto count = 1 + random_() % 4; count > 0; --count) node.children.push_back(&grow(depth - 1));
    return node;
  }

  void require(bool kept, const Node& node, const char* fault) {
    if (!kept)
      faults_.add(
          std::string("[node ").append(std::to_string(node.id)).append(" ").append(fault).append("]"));
  }

  Task<int> run(Node& node) { return runIn(Frame(node)); }

  Task<int> runIn(Frame frame) {
    Node& node = frame.node();
    std::exception_ptr failure;
    try {
      auto step = (this->*node.step)(node);
      co_await std::move(step);
    } catch (...) {
      failure = std::current_exception();
    }
    for (const Node* child : node.children)
      require(child->framesDestroyed == child->framesMade, *child, "outlived its owner");
    const std::string outcome = describe(failure);
    if (outcome == "interrupted") {
      require(this_task::stopRequested(), node, "was interrupted without a stop request");
    } else {
      require(outcome == "ok" || outcome == "boom" || outcome == "timeout", node, outcome.c_str());
    }
    if (failure) std::rethrow_exception(failure);
    co_return node.id;
  }

  std::vector<Task<int>> runChildren(Node& node) {
    std::vector<Task<int>> tasks;
    tasks.reserve(node.children.size());
    for (Node* child : node.children) tasks.push_back(run(*child));
    return tasks;
  }

  static std::vector<int> childIds(const Node& node) {
    std::vector<int> ids;
    ids.reserve(node.children.size());
    for (const Node* child : node.children) ids.push_back(child->id);
    return ids;
  }

  Task<> sleep(Node& node) { co_await sleepFor(node.pause); }
  Task<> giveWay(Node& /*node*/) { co_await yield(); }
  Task<> fail(Node& node) { co_await failingAfter(node.pause); }
  Task<> hang(Node& /*node*/) { co_await sleepFor(kNever); }

  Task<> lock(Node& node) {
    const auto guard = co_await mutex_.lock();
    holder_ = &node;
    co_await sleepFor(node.pause);
    require(holder_ == &node, node, "shared the mutex");
  }

  Task<> send(Node& node) {
    const bool sent = co_await channels_.at(node.choice % 2).send(node.id);
    if (sent) ++node.timesSent;
  }

  Task<> sendToEither(Node& node) {
    const auto winner =
        co_await whenAny(channels_[0].send(node.id), channels_[1].send(node.id), sleepFor(node.pause));
    if (winner.index() < 2) ++node.timesSent;
  }

  Task<> receive(Node& node) {
    const auto item = co_await withTimeout(channels_.at(node.choice % 2).receive(), 2 * node.pause);
    ++nodes_.at(item.value()).timesReceived;
  }

  Task<> receiveFromEither(Node& node) {
    const auto winner =
        co_await whenAny(channels_[0].receive(), channels_[1].receive(), sleepFor(node.pause));
    if (winner.index() == 0) ++nodes_.at(std::get<0>(winner).value()).timesReceived;
    if (winner.index() == 1) ++nodes_.at(std::get<1>(winner).value()).timesReceived;
  }

  Task<> all(Node& node) {
    const auto results = co_await whenAll(runChildren(node));
    require(results == childIds(node), node, "got the wrong results from whenAll");
  }

  Task<> any(Node& node) {
    const auto [index, result] = co_await whenAny(runChildren(node));
    require(result == childIds(node).at(index), node, "got the wrong result from whenAny");
  }

  Task<> first(Node& node) {
    const int result = co_await firstSuccess(runChildren(node));
    require(std::ranges::count(childIds(node), result) == 1, node, "got the wrong result from firstSuccess");
  }

  Task<> scope(Node& node) {
    const auto body = [&](TaskScope& children) -> Task<> {
      Future<int> last;
      for (Node* child : node.children) last = children.spawn(run(*child));
      co_await sleepFor(node.pause);
      if (node.choice / 2 == 0) children.requestStop();
      if (node.choice / 2 == 1) last.cancel(true);
      if (node.choice / 2 == 2) co_await children.join();
    };
    co_await withScope(node.choice % 2 == 0 ? OnFailure::Stop : OnFailure::Report, body);
  }

  Task<> loop(Node& node) {
    const auto body = [&](std::size_t index) { return run(*node.children[index]); };
    co_await parallelFor(this_task::executor(), 0U, node.children.size(), body);
  }

  Task<> map(Node& node) {
    std::vector<int> results;
    const auto work = [this](Node* child) { return run(*child); };
    const auto sink = [&](int result) { results.push_back(result); };
    co_await mapOrdered(this_task::executor(), node.children, 1 + node.choice % 3, work, sink);
    require(results == childIds(node), node, "got the wrong results from mapOrdered");
  }

  Task<> submitEach(Node& node) {
    try {
      for (Node* child : node.children) co_await this_task::executor().submit(run(*child));
    } catch (const ExecutionException& failure) {
      failure.rethrowCause();
    }
  }

  Task<> limitEach(Node& node) {
    for (Node* child : node.children) co_await withTimeout(run(*child), node.pause);
  }

  // Carries on even after a stop request, so that children also begin stopped.
  Task<> recoverFromEach(Node& node) {
    for (Node* child : node.children) {
      try {
        co_await run(*child);
      } catch (const std::exception&) {
      }
    }
  }

  std::mt19937 random_;
  std::deque<Node> nodes_;
  Microseconds limit_{};
  std::optional<Microseconds> stopAfter_;
  std::array<Channel<int>, 2> channels_{Channel<int>(2), Channel<int>(2)};
  Mutex mutex_;
  const Node* holder_ = nullptr;
  Log faults_;
};

const char* replayedSeed() { return std::getenv("COEXEC_TEST_SEED"); }  // NOLINT(concurrency-mt-unsafe)

// `finish` runs the tree until its root, which has been submitted, has exited.
void checkSeeds(int count, Executor& executor, const std::function<void(Tree&, Future<int>&)>& finish) {
  const unsigned first = replayedSeed() == nullptr ? 1 : std::stoul(replayedSeed());
  const unsigned last = replayedSeed() == nullptr ? count : first;
  for (unsigned seed = first; seed <= last; ++seed) {
    BOOST_TEST_CONTEXT("replay with COEXEC_TEST_SEED=" << seed) {
      BOOST_TEST_MESSAGE("seed " << seed);
      Tree tree(seed);
      Future<int> root = executor.submit(tree.start());
      finish(tree, root);
      // A tree that hangs cannot be destroyed, so name its seed and leave it to the watchdog.
      CHECK_OUTCOME(root.whenExited().get(20s), "ok");
      root.whenExited().get();
      BOOST_REQUIRE_EQUAL(tree.audit(), "");
    }
  }
}

// Only what a node can fail with may be reported, and never an interruption.
void checkReports(Log& reports) {
  BOOST_CHECK_EQUAL(reports.count("boom") + reports.count("timeout"), reports.size());
}

TEST_CASE(random_trees_keep_every_promise_in_virtual_time) {
  Timeline timeline;
  Log outcomes;
  checkSeeds(rounds(10'000), timeline.executor, [&](Tree& tree, Future<int>& root) {
    if (tree.stopAfter()) {
      timeline.executor.advance(*tree.stopAfter());
      root.cancel(true);
    }
    timeline.executor.advance(1s);
    outcomes.add(outcomeOf([&] { root.get(0s); }));
    if (tree.sentAnything()) outcomes.add("sent");
  });
  checkReports(timeline.reports);
  if (replayedSeed() != nullptr) return;
  for (const char* outcome : {"ok", "failed(boom)", "failed(timeout)", "cancelled", "sent"}) {
    BOOST_CHECK_MESSAGE(outcomes.count(outcome) > 0, "no tree covered " << outcome);
  }
}

TEST_EACH_EXECUTOR(random_trees_keep_every_promise) {
  Log reports;
  AnyExecutor executor(kind, reports);
  checkSeeds(rounds(kind == ExecutorKind::Pool ? 2'000 : 500), *executor, [](Tree& tree, Future<int>& root) {
    if (!tree.stopAfter()) return;
    std::this_thread::sleep_for(*tree.stopAfter());
    root.cancel(true);
  });
  executor.close();
  checkReports(reports);
}

}  // namespace
}  // namespace coexec::test
