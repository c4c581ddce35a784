#pragma once

#include <coexec/runtime/detail/scheduler.hpp>

#include <memory>
#include <optional>

namespace coexec::detail {

/// One system call, described so that either backend can make it.
struct IoArguments {
  enum class Call : std::uint8_t {
    Receive,
    Send,
    Read,
    Write,
    AwaitReadable,
    Connect,  // `data` is a sockaddr
    // File calls, from here on, have no readiness to poll for.
    Open,  // `data` is the path, and `offset` the flags
    ReadAt,
    WriteAt,
    Stat,  // `data` is a struct statx
    Sync,
    Close,
  };

  [[nodiscard]] bool isFileCall() const noexcept { return call >= Call::Open; }
  [[nodiscard]] bool waitsToWrite() const noexcept {
    return call == Call::Send || call == Call::Write || call == Call::Connect;
  }

  /// True if any thread can call tryWithoutBlocking: the call raises no signal, and has a non-blocking form.
  [[nodiscard]] bool supportsDirectCall() const noexcept {
    // preadv2 would take an offset of -1 to mean the current position.
    return call == Call::Receive || call == Call::Send || (call == Call::ReadAt && offset <= INT64_MAX);
  }

  /// Makes the call on the calling thread. Returns its result, or a negated errno.
  [[nodiscard]] int execute() const noexcept;
  /// Like execute, but returns nothing if the call would block. It can then be repeated.
  [[nodiscard]] std::optional<int> tryWithoutBlocking() const noexcept;

  Call call = Call::Close;
  int descriptor = -1;
  void* data = nullptr;
  std::uint32_t size = 0;
  std::uint64_t offset = 0;
};

/// A call in flight. From Reactor::submit until complete(), only the reactor's thread modifies it.
class IoRequest : public IntrusiveListNode {
 public:
  /// Called exactly once, on the reactor's thread. `result` is the call's result, or a negated errno. The
  /// kernel no longer uses the buffers.
  virtual void complete(int result, WakeList& wakeups) noexcept = 0;

  /// True if `result` only means that the descriptor is not ready.
  [[nodiscard]] bool mustRetryAfter(int result) const noexcept;

  IoArguments arguments;
  /// If true, a call that polls for readiness is cancelled unless it can finish immediately.
  bool mustNotWait = false;

  // The reactor's state.
  bool isPolling = false;                   // waits for readiness, after which the call is repeated
  Atomic<bool> isCancelled{false};          // epoll's file pool reads it too
  std::uint8_t pendingCompletionCount = 0;  // io_uring: of the call, and of its cancellation
  int savedResult = 0;                      // io_uring: the call's result, until that count is 0

 protected:
  ~IoRequest() = default;
};

/// A backend, which performs requests and reports their completion. Only its I/O thread may use it.
class Reactor {
 public:
  virtual ~Reactor() = default;

  /// Only queues `request`. The next poll passes the whole batch to the kernel.
  void submit(IoRequest& request) noexcept {
    COEXEC_ASSERT(!request.isLinked());
    queued_.pushBack(request);
  }
  /// `request` must be submitted and not yet complete. It still completes: with -ECANCELED or -EINTR, or with
  /// its own result if the cancellation came too late.
  virtual void cancel(IoRequest& request) noexcept = 0;

  /// Submits the queued requests and completes the finished ones. If `mayBlock` is set and there is no
  /// wake-up to run, waits for a completion or for the wake-up descriptor.
  virtual void poll(bool mayBlock, WakeList& wakeups) noexcept = 0;

 protected:
  IntrusiveList<IoRequest> queued_;
};

/// `wakeUpFd` is an eventfd, which the reactor polls and clears. `scheduler` runs continuations on the
/// reactor's thread. These functions throw std::system_error.
std::unique_ptr<Reactor> makeReactor(int wakeUpFd, Scheduler& scheduler);
std::unique_ptr<Reactor> makeEpollReactor(int wakeUpFd, Scheduler& scheduler);
std::unique_ptr<Reactor> makeUringReactor(int wakeUpFd);

}  // namespace coexec::detail
