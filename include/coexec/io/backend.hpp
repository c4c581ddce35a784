#pragma once

#include <cstdint>

namespace coexec::io {

/// The kernel interface that performs the I/O. Every operation works with both.
enum class Backend : std::uint8_t {
  /// Files and sockets both go through io_uring.
  IoUring,
  /// Sockets wait for readiness, and file operations run on a pool.
  Epoll
};

/// Selects the backend, once, at the first use of I/O: io_uring if the kernel allows it, and otherwise epoll.
/// The environment variable COEXEC_IO_BACKEND, set to io_uring or epoll, forces one. All I/O throws what this
/// function throws.
/// @returns The backend in use.
/// @throws std::system_error If io_uring is forced but unavailable, or the process lacks the thread or
///   descriptor to probe for it.
/// @throws std::invalid_argument If COEXEC_IO_BACKEND has any other value.
Backend backend();

}  // namespace coexec::io
