// What the driver and a contestant's process say to each other: one line each way for a sample.
//
//   request  execute workers=2 size=500000 repeats=3
//   reply    ok operations=1500000 wall=15200000
#pragma once

#include <cstdint>
#include <iomanip>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>

namespace perf {

using Fields = std::map<std::string, double>;

struct Message {
  std::string verb;
  Fields fields;

  static Message parse(const std::string& line) {
    Message message;
    std::istringstream words(line);
    words >> message.verb;
    for (std::string word; words >> word;) {
      const auto equals = word.find('=');
      if (equals == std::string::npos) throw std::invalid_argument("expected NAME=NUMBER, not " + word);
      message.fields[word.substr(0, equals)] = std::stod(word.substr(equals + 1));
    }
    return message;
  }

  std::string format() const {
    std::ostringstream line;
    line << verb << std::setprecision(17);
    for (const auto& [name, value] : fields) line << ' ' << name << '=' << value;
    return line.str();
  }
};

// The work behind a request's `steps`: a xorshift chain, which never turns a non-zero state into zero.
// Spinning on the clock instead would count time spent preempted as work done.
inline std::uint64_t spin(std::uint64_t state, std::uint64_t steps) {
  for (; steps > 0; --steps) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
  }
  return state;
}

}  // namespace perf
