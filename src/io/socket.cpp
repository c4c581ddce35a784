#include <coexec/io/socket.hpp>

#include <coexec/compose/event.hpp>
#include <coexec/compose/sleep.hpp>
#include <coexec/compose/timeout.hpp>
#include <coexec/compose/when_any.hpp>

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <climits>
#include <cstring>
#include <deque>
#include <filesystem>

#include "base/text.hpp"
#include "io/blocking_pool.hpp"
#include "io/stream_state.hpp"

namespace coexec {
namespace detail {
namespace {

class LookupCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "name lookup"; }
  [[nodiscard]] std::string message(int error) const override { return gai_strerror(error); }
};

std::string formatHostAndPort(std::string_view host, std::size_t port) {
  return host.contains(':') ? std::format("[{}]:{}", host, port) : std::format("{}:{}", host, port);
}

/// A socket address of any family.
struct Address {
  static Address fromPath(std::string_view path) {
    requireNoNul(path, "path");
    if (path.empty()) throw std::invalid_argument("the path of a Unix socket is empty");
    Address address{.size = sizeof(sockaddr_un)};
    auto& local = reinterpret_cast<sockaddr_un&>(address.storage);
    if (path.size() >= sizeof local.sun_path) throwSystemError(ENAMETOOLONG, "use a socket at", path);
    local.sun_family = AF_UNIX;
    path.copy(local.sun_path, path.size());
    return address;
  }

  [[nodiscard]] sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage); }

  // The port has the same offset in IPv4 and IPv6 addresses.
  [[nodiscard]] std::uint16_t getPort() const noexcept {
    return ntohs(reinterpret_cast<const sockaddr_in&>(storage).sin_port);
  }

  /// Returns `fallback` for an address that has no name.
  [[nodiscard]] std::string formatOr(const std::string& fallback) const {
    if (storage.ss_family == AF_UNIX) {
      const char* path = reinterpret_cast<const sockaddr_un&>(storage).sun_path;
      return path[0] != '\0' ? path : fallback;
    }
    std::array<char, NI_MAXHOST> host{};
    const int error = getnameinfo(reinterpret_cast<const sockaddr*>(&storage), size, host.data(), host.size(),
                                  nullptr, 0, NI_NUMERICHOST);
    return error == 0 ? formatHostAndPort(host.data(), getPort()) : fallback;
  }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

/// A validated network host and port.
class Endpoint {
 public:
  /// Throws std::invalid_argument.
  Endpoint(std::string_view host, Count port) : port_(port.requireAtLeast(0, "port")) {
    if (port_ > 65535) throwInvalidArgument("port must be at most 65535, not {}", port_);
    requireNoNul(host, "host");
    if (host.empty())
      throw std::invalid_argument(
          R"(the host is empty; to listen on every interface, use "0.0.0.0" or "::")");
    host_ = host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
  }

  /// Returns no address unless the host is numeric. Never blocks.
  [[nodiscard]] std::vector<Address> parse() const {
    std::vector<Address> addresses;
    resolve(AI_NUMERICHOST, addresses);
    return addresses;
  }

  /// May block. Throws std::system_error if the name has no address.
  [[nodiscard]] std::vector<Address> lookUp() const {
    static const auto* const kCategory = new LookupCategory;  // errors may outlive static objects
    std::vector<Address> addresses;
    const int error = resolve(0, addresses);
    if (error == EAI_SYSTEM) throwSystemError(errno, "look up", host_);
    if (error != 0) throw std::system_error(error, *kCategory, "cannot look up " + host_);
    return addresses;
  }

  [[nodiscard]] std::string format() const { return formatHostAndPort(host_, port_); }

 private:
  int resolve(int flags, std::vector<Address>& addresses) const {
    addrinfo hints{};
    hints.ai_flags = flags | AI_NUMERICSERV;
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* first = nullptr;
    const int error = getaddrinfo(host_.c_str(), std::to_string(port_).c_str(), &hints, &first);
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found(first, freeaddrinfo);
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
      Address& address = addresses.emplace_back(Address{.size = entry->ai_addrlen});
      std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
    }
    return error;
  }

  std::string host_;
  std::size_t port_;
};

void enableSocketOption(const UniqueFd& socket, int level, int option) noexcept {
  const int enabled = 1;
  setsockopt(socket.get(), level, option, &enabled, sizeof enabled);
}

/// A non-blocking stream socket for `address`'s family. Accepted sockets inherit its TCP_NODELAY.
UniqueFd openSocket(const Address& address, std::string_view action, std::string_view subject) {
  const int family = address.storage.ss_family;
  UniqueFd socket(checked(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), action, subject));
  if (family != AF_UNIX) enableSocketOption(socket, IPPROTO_TCP, TCP_NODELAY);
  return socket;
}

