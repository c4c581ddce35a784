#pragma once

#include <coexec/runtime/detail/waiter.hpp>

#include <memory>
#include <optional>

namespace coexec::detail {

/// A double-ended queue that never allocates after construction. The caller keeps it within capacity.
template <typename T>
class FixedDeque {
 public:
  explicit FixedDeque(std::size_t capacity)
      : capacity_(capacity), items_(std::allocator<T>().allocate(capacity)) {}
  FixedDeque(const FixedDeque&) = delete;
  FixedDeque& operator=(const FixedDeque&) = delete;
  ~FixedDeque() {
    while (size_ > 0) popFront();
    std::allocator<T>().deallocate(items_, capacity_);
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

  void pushBack(T&& item) noexcept {
    COEXEC_ASSERT(size_ < capacity_);
    std::construct_at(items_ + wrapIndex(frontIndex_ + size_++), std::move(item));
  }

  void pushFront(T&& item) noexcept {
    COEXEC_ASSERT(size_ < capacity_);
    frontIndex_ = wrapIndex(frontIndex_ + capacity_ - 1);
    ++size_;
    std::construct_at(items_ + frontIndex_, std::move(item));
  }

  T popFront() noexcept {
    COEXEC_ASSERT(size_ > 0);
    T item(std::move(items_[frontIndex_]));
    std::destroy_at(items_ + frontIndex_);
    // Restarting at index 0 keeps a large deque that is usually empty from touching all of its pages.
    frontIndex_ = --size_ == 0 ? 0 : wrapIndex(frontIndex_ + 1);
    return item;
  }

 private:
  [[nodiscard]] std::size_t wrapIndex(std::size_t index) const noexcept {
    return index < capacity_ ? index : index - capacity_;
  }

  const std::size_t capacity_;
  T* const items_;
  std::size_t frontIndex_ = 0;
  std::size_t size_ = 0;
};

/// The implementation of Channel, for items whose move constructor does not throw. `lock_` guards every
/// field, and also the fields of a Transfer while that is in a wait queue.
///
/// Every operation that changes the state calls serveWaiters before it unlocks. So whenever `lock_` is free,
/// no queued waiter can be served, and a new operation cannot overtake one. A waiter is served only after
/// signalOne has claimed it, so an interrupted waiter has transferred nothing.
///
/// An operation under whenAny is *tentative*: it may have to be undone after it has been served. It therefore
/// reserves a slot of the buffer, until finish() commits it or its destructor undoes it:
///
///                 when served                      commit                    undo
///     Send        keeps its item, reserves a slot  appends it unless closed  frees the slot
///     Receive     takes an item, reserves a slot   frees the slot            puts the item back in front
///
/// Invariant: `items_.size() + reservedSlotCount_ <= items_.capacity()`. So neither a commit nor an undo can
/// fail or wait. A closed, empty channel is not drained while a slot is reserved, since an item may return.
template <typename Item>
class ChannelCore {
 public:
  /// The common part of Send and Receive. It calls `Derived::serve()` under the lock, once
  /// `Derived::canBeServed()` is true.
  template <typename Derived>
  class Transfer : public QueuedWaiter {
   public:
    bool start(Continuation& done, TaskContext& context) {
      if (interruptIfStopped(context)) return true;
      isTentative_ = context.hasAny(TaskContext::kTentative);
      {
        WakeList wakeups;
        const std::lock_guard guard(channel_.lock_);
        if (tryServe(wakeups)) return true;
      }
      static constexpr WaitSubject::Kind kKind{Derived::kWaitDescription};
      return suspend(done, context, {&kKind, &channel_});
    }

    [[nodiscard]] bool hasUncommittedResult() const noexcept { return hasReservedSlot_; }

   protected:
    explicit Transfer(ChannelCore& channel) noexcept : channel_(channel) {}
    [[gnu::always_inline]] ~Transfer() = default;

    void reserveSlot() noexcept {
      COEXEC_ASSERT(isTentative_ && !hasReservedSlot_ && channel_.hasFreeSlot());
      hasReservedSlot_ = true;
      ++channel_.reservedSlotCount_;
    }

    /// If a slot is reserved, releases it and calls `action` in the same critical section.
    [[gnu::always_inline]] void releaseSlot(std::invocable auto action) noexcept {
      if (hasReservedSlot_) [[unlikely]]
        releaseReservedSlot(action);
    }

    ChannelCore& channel_;
    bool isTentative_ = false;

   private:
    [[gnu::noinline]] void releaseReservedSlot(std::invocable auto action) noexcept {
      hasReservedSlot_ = false;
      WakeList wakeups;
      const std::lock_guard guard(channel_.lock_);
      COEXEC_ASSERT(channel_.reservedSlotCount_ > 0);
      --channel_.reservedSlotCount_;
      action();
      channel_.serveWaiters(wakeups);
    }

