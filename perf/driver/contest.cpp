#include "driver/contest.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <utility>

#include "driver/machine.hpp"

namespace perf {
namespace {

// A contestant that fails leaves the contest, and the others go on.
void attempt(Contest::Entrant& entrant, const auto& step) {
  if (!entrant.failure.empty()) return;
  try {
    step();
  } catch (const std::exception& error) {
    entrant.failure = error.what();
    entrant.sampler.reset();
  }
}

bool takesPart(const Contestant& contestant, const Workload& workload, const Options& options) {
  if (!contestant.scenarios.contains(workload.request.verb)) return false;
  if (contestant.isOurs() || contestant.isBaseline()) return true;
  if (contestant.isJvm() && !workload.suitsJvm()) return false;
  return workload.peers.contains(contestant.name) || (options.allPeers && !contestant.isBare());
}

}  // namespace

Contest::Contest(Workload workload, const std::vector<Contestant>& contestants, const Options& options)
    : workload_(std::move(workload)),
      sampleTime_(options.sampleTime * workload_.stretch),
      rounds_(std::min(options.rounds, workload_.mostRounds)),
      restartsEachRound_(!options.baseline.empty()) {
  for (const Contestant& contestant : contestants) {
    if (!takesPart(contestant, workload_, options)) continue;
    if (workload_.tenfoldField.empty()) {
      entrants_.push_back({contestant, workload_.request});
    } else if (contestant.name == "coexec") {
      entrants_.push_back({contestant, workload_.request});
      Entrant& tenth = entrants_.emplace_back(Entrant{contestant, workload_.request});
      tenth.contestant.name = kTenth;
      tenth.request.fields.at(workload_.tenfoldField) /= 10;
    }
  }
  const auto isBaseline = [](const Entrant& entrant) { return entrant.contestant.isBaseline(); };
  if (!options.baseline.empty() && std::ranges::none_of(entrants_, isBaseline)) entrants_.clear();
}

void Contest::registerBenchmark() {
  using Values = const std::vector<double>&;
  // Older releases of Google Benchmark take only a C string.
  // NOLINTNEXTLINE(readability-redundant-string-cstr)
  benchmark::RegisterBenchmark(workload_.name.c_str(), [this](benchmark::State& state) { playRound(state); })
      ->Iterations(1)
      ->Repetitions(rounds_)
      ->ComputeStatistics("min", [](Values values) { return std::ranges::min(values); })
      ->ComputeStatistics("max", [](Values values) { return std::ranges::max(values); });
}

void Contest::playRound(benchmark::State& state) {
  if (roundsPlayed_ == 0 || restartsEachRound_) warmUp();
  if (const auto roundTrip = cacheLineRoundTrip()) state.counters["cacheLineRoundTrip"] = *roundTrip;
  while (state.KeepRunning()) takeSamples(state.counters);
  state.SetLabel(describe());

  if (++roundsPlayed_ == rounds_)
    for (Entrant& entrant : entrants_) entrant.sampler.reset();
}

void Contest::warmUp() {
  for (Entrant& entrant : entrants_) {
    Workload own = workload_;
    own.request = entrant.request;
    attempt(entrant,
            [&] { entrant.sampler = std::make_unique<Sampler>(entrant.contestant, own, sampleTime_); });
  }
}

void Contest::takeSamples(benchmark::UserCounters& counters) {
  for (std::size_t turn = 0; turn < entrants_.size(); ++turn) {
    // Each round starts with another contestant.
    Entrant& entrant = entrants_[(turn + roundsPlayed_) % entrants_.size()];
    attempt(entrant, [&] {
      const Fields sample = entrant.sampler->sample();
      for (const Figure& figure : workload_.figures)
        counters[figureCounter(figure, entrant.contestant.name)] = sample.at(figure.key);
    });
  }
}

// As JSON, so that saved results hold all that report.py needs.
std::string Contest::describe() const {
  std::ostringstream out;
  const auto list = [&](const char* name, const auto& items, const auto& write) {
    out << ',' << std::quoted(name) << ":[";
    for (const auto& item : items) {
      out << (&item == items.data() ? "{" : ",{");
      write(item);
      out << '}';
    }
    out << ']';
  };
  out << R"({"group":)" << std::quoted(workload_.group);
  list("figures", workload_.figures, [&](const Figure& figure) {
    out << R"("key":)" << std::quoted(figure.key) << R"(,"unit":)" << std::quoted(figure.unit);
    if (figure.ratio) out << R"(,"ratio":)" << *figure.ratio;
    if (figure.most) out << R"(,"most":)" << *figure.most;
    if (!figure.rival.empty()) out << R"(,"rival":)" << std::quoted(figure.rival);
  });
  list("entrants", entrants_, [&](const Entrant& entrant) {
    out << R"("name":)" << std::quoted(entrant.contestant.name) << R"(,"failed":)" << std::boolalpha
        << !entrant.failure.empty();
  });
  out << '}';
  return out.str();
}

}  // namespace perf
