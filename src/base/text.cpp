#include "base/text.hpp"

#include <array>
#include <bit>
#include <cstdio>
#include <format>
#include <new>

namespace coexec::detail {
namespace {

/// Returns the length in bytes of the first character of `text`, or 0 if it is not valid UTF-8.
std::size_t getCharacterLength(std::string_view text) noexcept {
  const auto byte = [&](std::size_t index) {
    return index < text.size() ? static_cast<unsigned char>(text[index]) : 0U;
  };
  if (byte(0) < 0x80) return 1;
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(byte(0))));
  if (length < 2 || length > 4) return 0;
  char32_t codePoint = byte(0) & (0x7fU >> length);
  for (std::size_t index = 1; index < length; ++index) {
    if ((byte(index) & 0xc0) != 0x80) return 0;
    codePoint = codePoint << 6 | (byte(index) & 0x3f);
  }
  constexpr std::array<char32_t, 5> kMinCodePoint{0, 0, 0x80, 0x800, 0x10000};
  const bool isSurrogate = codePoint >= 0xd800 && codePoint < 0xe000;
  return codePoint >= kMinCodePoint[length] && codePoint <= 0x10ffff && !isSurrogate ? length : 0;
}

}  // namespace

std::string sanitizeUtf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::size_t length = getCharacterLength(text);
    valid += length == 0 ? "\xef\xbf\xbd" : text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return valid;
}

std::string escapeControlCharacters(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    escaped += byte >= ' ' && byte != 0x7f ? std::string{character} : std::format("\\x{:02x}", byte);
  }
  return escaped;
}

std::string formatDuration(std::chrono::nanoseconds duration) {
  constexpr std::array kUnits{"ns", "us", "ms", "s"};
  auto amount = static_cast<double>(duration.count());
  std::size_t unit = 0;
  for (; amount >= 1000 && unit + 1 < kUnits.size(); ++unit) amount /= 1000;
  return amount >= 100 ? std::format("{:.0f} {}", amount, kUnits[unit])
                       : std::format("{:.3g} {}", amount, kUnits[unit]);
}

void logLine(std::string_view text, std::string_view suffix) noexcept {
  try {
    std::fputs(("coexec: " + escapeControlCharacters(text) + escapeControlCharacters(suffix) + "\n").c_str(),
               stderr);
  } catch (const std::bad_alloc&) {
    std::fputs("coexec: out of memory while writing a report\n", stderr);
  }
}

}  // namespace coexec::detail
