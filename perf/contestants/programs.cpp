// Whole programs, each in a process of its own: the examples, what programs/ has to set beside them, and the
// compiler.
#include "perf_build.hpp"
#include "scenarios/count_tree.hpp"
#include "scenarios/rpc_load.hpp"

namespace perf {
namespace {

Entry counter(const char* contestant, const char* program) {
  return {contestant, "countTree",
          [program](const Shape& shape) { return countTree(program, PERF_TREES, shape); }};
}

Entry server(const char* contestant, const char* program) {
  return {contestant, "rpc", [program](const Shape& shape) {
            static RpcLoad load(program, shape.callers);
            return load.run(shape);
          }};
}

Entry compilation(const char* contestant, const std::string& source) {
  return {contestant, "compile", [source](const Shape&) {
            Process shell("/bin/sh",
                          {"-c", "CCACHE_DISABLE=1 " PERF_COMPILE " \"$0\" && echo compiled", source});
            require(shell.readLine() == "compiled", "the program does not compile");
            return Outcome{1};
          }};
}

}  // namespace

Catalog catalog() {
  return {"",
          {
              counter("coexec", PERF_COUNT_TREE_COEXEC),
              counter("bare", PERF_COUNT_TREE_BARE),
              server("coexec", PERF_RPC_COEXEC),
              server("bare", PERF_RPC_BARE),
              compilation("coexec", PERF_FIRST_COEXEC),
#ifdef PERF_COUNT_TREE_TBB
              counter("tbb", PERF_COUNT_TREE_TBB),
#endif
#ifdef PERF_RPC_ASIO
              server("asio", PERF_RPC_ASIO),
              compilation("asio", PERF_FIRST_ASIO),
#endif
          }};
}

}  // namespace perf
