#pragma once

// Selects Boost.Asio, or standalone Asio if COEXEC_STANDALONE_ASIO is defined, and detects its features.

#include <coexec/interop/detail/foreign_loop.hpp>

#include <system_error>
#include <utility>  // Boost 1.74's awaitable.hpp needs it first

#ifdef COEXEC_STANDALONE_ASIO
#include <asio/any_io_executor.hpp>
#include <asio/dispatch.hpp>
#include <asio/error.hpp>
#include <asio/post.hpp>
#include <asio/strand.hpp>
#include <asio/system_error.hpp>
#include <asio/use_awaitable.hpp>
#if __has_include(<asio/associated_cancellation_slot.hpp>)
#include <asio/associated_cancellation_slot.hpp>
#define COEXEC_ASIO_HAS_CANCELLATION 1
#endif
#define COEXEC_ASIO_NAMESPACE asio
#else
#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/system/system_error.hpp>
#include <boost/version.hpp>
#if BOOST_VERSION >= 107700
#include <boost/asio/associated_cancellation_slot.hpp>
#define COEXEC_ASIO_HAS_CANCELLATION 1
#endif
#define COEXEC_ASIO_NAMESPACE boost::asio
#endif

namespace coexec::detail {

namespace net = ::COEXEC_ASIO_NAMESPACE;

#ifdef COEXEC_STANDALONE_ASIO
using AsioErrorCode = net::error_code;
using AsioError = net::system_error;
#else
using AsioErrorCode = boost::system::error_code;
using AsioError = boost::system::system_error;
#endif

/// Tells a ForeignLoop that its execution context is being destroyed.
class AsioLoopService final : public net::execution_context::service {
 public:
  static inline net::execution_context::id id;

  explicit AsioLoopService(net::execution_context& context) : service(context) {}

  const std::shared_ptr<ForeignLoop> loop = std::make_shared<ForeignLoop>();

 private:
  void shutdown() override { loop->close(); }
};

inline const std::shared_ptr<ForeignLoop>& getForeignLoop(const net::any_io_executor& executor) {
  return net::use_service<AsioLoopService>(net::query(executor, net::execution::context)).loop;
}

}  // namespace coexec::detail