// These errors concern only the connection that was being accepted.
bool isTransientAcceptError(int error) noexcept {
  return error == ECONNABORTED || error == EPROTO || error == ENETUNREACH || error == EHOSTUNREACH;
}

constexpr const char* kAcceptAction = "accept on";

Task<io::Stream> connectTo(Address address, std::string name) {
  constexpr const char* kAction = "connect to";
  UniqueFd socket = openSocket(address, kAction, name);
  const IoArguments call{.call = IoArguments::Call::Connect,
                         .descriptor = socket.get(),
                         .data = address.get(),
                         .size = address.size};
  for (;;) {
    try {
      co_await makeIoWait(name, kAction, call);
      co_return io::Stream(std::make_shared<StreamState>(std::move(socket), address.formatOr(name), true));
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::resource_unavailable_try_again || address.storage.ss_family != AF_UNIX)
        throw;
    }
    co_await sleepFor(std::chrono::milliseconds(5));  // no event reports that a full backlog has capacity
  }
}

Task<std::vector<Address>> lookUp(const Endpoint& endpoint) {
  Future<std::vector<Address>> lookup =
      getBlockingPool<BlockingCalls::NameLookups>().submit(&Endpoint::lookUp, endpoint);
  try {
    // A lookup cannot be interrupted. withTimeout cancels the future on a stop request, but does not wait for
    // its task to exit.
    co_return co_await withTimeout(std::move(lookup), Duration::forever());
  } catch (const ExecutionException& failure) {
    failure.rethrowCause();
  }
}

Task<io::Stream> connectTo(Endpoint endpoint) {
  std::vector<Address> addresses = endpoint.parse();
  if (addresses.empty()) addresses = co_await lookUp(endpoint);
  std::exception_ptr failure;
  for (const Address& address : addresses) {
    try {
      co_return co_await connectTo(address, endpoint.format());
    } catch (const std::system_error& error) {
      // An address family that this machine lacks says nothing about the server.
      const bool isUnsupportedFamily = error.code() == std::errc::address_not_available ||
                                       error.code() == std::errc::address_family_not_supported;
      if (!failure || !isUnsupportedFamily) failure = std::current_exception();
    }
  }
  std::rethrow_exception(failure);
}

}  // namespace

/// The state that a listener shares with its accepts. An accept whose result is discarded returns its
/// connection to `unclaimed_`, and `hasUnclaimed` is set while that is not empty. `unclaimedMutex_` guards
/// changes to both.
class ListenerState : public Descriptor {
 public:
  using Descriptor::Descriptor;

  void shutDown() noexcept {
    if (isShuttingDown_.exchange(true)) return;
    // The child of a fork closes only its own copy.
    if (generation_ == processGeneration) {
      // While an accept is in flight, close() leaves the descriptor open. This frees the address immediately.
      if (hasCalls()) ::shutdown(getFd(), SHUT_RD);
      if (!socketPath.empty()) unlink(socketPath.c_str());
    }
    close();
    while (popUnclaimed()) {
    }
  }

  /// Keeps `connection` for the next accept. Closes it instead after close(), or if allocation fails.
  void putBack(std::shared_ptr<StreamState> connection) noexcept {
    COEXEC_ASSERT(connection != nullptr);
    WakeList wakeups;
    const std::lock_guard guard(unclaimedMutex_);
    try {
      if (isClosed()) return;
      unclaimed_.push_back(std::move(connection));
      hasUnclaimed.set(wakeups);
    } catch (const std::bad_alloc&) {
      // The peer sees the connection close.
    }
  }

  std::shared_ptr<StreamState> popUnclaimed() noexcept {
    const std::lock_guard guard(unclaimedMutex_);
    if (unclaimed_.empty()) return nullptr;
    std::shared_ptr<StreamState> connection = std::move(unclaimed_.front());
    unclaimed_.pop_front();
    if (unclaimed_.empty()) hasUnclaimed.reset();
    return connection;
  }

