// The queues behind WorkQueue::custom and lockFreeLinked, which implement the public TaskQueue interface.

#include <boost/lockfree/queue.hpp>

#include "executor/pool/pool_queue.hpp"

namespace coexec {
namespace detail {
namespace {

/// Adds a closed flag to a TaskQueue. From its low bits to its high bits, `state_` contains the number of
/// pushes in progress, the closed flag, and the number of pops. A TaskQueue promises no memory ordering, so
/// the sequentially consistent updates of `state_` provide it:
///
///   - A push increments `state_` before tryPush, and decrements it afterwards. hasWork() reads `state_` and
///     then size(). So it either sees the push in progress, or synchronizes with the decrement and sees the
///     task.
///   - A pop updates `state_` before its worker checks for waiting submitters, and a waiting submitter sets
///     its flag before its push updates `state_`. So either the push sees the free capacity, or the worker
///     sees the flag.
///
/// Tombstones count against the capacity until they are popped, since a TaskQueue cannot tell them apart.
class TaskQueueAdapter final : public PoolQueue {
 public:
  explicit TaskQueueAdapter(std::unique_ptr<TaskQueue> queue) noexcept : queue_(std::move(queue)) {}

  PushResult push(Runnable& task) override {
    // Checked first, so that pushes to a closed queue cannot keep hasWork() true.
    if ((state_.load() & kClosed) != 0) return PushResult::Closed;
    const std::uint64_t previous = state_++;
    struct PushGuard {
      Atomic<std::uint64_t>& state;
      ~PushGuard() { --state; }
    } const pushGuard{state_};
    if ((previous & kClosed) != 0) return PushResult::Closed;
    return queue_->tryPush(task) ? PushResult::Pushed : PushResult::Full;
  }

  bool pop(Runnable& task) noexcept override {
    COEXEC_ASSERT(!task);
    std::optional<Runnable> popped = queue_->tryPop();
    if (!popped || !*popped) return false;
    state_ += kOnePop;
    task = std::move(*popped);
    return true;
  }

  void open() noexcept override { state_.fetch_and(~kClosed); }
  void close() noexcept override { state_.fetch_or(kClosed); }

  [[nodiscard]] bool hasWork() const noexcept override { return state_.load() % kClosed != 0 || size() != 0; }
  [[nodiscard]] bool hasBacklog() const noexcept override {
    return detectBacklog([this] { return hasWork() ? std::max<std::size_t>(1, size()) : 0; });
  }
  [[nodiscard]] std::uint64_t getDequeueCount() const noexcept override { return state_.load() / kOnePop; }
  [[nodiscard]] std::size_t size() const noexcept override { return queue_->size(); }
  [[nodiscard]] std::size_t capacity() const override { return queue_->capacity(); }
  void setCapacity(std::size_t capacity) override { queue_->setCapacity(capacity); }

 private:
  static constexpr std::uint64_t kClosed = std::uint64_t{1} << 23;  // above Linux's limit on threads
  static constexpr std::uint64_t kOnePop = 2 * kClosed;

  const std::unique_ptr<TaskQueue> queue_;
  alignas(kFalseSharingRange) Atomic<std::uint64_t> state_{kClosed};
};

/// Boost's queue stores only trivial types, so each task is in a heap-allocated node. `size_` is incremented
/// before a push and decremented after a pop, so it is never below the number of nodes in the queue.
class LinkedQueue final : public TaskQueue {
 public:
  explicit LinkedQueue(std::size_t capacity) : capacity_(capacity) {}

  bool tryPush(Runnable& task) override {
    auto node = std::make_unique<Node>();
    std::size_t count = size_.load();
    do {
      if (count >= capacity_.load()) return false;
    } while (!size_.compare_exchange_weak(count, count + 1));
    node->task = std::move(task);
    try {
      if (!nodes_.push(node.get())) throw std::bad_alloc();
    } catch (...) {
      task = std::move(node->task);
      --size_;
      throw;
    }
    [[maybe_unused]] const Node* ownedByQueue = node.release();
    return true;
  }

  std::optional<Runnable> tryPop() override {
    Node* popped = nullptr;
    if (!nodes_.pop(popped)) return std::nullopt;
    --size_;
    const std::unique_ptr<Node> node(popped);
    return std::move(node->task);
  }

  [[nodiscard]] std::size_t size() const override { return size_.load(); }
  [[nodiscard]] std::size_t capacity() const override { return capacity_.load(); }
  void setCapacity(std::size_t capacity) override { capacity_.store(capacity); }

 private:
  struct Node : PoolAllocated {
    Runnable task;
  };

  boost::lockfree::queue<Node*> nodes_{0};
  alignas(kFalseSharingRange) Atomic<std::size_t> size_{0};
  Atomic<std::size_t> capacity_;
};

}  // namespace
}  // namespace detail

void TaskQueue::setCapacity(std::size_t /*capacity*/) {
  detail::throwLogicError("setQueueCapacity: this pool's TaskQueue does not override setCapacity");
}

WorkQueue WorkQueue::lockFreeLinked(Count capacity) {
  const std::size_t limit = capacity.requireAtLeast(1, "WorkQueue::lockFreeLinked: capacity");
  return custom([limit] { return std::make_unique<detail::LinkedQueue>(limit); });
}

WorkQueue WorkQueue::custom(std::function<std::unique_ptr<TaskQueue>()> make) {
  if (!make) throw std::invalid_argument("WorkQueue::custom: make is an empty function");
  return WorkQueue([make = std::move(make)] {
    std::unique_ptr<TaskQueue> queue = make();
    if (!queue) throw std::invalid_argument("WorkQueue::custom: make returned null");
    return std::make_unique<detail::TaskQueueAdapter>(std::move(queue));
  });
}

}  // namespace coexec
