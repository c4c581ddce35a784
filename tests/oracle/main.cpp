// Usage: oracle_runner get|co_await
// Reads the Java runner's transcripts, takes the same steps on coexec, and prints its own in that form.

#include <iostream>

#include "runner.hpp"

namespace {

template <typename Style>
void replay() {
  std::optional<oracle::Runner<Style>> runner;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.starts_with("script ")) {
      runner.emplace();
      // Flushed, so that a crash or a hang is blamed on the right script.
      std::cout << line << '\n' << std::flush;
    } else {
      const std::string step = line.substr(0, line.find('\t'));
      std::cout << step << '\t' << runner.value().take(oracle::Step(step)) << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string style = argc == 2 ? argv[1] : "";
  if (style == "get") {
    replay<oracle::Blocking>();
  } else if (style == "co_await") {
    replay<oracle::Awaiting>();
  } else {
    std::cerr << "Usage: oracle_runner get|co_await\n";
    return 2;
  }
}
