#include "plugin.hpp"
#include "support/support.hpp"

namespace coexec::test {
namespace {

TEST_CASE(layouts_do_not_depend_on_ndebug) {
  BOOST_CHECK(releasePlugin().layout() == debugPlugin().layout());
}

TEST_CASE(every_object_sees_the_same_running_task) {
  auto pool = fixedThreadPool(1);
  for (const auto& plugin : {releasePlugin(), debugPlugin()}) {
    BOOST_CHECK(pool.submit(plugin.executor).get() == &pool);
    BOOST_CHECK(!plugin.stopRequested());
    whileStopped([&] { BOOST_CHECK(plugin.stopRequested()); });
  }
}

TEST_EACH_FORM(futures_tasks_and_exceptions_cross_between_objects) {
  auto pool = fixedThreadPool(1);
  for (const auto& [maker, user] :
       {std::pair(releasePlugin(), debugPlugin()), std::pair(debugPlugin(), releasePlugin())}) {
    BOOST_CHECK_EQUAL(waitOn(form, user.doubled(maker.submit(pool, [] { return 21; }))), 42);
    CHECK_OUTCOME(waitOn(form, user.doubled(maker.submit(pool, []() -> int { throw Boom(); }))),
                  "failed(boom)");
  }
}

TEST_CASE(worker_is_recognised_in_every_object) {
  auto pool = fixedThreadPool(1);
  const auto nested = [&] {
    auto future = releasePlugin().submit(pool, [] { return 7; });
    return debugPlugin().get(future);
  };
  BOOST_CHECK_EQUAL(pool.submit(nested).get(), 7);
}

}  // namespace
}  // namespace coexec::test
