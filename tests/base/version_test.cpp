#include <format>

#include "support/support.hpp"

#if COEXEC_VERSION < 200
#error "the preprocessor cannot evaluate COEXEC_VERSION"
#endif

namespace coexec::test {
namespace {

TEST_CASE(version_components_match_the_build) {
  BOOST_CHECK_EQUAL(std::format("{}.{}.{}", COEXEC_VERSION_MAJOR, COEXEC_VERSION_MINOR, COEXEC_VERSION_PATCH),
                    COEXEC_TEST_PROJECT_VERSION);
}

TEST_CASE(combined_version_matches_the_build) {
  BOOST_CHECK_EQUAL(
      std::format("{}.{}.{}", COEXEC_VERSION / 10000, COEXEC_VERSION / 100 % 100, COEXEC_VERSION % 100),
      COEXEC_TEST_PROJECT_VERSION);
}

}  // namespace
}  // namespace coexec::test
