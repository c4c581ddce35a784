#include "protocol.hpp"

#include <span>
#include <stdexcept>

#include "common/parse_number.hpp"

using Size = std::uint16_t;
constexpr std::size_t kMaxHeaderBytes = 32;

std::string encode(std::uint64_t id, std::string_view text) {
  if (!std::in_range<Size>(text.size())) throw std::invalid_argument("a message holds at most 65535 bytes");
  return std::to_string(id) + ' ' + std::to_string(text.size()) + '\n' + std::string(text);
}

coexec::Task<std::optional<Message>> readMessage(coexec::io::Stream& stream) {
  const std::optional<std::string> header = co_await stream.readLine(kMaxHeaderBytes);
  if (!header) co_return std::nullopt;
  const auto [id, size] = splitFirstWord(*header);
  Message message{.id = parseNumber<std::uint64_t>(id), .text = std::string(parseNumber<Size>(size), '\0')};
  co_await stream.readExact(std::as_writable_bytes(std::span(message.text)));
  co_return message;
}

std::pair<std::string_view, std::string_view> splitFirstWord(std::string_view text) {
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) return {text, {}};
  return {text.substr(0, space), text.substr(space + 1)};
}
