#pragma once

#include <coexec/task/detail/coroutine_operation.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string>

namespace coexec::detail {

class StreamState;

/// The base of every read of a stream. From run() until it is committed or destroyed, it has exclusive access
/// to read. The bytes that it has read go back to the stream unless it is committed.
class StreamRead : public CoroutineOperation<StreamRead> {
 public:
  enum class Mode : std::uint8_t { Some, Exact, Line };

  /// `size` is the minimum number of bytes to read into `buffer`, or in Mode::Line the maximum length of a
  /// line.
  StreamRead(std::shared_ptr<StreamState> stream, Mode mode, std::span<std::byte> buffer,
             std::size_t size) noexcept
      : stream_(std::move(stream)), buffer_(buffer), size_(size), mode_(mode) {}
  StreamRead(const StreamRead&) noexcept = default;
  StreamRead(StreamRead&&) noexcept = default;
  ~StreamRead() {
    if (hasExclusiveAccess_) undo();
  }

  Task<> run(const TaskContext& context);
  [[nodiscard]] bool hasUncommittedResult() const noexcept { return hasSucceeded(); }

 protected:
  std::size_t commitBytes();
  std::optional<std::string> commitLine();

 private:
  struct UndoGuard {
    StreamRead& read;
    ~UndoGuard() { read.undo(); }
  };

  Task<> fillBuffer();
  Task<> bufferLine();
  /// Returns uncommitted bytes to the stream, and releases the exclusive access.
  void undo() noexcept;

  std::shared_ptr<StreamState> stream_;
  std::span<std::byte> buffer_;
  std::size_t size_;
  std::size_t filledSize_ = 0;
  std::size_t lineSize_ = 0;
  Mode mode_;
  bool hasExclusiveAccess_ = false;
};

struct ReadSome : StreamRead {
  using StreamRead::StreamRead;
  std::size_t finish() { return commitBytes(); }
};

struct ReadExact : StreamRead {
  using StreamRead::StreamRead;
  void finish() { commitBytes(); }
};

struct ReadLine : StreamRead {
  using StreamRead::StreamRead;
  std::optional<std::string> finish() { return commitLine(); }
};

}  // namespace coexec::detail

namespace coexec::io {

/// A connected socket or a pipe. Move-only, and closed by its destructor.
///
/// One read and one write may be in progress at the same time; a second of either throws std::logic_error. A
/// read that is interrupted, times out, fails or is discarded by whenAny keeps its bytes for the next read.
/// I/O errors are std::system_error, and name the peer. A buffer must outlive the wait that uses it.
///
/// A default-constructed or moved-from Stream is empty. Every function except close() and nativeHandle() then
/// throws std::logic_error.
class Stream {
 public:
  Stream() noexcept = default;
  explicit Stream(std::shared_ptr<detail::StreamState> state) noexcept : state_(std::move(state)) {}
  Stream(Stream&&) noexcept = default;
  /// Closes this stream, and takes over the one in `other`.
  Stream& operator=(Stream&& other) noexcept;
  /// Calls close().
  ~Stream() { close(); }

  /// Takes ownership of a socket or a pipe, even if this throws, and makes it non-blocking.
  /// @param descriptor An open file descriptor.
  /// @returns A Stream that owns `descriptor`.
  /// @throws std::system_error If `descriptor` is not open, or cannot be made non-blocking.
  static Stream adopt(int descriptor);

  /// Reads at least one byte, unless the stream has ended or `buffer` is empty.
  /// @param buffer Receives the bytes.
  /// @returns A waitable for the number of bytes read, which is 0 at the end of the stream.
  /// @throws std::system_error If the read fails or the stream is closed.
  /// @throws std::logic_error If another read is in progress.
  Wait<detail::ReadSome> readSome(std::span<std::byte> buffer) {
    return detail::makeWait<detail::ReadSome>(getState(), Mode::Some, buffer, buffer.empty() ? 0U : 1U);
  }
  /// Reads until `buffer` is full.
  /// @param buffer Receives the bytes.
  /// @returns A waitable with no value.
  /// @throws std::system_error If the stream ends first (no_message_available), the read fails or the stream
  ///   is closed.
  /// @throws std::logic_error If another read is in progress.
  Wait<detail::ReadExact> readExact(std::span<std::byte> buffer) {
    return detail::makeWait<detail::ReadExact>(getState(), Mode::Exact, buffer, buffer.size());
  }
  /// Reads the next line. The last line of the stream needs no line ending.
  /// @param maxBytes The maximum length of the line, without its line ending.
  /// @returns A waitable for the line without its LF or CRLF, or for an empty optional at the end of the
  ///   stream.
  /// @throws std::system_error If the line is longer than `maxBytes` (message_size), the read fails or the
  ///   stream is closed.
  /// @throws std::logic_error If another read is in progress.
  Wait<detail::ReadLine> readLine(std::size_t maxBytes) {
    return detail::makeWait<detail::ReadLine>(getState(), Mode::Line, std::span<std::byte>(), maxBytes);
  }

  /// Writes at least one byte, unless there is none to write.
  /// @param data The bytes to write.
  /// @param text The bytes to write, as text.
  /// @returns A Task for the number of bytes written.
  /// @throws std::system_error If the write fails or the stream is closed.
  /// @throws std::logic_error If another write is in progress.
  Task<std::size_t> writeSome(std::span<const std::byte> data);
  Task<std::size_t> writeSome(std::string_view text) { return writeSome(std::as_bytes(std::span(text))); }
  /// Writes all the bytes. If it fails or is interrupted, bytesWritten() includes those that it has written.
  /// @param data The bytes to write.
  /// @param text The bytes to write, as text.
  /// @returns A Task with no value.
  /// @throws std::system_error If the write fails or the stream is closed.
  /// @throws std::logic_error If another write is in progress.
  Task<> writeAll(std::span<const std::byte> data);
  Task<> writeAll(std::string_view text) { return writeAll(std::as_bytes(std::span(text))); }

  /// Shuts down the sending side of a socket. The peer then reads the end of the stream, and this side can
  /// still read.
  /// @throws std::system_error If the stream is closed, or is not a connected socket.
  void shutdownWrite();
  /// Closes the stream. Pending and later operations throw std::system_error. May be called from any thread.
  void close() noexcept;

  /// Describes the peer.
  /// @returns "192.0.2.1:80", "[2001:db8::1]:80", the path of a Unix socket, or "descriptor N".
  [[nodiscard]] const std::string& peerAddress() const;
  /// Exposes the file descriptor, which the stream still owns.
  /// @returns The descriptor, or -1 if the stream is closed or empty.
  [[nodiscard]] int nativeHandle() const noexcept;
  /// Counts the bytes written.
  /// @returns The total since the stream was opened.
  [[nodiscard]] std::uint64_t bytesWritten() const;

 private:
  using Mode = detail::StreamRead::Mode;

  [[nodiscard]] const std::shared_ptr<detail::StreamState>& getState() const {
    if (!state_) detail::throwLogicError("this Stream is empty: it was default-constructed, or moved from");
    return state_;
  }

  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace coexec::io
