#include <coexec/base/detail/assert.hpp>

#include "support/support.hpp"

namespace coexec::test {
namespace {

#ifdef COEXEC_ASSERTIONS
TEST_CASE(failed_assertion_aborts_and_names_its_condition_and_file) {
  const auto child = runInChildProcess([] { COEXEC_ASSERT(availableCpus() == 0); });
  BOOST_CHECK(!child.succeeded);
  CHECK_CONTAINS(child.output, "assertions_test.cpp");
  CHECK_CONTAINS(child.output, "assertion failed: availableCpus() == 0");
}

TEST_CASE(downcast_to_the_wrong_type_aborts) {
  const auto child = runInChildProcess([] {
    std::logic_error error("not an invalid_argument");
    detail::downcast<std::invalid_argument>(error);
  });
  BOOST_CHECK(!child.succeeded);
  CHECK_CONTAINS(child.output, "assertion failed");
}
#else
TEST_CASE(disabled_assertion_does_not_evaluate_its_condition) {
  int evaluationCount = 0;
  const auto countAndFail = [&] { return ++evaluationCount == 0; };
  COEXEC_ASSERT(countAndFail());
  BOOST_CHECK_EQUAL(evaluationCount, 0);
}
#endif

}  // namespace
}  // namespace coexec::test
