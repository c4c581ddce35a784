// Wraps a callback-based C library, POSIX AIO, with a Promise: values, errors and cancellation.

#include <coexec/coexec.hpp>

#include <aio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <system_error>

using namespace coexec;
using namespace std::chrono_literals;

namespace {

// A cancelled future is done before the C library is, so the request owns all that the library uses.
struct ReadRequest {
  aiocb control{};
  std::string buffer;
  Promise<std::string> promise;
  // Last, so that it is gone before `control`.
  std::stop_callback<std::function<void()>> onCancel{promise.stopToken(),
                                                     [this] { aio_cancel(control.aio_fildes, &control); }};
};

// Called once for each request, even a cancelled one, on a thread of the C library's.
void onRead(sigval argument) noexcept {
  const std::unique_ptr<ReadRequest> request(static_cast<ReadRequest*>(argument.sival_ptr));
  if (const int error = aio_error(&request->control)) {
    request->promise.setException(
        std::make_exception_ptr(std::system_error(error, std::generic_category(), "aio_read")));
    return;
  }
  request->buffer.resize(static_cast<std::size_t>(aio_return(&request->control)));
  request->promise.setValue(std::move(request->buffer));
}

Future<std::string> readAt(int descriptor, off_t offset, std::size_t size) {
  auto request = std::make_unique<ReadRequest>();
  Future<std::string> future = request->promise.future();
  request->buffer.resize(size);
  aiocb& control = request->control;
  control.aio_fildes = descriptor;
  control.aio_offset = offset;
  control.aio_buf = request->buffer.data();
  control.aio_nbytes = size;
  control.aio_sigevent.sigev_notify = SIGEV_THREAD;
  control.aio_sigevent.sigev_notify_function = onRead;
  control.aio_sigevent.sigev_value.sival_ptr = request.get();
  if (aio_read(&control) != 0) throw std::system_error(errno, std::generic_category(), "aio_read");
  std::ignore = request.release();  // onRead owns it now
  return future;
}

Task<std::string> swapHalves(int descriptor) {
  const auto [first, second] = co_await whenAll(readAt(descriptor, 0, 5), readAt(descriptor, 5, 5));
  co_return second + first;
}

bool readsAFile() {
  std::FILE* file = std::tmpfile();
  if (file == nullptr || write(fileno(file), "worldhello", 10) != 10) return false;
  const std::string text = swapHalves(fileno(file)).get();
  std::cout << "read: " << text << '\n';
  return std::fclose(file) == 0 && text == "helloworld";
}

bool reportsAnError(int writeOnly) {
  try {
    readAt(writeOnly, 0, 1).get();
  } catch (const ExecutionException& error) {
    std::cout << error.what() << '\n';
    return true;
  }
  return false;
}

// The second read of an empty pipe queues behind the first. Had it stayed there, it would take the "b".
bool timeLimitWithdrawsARead(int readEnd, int writeEnd) {
  Future<std::string> first = readAt(readEnd, 0, 1);
  try {
    readAt(readEnd, 0, 1).get(10ms);
    return false;
  } catch (const TimeoutException& error) {
    std::cout << error.what() << '\n';
  }
  return write(writeEnd, "abc", 3) == 3 && first.get() == "a" && readAt(readEnd, 0, 1).get() == "b";
}

}  // namespace

int main() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return 1;
  return readsAFile() && reportsAnError(ends[1]) && timeLimitWithdrawsARead(ends[0], ends[1]) ? 0 : 1;
}
