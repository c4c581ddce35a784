#pragma once

#include <cstdint>
#include <filesystem>

struct Counts {
  std::uint64_t files = 0;
  std::uint64_t lines = 0;  // Newline characters, as wc counts them.
  std::uint64_t words = 0;  // Runs of bytes other than ASCII white space.
  std::uint64_t bytes = 0;

  Counts& operator+=(const Counts& other);
  bool operator==(const Counts&) const = default;
};

// Reads a file of any size through a fixed buffer. Throws std::system_error, naming the path.
Counts countFile(const std::filesystem::path& path);
