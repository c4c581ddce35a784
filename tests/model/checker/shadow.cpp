#include "checker/shadow.hpp"

#include <algorithm>
#include <cstring>

#include "checker/arena.hpp"
#include "checker/heap.hpp"
#include "checker/report.hpp"

extern const char staticsBegin asm("__data_start");
extern const char staticsEnd asm("_end");

namespace model {
namespace {

constexpr std::uintptr_t kWordBytes = 8;

struct Cell {
  relacy::PlainVariable* history = nullptr;
  relacy::AtomicVariable* atomic = nullptr;  // if one starts here
  Site lastRead = 0;
  Site lastWrite = 0;
};

using ByteCells = std::array<Cell, kWordBytes>;

/// Eight aligned bytes: one cell, or one for each while they are used apart.
struct Word {
  std::uintptr_t address;
  Word* nextInBucket;
  bool watched;
  Cell whole{};
  ByteCells* bytes = nullptr;
};

struct StaticWrite {
  std::byte* address;
  std::byte before;
};

std::array<Word*, 1 << 14> buckets{};
Arena<Word, 1 << 15> words;
Arena<ByteCells, 1 << 13> byteCells;
Arena<StaticWrite, 1 << 16> staticWrites;

Word*& bucketOf(std::uintptr_t address) noexcept { return buckets[address / kWordBytes % buckets.size()]; }

bool isStatic(const void* address) noexcept {
  return address >= &staticsBegin && address < &staticsEnd && !heap::contains(address);
}

Word& wordAt(std::uintptr_t address) noexcept {
  Word*& bucket = bucketOf(address);
  for (Word* word = bucket; word != nullptr; word = word->nextInBucket) {
    if (word->address == address) return *word;
  }
  // Exception objects are not watched: the C++ runtime shares and reuses them out of the checker's sight.
  const auto* pointer = reinterpret_cast<const void*>(address);
  bucket = &words.add(
      Word{address, bucket, heap::contains(pointer) || isStatic(pointer) || relacy::isOnAStack(pointer)});
  bucket->whole.history = &relacy::newPlain(nullptr);
  return *bucket;
}

std::span<Cell> cellsOf(Word& word, std::size_t offset, std::size_t bytes) noexcept {
  if (word.bytes == nullptr) {
    if (bytes == kWordBytes) return {&word.whole, 1};
    word.bytes = &byteCells.add();
    for (Cell& cell : *word.bytes)
      cell = {&relacy::newPlain(word.whole.history), nullptr, word.whole.lastRead, word.whole.lastWrite};
  }
  return std::span(*word.bytes).subspan(offset, bytes);
}

void checkRead(Cell& cell, Site site) noexcept {
  if (!relacy::read(*cell.history)) fail("data race: a read", site, cell.lastWrite);
  cell.lastRead = site;
}

void checkWrite(Cell& cell, Site site) noexcept {
  if (!relacy::write(*cell.history))
    fail("data race: a write", site, relacy::read(*cell.history) ? cell.lastRead : cell.lastWrite);
  cell.lastWrite = site;
  cell.atomic = nullptr;
}

void checkEachCell(Access access, void (*check)(Cell&, Site)) noexcept {
  if (access.bytes != 0 && heap::contains(access.address)) heap::requireLive(access);
  auto address = reinterpret_cast<std::uintptr_t>(access.address);
  for (const std::uintptr_t end = address + access.bytes; address < end;) {
    const std::size_t offset = address % kWordBytes;
    const std::size_t bytes = std::min(kWordBytes - offset, end - address);
    if (Word& word = wordAt(address - offset); word.watched) {
      for (Cell& cell : cellsOf(word, offset, bytes)) check(cell, access.site);
    }
    address += bytes;
  }
}

void prepareToUndo(Access access) noexcept {
  if (!running || !isStatic(access.address)) return;
  for (std::byte& byte : std::span(static_cast<std::byte*>(const_cast<void*>(access.address)), access.bytes))
    staticWrites.add(StaticWrite{&byte, byte});
}

}  // namespace

void noteRead(Access access) noexcept {
  if (running) checkEachCell(access, checkRead);
}

void noteWrite(Access access) noexcept {
  if (running) checkEachCell(access, checkWrite);
  prepareToUndo(access);
}

relacy::AtomicVariable& shadow::atomicAt(Access access) noexcept {
  noteRead(access);
  const auto address = reinterpret_cast<std::uintptr_t>(access.address);
  const std::size_t offset = address % kWordBytes;
  Cell& cell = cellsOf(wordAt(address - offset), offset, access.bytes).front();
  if (cell.atomic == nullptr) cell.atomic = &relacy::newAtomic(valueInMemory(access));
  return *cell.atomic;
}

void shadow::mirror(Access access, std::uint64_t value) noexcept {
  prepareToUndo(access);
  std::memcpy(const_cast<void*>(access.address), &value, access.bytes);
}

std::uint64_t shadow::valueInMemory(Access access) noexcept {
  std::uint64_t value = 0;
  std::memcpy(&value, access.address, access.bytes);
  return value;
}

void shadow::endSchedule() noexcept {
  for (const Word& word : words.items()) {
    bucketOf(word.address) = nullptr;
    const auto* pointer = reinterpret_cast<const void*>(word.address);
    if (isStatic(pointer)) heap::keep(*static_cast<void* const*>(pointer));
  }
  const std::span writes = staticWrites.items();
  std::for_each(writes.rbegin(), writes.rend(), [](StaticWrite write) { *write.address = write.before; });
  words.clear();
  byteCells.clear();
  staticWrites.clear();
}

}  // namespace model
