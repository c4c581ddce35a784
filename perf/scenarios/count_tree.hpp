// Runs a program that counts a tree. For each pass it prints a title, and files, lines, words and bytes.
#pragma once

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "process.hpp"
#include "scenarios/scenario.hpp"

namespace perf {

// Files of up to 8 KiB, and one in a thousand of 1 MiB, twenty to a folder and three folders deep.
class GeneratedTree {
 public:
  using Totals = std::array<Count, 4>;

  // Leaves the files in `parent`, where the next process finds them.
  GeneratedTree(const std::filesystem::path& parent, Count files) : root_(parent / std::to_string(files)) {
    const std::filesystem::path unfinished = parent / "unfinished";
    const bool isWritten = std::filesystem::exists(root_);
    if (!isWritten) std::filesystem::remove_all(unfinished);
    Count lines = 0;
    for (Count file = 1; file <= files; ++file) {
      const Count own = file % 1000 == 0 ? 20'000 : spin(file, 4) % 160;
      if (!isWritten) write(unfinished, file, own);
      lines += own;
    }
    if (!isWritten) std::filesystem::rename(unfinished, root_);
    totals_ = {files, lines, lines * kWordsInLine, lines * kLine.size()};
  }

  const std::filesystem::path& root() const { return root_; }
  const Totals& totals() const { return totals_; }

 private:
  static constexpr std::string_view kLine = "  every accepted task ends\texactly once, and says how\n";
  static constexpr Count kWordsInLine = 9;

  static void write(std::filesystem::path folder, Count file, Count lines) {
    for (const Count files : {2000, 200, 20}) folder /= std::to_string(file / files);
    std::filesystem::create_directories(folder);
    std::ofstream out(folder / (std::to_string(file) + ".txt"));
    for (; lines > 0; --lines) out << kLine;
    require(out.flush().good(), "cannot write the tree to count");
  }

  std::filesystem::path root_;
  Totals totals_{};
};

// An operation is one file in one pass, since the demo makes two: through get() and through co_await.
inline Outcome countTree(const char* program, const char* trees, const Shape& shape) {
  const GeneratedTree tree(trees, shape.size);
  Outcome outcome;
  for (Count repeat = 0; repeat < shape.repeats; ++repeat) {
    Process process(program, {tree.root()});
    Count passes = 0;
    while (const auto line = process.readLine()) {
      std::istringstream row(*line);
      std::string title;
      GeneratedTree::Totals totals{};
      if (!(row >> title >> totals[0] >> totals[1] >> totals[2] >> totals[3])) continue;
      require(totals == tree.totals(), "the counts are not those of the tree");
      ++passes;
    }
    require(passes > 0, "the program printed no counts");
    outcome.operations += passes * shape.size;
    outcome.figures["childCpu"] += static_cast<double>(process.cpuTime().count());
  }
  return outcome;
}

}  // namespace perf
