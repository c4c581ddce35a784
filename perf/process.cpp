#include "process.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <system_error>
#include <thread>

#include "system_call.hpp"

namespace perf {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kLongestSilence = 60s;
constexpr std::chrono::milliseconds kLongestSettling = 300ms;

// The word after `label` in a process's or thread's status; "0" for a thread that has just exited.
std::string statusOf(const fs::path& folder, const std::string& label) {
  std::ifstream status(folder / "status");
  for (std::string word; status >> word;)
    if (word == label && status >> word) return word;
  return "0";
}

}  // namespace

std::vector<int> allowedCpus() {
  cpu_set_t allowed;
  checked(sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  return cpus;
}

void pinTo(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  checked(sched_setaffinity(0, sizeof only, &only), "sched_setaffinity");
}

Process::Process(const fs::path& program, std::vector<std::string> arguments, std::optional<int> onlyCpu) {
  arguments.insert(arguments.begin(), program);
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& argument) { return argument.data(); });

  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  id_ = checked(fork(), "fork");
  if (id_ == 0) {
    // A program that hangs must not outlive the one that started it.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (onlyCpu) pinTo(*onlyCpu);
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    execv(program.c_str(), argv.data());
    std::perror(program.c_str());
    _exit(127);
  }
  close(ends[1]);
  socket_ = ends[0];
}

Process::~Process() {
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
  close(socket_);
}

void Process::writeLine(const std::string& line) const {
  const std::string text = line + '\n';
  checked(send(socket_, text.data(), text.size(), MSG_NOSIGNAL), "its process has ended");
}

std::optional<std::string> Process::readLine() {
  while (!unread_.contains('\n')) {
    pollfd readable{.fd = socket_, .events = POLLIN, .revents = 0};
    if (checked(poll(&readable, 1, kLongestSilence.count()), "poll") == 0)
      throw std::runtime_error("it gave no answer within a minute");
    std::array<char, 1024> buffer{};
    const auto size = read(socket_, buffer.data(), buffer.size());
    if (size <= 0) return std::nullopt;
    unread_.append(buffer.data(), size);
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

void Process::awaitQuiet() const {
  const auto isRunning = [](const fs::directory_entry& thread) { return statusOf(thread, "State:") == "R"; };
  const auto giveUp = std::chrono::steady_clock::now() + kLongestSettling;
  while (std::ranges::any_of(fs::directory_iterator(procFolder() / "task"), isRunning) &&
         std::chrono::steady_clock::now() < giveUp)
    std::this_thread::sleep_for(500us);
}

std::chrono::nanoseconds Process::cpuTime() const {
  clockid_t clock{};
  if (const int error = clock_getcpuclockid(id_, &clock))
    throw std::system_error(error, std::generic_category(), "clock_getcpuclockid");
  timespec used{};
  checked(clock_gettime(clock, &used), "clock_gettime");
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

double Process::contextSwitches() const {
  double switches = 0;
  for (const auto& thread : fs::directory_iterator(procFolder() / "task"))
    for (const char* label : {"voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"})
      switches += std::stod(statusOf(thread, label));
  return switches;
}

double Process::residentBytes() const { return 1024 * std::stod(statusOf(procFolder(), "VmRSS:")); }
double Process::peakResidentBytes() const { return 1024 * std::stod(statusOf(procFolder(), "VmHWM:")); }

fs::path Process::procFolder() const { return fs::path("/proc") / std::to_string(id_); }

}  // namespace perf
