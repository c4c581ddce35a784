#include <coexec/observe/dump.hpp>

#include <coexec/runtime/detail/blocking_wait_scheduler.hpp>

#include <algorithm>
#include <deque>
#include <format>
#include <map>
#include <ranges>

#include "base/text.hpp"
#include "executor/pool/thread_pool_impl.hpp"
#include "runtime/stop_state.hpp"

namespace coexec {
namespace detail {
namespace {

/// Collects the waits of a pool's tasks, grouped by async stack: the chain of coroutines that await each one,
/// innermost first.
///
/// The tasks keep running meanwhile, so every pointer that this follows is protected by a lock:
///
/// - StopStates form a tree, and a child is a listener of its parent. To be destroyed it must remove itself,
///   under the parent's lock. collect() keeps every StopState on the path from the root locked, so each keeps
///   the next alive.
/// - Likewise a WaitRecord must leave its locked StopState before it is destroyed. Until then, the coroutines
///   that await it cannot finish, so their frames exist.
///
/// collect() locks parents before children, and no other code owns two StopState locks, so it cannot
/// deadlock.
class AsyncStackCollector final : WaitVisitor {
 public:
  static constexpr std::size_t kMaxStacks = 200;
  static constexpr std::size_t kMaxFrames = 64;
  static constexpr std::size_t kMaxObjects = 3;

  struct AsyncStack {
    /// Null for a coroutine that has been woken, and waits for a worker.
    const WaitSubject::Kind* kind = nullptr;
    /// The thread that is blocked in get() at the outermost frame, or null.
    const ThreadContext* thread = nullptr;
    std::vector<Label> frames;
    bool isTruncated = false;

    friend bool operator<(const AsyncStack& left, const AsyncStack& right) noexcept {
      if (left.thread != right.thread) return std::less()(left.thread, right.thread);
      if (left.kind != right.kind) return std::less()(left.kind, right.kind);
      return std::ranges::lexicographical_compare(left.frames, right.frames, {}, &Label::getId,
                                                  &Label::getId);
    }
  };

  struct Waits {
    std::size_t count = 0;
    /// Descriptions of up to kMaxObjects of the objects that they wait for.
    std::vector<std::string> objects;
    bool hasMoreObjects = false;
  };

  /// Adds the waits in and beneath `root`, which may be null.
  void collect(StopState* root);

  std::map<AsyncStack, Waits> waitsByStack;
  std::size_t omittedWaitCount = 0;

 private:
  void visit(const WaitRecord& wait) override;
  void visit(StopState& stopState) override { child_ = &stopState; }

  /// Sets the frames and thread of `current_` by walking outwards from `continuation`.
  void walkStack(const Continuation* continuation);

  AsyncStack current_;
  StopState* child_ = nullptr;
};

// The traversal is iterative, since the tree can be as deep as a chain of awaits.
void AsyncStackCollector::collect(StopState* root) {
  struct Level {
    explicit Level(StopState& locked) noexcept
        : stopState(locked), guard(locked.lock), next(locked.listeners.front()) {}

    StopState& stopState;
    std::lock_guard<SpinLock> guard;
    Listener* next;
  };
  // Unlocks children before their parents, also if an exception is thrown.
  struct LockedLevels : std::deque<Level> {
    ~LockedLevels() {
      while (!empty()) pop_back();
    }
  } path;
  if (root != nullptr) path.emplace_back(*root);
  while (!path.empty()) {
    Level& level = path.back();
    if (level.next == nullptr) {
      path.pop_back();
      continue;
    }
    child_ = nullptr;
    std::exchange(level.next, level.stopState.listeners.after(*level.next))->acceptVisitor(*this);
    if (child_ != nullptr) path.emplace_back(*child_);
  }
}

void AsyncStackCollector::visit(const WaitRecord& wait) {
  const bool isWoken = wait.waiter != nullptr && wait.waiter->isClaimed();
  // A finished child of a group stays registered until the whole group ends. It waits for nothing.
  if (isWoken && TaskFrame::tryCast(*wait.done) == nullptr) return;
  current_.kind = isWoken ? nullptr : wait.subject.kind;
  walkStack(wait.done);
  if (waitsByStack.size() >= kMaxStacks && current_.thread == nullptr && !waitsByStack.contains(current_)) {
    ++omittedWaitCount;
    return;
  }
  Waits& waits = waitsByStack[current_];
  ++waits.count;
  if (isWoken || wait.subject.object == nullptr || waits.hasMoreObjects) return;
  std::string object = wait.subject.kind->describe != nullptr
                           ? wait.subject.kind->describe(wait.subject.object)
                           : std::format("at {}", wait.subject.object);
  if (std::ranges::contains(waits.objects, object)) return;
  waits.hasMoreObjects = waits.objects.size() == kMaxObjects;
  COEXEC_ASSERT(waits.objects.size() <= kMaxObjects);
  if (!waits.hasMoreObjects) waits.objects.push_back(std::move(object));
}

void AsyncStackCollector::walkStack(const Continuation* continuation) {
  current_.frames.clear();
  current_.thread = nullptr;
  current_.isTruncated = false;
  while (continuation != nullptr) {
    current_.isTruncated = current_.frames.size() == kMaxFrames;
    if (current_.isTruncated) return;
    if (const TaskFrame* frame = TaskFrame::tryCast(*continuation)) {
      current_.frames.push_back(frame->location.load());
      continuation = frame->caller;
      continue;
    }
    // Any other continuation is the library's. It leads to a group's parent, to a blocked thread, or to
    // nothing.
    const TaskContext* context = continuation->context;
    while (context != nullptr && !context->hasAny(TaskContext::kGroup | TaskContext::kBlocking))
      context = context->getParent();
    if (context != nullptr && context->hasAny(TaskContext::kBlocking)) {
      const auto& scheduler = downcast<const BlockingWaitScheduler>(context->getScheduler());
      if (scheduler.getLocation()) current_.frames.push_back(scheduler.getLocation());
      current_.thread = scheduler.getThreadContext();
      return;
    }
    continuation = context != nullptr ? static_cast<const GroupContext*>(context)->done : nullptr;
  }
}

class PoolDump {
 public:
  explicit PoolDump(ThreadPoolImpl& pool) {
    describePool(pool);
    const std::vector<WorkerSnapshot> workers = pool.getWorkerManager().snapshotWorkers();
    collector_.collect(pool.getRootContext().findStopState());
    collector_.collect(pool.getServices().uninterruptibleWaits);
    for (const WorkerSnapshot& worker : workers) describeWorker(worker);
    describeSuspendedCoroutines();
  }

