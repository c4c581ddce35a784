#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "io/blocking_pool.hpp"
#include "io/reactor.hpp"
#include "io/system_call.hpp"

namespace coexec::detail {
namespace {

/// A file call that runs on the file pool. It is then resumed on the reactor's thread, which completes the
/// request and deletes this object.
struct FileCall final : Continuation, PoolAllocated {
  FileCall(IoRequest& offloaded, TaskContext& root) noexcept
      : Continuation{deliver, &root}, request(offloaded) {}

  static void deliver(Continuation& continuation) noexcept {
    const std::unique_ptr<FileCall> self(static_cast<FileCall*>(&continuation));
    WakeList wakeups;
    self->request.complete(self->result, wakeups);
  }

  IoRequest& request;
  int result = 0;
};

/// Makes each call without blocking, and polls for readiness only if the descriptor is not ready.
///
/// A submitted request is in exactly one of three states:
///
/// - Queued: it is in `queued_`, and the next poll attempts it, or completes it if it is cancelled.
/// - Polling: it is in its descriptor's Waiters. An event or a cancellation moves it back to `queued_`.
/// - Offloaded: a thread of the file pool reads its arguments and `isCancelled`. Only the FileCall completes
///   it, so its buffer outlives the system call.
///
/// Interest is one-shot and renewed for each wait, so nothing has to be removed from the epoll set when a
/// request is cancelled, or its descriptor is closed or used on another I/O thread. A stale event only makes
/// the current waiters repeat their calls.
class EpollReactor final : public Reactor {
 public:
  EpollReactor(int wakeUpFd, Scheduler& scheduler)
      : epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "set up", "epoll")),
        wakeUpFd_(wakeUpFd),
        root_(scheduler, nullptr, TaskContext::kPassive) {
    epoll_event interest{EPOLLIN, {.fd = wakeUpFd}};
    checked(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wakeUpFd, &interest), "set up", "epoll");
  }

  void cancel(IoRequest& request) noexcept override {
    request.isCancelled = true;
    if (!request.isPolling) return;
    getWaiters(request).remove(request);
    requeue(request);
  }

  void poll(bool mayBlock, WakeList& wakeups) noexcept override {
    attemptQueued(wakeups);
    mayBlock = mayBlock && wakeups.empty();
    if (!mayBlock && pollingCount_ == 0) return;
    std::array<epoll_event, 256> events;
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), mayBlock ? -1 : 0);
    for (int index = 0; index < count; ++index) handleEvent(events[static_cast<std::size_t>(index)]);
    attemptQueued(wakeups);
  }

 private:
  struct Waiters {
    IntrusiveList<IoRequest> readers;
    IntrusiveList<IoRequest> writers;
  };

  IntrusiveList<IoRequest>& getWaiters(const IoRequest& request) noexcept {
    COEXEC_ASSERT(std::cmp_less(request.arguments.descriptor, waitersByDescriptor_.size()));
    Waiters& waiters = waitersByDescriptor_[static_cast<std::size_t>(request.arguments.descriptor)];
    return request.arguments.waitsToWrite() ? waiters.writers : waiters.readers;
  }

  void requeue(IoRequest& request) noexcept {
    COEXEC_ASSERT(request.isPolling && pollingCount_ > 0);
    --pollingCount_;
    request.isPolling = false;
    submit(request);
  }

  void attemptQueued(WakeList& wakeups) noexcept {
    while (IoRequest* request = queued_.popFront()) {
      try {
        attempt(*request, wakeups);
      } catch (const std::system_error& error) {
        request->complete(-error.code().value(), wakeups);
      } catch (const std::bad_alloc&) {
        request->complete(-ENOMEM, wakeups);
      }
    }
  }

  void attempt(IoRequest& request, WakeList& wakeups) {
    COEXEC_ASSERT(!request.isPolling);
    if (!request.isCancelled && request.arguments.isFileCall()) {
      const std::optional<int> cachedResult =
          request.arguments.supportsDirectCall() ? request.arguments.tryWithoutBlocking() : std::nullopt;
      cachedResult ? request.complete(*cachedResult, wakeups) : offload(request);
      return;
    }
    const int result = request.isCancelled ? -ECANCELED : request.arguments.execute();
    if (!request.mustRetryAfter(result)) {
      request.complete(result, wakeups);
    } else if (request.mustNotWait) {
      request.complete(-ECANCELED, wakeups);
    } else {
      awaitReadiness(request);
    }
  }

  void offload(IoRequest& request) {
    auto call = std::make_unique<FileCall>(request, root_);
    getBlockingPool<BlockingCalls::Files>().execute([pending = call.get()] {
      pending->result = pending->request.isCancelled ? -ECANCELED : pending->request.arguments.execute();
      resume(*pending);
    });
    [[maybe_unused]] const FileCall* ownedByPool = call.release();
  }

  void awaitReadiness(IoRequest& request) {
    const int descriptor = request.arguments.descriptor;
    waitersByDescriptor_.resize(
        std::max(waitersByDescriptor_.size(), static_cast<std::size_t>(descriptor) + 1));
    checked(renewInterest(descriptor, request.arguments.waitsToWrite() ? EPOLLOUT : EPOLLIN), "poll",
            "a descriptor");
    request.isPolling = true;
    getWaiters(request).pushBack(request);
    ++pollingCount_;
  }

  /// Arms `descriptor` for `events` and for those of its waiters. Returns -1 and sets errno on failure.
  int renewInterest(int descriptor, std::uint32_t events) noexcept {
    const Waiters& waiters = waitersByDescriptor_[static_cast<std::size_t>(descriptor)];
    if (!waiters.readers.empty()) events |= EPOLLIN;
    if (!waiters.writers.empty()) events |= EPOLLOUT;
    if (events == 0) return 0;
    epoll_event interest{events | EPOLLONESHOT, {.fd = descriptor}};
    const int result = epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, descriptor, &interest);
    return result == 0 || errno != ENOENT ? result
                                          : epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &interest);
  }

  void handleEvent(const epoll_event& event) noexcept {
    const int descriptor = event.data.fd;
    if (descriptor == wakeUpFd_) {
      eventfd_t count = 0;
      eventfd_read(wakeUpFd_, &count);
      return;
    }
    Waiters& waiters = waitersByDescriptor_[static_cast<std::size_t>(descriptor)];
    const auto requeueAll = [this](IntrusiveList<IoRequest>& list) {
      while (IoRequest* request = list.popFront()) requeue(*request);
    };
    if ((event.events & ~std::uint32_t{EPOLLOUT}) != 0) requeueAll(waiters.readers);
    if ((event.events & ~std::uint32_t{EPOLLIN}) != 0) requeueAll(waiters.writers);
    if (renewInterest(descriptor, 0) == 0) return;
    requeueAll(waiters.readers);  // each repeats its call, and so gets the error itself
    requeueAll(waiters.writers);
  }

  const UniqueFd epoll_;
  const int wakeUpFd_;
  TaskContext root_;
  std::vector<Waiters> waitersByDescriptor_;
  std::size_t pollingCount_ = 0;
};

}  // namespace

std::unique_ptr<Reactor> makeEpollReactor(int wakeUpFd, Scheduler& scheduler) {
  return std::make_unique<EpollReactor>(wakeUpFd, scheduler);
}

}  // namespace coexec::detail
