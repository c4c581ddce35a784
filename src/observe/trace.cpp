#include <coexec/observe/trace.hpp>

#include <coexec/runtime/detail/label.hpp>

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <format>
#include <mutex>
#include <ostream>
#include <unordered_map>

// GCC reports an out-of-bounds copy on an unreachable path in the destructor of Boost 1.74's queue.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
#include <boost/lockfree/spsc_queue.hpp>
#pragma GCC diagnostic pop

#include "base/text.hpp"
#include "executor/pool/thread_pool_impl.hpp"

namespace coexec {
namespace {

std::string quoteJson(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : detail::sanitizeUtf8(text)) {
    if (character == '"' || character == '\\') quoted += '\\';
    const auto byte = static_cast<unsigned char>(character);
    quoted += byte < ' ' ? std::format("\\u{:04x}", byte) : std::string(1, character);
  }
  return quoted + '"';
}

std::string formatMicroseconds(Clock::duration duration) {
  return std::format("{}.{:03}", duration.count() / 1000, duration.count() % 1000);
}

}  // namespace

/// Has one track for each worker index, in a lock-free list that only grows. Only the worker with that index
/// adds the track and pushes to it, and only the owner of `writeMutex_` pops, so each buffer has one producer
/// and one consumer. `writeMutex_` also guards `names_`.
///
/// Numbers never go through the output stream, whose locale might group their digits.
class detail::TraceBuffers final : public TaskObserverFactory {
 public:
  TraceBuffers(ThreadPoolImpl& pool, std::size_t capacity)
      : pool_(pool.getSharedPointer()), name_(pool.getName()), capacity_(capacity) {}

  TaskObserver* getObserver(std::size_t workerIndex) noexcept override {
    for (Track* track = firstTrack_.load(); track != nullptr; track = track->next) {
      if (track->workerIndex == workerIndex) return track;
    }
    try {
      auto* track = new Track(workerIndex, capacity_);
      while (!firstTrack_.compare_exchange_weak(track->next, track)) {
      }
      return track;
    } catch (const std::bad_alloc&) {
      ++allocationFailureCount_;
      return nullptr;
    }
  }

  ~TraceBuffers() override {
    for (Track* track = firstTrack_.load(); track != nullptr;) delete std::exchange(track, track->next);
  }

  void stop() noexcept {
    if (isStopped_.exchange(true)) return;
    if (const std::shared_ptr<ThreadPoolImpl> pool = pool_.lock(); pool && !pool->isInForkedProcess())
      pool->stopTrace();
  }

  [[nodiscard]] std::uint64_t getDroppedCount() const noexcept {
    std::uint64_t total = allocationFailureCount_.load();
    for (const Track* track = firstTrack_.load(); track != nullptr; track = track->next)
      total += track->droppedCount.load();
    return total;
  }

  std::size_t write(std::ostream& out) {
    const std::lock_guard guard(writeMutex_);
    const std::string processPrefix = std::format(R"({{"pid":{})", getpid());
    out << "{\"traceEvents\":[\n"
        << processPrefix << R"(,"ph":"M","name":"process_name","args":{"name":)" << quoteJson(name_) << "}}";
    std::size_t eventCount = 0;
    for (Track* track = firstTrack_.load(); track != nullptr && out; track = track->next)
      eventCount += writeTrack(out, processPrefix, *track);
    out << "\n],\"otherData\":{\"droppedEvents\":" << std::to_string(getDroppedCount()) << "}}\n";
    if (!out.flush()) throw std::ios_base::failure("cannot write the trace of " + name_);
    return eventCount;
  }

 private:
  struct Track final : TaskObserver {
    Track(std::size_t index, std::size_t capacity) : workerIndex(index), runs(capacity) {
      pthread_getname_np(pthread_self(), threadName.data(), threadName.size());
    }

    void record(const RunRecord& run) noexcept override {
      if (!runs.push(run)) addSingleWriter(droppedCount, 1);
    }

    const std::size_t workerIndex;
    std::array<char, 16> threadName{};  // of the first worker with this index
    Track* next = nullptr;
    boost::lockfree::spsc_queue<RunRecord> runs;
    Atomic<std::uint64_t> droppedCount{0};
  };

  // Writes only the events that are buffered now, so that a busy worker cannot prolong the call indefinitely.
  std::size_t writeTrack(std::ostream& out, const std::string& processPrefix, Track& track) {
    const std::string threadPrefix = std::format(",\n{},\"tid\":{}", processPrefix, track.workerIndex + 1);
    out << threadPrefix << R"(,"ph":"M","name":"thread_name","args":{"name":)"
        << quoteJson(track.threadName.data()) << "}}";
    const std::size_t eventCount = track.runs.read_available();
    RunRecord run{};
    for (std::size_t written = 0; written < eventCount && out && track.runs.pop(run); ++written) {
      out << threadPrefix << R"(,"ph":"X","name":)" << getQuotedName(run.label) << R"(,"ts":)"
          << formatMicroseconds(run.start.time_since_epoch()) << R"(,"dur":)"
          << formatMicroseconds(run.duration);
      if (run.queuedFor.count() >= 0)
        out << R"(,"args":{"queued_us":)" << formatMicroseconds(run.queuedFor) << "}";
      out << "}";
    }
    return eventCount;
  }

  const std::string& getQuotedName(Label label) {
    std::string& name = names_[label.getId()];
    if (name.empty()) name = quoteJson(label ? formatLabel(label) : "a resumption");
    return name;
  }

  const std::weak_ptr<ThreadPoolImpl> pool_;
  const std::string name_;
  const std::size_t capacity_;
  Atomic<Track*> firstTrack_{nullptr};
  Atomic<std::uint64_t> allocationFailureCount_{0};
  Atomic<bool> isStopped_{false};
  std::mutex writeMutex_;
  std::unordered_map<std::uintptr_t, std::string> names_;
};

Trace::Trace(ThreadPoolExecutor& pool, Count eventsPerWorker) {
  constexpr std::size_t kMaxEventsPerWorker = 100'000'000;
  const std::size_t capacity = eventsPerWorker.requireAtLeast(1, "a Trace's eventsPerWorker");
  if (capacity > kMaxEventsPerWorker)
    detail::throwInvalidArgument("a Trace's eventsPerWorker must be at most {}, not {}", kMaxEventsPerWorker,
                                 capacity);
  detail::ThreadPoolImpl& traced = detail::ThreadPoolImpl::from(pool);
  traced.requireSameProcess();
  buffers_ = std::make_unique<detail::TraceBuffers>(traced, capacity);
  if (!traced.startTrace(*buffers_))
    throw std::logic_error(
        std::format("ThreadPoolExecutor '{}' is being traced already; stop that Trace first", pool.name()));
}

Trace::~Trace() { stop(); }

void Trace::stop() noexcept { buffers_->stop(); }
std::size_t Trace::write(std::ostream& out) { return buffers_->write(out); }
std::uint64_t Trace::dropped() const noexcept { return buffers_->getDroppedCount(); }

}  // namespace coexec
