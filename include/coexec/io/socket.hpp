#pragma once

#include <coexec/base/count.hpp>
#include <coexec/io/stream.hpp>

namespace coexec {
namespace detail {

class ListenerState;

/// Accepts one connection. If it is not committed, the destructor returns it to the listener.
class Accept : public CoroutineOperation<Accept> {
 public:
  explicit Accept(std::shared_ptr<ListenerState> listener) noexcept : listener_(std::move(listener)) {}
  Accept(const Accept& other) noexcept : Accept(other.listener_) {}
  ~Accept();

  Task<> run(const TaskContext& context);
  [[nodiscard]] bool hasUncommittedResult() const noexcept { return hasSucceeded(); }
  io::Stream finish();

 private:
  std::shared_ptr<ListenerState> listener_;
  std::shared_ptr<StreamState> accepted_;
};

class ListenerBase {
 public:
  /// Waits for a connection. It can be called again after an error, such as too many open files.
  /// @returns A waitable for the connected Stream.
  /// @throws std::system_error If the accept fails or the listener is closed.
  /// @throws std::logic_error If the listener was moved from.
  Wait<Accept> accept() { return makeWait<Accept>(getState()); }
  /// Closes the listener. Pending and later accepts throw std::system_error. May be called from any thread.
  void close() noexcept;

 protected:
  explicit ListenerBase(std::shared_ptr<ListenerState> state) noexcept : state_(std::move(state)) {}
  ListenerBase(ListenerBase&&) noexcept = default;
  ListenerBase& operator=(ListenerBase&& other) noexcept;
  ~ListenerBase() { close(); }

  [[nodiscard]] const std::shared_ptr<ListenerState>& getState() const;

 private:
  std::shared_ptr<ListenerState> state_;
};

}  // namespace detail

namespace io {

/// A listening TCP socket, with SO_REUSEADDR. Its streams have TCP_NODELAY. Closed by its destructor.
class TcpListener : public detail::ListenerBase {
 public:
  /// Listens on a TCP port.
  /// @param host An IPv4 or IPv6 address, or a name, whose lookup blocks the calling thread.
  /// @param port The port, or 0 to let the kernel choose a free one.
  /// @returns The listener.
  /// @throws std::system_error If the lookup fails, or the address cannot be bound.
  /// @throws std::invalid_argument If `host` is empty or contains a NUL byte, or `port` is outside 0 to
  ///   65535.
  static TcpListener bind(std::string_view host, Count port);

  /// Reports the port that the listener is bound to.
  /// @returns The port, which the kernel chose if bind was given 0.
  /// @throws std::logic_error If the listener was moved from.
  [[nodiscard]] std::uint16_t localPort() const;

 private:
  explicit TcpListener(std::shared_ptr<detail::ListenerState> state) noexcept
      : ListenerBase(std::move(state)) {}
};

/// A listening Unix socket. Closing it removes its file.
class UnixListener : public detail::ListenerBase {
 public:
  /// Listens on a Unix socket.
  /// @param path The socket file to create.
  /// @returns The listener.
  /// @throws std::system_error If `path` exists, is too long or cannot be bound.
  /// @throws std::invalid_argument If `path` is empty or contains a NUL byte.
  static UnixListener bind(std::string_view path);

 private:
  explicit UnixListener(std::shared_ptr<detail::ListenerState> state) noexcept
      : ListenerBase(std::move(state)) {}
};

/// Connects over TCP, with TCP_NODELAY.
/// @param host An IPv4 or IPv6 address, or a name, whose addresses are tried in order.
/// @param port The port of the server.
/// @returns A Task for the connected Stream.
/// @throws std::system_error If the lookup fails, or no address accepts the connection.
/// @throws std::invalid_argument If `host` is empty or contains a NUL byte, or `port` is outside 0 to 65535.
Task<Stream> connect(std::string_view host, Count port);

/// Connects to a Unix socket.
/// @param path The socket's file.
/// @returns A Task for the connected Stream.
/// @throws std::system_error If `path` is too long, or the connection fails.
/// @throws std::invalid_argument If `path` is empty or contains a NUL byte.
Task<Stream> connectUnix(std::string_view path);

}  // namespace io
}  // namespace coexec
