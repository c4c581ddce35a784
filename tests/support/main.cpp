// The entry point of every test program, with a watchdog that turns a hang into a named failure.
#include <boost/test/tree/observer.hpp>
#include <boost/test/unit_test.hpp>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <stop_token>
#include <thread>

#include "support/process.hpp"

namespace {

namespace unit = boost::unit_test;

// COEXEC_TEST_PATIENCE, in seconds, allows for a debugger or a very slow machine.
std::chrono::seconds patience() {
  const char* seconds = std::getenv("COEXEC_TEST_PATIENCE");  // NOLINT(concurrency-mt-unsafe)
  return std::chrono::seconds(seconds == nullptr ? 120 : std::stoi(seconds));
}

// A hung case has threads that point into its stack, so the only safe way out is to end the process.
void watch(const std::stop_token& caseEnded, const std::string& name) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, caseEnded, patience(), [] { return false; });
  if (caseEnded.stop_requested()) return;
  std::cout << "error: in \"" << name << "\": still running after " << patience().count() << " s\n"
            << std::flush;
  std::_Exit(EXIT_FAILURE);
}

class Watchdog : public unit::test_observer {
 public:
  void test_unit_start(const unit::test_unit& test) override {
    if (test.p_type == unit::TUT_CASE) thread_ = std::jthread(watch, test.full_name());
  }
  void test_unit_finish(const unit::test_unit& /*test*/, unsigned long /*elapsed*/) override { thread_ = {}; }
  // At the default priority, Boost.Test 1.74 reads a flag of its own observer before setting it.
  int priority() override { return 5; }

 private:
  std::jthread thread_;
};

bool initialise() {
  static Watchdog watchdog;
  // A child process starts with one thread, and its parent's watchdog covers it.
  if (!coexec::test::isChildProcess()) unit::framework::register_observer(watchdog);
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  // Boost.Test would jump out of a signal handler, which is unsound with other threads running.
  setenv("BOOST_TEST_CATCH_SYSTEM_ERRORS", "no", 0);  // NOLINT(concurrency-mt-unsafe)
  return unit::unit_test_main(initialise, argc, argv);
}