    bool tryServe(WakeList& wakeups) noexcept {
      if (!Derived::canBeServed(channel_)) return false;
      static_cast<Derived*>(this)->serve();
      channel_.serveWaiters(wakeups);
      return true;
    }

    bool registerWaiter(WakeList& wakeups) noexcept final {
      const std::lock_guard guard(channel_.lock_);
      if (tryServe(wakeups)) return false;
      Derived::getWaiters(channel_).add(*this);
      return true;
    }

    bool hasReservedSlot_ = false;
  };

  class Send final : public Transfer<Send> {
   public:
    static constexpr const char* kWaitDescription = "capacity in a Channel";

    Send(ChannelCore& channel, Item&& item) noexcept : Transfer<Send>(channel), item_(std::move(item)) {}
    Send(Send&& other) noexcept : Send(other.channel_, std::move(other.item_)) {}
    [[gnu::always_inline]] ~Send() {
      this->releaseSlot([] {});
    }

    bool finish() {
      this->throwIfInterrupted();
      this->releaseSlot([this] { deliver(); });
      return isSent_;
    }

    static bool canBeServed(const ChannelCore& channel) noexcept {
      return channel.isClosed_ || channel.hasFreeSlot();
    }
    static WaitQueue& getWaiters(ChannelCore& channel) noexcept { return channel.senders_; }
    void serve() noexcept {
      this->isTentative_ && !this->channel_.isClosed_ ? this->reserveSlot() : deliver();
    }

   private:
    void deliver() noexcept {
      COEXEC_ASSERT(!isSent_);
      isSent_ = !this->channel_.isClosed_;
      if (isSent_) this->channel_.items_.pushBack(std::move(item_));
    }

    Item item_;
    bool isSent_ = false;
  };

  class Receive : public Transfer<Receive> {
   public:
    static constexpr const char* kWaitDescription = "an item from a Channel";

    explicit Receive(ChannelCore& channel) noexcept : Transfer<Receive>(channel) {}
    Receive(const Receive& other) noexcept : Receive(other.channel_) {}

    static bool canBeServed(const ChannelCore& channel) noexcept {
      return channel.items_.size() > 0 || (channel.isClosed_ && channel.reservedSlotCount_ == 0);
    }
    static WaitQueue& getWaiters(ChannelCore& channel) noexcept { return channel.receivers_; }
    void serve() noexcept {
      if (this->channel_.items_.size() == 0) return;
      item_.emplace([this] { return this->channel_.items_.popFront(); });
      if (this->isTentative_) this->reserveSlot();
    }

   protected:
    [[gnu::always_inline]] ~Receive() {
      this->releaseSlot([this] { this->channel_.items_.pushFront(item_.take()); });
    }

    std::optional<Item> commit() {
      this->throwIfInterrupted();
      this->releaseSlot([] {});
      return item_.hasValue() ? std::optional<Item>(std::in_place, item_.take()) : std::nullopt;
    }

   private:
    OptionalStorage<Item> item_;
  };

  explicit ChannelCore(std::size_t capacity) : items_(capacity) {}

  /// Calls `makeItem` only if the channel is open and has a free slot.
  bool trySend(std::invocable auto makeItem) {
    WakeList wakeups;
    const std::lock_guard guard(lock_);
    if (isClosed_ || !hasFreeSlot()) return false;
    items_.pushBack(makeItem());
    serveWaiters(wakeups);
    return true;
  }

  std::optional<Item> tryReceive() noexcept {
    WakeList wakeups;
    const std::lock_guard guard(lock_);
    if (items_.size() == 0) return std::nullopt;
    std::optional<Item> item(std::in_place, items_.popFront());
    serveWaiters(wakeups);
    return item;
  }

  void close() noexcept {
    WakeList wakeups;
    const std::lock_guard guard(lock_);
    isClosed_ = true;
    serveWaiters(wakeups);
  }

 private:
  [[nodiscard]] bool hasFreeSlot() const noexcept {
    return items_.size() + reservedSlotCount_ < items_.capacity();
  }

  template <typename TransferType>
  bool serveOne(WakeList& wakeups) noexcept {
    WaitQueue& waiters = TransferType::getWaiters(*this);
    QueuedWaiter* waiter =
        !waiters.empty() && TransferType::canBeServed(*this) ? waiters.signalOne(wakeups) : nullptr;
    if (waiter != nullptr) downcast<TransferType>(*waiter).serve();
    return waiter != nullptr;
  }

  void serveWaiters(WakeList& wakeups) noexcept {
    if (!receivers_.empty() || !senders_.empty()) serveReadyWaiters(wakeups);
  }

  void serveReadyWaiters(WakeList& wakeups) noexcept {
    while (serveOne<Receive>(wakeups) || serveOne<Send>(wakeups)) {
    }
  }

  SpinLock lock_;
  bool isClosed_ = false;
  std::size_t reservedSlotCount_ = 0;
  FixedDeque<Item> items_;
  WaitQueue senders_{lock_};
  WaitQueue receivers_{lock_};
};

}  // namespace coexec::detail
