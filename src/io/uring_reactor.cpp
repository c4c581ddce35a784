#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <cstring>

// A liburing that was built for an old kernel defines this struct itself. With -Done_unit, that conflicts
// with the kernel's definition, which an earlier source has included.
#define futex_waitv liburing_futex_waitv  // NOLINT(readability-identifier-naming)
#include <liburing.h>
#undef futex_waitv

#include "base/text.hpp"
#include "io/reactor.hpp"
#include "io/system_call.hpp"

namespace coexec::detail {
namespace {

// Orders the closing of one io_uring before the set-up of another that reuses its addresses. The kernel
// already does so, but liburing maps the memory in a way that ThreadSanitizer cannot see.
constinit Atomic<unsigned> uringLifetimeOrder{0};

using Call = IoArguments::Call;

void prepareCall(io_uring_sqe* entry, IoArguments& call) noexcept {
  constexpr auto kCurrentPosition = ~std::uint64_t{0};
  const int fd = call.descriptor;
  switch (call.call) {
    case Call::Receive:
      io_uring_prep_recv(entry, fd, call.data, call.size, 0);
      break;
    case Call::Send:
      io_uring_prep_send(entry, fd, call.data, call.size, MSG_NOSIGNAL);
      break;
    case Call::Read:
      io_uring_prep_read(entry, fd, call.data, call.size, kCurrentPosition);
      break;
    case Call::Write:
      io_uring_prep_write(entry, fd, call.data, call.size, kCurrentPosition);
      break;
    case Call::AwaitReadable:
      io_uring_prep_poll_add(entry, fd, POLLIN);
      break;
    case Call::Connect:
      io_uring_prep_connect(entry, fd, static_cast<sockaddr*>(call.data), call.size);
      break;
    case Call::Open:
      io_uring_prep_openat(entry, AT_FDCWD, static_cast<char*>(call.data), static_cast<int>(call.offset),
                           0666);
      break;
    case Call::ReadAt:
      io_uring_prep_read(entry, fd, call.data, call.size, call.offset);
      break;
    case Call::WriteAt:
      io_uring_prep_write(entry, fd, call.data, call.size, call.offset);
      break;
    case Call::Stat:
      io_uring_prep_statx(entry, fd, "", AT_EMPTY_PATH, STATX_SIZE, static_cast<struct statx*>(call.data));
      break;
    case Call::Sync:
      io_uring_prep_fsync(entry, fd, 0);
      break;
    case Call::Close:
      io_uring_prep_close(entry, fd);
      break;
  }
}

/// Performs every request through one io_uring. An entry's tag is the address of its request, plus
/// kCancellationBit for a cancellation.
///
/// Invariant: a request completes only when the kernel has no entry with its tag. So the kernel no longer
/// uses its buffer, and a late cancellation cannot hit another request at the same address.
/// `pendingCompletionCount` maintains this: it is 1 while the call or its poll is in the kernel, and cancel()
/// adds 1 for the cancellation. The two completions may arrive in either order.
///
/// A request in `queued_` has no entry in the kernel, so cancelling it only sets `isCancelled`, which
/// prepare() checks. That flag also limits a request to one cancellation.
class UringReactor final : public Reactor {
 public:
  explicit UringReactor(int wakeUpFd) : wakeUpFd_(wakeUpFd) {
    // From Linux 6.1, the kernel can defer completion work until this thread polls, and flag that there is
    // some.
    constexpr unsigned kDeferredFlags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                                        IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL;
    int result = setUp(kDeferredFlags);
    if (result == -EINVAL) result = setUp(0);
    if (result < 0) throwSystemError(-result, "set up", "io_uring");
    ++uringLifetimeOrder;
    // IORING_FEAT_FAST_POLL came with Linux 5.7, after every operation that is used here. The call detects a
    // sandbox that allows io_uring_setup but not io_uring_enter.
    result = (ring_.features & IORING_FEAT_FAST_POLL) != 0 ? io_uring_get_events(&ring_) : -ENOSYS;
    if (result >= 0) return;
    close();
    throwSystemError(-result, "use", "io_uring");
  }

  ~UringReactor() override { close(); }

  void cancel(IoRequest& request) noexcept override {
    if (request.isCancelled.exchange(true) || request.isLinked()) return;
    COEXEC_ASSERT(request.pendingCompletionCount == 1);
    ++request.pendingCompletionCount;
    requestsToCancel_.pushBack(request);
  }

