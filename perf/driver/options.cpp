#include "driver/options.hpp"

#include <charconv>
#include <regex>
#include <span>
#include <stdexcept>

#include "process.hpp"

namespace perf {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  try {
    return std::regex_search(name, std::regex(pattern));
  } catch (const std::regex_error& error) {
    throw std::invalid_argument("'" + pattern + "' is not a regular expression: " + error.what());
  }
}

int positive(const std::string& option, const std::string& text) {
  int number = 0;
  const char* last = text.data() + text.size();
  if (std::from_chars(text.data(), last, number).ptr != last || number < 1)
    throw std::invalid_argument(option + " takes a positive whole number, not '" + text + "'");
  return number;
}

std::vector<int> doublingsUpTo(int last) {
  std::vector<int> counts;
  for (int count = 1; count < last; count *= 2) counts.push_back(count);
  counts.push_back(last);
  return counts;
}

}  // namespace

const char* Options::usage() {
  return R"(Options:
  --filter=REGEX       only the workloads whose name it matches
  --group=REGEX        only the workloads whose group it matches
  --contestants=REGEX  only the contestants whose name it matches
  --all-peers          every peer that has a workload, rather than the few that are fastest at it
  --threads=N          workers in each pool (default 2)
  --sweep              1, 2, 4 ... workers, up to the number of CPUs; leaves out workloads that fix it
  --baseline=FOLDER    no peers: coexec beside the coexec in that build folder, in new processes each round
  --rounds=N           samples of each contestant, taken in turn (default 7)
  --sample-ms=N        how long a sample should last (default 20)
  --json=FILE          also write every round and its statistics, in Google Benchmark's format
  --command=TEXT       recorded there as the way to repeat this run
  --list               name the workloads and their contestants, and run nothing
The exit status is 1 if a contestant failed its check, crashed or hung.
)";
}

Options Options::parse(int argc, char** argv) {
  Options options;
  for (const std::string argument : std::span(argv, argv + argc).subspan(1)) {
    const auto equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    const auto value = [&] {
      if (equals == std::string::npos) throw std::invalid_argument("write " + name + "=VALUE");
      return argument.substr(equals + 1);
    };

    if (name == "--filter") {
      options.filter = value();
    } else if (name == "--contestants") {
      options.contestants = value();
    } else if (name == "--threads") {
      options.threads = {positive(name, value())};
    } else if (argument == "--sweep") {
      options.threads = doublingsUpTo(static_cast<int>(allowedCpus().size()));
    } else if (name == "--group") {
      options.group = value();
    } else if (argument == "--all-peers") {
      options.allPeers = true;
    } else if (name == "--baseline") {
      options.baseline = value();
    } else if (name == "--command") {
      options.command = value();
    } else if (name == "--rounds") {
      options.rounds = positive(name, value());
    } else if (name == "--sample-ms") {
      options.sampleTime = std::chrono::milliseconds(positive(name, value()));
    } else if (name == "--json") {
      options.jsonPath = value();
    } else if (argument == "--list") {
      options.list = true;
    } else if (argument == "--help" || argument == "-h") {
      options.help = true;
    } else {
      throw std::invalid_argument("there is no option " + argument + "; see --help");
    }
  }
  return options;
}

bool Options::wantsWorkload(const std::string& name, const std::string& itsGroup) const {
  return matches(filter, name) && matches(group, itsGroup);
}

bool Options::wantsContestant(const std::string& name) const { return matches(contestants, name); }

}  // namespace perf
