#include "file_walker.hpp"

#include <system_error>
#include <utility>

namespace fs = std::filesystem;

FileWalker::FileWalker(const fs::path& root, ErrorHandler onError) : onError_(std::move(onError)) {
  enter(root);
}

std::optional<fs::path> FileWalker::next() {
  while (!openFolders_.empty()) {
    fs::directory_iterator& folder = openFolders_.back();
    if (folder == fs::directory_iterator()) {
      openFolders_.pop_back();
      continue;
    }

    fs::path path = folder->path();
    std::error_code error;
    folder.increment(error);
    reportIf(error, path.parent_path());

    const fs::file_status status = fs::symlink_status(path, error);
    reportIf(error, path);
    if (fs::is_regular_file(status)) return path;
    if (fs::is_directory(status)) enter(path);
  }
  return std::nullopt;
}

void FileWalker::enter(const fs::path& folder) {
  std::error_code error;
  openFolders_.emplace_back(folder, error);
  reportIf(error, folder);
}

void FileWalker::reportIf(const std::error_code& error, const fs::path& path) {
  if (error) onError_(path.string() + ": " + error.message());
}