  /// Returns null if no connection is pending.
  std::shared_ptr<StreamState> tryAccept() {
    if (std::shared_ptr<StreamState> connection = popUnclaimed()) return connection;
    Address peer;
    UniqueFd socket;
    withFd(kAcceptAction, [&](int listener) {
      socket = UniqueFd(accept4(listener, peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (socket.get() >= 0 || errno == EAGAIN || isTransientAcceptError(errno)) return 0;
      if (isShuttingDown_.load()) throwClosed(kAcceptAction);
      return -1;
    });
    return socket.get() < 0
               ? nullptr
               : std::make_shared<StreamState>(std::move(socket), peer.formatOr(getName()), true);
  }

  Event hasUnclaimed;
  std::uint16_t port = 0;
  std::filesystem::path socketPath;  // of a Unix socket, to remove on shutDown()

 private:
  const std::uint32_t generation_ = processGeneration;
  Atomic<bool> isShuttingDown_{false};
  std::mutex unclaimedMutex_;
  std::deque<std::shared_ptr<StreamState>> unclaimed_;
};

namespace {

std::shared_ptr<ListenerState> listenOn(Address address, const std::string& name) {
  constexpr const char* kAction = "listen on";
  registerForkHandler();
  UniqueFd socket = openSocket(address, kAction, name);
  enableSocketOption(socket, SOL_SOCKET, SO_REUSEADDR);
  checked(::bind(socket.get(), address.get(), address.size), kAction, name);
  checked(::listen(socket.get(), INT_MAX), kAction, name);  // the kernel caps it at somaxconn
  address.size = sizeof address.storage;
  checked(getsockname(socket.get(), address.get(), &address.size), kAction, name);
  auto state = std::make_shared<ListenerState>(std::move(socket), address.formatOr(name));
  state->port = address.getPort();
  return state;
}

}  // namespace

Accept::~Accept() {
  if (accepted_) listener_->putBack(std::move(accepted_));
}

// The reactor only polls for readiness. An io_uring accept would wake a single waiter, which might be about
// to be cancelled, and would return only one connection per poll of a busy I/O thread.
Task<> Accept::run(const TaskContext& context) {
  const IoArguments readiness{.call = IoArguments::Call::AwaitReadable};
  for (;;) {
    if (context.stopRequested()) throwInterrupted();
    accepted_ = listener_->tryAccept();
    if (accepted_) co_return;
    co_await whenAny(makeIoWait<Descriptor>(*listener_, kAcceptAction, readiness),
                     listener_->hasUnclaimed.wait());
  }
}

io::Stream Accept::finish() {
  takeTaskResult();
  COEXEC_ASSERT(accepted_ != nullptr);
  return io::Stream(std::move(accepted_));
}

ListenerBase& ListenerBase::operator=(ListenerBase&& other) noexcept {
  ListenerBase replaced(std::move(other));
  state_.swap(replaced.state_);
  return *this;
}

void ListenerBase::close() noexcept {
  // Copy the pointer, since a task that shutDown() wakes may destroy the listener.
  if (const std::shared_ptr<ListenerState> state = state_) state->shutDown();
}

const std::shared_ptr<ListenerState>& ListenerBase::getState() const {
  if (!state_) throwLogicError("this listener is empty: it was moved from");
  return state_;
}

}  // namespace detail

io::TcpListener io::TcpListener::bind(std::string_view host, Count port) {
  const detail::Endpoint endpoint(host, port);
  const std::vector<detail::Address> addresses = endpoint.lookUp();
  for (std::size_t index = 0;; ++index) {
    try {
      return TcpListener(detail::listenOn(addresses[index], endpoint.format()));
    } catch (const std::system_error& error) {
      // Trying the next address after EADDRINUSE would leave two servers with the same name and port.
      if (index + 1 == addresses.size() || error.code() == std::errc::address_in_use) throw;
    }
  }
}

std::uint16_t io::TcpListener::localPort() const { return getState()->port; }

io::UnixListener io::UnixListener::bind(std::string_view path) {
  const detail::Address address = detail::Address::fromPath(path);
  std::filesystem::path socketPath = std::filesystem::absolute(path);
  const std::shared_ptr<detail::ListenerState> state = detail::listenOn(address, std::string(path));
  state->socketPath = std::move(socketPath);
  return UnixListener(state);
}

Task<io::Stream> io::connect(std::string_view host, Count port) {
  return detail::connectTo(detail::Endpoint(host, port));
}

Task<io::Stream> io::connectUnix(std::string_view path) {
  return detail::connectTo(detail::Address::fromPath(path), std::string(path));
}

io::Stream io::Stream::adopt(int descriptor) {
  detail::UniqueFd owned(descriptor);
  const std::string name = std::format("descriptor {}", descriptor);
  struct stat status{};
  detail::checked(fstat(descriptor, &status), "adopt", name);
  detail::checked(fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK), "adopt", name);
  const bool isSocket = S_ISSOCK(status.st_mode);
  if (isSocket) detail::enableSocketOption(owned, IPPROTO_TCP, TCP_NODELAY);
  detail::Address peer;  // has no family if getpeername fails
  getpeername(descriptor, peer.get(), &peer.size);
  return Stream(std::make_shared<detail::StreamState>(std::move(owned), peer.formatOr(name), isSocket));
}

}  // namespace coexec
