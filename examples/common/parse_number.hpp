#pragma once

#include <charconv>
#include <concepts>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

// Throws std::invalid_argument unless all of `text` is a decimal number that fits, and is at least `least`.
template <std::unsigned_integral Number>
Number parseNumber(std::string_view text, Number least = 0) {
  Number number = 0;
  const char* first = std::to_address(text.begin());
  const char* last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(first, last, number);
  if (error == std::errc() && end == last && number >= least) return number;
  throw std::invalid_argument(std::string(text) + " is not a number from " + std::to_string(least) + " to " +
                              std::to_string(std::numeric_limits<Number>::max()));
}
