#pragma once

#include <chrono>
#include <iterator>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace oracle {

/// One line of a script. README.md lists them.
class Step {
 public:
  explicit Step(const std::string& line) {
    std::istringstream stream(line);
    words_.assign(std::istream_iterator<std::string>(stream), {});
  }

  [[nodiscard]] const std::string& verb() const { return word(0); }
  [[nodiscard]] const std::string& word(std::size_t index) const { return words_.at(index); }
  [[nodiscard]] int number(std::size_t index) const { return std::stoi(word(index)); }
  [[nodiscard]] std::chrono::milliseconds time(std::size_t index) const {
    return std::chrono::milliseconds(number(index));
  }

 private:
  std::vector<std::string> words_;
};

template <typename... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  ((stream << std::boolalpha) << ... << parts);
  return stream.str();
}

/// What has been observed, as keys and values. A transcript holds the changes at each quiet point.
class Notes {
 public:
  void set(const std::string& key, const auto& value) {
    const std::lock_guard guard(mutex_);
    store(key, text(value));
  }

  void count(const std::string& key) {
    const std::lock_guard guard(mutex_);
    store(key, text(values_.contains(key) ? std::stoi(values_[key]) + 1 : 1));
  }

  std::string takeChanges() {
    const std::lock_guard guard(mutex_);
    std::string line;
    for (const auto& [key, value] : changes_) line += text(line.empty() ? "" : " ", key, '=', value);
    changes_.clear();
    return line;
  }

 private:
  void store(const std::string& key, const std::string& value) {
    if (std::string& known = values_[key]; known != value) changes_[key] = known = value;
  }

  std::mutex mutex_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::string> changes_;
};

}  // namespace oracle
