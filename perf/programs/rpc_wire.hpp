// The RPC example's messages, for programs that read into a buffer of their own.
#pragma once

#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace perf {

struct Frame {
  std::uint64_t id = 0;
  std::string_view text;

  void appendTo(std::string& out) const {
    out.append(std::to_string(id))
        .append(1, ' ')
        .append(std::to_string(text.size()))
        .append(1, '\n')
        .append(text);
  }
};

// Calls visit(frame) for each whole message at the front of `bytes`, and removes those.
void takeFrames(std::string& bytes, const auto& visit) {
  std::string_view rest = bytes;
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
    const char* newline = rest.data() + end;
    std::uint64_t id = 0;
    std::uint16_t size = 0;
    const char* space = std::from_chars(&rest.front(), newline, id).ptr;
    if (*space != ' ' || std::from_chars(space + 1, newline, size).ptr != newline)
      throw std::runtime_error("a message has a malformed header");
    if (rest.size() - end - 1 < size) break;
    visit(Frame{id, rest.substr(end + 1, size)});
    rest.remove_prefix(end + 1 + size);
  }
  bytes.erase(0, bytes.size() - rest.size());
}

// The load calls no other method, so the other servers have none.
inline std::string replyTo(std::string_view call) {
  constexpr std::string_view kEcho = "echo ";
  return call.starts_with(kEcho) ? std::string("ok ").append(call.substr(kEcho.size()))
                                 : "error there is no such method";
}

}  // namespace perf
