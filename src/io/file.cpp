#include <coexec/io/file.hpp>

#include <coexec/compose/shield.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "io/io_call.hpp"

namespace coexec::io {
namespace {

using detail::IoArguments;
using detail::makeIoWait;
using Call = IoArguments::Call;
using SharedFile = std::shared_ptr<detail::Descriptor>;

// io_uring would take an offset of UINT64_MAX to mean the current position.
std::uint64_t validateOffset(std::uint64_t offset) {
  if (!std::in_range<off_t>(offset))
    detail::throwInvalidArgument("offset must be from 0 to INT64_MAX, not {}", offset);
  return offset;
}

Task<std::size_t> readFile(SharedFile file, std::span<std::byte> buffer, std::uint64_t offset) {
  co_return co_await makeIoWait(*file, "read", detail::makeTransferArguments(Call::ReadAt, buffer, offset));
}

Task<> writeFile(SharedFile file, std::span<const std::byte> data, std::uint64_t offset) {
  std::size_t written = 0;
  do {
    const std::size_t count = co_await makeIoWait(
        *file, "write",
        detail::makeTransferArguments(Call::WriteAt, data.subspan(written), offset + written));
    if (count == 0 && !data.empty()) detail::throwSystemError(ENOSPC, "write", file->getName());
    written += count;
  } while (written < data.size());
}

Task<std::uint64_t> getFileSize(SharedFile file) {
  struct statx status{};
  co_await makeIoWait(*file, "get the size of", {.call = Call::Stat, .data = &status});
  co_return status.stx_size;
}

Task<> syncFile(SharedFile file) { co_await makeIoWait(*file, "sync", {.call = Call::Sync}); }

Task<> closeFile(SharedFile file) {
  if (detail::getCurrentContext()->stopRequested()) detail::throwInterrupted();
  detail::UniqueFd fd = file->close();
  if (fd.get() < 0) co_return;
  try {
    co_await shield(makeIoWait(file->getName(), "close", {.call = Call::Close, .descriptor = fd.get()}));
  } catch (const std::system_error& error) {
    // These errors come from close itself, which has still released the descriptor. Any other means that no
    // I/O thread could make the call.
    const int code = error.code().value();
    if (code == EIO || code == ENOSPC || code == EDQUOT || code == EINTR || code == EBADF) {
      fd.release();
      throw;
    }
    detail::checked(::close(fd.release()), "close", file->getName());
  }
  fd.release();
}

}  // namespace

Task<File> File::open(std::string path, OpenMode mode) {
  detail::requireNoNul(path, "path");
  const int access = mode == OpenMode::Read ? O_RDONLY : O_RDWR;
  // Without O_NONBLOCK, opening a FIFO would wait for its other end, and no stop request could interrupt
  // that.
  const int flags =
      access | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (mode == OpenMode::Create ? O_CREAT | O_TRUNC : 0);
  const IoArguments call{
      .call = Call::Open, .data = path.data(), .offset = static_cast<std::uint64_t>(flags)};
  const std::size_t fd = co_await makeIoWait(path, "open", call);
  detail::UniqueFd opened(static_cast<int>(fd));
  if (lseek(opened.get(), 0, SEEK_CUR) < 0 && errno == ESPIPE)
    detail::throwSystemError(ESPIPE, "open as a File, rather than a Stream,", path);
  detail::checked(fcntl(opened.get(), F_SETFL, 0), "open", path);
  co_return File(std::make_shared<detail::Descriptor>(std::move(opened), std::move(path)));
}

File& File::operator=(File&& other) noexcept {
  File replaced(std::move(other));
  descriptor_.swap(replaced.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_) descriptor_->close();
}

const SharedFile& File::getDescriptor() const {
  if (!descriptor_) detail::throwLogicError("this File is empty: it was default-constructed, or moved from");
  return descriptor_;
}

Task<std::size_t> File::readAt(std::span<std::byte> buffer, std::uint64_t offset) const {
  return readFile(getDescriptor(), buffer, validateOffset(offset));
}

Task<> File::writeAt(std::span<const std::byte> data, std::uint64_t offset) const {
  return writeFile(getDescriptor(), data, validateOffset(offset));
}

Task<std::uint64_t> File::size() const { return getFileSize(getDescriptor()); }
Task<> File::sync() const { return syncFile(getDescriptor()); }
Task<> File::close() { return closeFile(getDescriptor()); }

}  // namespace coexec::io
