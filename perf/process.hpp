#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace perf {

std::vector<int> allowedCpus();

// Confines the calling thread, and the threads and programs that it goes on to start.
void pinTo(int cpu);

// A program's process, spoken to in lines and observed from outside, so that the JVM and the native
// contestants are measured alike. The destructor kills it.
class Process {
 public:
  Process(const std::filesystem::path& program, std::vector<std::string> arguments,
          std::optional<int> onlyCpu = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void writeLine(const std::string& line) const;

  // Nothing once the process has ended. Throws if it stays silent for so long that it must have hung.
  std::optional<std::string> readLine();

  // Waits, within reason, until none of its threads runs. Then its spinning cannot disturb the next
  // contestant, and the kernel has booked all its CPU time.
  void awaitQuiet() const;

  std::chrono::nanoseconds cpuTime() const;
  double contextSwitches() const;
  double residentBytes() const;
  double peakResidentBytes() const;

 private:
  std::filesystem::path procFolder() const;

  pid_t id_ = -1;
  int socket_ = -1;
  std::string unread_;
};

}  // namespace perf
