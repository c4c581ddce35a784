#pragma once

#include <coexec/base/count.hpp>
#include <coexec/compose/detail/channel_core.hpp>
#include <coexec/runtime/waitable.hpp>

namespace coexec {

/// A bounded FIFO queue between any threads and coroutines. Waiting senders and receivers are served in order
/// of arrival. A send or receive that is interrupted, times out or is not selected by whenAny has no effect.
/// @tparam T The type of the items.
template <std::move_constructible T>
class Channel {
  // An item is allocated on the heap if its move constructor may throw, so that a transfer cannot fail
  // midway, or if it needs more alignment than a coroutine frame has.
  static constexpr bool kBoxed = !std::is_nothrow_move_constructible_v<T> ||
                                 alignof(T) > alignof(std::max_align_t);
  using Item = std::conditional_t<kBoxed, std::unique_ptr<T>, T>;
  using Core = detail::ChannelCore<Item>;

  class Receive final : public Core::Receive {
   public:
    explicit Receive(Core& core) noexcept : Core::Receive(core) {}
    std::optional<T> finish() { return fromItem(this->commit()); }
  };

  using SendWait = Wait<typename Core::Send, Core&, Item>;
  using ReceiveWait = Wait<Receive, Core&>;

 public:
  /// Creates an empty channel, and allocates its buffer.
  /// @param capacity The maximum number of buffered items.
  /// @throws std::invalid_argument If `capacity` is less than 1.
  explicit Channel(Count capacity) : core_(capacity.requireAtLeast(1, "a Channel's capacity")) {}

  /// Sends an item, waiting while the channel is full.
  /// @param value The item is constructed from it by this call, before the wait begins.
  /// @returns A waitable that returns true once the item is in the channel, or false if the channel is
  ///   closed.
  template <typename Value = T>
    requires detail::kCanMake<T, Value>
  SendWait send(Value&& value) {
    return SendWait(std::in_place, core_, toItem(std::forward<Value>(value)));
  }
  COEXEC_OTHERWISE(
      send, "send takes a value that can construct the T of Channel<T>; a move-only one needs std::move");

  /// Receives the oldest item, waiting while the channel is empty.
  /// @returns A waitable that returns the item, or an empty optional once the channel is closed and drained.
  ReceiveWait receive() { return ReceiveWait(std::in_place, core_); }

  /// Sends an item without waiting.
  /// @param value The item is constructed from it. It is left unchanged if the channel is full or closed.
  /// @returns False if the channel is full or closed.
  template <typename Value = T>
    requires detail::kCanMake<T, Value>
  [[nodiscard]] bool trySend(Value&& value) {
    return core_.trySend([&] { return toItem(std::forward<Value>(value)); });
  }

  /// Receives an item without waiting.
  /// @returns The oldest item, or an empty optional if none is buffered.
  [[nodiscard]] std::optional<T> tryReceive() { return fromItem(core_.tryReceive()); }

  /// Makes waiting and later sends return false. Items that were already sent can still be received.
  void close() noexcept { core_.close(); }

 private:
  template <typename Value>
  static Item toItem(Value&& value) {
    if constexpr (kBoxed) {
      return std::make_unique<T>(std::forward<Value>(value));
    } else {
      return T(std::forward<Value>(value));
    }
  }

  static std::optional<T> fromItem(std::optional<Item>&& item) {
    if constexpr (kBoxed) {
      return item ? std::optional<T>(std::in_place, std::move(**item)) : std::nullopt;
    } else {
      return std::move(item);
    }
  }

  Core core_;
};

}  // namespace coexec
