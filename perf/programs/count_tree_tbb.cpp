// The demo as a oneTBB pipeline, which bounds the files in flight as the demo's queue does.
#include <oneapi/tbb/parallel_pipeline.h>

#include "count_tree.hpp"

int main(int argc, char** argv) {
  return perf::countTreeMain(argc, argv, [](FileWalker& walker) {
    using Path = std::filesystem::path;
    using tbb::filter_mode;
    const auto walk = [&](tbb::flow_control& flow) {
      auto path = walker.next();
      if (!path) flow.stop();
      return std::move(path).value_or(Path());
    };
    Counts total;
    const auto add = [&](const Counts& counts) { total += counts; };
    tbb::parallel_pipeline(64, tbb::make_filter<void, Path>(filter_mode::serial_in_order, walk) &
                                   tbb::make_filter<Path, Counts>(filter_mode::parallel, &countFile) &
                                   tbb::make_filter<Counts, void>(filter_mode::serial_out_of_order, add));
    return total;
  });
}
