#include "support/events.hpp"

#include <algorithm>
#include <chrono>
#include <coexec/coexec.hpp>

#include "support/outcomes.hpp"

// Every notification is made under the lock, because the woken side may destroy the object.
namespace coexec::test {

void Gate::open() {
  const std::lock_guard lock(mutex_);
  isOpen_ = true;
  opened_.notify_all();
}

void Gate::wait() {
  std::unique_lock lock(mutex_);
  opened_.wait(lock, [this] { return isOpen_; });
}

void Log::add(std::string entry) {
  const std::lock_guard lock(mutex_);
  entries_.push_back(std::move(entry));
  grew_.notify_all();
}

void Log::waitForEntries(std::size_t count) {
  std::unique_lock lock(mutex_);
  grew_.wait(lock, [&] { return entries_.size() >= count; });
}

std::size_t Log::size() {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

std::size_t Log::count(const std::string& entry) {
  const std::lock_guard lock(mutex_);
  return static_cast<std::size_t>(std::ranges::count(entries_, entry));
}

std::string Log::text() {
  const std::lock_guard lock(mutex_);
  std::string text;
  for (const auto& entry : entries_) text.append(text.empty() ? "" : " ").append(entry);
  return text;
}

std::function<void(std::exception_ptr)> Log::failures() {
  return [this](const std::exception_ptr& failure) { add(describe(failure)); };
}

int Blocker::hold() {
  const auto token = this_task::stopToken();
  const auto isReleased = [this] { return released_; };
  std::unique_lock lock(mutex_);
  ++started_;
  ++running_;
  changed_.notify_all();
  changed_.wait(lock, token, isReleased);
  if (token.stop_requested()) {
    ++stopped_;
    changed_.notify_all();
    if (onStop_ == OnStop::Linger) changed_.wait_for(lock, std::chrono::milliseconds(20), isReleased);
    if (onStop_ == OnStop::Stay) changed_.wait(lock, isReleased);
  }
  --running_;
  if (onStop_ != OnStop::Stay) this_task::throwIfStopRequested();
  return kResult;
}

void Blocker::release() {
  const std::lock_guard lock(mutex_);
  released_ = true;
  changed_.notify_all();
}

void Blocker::waitStarted(int count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return started_ >= count; });
}

void Blocker::waitStopped(int count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stopped_ >= count; });
}

int Blocker::started() {
  const std::lock_guard lock(mutex_);
  return started_;
}

int Blocker::stopped() {
  const std::lock_guard lock(mutex_);
  return stopped_;
}

int Blocker::running() {
  const std::lock_guard lock(mutex_);
  return running_;
}

}  // namespace coexec::test
