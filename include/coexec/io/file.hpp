#pragma once

#include <coexec/task/task.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace coexec {
namespace detail {
class Descriptor;
}

namespace io {

/// What File::open allows, and what it does if the file is missing.
enum class OpenMode : std::uint8_t {
  /// For reading only. The file must exist.
  Read,
  /// For reading and writing. The file must exist, and keeps its contents.
  ReadWrite,
  /// For reading and writing; creates the file, or truncates it.
  Create,
};

/// A file that any number of tasks can read and write concurrently, at explicit offsets. Move-only, and
/// closed by its destructor. I/O errors are std::system_error, and name the path.
///
/// A default-constructed or moved-from File is empty, and its operations throw std::logic_error.
class File {
 public:
  File() noexcept = default;
  File(File&&) noexcept = default;
  /// Closes this file, and takes over the one in `other`.
  File& operator=(File&& other) noexcept;
  /// Closes the file, and ignores any error. close() reports one.
  ~File();

  /// Opens a file.
  /// @param path The path, which may also be given as a std::filesystem::path.
  /// @param mode The access, and whether to create the file.
  /// @returns A Task for the open file.
  /// @throws std::system_error If it cannot be opened, or is not seekable, like a FIFO.
  /// @throws std::invalid_argument If `path` contains a NUL byte.
  static Task<File> open(std::string path, OpenMode mode = OpenMode::Read);

  /// Reads from the file, possibly fewer bytes than `buffer` has.
  /// @param buffer Receives the bytes. It must outlive the Task.
  /// @param offset The position in the file, in bytes.
  /// @returns A Task for the number of bytes read, which is 0 at the end of the file.
  /// @throws std::system_error If the read fails or the file is closed.
  /// @throws std::invalid_argument If `offset` is above INT64_MAX.
  Task<std::size_t> readAt(std::span<std::byte> buffer, std::uint64_t offset) const;
  /// Writes all the bytes, which must outlive the Task.
  /// @param data The bytes to write.
  /// @param text The bytes to write, as text.
  /// @param offset The position in the file, in bytes.
  /// @returns A Task with no value.
  /// @throws std::system_error If the write fails or the file is closed.
  /// @throws std::invalid_argument If `offset` is above INT64_MAX.
  Task<> writeAt(std::span<const std::byte> data, std::uint64_t offset) const;
  Task<> writeAt(std::string_view text, std::uint64_t offset) const {
    return writeAt(std::as_bytes(std::span(text)), offset);
  }

  /// Queries the current length of the file.
  /// @returns A Task for the length in bytes.
  /// @throws std::system_error If the query fails or the file is closed.
  Task<std::uint64_t> size() const;
  /// Waits until what has been written is on the device.
  /// @returns A Task with no value.
  /// @throws std::system_error If fsync fails or the file is closed.
  Task<> sync() const;
  /// Closes the file. Pending and later operations throw std::system_error.
  /// @returns A Task with no value.
  /// @throws std::system_error If the close fails. While another operation is in flight, the close is
  ///   deferred until that ends, and its error is not reported.
  Task<> close();

 private:
  explicit File(std::shared_ptr<detail::Descriptor> descriptor) noexcept
      : descriptor_(std::move(descriptor)) {}

  [[nodiscard]] const std::shared_ptr<detail::Descriptor>& getDescriptor() const;

  std::shared_ptr<detail::Descriptor> descriptor_;
};

}  // namespace io
}  // namespace coexec
