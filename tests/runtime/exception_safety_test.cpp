// Users' constructors that throw at every possible point.
#include "support/support.hpp"

namespace coexec::test {
namespace {

// A callable and a result at once. Its copies and moves share a budget, and the one that ends it throws.
class Fragile {
 public:
  explicit Fragile(std::shared_ptr<std::atomic<int>> budget) : budget_(std::move(budget)) {}
  Fragile(const Fragile& other) : budget_(other.budget_) {
    if (--*budget_ == 0) throw Boom();
  }
  Fragile& operator=(const Fragile&) = default;

  Fragile operator()() const { return *this; }

 private:
  std::shared_ptr<std::atomic<int>> budget_;
};

void failEachCopy(const std::function<void(ThreadPoolExecutor&, const Fragile&)>& use) {
  for (int position = 1;; ++position) {
    const auto budget = std::make_shared<std::atomic<int>>(position);
    Log reports;
    std::string outcome;
    {
      ThreadPoolExecutor pool(reportingTo(reports));
      pool.prestartCoreThread();
      outcome = outcomeOf([&] { use(pool, Fragile(budget)); });
      BOOST_CHECK_EQUAL(pool.submit(returning(7)).get(), 7);
    }
    BOOST_TEST_CONTEXT("copy " << position) {
      BOOST_CHECK_EQUAL(budget.use_count(), 1);
      CHECK_CONTAINS(outcome + reports.text(), *budget > 0 ? "ok" : "boom");
    }
    if (*budget > 0) return;
  }
}

TEST_EACH_FORM(throwing_copy_of_a_callable_or_result_surfaces_and_leaks_nothing) {
  const auto asTask = [](Fragile value) -> Task<Fragile> { co_return value; };
  failEachCopy([](ThreadPoolExecutor& pool, const Fragile& work) { pool.execute(work); });
  failEachCopy([&](ThreadPoolExecutor& pool, const Fragile& work) { waitOn(form, pool.submit(work)); });
  failEachCopy([&](ThreadPoolExecutor& pool, const Fragile& work) {
    waitAtMost(form, pool.submit(asTask(work)), kNever);
  });
  failEachCopy(
      [&](ThreadPoolExecutor& pool, const Fragile& work) { waitOn(form, pool.submitWhenRoom(work)).get(); });
  failEachCopy([&](ThreadPoolExecutor& pool, const Fragile& work) {
    const std::vector<Fragile> batch(2, work);
    for (auto& future : waitOn(form, pool.invokeAll(batch))) future.get();
  });
  failEachCopy([&](ThreadPoolExecutor& pool, const Fragile& work) {
    const std::vector<Fragile> batch(1, work);
    waitOn(form, pool.invokeAny(batch));
  });
  failEachCopy([&](ThreadPoolExecutor& /*pool*/, const Fragile& value) {
    Promise<Fragile> promise;
    auto future = promise.future();
    promise.setValue(value);
    waitOn(form, future);
  });
}

}  // namespace
}  // namespace coexec::test
