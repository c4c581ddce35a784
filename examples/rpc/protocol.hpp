// The client numbers its calls, and the server answers them in any order. A message is a line that gives
// its number and its size, and then that many bytes:
//
//   "7 10\nprimes 100"   is answered by   "7 5\nok 25"
//   "8 5\ndance"         is answered by   "8 30\nerror there is no method dance"

#pragma once

#include <coexec/io/stream.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

struct Message {
  std::uint64_t id = 0;
  std::string text;
};

// Throws std::invalid_argument if the text is over 65535 bytes.
std::string encode(std::uint64_t id, std::string_view text);

// Gives an empty optional if the stream ends between messages, and throws if it ends within one.
coexec::Task<std::optional<Message>> readMessage(coexec::io::Stream& stream);

std::pair<std::string_view, std::string_view> splitFirstWord(std::string_view text);
