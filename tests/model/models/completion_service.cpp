#include <coexec/executor/completion_service.hpp>

#include "models/pool_helpers.hpp"

namespace model {
namespace {

MODEL(completionServiceDeliversEachFutureOnceAndMayBeDestroyedEarly, 1000) {
  coexec::ThreadPoolExecutor pool({.corePoolSize = 2});
  coexec::CompletionService<Box> service(pool);
  for (int bit = 0; bit < 3; ++bit)
    service.submit([bit] {
      dawdle();
      return boxOf(1 << bit);
    });
  int taken = 0;
  int alsoTaken = 0;
  inParallel([&] { taken = *service.take().get(); }, [&] { alsoTaken = *service.next().get()->get(); });
  require(taken != alsoTaken, "each future is delivered once");
  if (choose(2) == 0) require(taken + alsoTaken + *service.take().get() == 7, "the last one arrives too");
}

}  // namespace
}  // namespace model
