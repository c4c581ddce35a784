#include "io/reactor.hpp"

#include <coexec/io/backend.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <cstdlib>

#include "base/native_thread.hpp"
#include "base/text.hpp"
#include "io/system_call.hpp"

namespace coexec {
namespace detail {
namespace {

using Call = IoArguments::Call;

int pollReadable(int descriptor) noexcept {
  pollfd interest{.fd = descriptor, .events = POLLIN, .revents = 0};
  const int result = poll(&interest, 1, 0);
  if (result != 0) return result;
  errno = EAGAIN;
  return -1;
}

ssize_t makeSystemCall(const IoArguments& call) noexcept {
  const int fd = call.descriptor;
  const auto offset = static_cast<off_t>(call.offset);
  switch (call.call) {
    case Call::Receive:
      return recv(fd, call.data, call.size, MSG_DONTWAIT);
    case Call::Send:
      return send(fd, call.data, call.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    case Call::Read:
      return read(fd, call.data, call.size);
    case Call::Write:
      return write(fd, call.data, call.size);
    case Call::AwaitReadable:
      return pollReadable(fd);
    case Call::Connect:
      return connect(fd, static_cast<sockaddr*>(call.data), call.size);
    case Call::Open:
      return open(static_cast<char*>(call.data), static_cast<int>(call.offset), 0666);
    case Call::ReadAt:
      return pread(fd, call.data, call.size, offset);
    case Call::WriteAt:
      return pwrite(fd, call.data, call.size, offset);
    case Call::Stat:
      return statx(fd, "", AT_EMPTY_PATH, STATX_SIZE, static_cast<struct statx*>(call.data));
    case Call::Sync:
      return fsync(fd);
    case Call::Close:
      return close(fd);
  }
  std::unreachable();
}

std::string_view getForcedBackend() {
  const char* value =
      std::getenv("COEXEC_IO_BACKEND");  // NOLINT(concurrency-mt-unsafe): the library never sets it
  return value != nullptr ? value : "";
}

/// Returns null if io_uring is unavailable. Throws instead if COEXEC_IO_BACKEND requires io_uring, or if the
/// error is transient.
std::unique_ptr<Reactor> tryMakeUringReactor([[maybe_unused]] int wakeUpFd) {
  try {
#ifdef COEXEC_HAS_LIBURING
    return makeUringReactor(wakeUpFd);
#else
    throwSystemError(ENOSYS, "use io_uring", "in a build without liburing");
#endif
  } catch (const std::system_error& error) {
    const bool isTransient = error.code() == std::errc::too_many_files_open ||
                             error.code() == std::errc::too_many_files_open_in_system;
    if (isTransient || getForcedBackend() == "io_uring") throw;
    return nullptr;
  }
}

io::Backend chooseBackend() {
  const std::string_view forced = getForcedBackend();
  if (forced == "epoll") return io::Backend::Epoll;
  if (!forced.empty() && forced != "io_uring")
    throwInvalidArgument("COEXEC_IO_BACKEND must be io_uring or epoll, not {}", forced);
  // The probe has its own thread, since closing an io_uring interrupts the thread that set it up.
  bool isUringAvailable = false;
  ServiceThread probe;
  probe.ensureStarted("coexec-probe", [] {}, [&] { isUringAvailable = tryMakeUringReactor(-1) != nullptr; });
  probe.join();
  return isUringAvailable ? io::Backend::IoUring : io::Backend::Epoll;
}

}  // namespace

// The set-up of one io_uring can fail, for lack of locked memory, after others have succeeded.
std::unique_ptr<Reactor> makeReactor(int wakeUpFd, Scheduler& scheduler) {
  std::unique_ptr<Reactor> reactor =
      io::backend() == io::Backend::IoUring ? tryMakeUringReactor(wakeUpFd) : nullptr;
  return reactor ? std::move(reactor) : makeEpollReactor(wakeUpFd, scheduler);
}

int IoArguments::execute() const noexcept {
  const ssize_t result = makeSystemCall(*this);
  return result < 0 ? -errno : static_cast<int>(result);
}

std::optional<int> IoArguments::tryWithoutBlocking() const noexcept {
  COEXEC_ASSERT(supportsDirectCall());
  if (call == Call::ReadAt) {
    const iovec buffer{data, size};
    // A short read means the end of the file or of the cached pages, and only a blocking read can tell which.
    if (preadv2(descriptor, &buffer, 1, static_cast<off_t>(offset), RWF_NOWAIT) != size) return std::nullopt;
    return static_cast<int>(size);
  }
  const int result = execute();
  return result == -EAGAIN || result == -EINTR ? std::nullopt : std::optional(result);
}

bool IoRequest::mustRetryAfter(int result) const noexcept {
  if (arguments.isFileCall()) return false;
  // From connect, EAGAIN means that the backlog is full, and no poll reports when it has capacity again.
  if (arguments.call == IoArguments::Call::Connect) return result == -EINPROGRESS || result == -EALREADY;
  return result == -EAGAIN;
}

}  // namespace detail

io::Backend io::backend() {
  static const Backend kChosen = detail::chooseBackend();
  return kChosen;
}

}  // namespace coexec
