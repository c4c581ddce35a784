#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

// Yields the regular files under a directory, holding one open folder for each level of depth.
// It passes over symbolic links, pipes and devices, as `find -type f` does. Unlike
// std::filesystem::recursive_directory_iterator, it can report a folder it cannot read and go on.
class FileWalker {
 public:
  using ErrorHandler = std::function<void(const std::string& message)>;

  // Makes the walker a range that can be read once.
  struct Iterator {
    using value_type = std::filesystem::path;
    using difference_type = std::ptrdiff_t;

    const value_type& operator*() const { return *file; }
    Iterator& operator++() {
      file = walker->next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return !file; }

    FileWalker* walker;
    std::optional<value_type> file;
  };

  FileWalker(const std::filesystem::path& root, ErrorHandler onError);

  std::optional<std::filesystem::path> next();

  Iterator begin() { return {this, next()}; }
  std::default_sentinel_t end() { return {}; }

 private:
  void enter(const std::filesystem::path& folder);
  void reportIf(const std::error_code& error, const std::filesystem::path& path);

  ErrorHandler onError_;
  std::vector<std::filesystem::directory_iterator> openFolders_;
};