  std::string text;

 private:
  using Entry = std::pair<const AsyncStackCollector::AsyncStack, AsyncStackCollector::Waits>;

  template <typename... Arguments>
  void addLine(std::size_t depth, std::format_string<Arguments...> format, Arguments&&... arguments) {
    const std::string line = std::format(format, std::forward<Arguments>(arguments)...);
    text.append(2 * depth, ' ').append(escapeControlCharacters(line)).append("\n");
  }

  void describePool(ThreadPoolImpl& pool) {
    const PoolStats stats = pool.getStats();
    const char* state = pool.isShutdown() ? "shutting down" : "running";
    addLine(0, "Pool {}: {}", stats.name, pool.getTerminatedEvent().isSet() ? "terminated" : state);
    addLine(1, "workers {} (core {}, maximum {}), queued {} (of {}), live {}{}", stats.poolSize,
            stats.corePoolSize, stats.maximumPoolSize, stats.queueSize,
            stats.queueCapacity == WorkQueue::kUnbounded ? "no limit" : std::to_string(stats.queueCapacity),
            stats.liveTasks, stats.maxLiveTasks ? std::format(" (of {})", *stats.maxLiveTasks) : "");
    addLine(1, "completed {}, failed {}, cancelled {}, rejected {}", stats.completed, stats.failed,
            stats.cancelled, stats.rejected);
  }

  /// Also describes the waits that block `worker`, and removes them from the collector.
  void describeWorker(const WorkerSnapshot& worker) {
    if (!worker.isActive) {
      addLine(0, "Worker {}: idle", worker.name);
      return;
    }
    const Clock::time_point now = Clock::now();
    addLine(0, "Worker {}: running for {}{}{}", worker.name, worker.isStartExact ? "" : "at most ",
            formatDuration(now - worker.earliestStart),
            worker.blockedSince == kNever
                ? ""
                : ", blocked in get() for " + formatDuration(now - worker.blockedSince));
    addLine(1, "task {}", worker.formatTaskName());
    std::erase_if(collector_.waitsByStack, [&](const Entry& entry) {
      if (entry.first.thread == worker.threadContext) describeWaits(entry);
      return entry.first.thread == worker.threadContext;
    });
  }

  /// Lists the most frequent stacks first.
  void describeSuspendedCoroutines() {
    auto entries = collector_.waitsByStack |
                   std::views::transform([](const Entry& entry) { return &entry; }) |
                   std::ranges::to<std::vector>();
    std::ranges::stable_sort(entries, std::greater(), [](const Entry* entry) { return entry->second.count; });
    if (!entries.empty()) addLine(0, "Suspended coroutines");
    for (const Entry* entry : entries) describeWaits(*entry);
    if (collector_.omittedWaitCount != 0)
      addLine(1, "and {} more, with other async stacks", collector_.omittedWaitCount);
  }

  void describeWaits(const Entry& entry) {
    const auto& [stack, waits] = entry;
    std::string summary = waits.count == 1 ? "" : std::format("{} times: ", waits.count);
    summary += stack.kind != nullptr ? std::format("waits for {}", stack.kind->name)
                                     : "woken, and waits for a worker";
    for (const std::string& object : waits.objects)
      summary += (&object == waits.objects.data() ? " " : "; ") + object;
    addLine(1, "{}{}", summary, waits.hasMoreObjects ? "; and others" : "");
    for (const Label frame : stack.frames) {
      // Omit the library's own coroutines, but not a user's that has a library type as a parameter.
      const std::string location = formatLabel(frame);
      if (location.find("coexec::detail::") >= location.find('(')) addLine(2, "in {}", location);
    }
    if (stack.isTruncated) addLine(2, "outer frames omitted");
  }

  AsyncStackCollector collector_;
};

}  // namespace
}  // namespace detail

std::string dump(const ThreadPoolExecutor& pool) {
  return detail::PoolDump(detail::ThreadPoolImpl::from(pool)).text;
}

std::string dumpAll() {
  std::string text;
  for (const std::shared_ptr<detail::ThreadPoolImpl>& pool : detail::getLivePools())
    text += (text.empty() ? "" : "\n") + detail::PoolDump(*pool).text;
  return text;
}

}  // namespace coexec
