// Usage: PROGRAM                                  lists each model and its quick number of schedules
//        PROGRAM MODEL SEED FIRST LAST [MUTANT]   runs those schedules, and exits with 1 if one fails
// run.py is the friendlier way in.

#include <sys/single_threaded.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <string>
#include <string_view>

#include "checker/arena.hpp"
#include "checker/heap.hpp"
#include "checker/kernel.hpp"
#include "checker/model.hpp"
#include "checker/report.hpp"
#include "checker/shadow.hpp"

namespace model {
namespace {

struct Goal {
  const char* what;
  bool reached;
};

constexpr unsigned kSecondsToGiveUp = 120;
constexpr std::uint64_t kFewestSchedulesForGoals = 100;

const Registration* models = nullptr;
const Registration* chosen = nullptr;
Arena<Goal, 32> goals;
int mutant = -1;

void beginSchedule() {
  if (relacy::currentSchedule() % 64 == 1) alarm(kSecondsToGiveUp);
  clearTrace();
  kernel::beginSchedule();
  running = true;
}

void runModel() {
  chosen->body();
  kernel::endServices();
}

void endSchedule() {
  running = false;
  shadow::endSchedule();
  heap::endSchedule();
}

int check(const Registration& model, std::uint64_t seed, std::uint64_t first, std::uint64_t last) {
  __libc_single_threaded = 0;  // or std::shared_ptr would count without atomics
  reportFatalSignals();
  chosen = &model;
  if (const char* failure = relacy::explore({seed, first, last, beginSchedule, runModel, endSchedule}))
    fail(failure);
  if (last - first < kFewestSchedulesForGoals) return 0;
  for (const Goal& goal : goals.items()) {
    if (goal.reached) continue;
    std::printf("in no schedule: %s\n", goal.what);
    return 3;
  }
  return 0;
}

}  // namespace

Registration::Registration(const char* modelName, std::uint64_t quickSchedules, void (*modelBody)()) noexcept
    : name(modelName), schedules(quickSchedules), body(modelBody), next(std::exchange(models, this)) {}

void require(bool holds, const char* what) noexcept {
  if (holds) return;
  running = false;
  fail(std::string("expected that ") + what, callersSite());
}

void sometimes(bool happened, const char* what) noexcept {
  const std::span known = goals.items();
  const auto goal = std::ranges::find(known, what, &Goal::what);
  (goal != known.end() ? *goal : goals.add(Goal{what, false})).reached |= happened;
}

unsigned choose(unsigned limit) noexcept { return relacy::randomBelow(limit); }

int Tally::add(int amount) noexcept { return count_ += amount; }
int Tally::count() const noexcept { return count_; }

bool isMutant(int number) noexcept { return number == mutant; }

}  // namespace model

int main(int count, char** arguments) {
  if (count > 5) model::mutant = std::stoi(arguments[5]);
  for (const model::Registration* entry = model::models; entry != nullptr; entry = entry->next) {
    if (count == 1) std::printf("%s %" PRIu64 "\n", entry->name, entry->schedules);
    if (count > 4 && std::string_view(arguments[1]) == entry->name)
      return model::check(*entry, std::stoull(arguments[2]), std::stoull(arguments[3]),
                          std::stoull(arguments[4]));
  }
  return count == 1 ? 0 : 2;
}
