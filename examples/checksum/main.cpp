// Prints what `find DIR -type f -exec sha256sum {} +` prints, but reads and hashes many files at once.
// Exits with 1 if something could not be read, as sha256sum does.

#include <coexec/coexec.hpp>

#include <array>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>
#include <variant>

#include "common/file_walker.hpp"
#include "sha256.hpp"

using namespace coexec;
namespace fs = std::filesystem;

// Bounds the open files and their buffers, however large the tree is.
constexpr int kFilesAtOnce = 32;

using LineOrError = std::variant<std::string, std::system_error>;

// sha256sum escapes three characters in a name, and marks such a line with a leading backslash.
std::string formatLine(const std::string& digest, const std::string& name) {
  std::string escaped;
  for (const char character : name) {
    switch (character) {
      case '\\':
        escaped += "\\\\";
        break;
      case '\n':
        escaped += "\\n";
        break;
      case '\r':
        escaped += "\\r";
        break;
      default:
        escaped += character;
    }
  }
  return (escaped == name ? digest : '\\' + digest) + "  " + escaped + '\n';
}

// Runs on the pool, and gives its worker up to another file during each read.
Task<LineOrError> hashFile(fs::path path) {
  try {
    const io::File file = co_await io::File::open(path, io::OpenMode::Read);
    std::array<std::byte, 1 << 17> buffer;
    Sha256 hash;
    std::uint64_t offset = 0;
    while (const std::size_t size = co_await file.readAt(buffer, offset)) {
      hash.add(std::span(buffer).first(size));
      offset += size;
    }
    co_return formatLine(hash.finishAsHex(), path);
  } catch (const std::system_error& error) {
    co_return error;  // Thrown, it would stop the other files.
  }
}

int main(int argc, char** argv) {
  if (argc > 2) {
    std::cerr << "checksum: give at most one directory. Usage: checksum [DIR]\n";
    return 2;
  }

  int status = 0;
  auto report = [&](const std::string& message) {
    std::cerr << "checksum: " << message << '\n';
    status = 1;
  };
  auto print = [&](const LineOrError& result) {  // Runs on this thread, in the order of the walk.
    if (const auto* line = std::get_if<std::string>(&result)) {
      std::cout << *line;
    } else {
      report(std::get<std::system_error>(result).what());
    }
  };

  try {
    ThreadPoolExecutor pool({.name = "hash"});
    FileWalker files(argc == 2 ? argv[1] : ".", report);
    mapOrdered(pool, files, kFilesAtOnce, hashFile, print).get();
  } catch (const std::exception& error) {
    report(error.what());
  }
  if (!std::cout.flush()) report("cannot write the output");
  return status;
}
