#include "scenarios/file_reads.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "system_call.hpp"

namespace perf {
namespace {

constexpr Count kBlocks = 16'384;

Count offsetOf(Count random) { return random % kBlocks * kBlockSize; }

}  // namespace

void BlockReader::begin(const Shape& shape, Count reader) {
  if (random_ == 0) random_ = reader + 1;
  readsLeft_ = shape.repeats;
}

Count BlockReader::nextOffset() {
  random_ = spin(random_, 1);
  return offsetOf(random_);
}

void BlockReader::check(std::size_t size) {
  require(size == kBlockSize && block_.front() == offsetOf(random_) && block_.back() == offsetOf(random_),
          "a read gave the wrong block, or only part of it");
  --readsLeft_;
  Tally::add(1);
}

std::string makeBlockFile() {
  // Not /tmp, which is often a tmpfs. io_uring hands reads from one to its worker threads.
  const int file = checked(open("/var/tmp", O_TMPFILE | O_WRONLY, 0600), "create a file in /var/tmp");
  Block block{};
  for (Count index = 0; index < kBlocks; ++index) {
    block.fill(offsetOf(index));
    require(checked(write(file, block.data(), kBlockSize), "write") == kBlockSize, "/var/tmp is full");
  }
  // Otherwise the kernel would write it back during a sample.
  checked(fdatasync(file), "fdatasync");
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace perf
