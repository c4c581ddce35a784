// Counts the lines, words and bytes of every file under a directory: once blocking, once awaiting.
// Exits with 1 if something could not be read, as wc does, and with 2 if there is no valid result.

#include <coexec/coexec.hpp>

#include <cstddef>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <queue>
#include <string>
#include <system_error>

#include "common/file_walker.hpp"
#include "counts.hpp"

using namespace coexec;
namespace fs = std::filesystem;

// Memory is bounded twice over: the walk pauses when the pool's queue is full, and when too many
// results are waiting behind a large file.
constexpr std::size_t kQueueCapacity = 64;
constexpr std::size_t kMaxPending = 1024;

Counts countBlocking(ThreadPoolExecutor& pool, const fs::path& root, FileWalker::ErrorHandler onError) {
  FileWalker walker(root, onError);
  std::queue<Future<Counts>> pending;
  Counts total;
  for (auto path = walker.next(); path || !pending.empty();) {
    if (path && pending.size() < kMaxPending) {
      pending.push(pool.submit(countFile, *path));  // Blocks while the queue is full.
      path = walker.next();
      continue;
    }
    try {
      total += pending.front().get();
    } catch (const ExecutionException& failure) {
      onError(failure.what());
    }
    pending.pop();
  }
  return total;
}

Task<Counts> countAwaiting(ThreadPoolExecutor& pool, fs::path root, FileWalker::ErrorHandler onError) {
  FileWalker walker(root, onError);
  std::queue<Future<Counts>> pending;
  Counts total;
  for (auto path = walker.next(); path || !pending.empty();) {
    if (path && pending.size() < kMaxPending) {
      // Suspends while the queue is full.
      pending.push(co_await pool.submitWhenRoom([file = *path] { return countFile(file); }));
      path = walker.next();
      continue;
    }
    try {
      total += co_await pending.front();
    } catch (const ExecutionException& failure) {
      onError(failure.what());
    }
    pending.pop();
  }
  co_return total;
}

void printRow(const char* title, const auto&... cells) {
  std::cout << std::left << std::setw(8) << title << std::right;
  ((std::cout << ' ' << std::setw(13) << cells), ...) << '\n';
}

int fail(const std::string& message) {
  std::cerr << "count_tree: " << message << '\n';
  return 2;
}

int main(int argc, char** argv) {
  if (argc > 2) return fail("give at most one directory. Usage: count_tree [DIR]");
  const fs::path root = argc == 2 ? argv[1] : ".";
  std::error_code error;
  const fs::directory_iterator probe(root, error);
  if (error) return fail("cannot read the directory '" + root.string() + "': " + error.message());

  ThreadPoolExecutor pool({.name = "count",
                           .workQueue = WorkQueue::bounded(kQueueCapacity),
                           .rejectionPolicy = RejectionPolicy::block()});

  std::size_t unreadable = 0;
  auto report = [&](const std::string& message) {
    ++unreadable;
    std::cerr << "count_tree: " << message << '\n';
  };
  auto alreadyReported = [](const std::string&) {};
  const Counts blocking = countBlocking(pool, root, report);
  const Counts awaiting = pool.submit(countAwaiting(pool, root, alreadyReported)).get();

  printRow("", "files", "lines", "words", "bytes");
  printRow("get()", blocking.files, blocking.lines, blocking.words, blocking.bytes);
  printRow("co_await", awaiting.files, awaiting.lines, awaiting.words, awaiting.bytes);
  if (blocking != awaiting) return fail("the two passes disagree; did the files change meanwhile?");
  if (unreadable == 0) return 0;
  std::cerr << "count_tree: the totals leave out " << unreadable << " that could not be read\n";
  return 1;
}
