#include <coexec/io/stream.hpp>

#include <sys/socket.h>

#include <cstring>

#include "io/stream_state.hpp"

namespace coexec::detail {
namespace {

constexpr std::size_t kChunkSize = 4096;

std::string_view stripLineEnding(std::string_view line) noexcept {
  if (line.ends_with('\n')) line.remove_suffix(line.ends_with("\r\n") ? 2 : 1);
  return line;
}

/// Exclusive access to write to a stream.
class WriteGuard {
 public:
  explicit WriteGuard(StreamState& stream) : stream_(stream) {
    // Acquire: pairs with the release below.
    if (stream.isWriting.exchange(true, kAcquire))
      throwLogicError(
          "this Stream already has a write in progress; serialize writers with a Mutex or a Channel");
  }
  WriteGuard(const WriteGuard&) = delete;
  WriteGuard& operator=(const WriteGuard&) = delete;
  // Release: pairs with the acquire above, so that the next write sees `bytesWritten`.
  ~WriteGuard() { stream_.isWriting.store(false, kRelease); }

 private:
  StreamState& stream_;
};

template <typename Result>
Task<Result> writeAtLeast(std::shared_ptr<StreamState> stream, std::span<const std::byte> data,
                          std::size_t minSize) {
  const WriteGuard guard(*stream);
  std::size_t sent = 0;
  do {
    const std::size_t count = co_await stream->send(data.subspan(sent));
    addSingleWriter(stream->bytesWritten, count);
    sent += count;
  } while (sent < minSize);
  co_return static_cast<Result>(sent);
}

}  // namespace

void StreamState::consume(std::size_t count) noexcept {
  COEXEC_ASSERT(count <= end_ - begin_);
  begin_ += count;
  if (begin_ != end_) return;
  begin_ = end_ = 0;
  // Free the memory that one long line has needed.
  if (buffer_.size() > 16 * kChunkSize) std::string().swap(buffer_);
}

void StreamState::putBack(std::span<const std::byte> bytes) {
  buffer_.replace(0, begin_, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  end_ = end_ - std::exchange(begin_, 0) + bytes.size();
}

std::span<std::byte> StreamState::reserveSpace() {
  if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (buffer_.size() - end_ < kChunkSize / 2) buffer_.resize(std::max(kChunkSize, 2 * buffer_.size()));
  return std::as_writable_bytes(std::span(buffer_)).subspan(end_);
}

Task<> StreamRead::run(const TaskContext& context) {
  if (context.stopRequested()) throwInterrupted();
  if (stream_->isClosed()) stream_->throwClosed("read from");
  // Acquire: pairs with the release in undo, so that this read sees the buffer as the previous one left it.
  if (stream_->isReading.exchange(true, kAcquire))
    throwLogicError("this Stream already has a read in progress");
  hasExclusiveAccess_ = true;
  if (stream_->hasLostBytes)
    throwSystemError(ENOMEM, "keep the bytes of an interrupted read from", stream_->getName());
  return mode_ == Mode::Line ? bufferLine() : fillBuffer();
}

Task<> StreamRead::fillBuffer() {
  if (const std::string_view unread = stream_->getUnread(); !unread.empty()) {
    filledSize_ = unread.copy(reinterpret_cast<char*>(buffer_.data()), buffer_.size());
    stream_->consume(filledSize_);
  }
  while (filledSize_ < size_) {
    const std::size_t count = co_await stream_->receive(buffer_.subspan(filledSize_));
    if (count == 0) break;
    filledSize_ += count;
  }
  if (mode_ == Mode::Exact && filledSize_ < size_)
    throwSystemError(ENODATA,
                     std::format("read {} bytes, since the stream ended after {}, from", size_, filledSize_),
                     stream_->getName());
}

Task<> StreamRead::bufferLine() {
  for (std::size_t searchedSize = 0;;) {
    const std::string_view unread = stream_->getUnread();
    const std::size_t lineFeed = unread.find('\n', searchedSize);
    searchedSize = unread.size();
    if (lineFeed != std::string_view::npos) searchedSize = lineFeed + 1;
    // A CR just past the limit may yet be followed by its LF.
    const bool isPastLimit = searchedSize - (unread.ends_with('\r') ? 1 : 0) > size_;
    if (lineFeed == std::string_view::npos && !isPastLimit) {
      const std::size_t count = co_await stream_->receive(stream_->reserveSpace());
      stream_->extend(count);
      if (count > 0) continue;
    }
    if (stripLineEnding(stream_->getUnread().substr(0, searchedSize)).size() > size_)
      throwSystemError(EMSGSIZE, std::format("read a line longer than maxBytes={} from", size_),
                       stream_->getName());
    lineSize_ = searchedSize;
    co_return;
  }
}

void StreamRead::undo() noexcept {
  COEXEC_ASSERT(hasExclusiveAccess_ && stream_->isReading.load(kRelaxed));
  COEXEC_ASSERT(filledSize_ <= buffer_.size());
  try {
    if (filledSize_ > 0) stream_->putBack(buffer_.first(std::exchange(filledSize_, 0)));
  } catch (const std::bad_alloc&) {
    stream_->hasLostBytes = true;
  }
  hasExclusiveAccess_ = false;
  // Release: pairs with the acquire in run.
  stream_->isReading.store(false, kRelease);
}

std::size_t StreamRead::commitBytes() {
  const UndoGuard undoGuard{*this};
  takeTaskResult();
  return std::exchange(filledSize_, 0);
}

std::optional<std::string> StreamRead::commitLine() {
  const UndoGuard undoGuard{*this};
  takeTaskResult();
  if (lineSize_ == 0) return std::nullopt;
  std::optional<std::string> line(stripLineEnding(stream_->getUnread().substr(0, lineSize_)));
  stream_->consume(lineSize_);
  return line;
}

}  // namespace coexec::detail

namespace coexec::io {

Stream& Stream::operator=(Stream&& other) noexcept {
  Stream replaced(std::move(other));
  state_.swap(replaced.state_);
  return *this;
}

Task<std::size_t> Stream::writeSome(std::span<const std::byte> data) {
  return detail::writeAtLeast<std::size_t>(getState(), data, 0);
}
Task<> Stream::writeAll(std::span<const std::byte> data) {
  return detail::writeAtLeast<void>(getState(), data, data.size());
}

void Stream::shutdownWrite() {
  getState()->withFd("shut down writing to", [](int descriptor) { return shutdown(descriptor, SHUT_WR); });
}

void Stream::close() noexcept {
  // Copy the pointer, since a task that close() wakes may destroy the Stream.
  if (const auto state = state_) state->close();
}

const std::string& Stream::peerAddress() const { return getState()->getName(); }
int Stream::nativeHandle() const noexcept { return state_ ? state_->getFd() : -1; }
std::uint64_t Stream::bytesWritten() const { return getState()->bytesWritten.load(); }

}  // namespace coexec::io
