#pragma once

#include <cstdlib>
#include <iostream>
#include <stdexcept>

#include "common/file_walker.hpp"
#include "count_tree/counts.hpp"

namespace perf {

// The main of a program that counts a tree once, with count(walker), and prints a row as the demo does.
int countTreeMain(int argc, char** argv, const auto& count) {
  if (argc != 2) throw std::invalid_argument("expected one argument: a directory");
  FileWalker walker(argv[1], [](const std::string& message) { throw std::runtime_error(message); });
  const Counts total = count(walker);
  std::cout << "total " << total.files << ' ' << total.lines << ' ' << total.words << ' ' << total.bytes
            << '\n';
  return EXIT_SUCCESS;
}

}  // namespace perf
