#pragma once

#include <chrono>
#include <format>
#include <stdexcept>
#include <string>
#include <string_view>

namespace coexec::detail {

/// Returns `text` with U+FFFD substituted for each byte that is not part of valid UTF-8.
std::string sanitizeUtf8(std::string_view text);

/// Returns `text` with its control characters written as \xNN, so that it stays one line of text.
std::string escapeControlCharacters(std::string_view text);

/// Returns about three significant digits and a unit, such as "12.5 ms".
std::string formatDuration(std::chrono::nanoseconds duration);

/// Writes `text` and `suffix` to stderr as one line of text, with control characters escaped.
void logLine(std::string_view text, std::string_view suffix = {}) noexcept;

/// Throws std::invalid_argument with a formatted message.
template <typename... Arguments>
[[noreturn]] void throwInvalidArgument(std::format_string<Arguments...> message, Arguments&&... arguments) {
  throw std::invalid_argument(std::format(message, std::forward<Arguments>(arguments)...));
}

}  // namespace coexec::detail
