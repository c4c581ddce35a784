#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "checker/model.hpp"

namespace model {

/// Numbered pieces of plain data, each written by a sender and then taken by exactly one receiver.
/// Unless the code under test orders the two, the checker reports a data race.
template <std::size_t Count>
class Parcels {
 public:
  std::size_t pack(std::size_t number) noexcept {
    states_[number] = State::Packed;
    return number;
  }

  void open(std::size_t number) noexcept {
    require(number < Count && states_[number] == State::Packed,
            "an item arrives once, and only if it was sent");
    states_[number] = State::Opened;
  }

  [[nodiscard]] bool isOpened(std::size_t number) const noexcept { return states_[number] == State::Opened; }

  void requireNoneLost() const noexcept {
    require(std::ranges::count(states_, State::Packed) == 0, "every item that was sent arrives");
  }

 private:
  enum class State : std::size_t { Unsent, Packed, Opened };

  std::array<State, Count> states_{};
};

/// Checks that one receiver gets each sender's items in order. A sender has `PerSender` numbers in a row.
template <std::size_t Senders, std::size_t PerSender>
class ArrivalOrder {
 public:
  void note(std::size_t number) noexcept {
    require(number >= next_[number / PerSender], "each sender's items arrive in order");
    next_[number / PerSender] = number + 1;
  }

 private:
  std::array<std::size_t, Senders> next_{};
};

}  // namespace model
