// Asio, whichever one the build has picked, and ways to run it.
#pragma once

#include <coexec/interop/asio.hpp>

#ifdef COEXEC_STANDALONE_ASIO
#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/local/connect_pair.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#else
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#endif

#include "support/support.hpp"

#if defined(COEXEC_ASIO_HAS_CANCELLATION) && defined(COEXEC_STANDALONE_ASIO)
#include <asio/bind_cancellation_slot.hpp>
#elif defined(COEXEC_ASIO_HAS_CANCELLATION)
#include <boost/asio/bind_cancellation_slot.hpp>
#endif

namespace coexec::test {

namespace net = detail::net;
using detail::AsioError;
using detail::AsioErrorCode;
using Coroutine = net::awaitable<void>;

inline std::string describeInAsio(const std::exception_ptr& failure) {
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const AsioError& error) {
    if (error.code() == net::error::operation_aborted) return "aborted";
    return error.code() == net::error::eof ? "eof" : error.what();
  } catch (...) {  // It is one of ours.
  }
  return describe(failure);
}

// A completion handler that logs the outcome.
struct LogOutcome {
  void operator()(const std::exception_ptr& failure, const auto&... /*value*/) const {
    log->add(describeInAsio(failure));
  }
  Log* log;
};

// The one spelling of co_spawn, since each costs seconds to compile. `body` lives as long as its coroutine.
using Body = std::function<Coroutine()>;
inline void spawn(const net::any_io_executor& executor, Log& log, Body body) {
  net::co_spawn(executor, std::move(body), LogOutcome{&log});
}

// Logs when it is destroyed.
class Farewell {
 public:
  Farewell(Log& log, const char* entry) : log_(log), entry_(entry) {}
  Farewell(const Farewell&) = delete;
  ~Farewell() { log_.add(entry_); }

 private:
  Log& log_;
  const char* entry_;
};

// An io_context and the threads that run it.
class RunningContext {
 public:
  explicit RunningContext(int threads = 1) {
    for (int count = 0; count < threads; ++count) threads_.emplace_back([this] { io.run(); });
  }
  ~RunningContext() { io.stop(); }

  net::any_io_executor executor() { return io.get_executor(); }
  bool isCurrent() { return io.get_executor().running_in_this_thread(); }

  net::io_context io;

 private:
  net::any_io_executor work_ = net::prefer(executor(), net::execution::outstanding_work.tracked);
  std::vector<std::jthread> threads_;
};

struct SocketPair {
  explicit SocketPair(const net::any_io_executor& executor) : near(executor), far(executor) {
    net::local::connect_pair(near, far);
  }

  net::local::stream_protocol::socket near;
  net::local::stream_protocol::socket far;
};

}  // namespace coexec::test
