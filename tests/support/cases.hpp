// Macros that register one body as a test case per way of waiting, per work queue, and so on.
#pragma once

#include <cstddef>
#include <span>

namespace coexec::test {

// Await runs the co_await in a Task that the calling thread drives; AwaitOnPool runs it on a worker.
enum class Form { Get, Await, AwaitOnPool };

enum class Queue { Bounded, Unbounded, Linked, Custom, Handoff };

enum class Queues {
  Limited,   // Those that can fill up: bounded, lockFreeLinked and a user's.
  Storing,   // Limited, and unbounded.
  Refusing,  // Limited, and handoff.
  All,
  Irrelevant,
};

class CaseFamily {
 public:
  CaseFamily(const char* name, const char* file, int line, bool eachForm, Queues queues,
             void (*body)(Form, Queue)) noexcept;
  // `body` is given the position of each of `variants`.
  CaseFamily(const char* name, const char* file, int line, bool eachForm,
             std::span<const char* const> variants, void (*body)(Form, std::size_t)) noexcept;
};

}  // namespace coexec::test

#define TEST_FAMILY(name, eachForm, queues)                                                         \
  void name##_body(Form, Queue);                                                                    \
  const CaseFamily name##_family(#name, __FILE__, __LINE__, eachForm, Queues::queues, name##_body); \
  void name##_body([[maybe_unused]] Form form, [[maybe_unused]] Queue queue)

#define TEST_CASE(name) TEST_FAMILY(name, false, Irrelevant)
#define TEST_EACH_FORM(name) TEST_FAMILY(name, true, Irrelevant)
#define TEST_EACH_QUEUE(queues, name) TEST_FAMILY(name, false, queues)
#define TEST_EACH_QUEUE_AND_FORM(queues, name) TEST_FAMILY(name, true, queues)

// A case for each value of the enum `Type`, which `names` lists in order. The body sees it as `kind`.
#define TEST_VARIANTS(name, eachForm, Type, names)                                        \
  void name##_body(Form, Type);                                                           \
  const CaseFamily name##_family(                                                         \
      #name, __FILE__, __LINE__, eachForm, names,                                         \
      [](Form form, std::size_t index) { name##_body(form, static_cast<Type>(index)); }); \
  void name##_body([[maybe_unused]] Form form, Type kind)
