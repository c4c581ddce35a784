#include "queue/segmented_queue.hpp"

#include <sys/mman.h>

#include <memory>
#include <new>
#include <utility>

namespace coexec::detail {
namespace {

constexpr std::size_t kSegmentBytes = kSegmentSlots * sizeof(QueueSlot);
constexpr std::int64_t kMaxResidentFreeSegments = selectForModelCheck(32, 0);

}  // namespace

Segment* SegmentPool::FreeList::takeOne() noexcept {
  // Another thread may briefly have the whole chain. Retry, because mapping a new segment each time would
  // grow the pool without bound.
  for (Backoff backoff; getCount() > 0; backoff.pause()) {
    if (Segment* first = takeAll()) {
      --count_;
      putChain(std::exchange(first->nextFree, nullptr));
      return first;
    }
  }
  return nullptr;
}

void SegmentPool::FreeList::putOne(Segment& segment) noexcept {
  COEXEC_ASSERT(segment.nextFree == nullptr);
  putChain(&segment);
  ++count_;
}

void SegmentPool::FreeList::putChain(Segment* chain) noexcept {
  Segment* expected = nullptr;
  while (chain != nullptr && !top_.compare_exchange_strong(expected, chain)) {
    // Another thread installed a chain first. Take it and concatenate the two, traversing the one that is
    // likely to be short.
    if (Segment* otherChain = takeAll()) {
      if (chain->nextFree == nullptr) std::swap(chain, otherChain);
      Segment* last = otherChain;
      while (last->nextFree != nullptr) last = last->nextFree;
      last->nextFree = std::exchange(chain, otherChain);
    }
    expected = nullptr;
  }
}

SegmentPool::~SegmentPool() {
  for (Segment* segment : {resident_.takeAll(), released_.takeAll()}) {
    while (segment != nullptr) {
      munmap(segment->slots, kSegmentBytes);
      delete std::exchange(segment, segment->nextFree);
    }
  }
}

Segment& SegmentPool::allocate() {
  if (Segment* segment = resident_.takeOne()) return *segment;
  if (Segment* segment = released_.takeOne()) return *segment;
  auto segment = std::make_unique<Segment>();
  // New pages are zero, and a `sequence` of 0 matches no position.
  void* pages = mmap(nullptr, kSegmentBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  segment->slots = static_cast<QueueSlot*>(pages);
  return *segment.release();
}

void SegmentPool::deallocate(Segment& segment) noexcept { resident_.putOne(segment); }

bool SegmentPool::hasSurplus() const noexcept { return resident_.getCount() > kMaxResidentFreeSegments; }

void SegmentPool::trim() noexcept {
  while (hasSurplus()) {
    Segment* segment = resident_.takeOne();
    if (segment == nullptr) return;
    madvise(segment->slots, kSegmentBytes, MADV_DONTNEED);
    released_.putOne(*segment);
  }
}

SegmentedQueue::SegmentedQueue() {
  Segment& first = segmentPool_.allocate();
  tailSegment_ = &first;
  headSegment_ = &first;
}

SegmentedQueue::~SegmentedQueue() {
  COEXEC_ASSERT((head_.load(kRelaxed) & kFrozen) == 0);
  for (Segment* segment = headSegment_; segment != nullptr; segment = segment->next)
    segmentPool_.deallocate(*segment);
}

bool SegmentedQueue::claimLastSlot(Segment& segment, std::uint64_t position) {
  COEXEC_ASSERT(position % kSegmentSlots == kSegmentSlots - 1);
  Segment& successor = segmentPool_.allocate();  // before the claim, since it may throw
  if (!tail_.compare_exchange_strong(position, position + 1)) {
    segmentPool_.deallocate(successor);
    return false;
  }
  // A producer with a stale pointer to `successor` may use it as soon as its `base` is set, and could even
  // fill it and link the next segment. So `base` is stored last, when no store here can overwrite that
  // producer's.
  successor.next = nullptr;
  segment.next = &successor;
  tailSegment_ = &successor;
  successor.base = position + 1;
  return true;
}

void SegmentedQueue::retireHeadSegment(Segment& segment) noexcept {
  // A consumer with a stale pointer to this reused segment may get here before the consumer that is retiring
  // the previous segment. Wait for it, so that `headSegment_` advances in order.
  for (Backoff backoff; headSegment_.load() != &segment;) backoff.pause();
  COEXEC_ASSERT(segment.next.load(kRelaxed) != nullptr);
  headSegment_ = segment.next.load();
  segmentPool_.deallocate(segment);
}

// Waits until every position in [first, end) is published, and returns the segments that cover [first, end].
std::vector<Segment*> SegmentedQueue::collectSegments(std::uint64_t first, std::uint64_t end) const {
  std::vector<Segment*> segments;
  segments.reserve((end - first) / kSegmentSlots + 2);
  Backoff backoff;
  Segment* segment = headSegment_;
  for (; segment->getSlot(first).sequence.load() != first + 1; segment = headSegment_) backoff.pause();
  segments.push_back(segment);
  for (std::uint64_t position = first; position < end; ++position) {
    while (segment->getSlot(position).sequence.load() != position + 1) backoff.pause();
    if (position % kSegmentSlots == kSegmentSlots - 1) segments.push_back(segment = segment->next);
  }
  return segments;
}

void SegmentedQueue::compactQueue(FunctionRef<bool(const QueueEntry&)> discard) noexcept {
  const std::uint64_t first = head_.fetch_or(kFrozen);
  if ((first & kFrozen) != 0) return;
  const std::uint64_t end = tail_.load() & ~kClosed;
  COEXEC_ASSERT(first <= end);
  std::vector<Segment*> segments;
  try {
    if (end != first) segments = collectSegments(first, end);
  } catch (const std::bad_alloc&) {
    head_ = first;  // a later compaction will retry
    return;
  }
  const auto getSegmentIndex = [&](std::uint64_t position) {
    return position / kSegmentSlots - first / kSegmentSlots;
  };

  // The remaining entries move towards the tail. If any moves, `head_` changes too, so a consumer that copied
  // a slot before the freeze fails its CAS.
  std::uint64_t front = end;
  for (std::uint64_t position = end; position-- > first;) {
    QueueEntry entry;
    readSlot(segments[getSegmentIndex(position)]->getSlot(position), entry);
    if (discard(entry) || --front == position) continue;
    writeSlot(segments[getSegmentIndex(front)]->getSlot(front), front, entry);
  }
  for (std::size_t index = 0; index < getSegmentIndex(front); ++index) retireHeadSegment(*segments[index]);
  COEXEC_ASSERT(head_.load(kRelaxed) == (first | kFrozen));
  head_ = front;
}

}  // namespace coexec::detail
