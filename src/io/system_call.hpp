#pragma once

#include <unistd.h>

#include <cerrno>
#include <format>
#include <system_error>
#include <utility>

#include "base/text.hpp"

namespace coexec::detail {

/// Owns a file descriptor, or is -1. Assignment swaps, so the source closes the previous descriptor.
class UniqueFd {
 public:
  explicit UniqueFd(int fd = -1) noexcept : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() {
    if (fd_ >= 0) ::close(fd_);
  }

  [[nodiscard]] int get() const noexcept { return fd_; }
  int release() noexcept { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

/// Throws std::system_error with the message "cannot `action` `subject`: description of `error`".
[[noreturn]] inline void throwSystemError(int error, std::string_view action, std::string_view subject) {
  throw std::system_error(error, std::generic_category(), std::format("cannot {} {}", action, subject));
}

/// Returns `result`, which is that of a system call. If it is negative, throws std::system_error for errno.
inline int checked(int result, std::string_view action, std::string_view subject) {
  if (result < 0) throwSystemError(errno, action, subject);
  return result;
}

/// Throws std::invalid_argument if `text` contains a NUL byte, at which the kernel would truncate it.
inline void requireNoNul(std::string_view text, const char* parameterName) {
  if (const std::size_t index = text.find('\0'); index != std::string_view::npos)
    throwInvalidArgument("{} {:?} contains a NUL byte at index {}", parameterName, text, index);
}

}  // namespace coexec::detail
