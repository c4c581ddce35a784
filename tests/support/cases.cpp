#include "support/cases.hpp"

#include <boost/test/unit_test_suite.hpp>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace coexec::test {
namespace {

namespace unit = boost::unit_test;

template <class Value>
struct Named {
  Value value;
  std::string suffix;
};

std::vector<Named<Form>> formsOf(bool eachForm) {
  if (!eachForm) return {{Form::Get, ""}};
  return {{Form::Get, "-get"}, {Form::Await, "-await"}, {Form::AwaitOnPool, "-await_on_pool"}};
}

std::vector<Named<Queue>> queuesOf(Queues set) {
  if (set == Queues::Irrelevant) return {{Queue::Bounded, ""}};
  std::vector<Named<Queue>> queues{
      {Queue::Bounded, "-bounded"}, {Queue::Linked, "-linked"}, {Queue::Custom, "-custom"}};
  if (set == Queues::Storing || set == Queues::All) queues.push_back({Queue::Unbounded, "-unbounded"});
  if (set == Queues::Refusing || set == Queues::All) queues.push_back({Queue::Handoff, "-handoff"});
  return queues;
}

// The cases of future_test.cpp form the suite "future".
unit::test_suite& suiteOf(const char* file) {
  std::string name = std::filesystem::path(file).stem();
  name.erase(name.rfind("_test"));
  auto& master = unit::framework::master_test_suite();
  if (const auto id = master.get(name); id != unit::INV_TEST_UNIT_ID) {
    return unit::framework::get<unit::test_suite>(id);
  }
  auto* suite = new unit::test_suite(name, file, 0);
  master.add(suite);
  return *suite;
}

void addCases(const std::string& name, const char* file, int line, bool eachForm,
              const std::function<void(Form)>& body) {
  for (const auto& form : formsOf(eachForm)) {
    suiteOf(file).add(unit::make_test_case([=] { body(form.value); }, name + form.suffix, file, line));
  }
}

}  // namespace

CaseFamily::CaseFamily(const char* name, const char* file, int line, bool eachForm, Queues queues,
                       void (*body)(Form, Queue)) noexcept {
  for (const auto& queue : queuesOf(queues)) {
    addCases(name + queue.suffix, file, line, eachForm, [=](Form form) { body(form, queue.value); });
  }
}

CaseFamily::CaseFamily(const char* name, const char* file, int line, bool eachForm,
                       std::span<const char* const> variants, void (*body)(Form, std::size_t)) noexcept {
  for (std::size_t index = 0; index < variants.size(); ++index) {
    addCases(std::string(name).append("-").append(variants[index]), file, line, eachForm,
             [=](Form form) { body(form, index); });
  }
}

}  // namespace coexec::test