  void poll(bool mayBlock, WakeList& wakeups) noexcept override {
    const bool allPrepared = prepareEntries(wakeups);
    const int result = mayBlock && allPrepared && wakeups.empty() ? io_uring_submit_and_wait(&ring_, 1)
                                                                  : io_uring_submit(&ring_);
    // A signal, or a kernel short of memory, leaves the entries for the next poll.
    if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY &&
        !std::exchange(hasReportedFailure_, true)) {
      logLine("io_uring_enter failed: ", strerrordesc_np(-result));
    }
    unsigned head = 0;
    unsigned completionCount = 0;
    io_uring_cqe* completion = nullptr;
    io_uring_for_each_cqe(&ring_, head, completion) {
      handleCompletion(completion->user_data, completion->res, wakeups);
      ++completionCount;
    }
    io_uring_cq_advance(&ring_, completionCount);
  }

 private:
  static constexpr std::uint64_t kWakeUpTag = 0;
  static constexpr std::uint64_t kCancellationBit = 1;

  void close() noexcept {
    ++uringLifetimeOrder;
    io_uring_queue_exit(&ring_);
  }

  int setUp(unsigned flags) noexcept {
    io_uring_params parameters{};
    parameters.flags = flags | IORING_SETUP_CQSIZE;
    parameters.cq_entries = 4096;
    return io_uring_queue_init_params(512, &ring_, &parameters);
  }

  static std::uint64_t getTag(IoRequest& request) noexcept {
    return reinterpret_cast<std::uintptr_t>(&request);
  }

  /// Returns false if the submission queue is full before everything is prepared.
  bool prepareEntries(WakeList& wakeups) noexcept {
    while (!isWakeUpFdPolled_ || !requestsToCancel_.empty() || !queued_.empty()) {
      if (io_uring_sq_space_left(&ring_) == 0) return false;
      if (!std::exchange(isWakeUpFdPolled_, true)) {
        io_uring_sqe* entry = io_uring_get_sqe(&ring_);
        io_uring_prep_poll_add(entry, wakeUpFd_, POLLIN);
        entry->user_data = kWakeUpTag;
      } else if (IoRequest* cancelledRequest = requestsToCancel_.popFront()) {
        io_uring_sqe* entry = io_uring_get_sqe(&ring_);
        io_uring_prep_cancel64(entry, getTag(*cancelledRequest), 0);
        entry->user_data = getTag(*cancelledRequest) | kCancellationBit;
      } else {
        prepare(*queued_.popFront(), wakeups);
      }
    }
    return true;
  }

  void prepare(IoRequest& request, WakeList& wakeups) noexcept {
    COEXEC_ASSERT(request.pendingCompletionCount == 0);
    if (request.isCancelled) {
      request.complete(-ECANCELED, wakeups);
      return;
    }
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    if (request.isPolling) {
      io_uring_prep_poll_add(entry, request.arguments.descriptor,
                             request.arguments.waitsToWrite() ? POLLOUT : POLLIN);
    } else {
      prepareCall(entry, request.arguments);
    }
    entry->user_data = getTag(request);
    request.pendingCompletionCount = 1;
    if (request.mustNotWait && !request.arguments.isFileCall()) cancel(request);
  }

  void handleCompletion(std::uint64_t tag, int result, WakeList& wakeups) noexcept {
    if (tag == kWakeUpTag) {
      COEXEC_ASSERT(isWakeUpFdPolled_);
      eventfd_t count = 0;
      eventfd_read(wakeUpFd_, &count);
      isWakeUpFdPolled_ = false;
      return;
    }
    auto& request = *reinterpret_cast<IoRequest*>(tag & ~kCancellationBit);
    COEXEC_ASSERT(request.pendingCompletionCount > 0);
    if ((tag & kCancellationBit) == 0) request.savedResult = result;
    if (--request.pendingCompletionCount > 0) return;

    // Some kernels return EAGAIN for a non-blocking descriptor instead of waiting. The request then
    // alternates between a poll and the call.
    if (request.isPolling ? request.savedResult < 0 : !request.mustRetryAfter(request.savedResult)) {
      request.complete(request.savedResult, wakeups);
      return;
    }
    request.isPolling = !request.isPolling;
    submit(request);
  }

  io_uring ring_{};
  const int wakeUpFd_;
  bool isWakeUpFdPolled_ = false;
  bool hasReportedFailure_ = false;
  IntrusiveList<IoRequest> requestsToCancel_;
};

}  // namespace

std::unique_ptr<Reactor> makeUringReactor(int wakeUpFd) { return std::make_unique<UringReactor>(wakeUpFd); }

}  // namespace coexec::detail
