// Random reads from a file in the page cache. An adapter is built from the file's path, and run(readers)
// keeps one read in flight for each reader until all are done.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "scenarios/scenario.hpp"
#include "scenarios/tally.hpp"

namespace perf {

inline constexpr std::size_t kBlockSize = 4096;
using Block = std::array<Count, kBlockSize / sizeof(Count)>;

// While it has more: read at nextOffset() into buffer(), and check(the number of bytes).
class BlockReader {
 public:
  void begin(const Shape& shape, Count reader);

  bool hasMore() const { return readsLeft_ > 0; }
  Count nextOffset();
  std::span<std::byte> buffer() { return std::as_writable_bytes(std::span(block_)); }
  void check(std::size_t size);

 private:
  alignas(64) Block block_{};
  Count random_ = 0;
  Count readsLeft_ = 0;
};

// Writes a file whose blocks hold their own offsets, and gives a path to it. It goes with the process.
std::string makeBlockFile();

// `callers` readers.
template <class File>
Outcome fileReads(const Shape& shape) {
  static File file(makeBlockFile());
  static std::vector<BlockReader> readers(shape.callers);

  for (Count index = 0; index < shape.callers; ++index) readers.at(index).begin(shape, index);
  const Tally tally;
  file.run(readers);
  tally.expect(shape.callers * shape.repeats);
  return {shape.callers * shape.repeats};
}

}  // namespace perf
