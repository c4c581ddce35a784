#pragma once

#include <coexec/io/stream.hpp>

#include "io/io_call.hpp"

namespace coexec::detail {

/// The state that a Stream shares with its operations. The read that sets `isReading` has exclusive access to
/// the buffer and to `hasLostBytes`. The write that sets `isWriting` is the only writer of `bytesWritten`.
class StreamState : public Descriptor {
 public:
  StreamState(UniqueFd fd, std::string name, bool isSocket) noexcept
      : Descriptor(std::move(fd), std::move(name)), isSocket_(isSocket) {}

  IoWait<> receive(std::span<std::byte> buffer) noexcept {
    return makeIoWait<Descriptor>(
        *this, "read from",
        makeTransferArguments(isSocket_ ? IoArguments::Call::Receive : IoArguments::Call::Read, buffer));
  }
  IoWait<> send(std::span<const std::byte> data) noexcept {
    return makeIoWait<Descriptor>(
        *this, "write to",
        makeTransferArguments(isSocket_ ? IoArguments::Call::Send : IoArguments::Call::Write, data));
  }

  /// Returns the buffered bytes, which were read from the kernel but not yet returned to the user.
  [[nodiscard]] std::string_view getUnread() const noexcept {
    return std::string_view(buffer_).substr(begin_, end_ - begin_);
  }
  void consume(std::size_t count) noexcept;
  /// Inserts `bytes` before the unread bytes. Throws std::bad_alloc.
  void putBack(std::span<const std::byte> bytes);
  /// Returns free space after the unread bytes. extend() then adds what was read into it.
  std::span<std::byte> reserveSpace();
  void extend(std::size_t count) noexcept {
    COEXEC_ASSERT(count <= buffer_.size() - end_);
    end_ += count;
  }

  Atomic<bool> isReading{false};
  Atomic<bool> isWriting{false};
  Atomic<std::uint64_t> bytesWritten{0};
  bool hasLostBytes = false;  // putBack has failed, so every later read fails

 private:
  const bool isSocket_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace coexec::detail
