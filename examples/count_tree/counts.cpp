#include "counts.hpp"

#include <array>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <string_view>
#include <system_error>

Counts& Counts::operator+=(const Counts& other) {
  files += other.files;
  lines += other.lines;
  words += other.words;
  bytes += other.bytes;
  return *this;
}

Counts countFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1 << 16> buffer;
  Counts counts{.files = 1};
  bool afterSpace = true;

  while (file) {
    file.read(buffer.data(), buffer.size());
    const std::string_view chunk(buffer.data(), static_cast<std::size_t>(file.gcount()));
    counts.bytes += chunk.size();
    for (const char byte : chunk) {
      const bool isSpace = byte == ' ' || (byte >= '\t' && byte <= '\r');
      counts.lines += byte == '\n';
      counts.words += afterSpace && !isSpace;
      afterSpace = isSpace;
    }
  }
  if (!file.eof()) throw std::system_error(errno, std::generic_category(), path.string());
  return counts;
}
